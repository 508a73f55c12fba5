package dynamostore

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
)

// busyFor returns a store on an empty table, whose first calls DynamoDB refuses with an error code.
func busyFor(t *testing.T, calls int32, code string) *Store {
	var called atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if called.Add(1) > calls {
			fmt.Fprint(w, "{}")
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"__type":"com.amazonaws.dynamodb.v20120810#%s"}`, code)
	}))
	t.Cleanup(server.Close)
	cfg := aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}
	return New(cfg, "restored", "bucket", time.Now)
}

func TestARestorationOutlastsThrottlingThatARequestWouldNot(t *testing.T) {
	copier := &blobCopier{store: busyFor(t, 5, "ThrottlingException")}
	assert.NoError(t, copier.copySegment(t.Context(), 0))
}

func TestARestorationWaitsUntilANewTableCanHaveRecovery(t *testing.T) {
	assert.NoError(t, busyFor(t, 1, "ContinuousBackupsUnavailableException").enableRecovery(t.Context()))
}
