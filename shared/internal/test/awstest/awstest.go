// Package awstest gives tests with the build tag "aws" the data resources of template.yaml, in the
// stand-in for AWS that scripts/test-aws runs.
package awstest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
)

const (
	region     = "us-east-1"
	credential = "testing"
)

// AdminKey is the first admin key of every stack, as scripts/local_aws.py sets it.
const AdminKey = "local-admin-key"

// Stack is a table, a bucket and queues that no other test uses.
type Stack struct {
	// Endpoint is the loopback URL of every service.
	Endpoint string
	Config   aws.Config
	Table    string
	Bucket   string
	// AdminSecret is the ARN of a secret that holds AdminKey.
	AdminSecret string
	// Queues holds the URL of each queue and of its dead-letter queue.
	Queues map[queue.Name]string
}

// NewStack creates a stack, which lasts until scripts/test-aws ends.
func NewStack(t testing.TB) *Stack {
	t.Helper()
	endpoint := os.Getenv("REACH_TEST_AWS")
	require.NotEmpty(t, endpoint, "run tests with the build tag aws through scripts/test-aws")

	response, err := http.Post(endpoint+"/_stacks", "", nil)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "create a stack from template.yaml: %s", body)
	var refs map[string]string
	require.NoError(t, json.Unmarshal(body, &refs))
	ref := func(logicalID string) string {
		require.Contains(t, refs, logicalID, "a resource is missing from template.yaml")
		return refs[logicalID]
	}

	provide := func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: credential, SecretAccessKey: credential}, nil
	}
	stack := &Stack{
		Endpoint: endpoint, Table: ref("Table"), Bucket: ref("Bucket"), AdminSecret: ref("AdminKeySecret"),
		Config: aws.Config{Region: region, BaseEndpoint: &endpoint, Credentials: aws.CredentialsProviderFunc(provide)},
		Queues: map[queue.Name]string{},
	}
	ids := map[queue.Name]string{queue.Requests: "Request", queue.Priority: "Priority", queue.Events: "Event"}
	for name, id := range ids {
		stack.Queues[name], stack.Queues[name.Dead()] = ref(id+"Queue"), ref(id+"DeadLetterQueue")
	}
	return stack
}

// Env is the environment that points another process's AWS SDK at the stack.
func (s *Stack) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint,
		"AWS_REGION=" + region,
		"AWS_ACCESS_KEY_ID=" + credential,
		"AWS_SECRET_ACCESS_KEY=" + credential,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}
