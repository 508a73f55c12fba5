package host

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/otlp"
)

// GatewayTimeout is when API Gateway gives up on a function and answers the caller itself.
const GatewayTimeout = 29 * time.Second

// Settings are all that a function reads from its environment. template.yaml declares them.
type Settings struct {
	// Stack is the dimension of every metric.
	Stack         string
	Table, Bucket string
	// Queues holds the URL of each queue and of its dead-letter queue.
	Queues map[queue.Name]string
	// AdminSecret names the secret in Secrets Manager that holds the first admin key.
	AdminSecret string
	SocketURL   string
	SyncBudget  time.Duration
	// Streaming says that the gateway takes the responses of the stream and bridge functions as streams.
	Streaming bool
	// DispatchConcurrency is how many instances may work off a request queue.
	DispatchConcurrency int
	Policy              netguard.Policy
	// AllowedARNs are the functions and queues that agents and reply_to may name.
	AllowedARNs []string
	AWS         aws.Config
	OTLP        otlp.Settings
}

// ReadSettings reads the environment. Its error names every variable that is missing or wrong.
func ReadSettings(getenv func(string) string) (Settings, error) {
	env := environment{get: getenv}
	s := Settings{
		Stack:  env.required("REACH_STACK"),
		Table:  env.required("REACH_TABLE"),
		Bucket: env.required("REACH_BUCKET"),
		Queues: map[queue.Name]string{
			queue.Requests:        env.required("REACH_REQUEST_QUEUE"),
			queue.Priority:        env.required("REACH_PRIORITY_QUEUE"),
			queue.Events:          env.required("REACH_EVENT_QUEUE"),
			queue.Requests.Dead(): env.required("REACH_REQUEST_DLQ"),
			queue.Priority.Dead(): env.required("REACH_PRIORITY_DLQ"),
			queue.Events.Dead():   env.required("REACH_EVENT_DLQ"),
		},
		AdminSecret: env.required("REACH_ADMIN_SECRET"),
		SocketURL:   env.required("REACH_SOCKET_URL"),
		SyncBudget:  env.budget("REACH_SYNC_BUDGET"),
		Streaming:   env.flag("REACH_STREAMING"),
		Policy: netguard.Policy{
			AllowPrivate: env.flag("REACH_ALLOW_PRIVATE"), AllowLoopback: env.flag("REACH_ALLOW_LOOPBACK"),
		},
		AllowedARNs:         strings.Fields(strings.ReplaceAll(getenv("REACH_ALLOWED_ARNS"), ",", " ")),
		AWS:                 env.aws(),
		OTLP:                otlp.ReadSettings(getenv),
		DispatchConcurrency: env.count("REACH_DISPATCH_CONCURRENCY"),
	}
	if s.Policy.AllowLoopback && s.AWS.BaseEndpoint == nil {
		// On Lambda, loopback is the runtime's own API.
		env.fail("REACH_ALLOW_LOOPBACK is for emulators, and needs AWS_ENDPOINT_URL to name one")
	}
	return s, errors.Join(env.problems...)
}

type environment struct {
	get      func(string) string
	problems []error
}

func (e *environment) fail(format string, args ...any) {
	e.problems = append(e.problems, fmt.Errorf(format, args...))
}

func (e *environment) required(name string) string {
	value := strings.TrimSpace(e.get(name))
	if value == "" {
		e.fail("%s is not set", name)
	}
	return value
}

func (e *environment) flag(name string) bool {
	text := strings.TrimSpace(e.get(name))
	value, err := strconv.ParseBool(text)
	if text != "" && err != nil {
		e.fail("%s must be true or false, not %q", name, text)
	}
	return value
}

func (e *environment) count(name string) int {
	text := strings.TrimSpace(e.get(name))
	value, err := strconv.Atoi(text)
	if text != "" && (err != nil || value < 1) {
		e.fail("%s must be a whole number above 0, not %q", name, text)
	}
	return value
}

func (e *environment) budget(name string) time.Duration {
	text := e.required(name)
	budget, err := time.ParseDuration(text + "s")
	_, notNumber := strconv.ParseFloat(text, 64) // Without this, "5m" would pass as 5 ms.
	if text != "" && (err != nil || notNumber != nil || budget <= 0 || budget >= GatewayTimeout) {
		e.fail("%s must be a number of seconds above 0 and below %.0f, not %q", name, GatewayTimeout.Seconds(), text)
	}
	return budget
}

// aws takes the role's credentials from where Lambda puts them for the life of an instance. The SDK's
// own loader would link the clients of SSO and STS, and look for files at each cold start.
func (e *environment) aws() aws.Config {
	credentials := aws.Credentials{
		AccessKeyID: e.required("AWS_ACCESS_KEY_ID"), SecretAccessKey: e.required("AWS_SECRET_ACCESS_KEY"),
		SessionToken: e.get("AWS_SESSION_TOKEN"),
	}
	provide := func(context.Context) (aws.Credentials, error) { return credentials, nil }
	config := aws.Config{Region: e.required("AWS_REGION"), Credentials: aws.CredentialsProviderFunc(provide)}
	if endpoint := strings.TrimSpace(e.get("AWS_ENDPOINT_URL")); endpoint != "" {
		config.BaseEndpoint = &endpoint
	}
	return config
}
