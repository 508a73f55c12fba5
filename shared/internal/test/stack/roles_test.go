//go:build aws

package stack

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/test/stacktest"
)

var everyOption = map[string]string{
	"AllowedFunctionArns": stacktest.ARN(
		"lambda",
		"function:agent-*",
	),
	"AllowedQueueArns":      stacktest.ARN("sqs", "agent-*"),
	"BedrockEmbeddingModel": "amazon.titan-embed-text-v2:0",
	"SubnetIds":             "subnet-1",
	"SecurityGroupIds":      "sg-1",
}

func TestRolesHaveNoWildcardThatAWSDoesNotRequire(t *testing.T) {
	t.Parallel()
	tp := stacktest.LoadTemplate(t, everyOption)
	ofObjects := []string{"/blobs/*", "/@connections/*", ":agent-*"}
	roles := map[string]bool{}
	for _, function := range functions {
		roles[tp.Text(tp.Properties(stacktest.LogicalID(function)).Get("Role"))] = true
		require.NotEmpty(t, tp.Grants(function))
		for _, g := range tp.Grants(function) {
			assert.NotContains(t, g.Action, "*")
			for _, resource := range g.Resources {
				for _, suffix := range ofObjects {
					resource = strings.TrimSuffix(resource, suffix)
				}
				if !strings.HasPrefix(g.Action, "xray:") && !strings.HasPrefix(g.Action, "ec2:") {
					assert.NotContains(t, resource, "*", "%s: %s", function, g.Action)
				}
			}
		}
		for _, g := range stacktest.LoadTemplate(t, nil).Grants(function) {
			assert.NotRegexp(t, "^(ec2|bedrock|lambda):", g.Action, "%s has this without the option", function)
		}
	}
	assert.Len(t, roles, len(functions))
}

// Every test fails on a call that a role does not allow. This one has each function use all that it is allowed.
func TestRolesAllowJustWhatTheFunctionsCall(t *testing.T) {
	t.Parallel()
	s := deploy(t, everyOption)
	s.callEveryFormat()
	s.classifyEveryWay()
	s.useTheWholeStore()
	s.failOnEachQueue()
	s.function("socket").invoke(socketEvent("MESSAGE", "unknown", `{"type":"heartbeat"}`)) // is answered, then closed

	var all []awsCall
	for _, function := range functions {
		all = append(all, s.function(function).aws.made()...)
	}
	for _, function := range functions {
		for _, g := range s.template.Grants(function) {
			calls := s.function(function).aws.made()
			if g.Policy == "CorePolicy" {
				calls = all // any function may meet a large record or an expired counter
			}
			used := usedByLambdaItself(g) ||
				slices.ContainsFunc(calls, func(c awsCall) bool { return g.Covers(c.action, c.resource) })
			assert.True(t, used, "%s never calls %s on %s", function, g.Action, g.Resources)
		}
	}
}

func usedByLambdaItself(g stacktest.Grant) bool {
	service, _, _ := strings.Cut(g.Action, ":")
	pollsQueue := g.Policy == "Consume" && g.Action != "sqs:ChangeMessageVisibility"
	return pollsQueue || slices.Contains([]string{"logs", "xray", "ec2"}, service)
}

func a2aSend(id, text string) string {
	const call = `{"jsonrpc":"2.0","id":1,"method":"message/send","params":{"message":` +
		`{"kind":"message","messageId":%q,"role":"user","parts":[{"kind":"text","text":%q}]}}}`
	return fmt.Sprintf(call, id, text)
}

func (s *stack) callEveryFormat() {
	// These agents never answer, so each wait lasts the whole budget. It must leave time for the call.
	s.overrides["REACH_SYNC_BUDGET"] = "3"
	inbox, err := sqs.NewFromConfig(s.Config).CreateQueue(s.t.Context(), &sqs.CreateQueueInput{
		QueueName: aws.String("agent-" + s.Table),
	})
	require.NoError(s.t, err)
	s.must(adminKey, "PUT /config", `{"registry":{"heartbeat_timeout":3600}}`)
	s.must(adminKey, "POST /register", fmt.Sprintf(
		`{"id":"function","format":"lambda","endpoint":%q,"capabilities":["order_status"]}`,
		stacktest.ARN("lambda", "function:agent-1")))
	s.must(adminKey, "POST /register", `{"id":"queue","format":"sqs","endpoint":"`+*inbox.QueueUrl+`"}`)
	s.sample("register-websocket")
	s.sample("socket")
	for _, id := range []string{"function", "queue", "listener"} {
		request := `{"receiver":"` + id + `","payload":1}`
		s.must(adminKey, "POST /route", request)
		s.must(adminKey, "POST /a2a/"+id, a2aSend(id, "hello"))
		task := s.must(adminKey, "POST /tasks", request).Get("task_id").Str
		s.workUntil(func() bool { return s.must(adminKey, "GET /tasks/"+task, "").Get("status").Str != "pending" })
	}
	s.streamFromEveryFormat()
	s.sample("sweep")
}

// streamFromEveryFormat gives each task a deadline, since a stream waits for as long as its task does.
func (s *stack) streamFromEveryFormat() {
	for _, id := range []string{"function", "queue", "listener"} {
		s.must(adminKey, "POST /stream", `{"receiver":"`+id+`","payload":1,"timeout":3}`)
	}
}

func (s *stack) classifyEveryWay() {
	ask := func(text string) {
		// New instances have no older config in their caches.
		for _, function := range []string{"route", "stream", "bridge", "dispatch", "ingest"} {
			old := s.function(function)
			old.stop()
			s.running[function] = s.start(function)
			s.running[function].aws.calls = old.aws.made()
		}
		s.call(adminKey, "POST /route", `{"payload":{"question":"`+text+`"}}`)
		s.call(adminKey, "POST /stream", `{"payload":{"question":"`+text+`"}}`)
		s.call(adminKey, "POST /a2a", a2aSend(text, text))
		for from, function := range map[queue.Name]string{queue.Requests: "dispatch", queue.Events: "ingest"} {
			s.produce(from, fmt.Sprintf(
				`{"msg_type":"request","correlation_id":%q,"payload":{"question":%q}}`, text+function, text))
			s.workUntil(func() bool {
				return s.must(adminKey, "GET /tasks?correlation_id="+text+function, "").Get("tasks.#").Int() > 0
			})
		}
	}
	s.must(adminKey, "PUT /config", `{"router":{"classifier":"function"}}`)
	ask("first")

	const embedded = `{"router":{"embeddings":{"provider":"bedrock"}},` +
		`"intents":{"order_status":{"examples":[%q]},"refund":{"examples":["pay me back"]}}}`
	s.must(adminKey, "PUT /config", fmt.Sprintf(embedded, "where is my order"))
	s.must(adminKey, "POST /register",
		`{"id":"care","format":"websocket","capabilities":["care"],"examples":{"care":["I am upset"]}}`)
	// What admin cannot embed is left to the sweep.
	s.function("admin").aws.away.Store("bedrock:InvokeModel")
	s.must(adminKey, "PUT /config", fmt.Sprintf(embedded, "track my parcel"))
	s.sample("sweep")
	ask("second")
}

func (s *stack) useTheWholeStore() {
	limited := s.must(adminKey, "POST /keys", `{"name":"limited","role":"client","rate_limit":1000}`).Get("key").Str
	large := s.must(limited, "POST /route", `{"receiver":"function","payload":"`+strings.Repeat("x", 100<<10)+`"}`)
	for _, line := range []string{
		path.Join("GET /tasks", large.Get("task_id").Str),
		"GET /tasks?status=failed",
		path.Join("GET /traces", large.Get("trace_id").Str),
	} {
		s.must(limited, line, "")
	}
	s.sample("socket-disconnect")
}

func (s *stack) failOnEachQueue() {
	for _, name := range queue.Names {
		s.produce(name.Dead(), "given up")
		s.produce(name,
			`{"sender":"nobody","msg_type":"event","correlation_id":"unknown","payload":{"status":"running"}}`)
	}
	s.workUntil(func() bool {
		return !slices.ContainsFunc([]string{"dispatch", "ingest"}, func(function string) bool {
			return !slices.Contains(actions(s.function(function).aws.made()), "sqs:ChangeMessageVisibility")
		})
	})
	s.sample("sweep")
	require.Equal(s.t, http.StatusOK, s.call(adminKey, "GET /dead-letters", "").status)
}
