package adapter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestCheck(t *testing.T) {
	o := options()
	o.Lambda, o.Queues, o.Sockets = lambdaAt(""), port(nil), port(nil)
	set := New(o)
	const web = "https://agent.example"

	for _, agent := range []protocol.Registration{
		{Format: protocol.FormatLambda, Endpoint: functionARN},
		{Format: protocol.FormatSQS, Endpoint: agentQueue},
		{Format: protocol.FormatWebSocket},
	} {
		assert.NoError(t, set.Check(agent))
		assert.ErrorContains(t, New(options()).Check(agent), "not set up to reach the "+string(agent.Format))
	}
	for cause, agent := range map[string]protocol.Registration{
		"endpoint: the address is private":   {Endpoint: "http://10.0.0.1"},
		"health_url: the address is private": {Endpoint: web, HealthURL: "http://10.0.0.1"},
		`format "grpc"`:                      {Endpoint: web, Format: "grpc"},
		"the value of Key":                   {Endpoint: web, Headers: map[string]string{"Key": "a\r\nB: c"}},
		"headers: a name":                    {Endpoint: web, Headers: map[string]string{"Key:": "a"}},
		"function is not among":              {Format: protocol.FormatLambda, Endpoint: functionARN + "2"},
		"must be a function ARN": {
			Format: protocol.FormatLambda, Endpoint: strings.Replace(functionARN, "us-east-1", "a.example/", 1),
		},
		"must be a queue URL": {Format: protocol.FormatSQS, Endpoint: agentQueue + "/../agent-router"},
		"queue is not among": {
			Format: protocol.FormatSQS, Endpoint: strings.Replace(agentQueue, "us-east-1", "eu-west-1", 1),
		},
		"not FIFO": {Format: protocol.FormatSQS, Endpoint: agentQueue + ".fifo"},
		"router's own": {
			Format: protocol.FormatSQS, Endpoint: web + "/123456789012/agent-router",
		},
	} {
		assert.ErrorContains(t, set.Check(agent), cause)
	}
}

func TestEveryFormatOfTheProtocolHasAnAdapter(t *testing.T) {
	set := New(options())
	assert.Len(t, set.formats, len(config.Formats))
	for _, name := range config.Formats {
		assert.Contains(t, set.formats, protocol.Format(name))
	}
	assert.EqualError(t, set.Check(protocol.Registration{Format: "grpc"}),
		`INVALID_PARAMS: format "grpc" must be json, plain, openai, react, a2a, mcp, lambda, sqs or websocket`)
}

func TestReplyTo(t *testing.T) {
	o := options()
	o.Queues, o.OwnQueues = port(nil), append(o.OwnQueues, "http://127.0.0.1:5000/123456789012/emulated")
	set := New(o)
	for address, want := range map[string]protocol.Format{
		"https://hooks.example/123456789012/agent-orders": protocol.FormatJSON,
		agentQueue: protocol.FormatSQS,
		"http://127.0.0.1:5000/123456789012/agent-orders": protocol.FormatSQS,
		ownQueue: "",
		"https://us-east-1.queue.amazonaws.com/123456789012/agent-router": "",
		"https://sqs.us-east-1.amazonaws.com/123456789012/unlisted":       "",
		"http://10.0.0.1/hook": "",
	} {
		agent, err := set.ReplyTo(address)
		assert.Equal(t, want, agent.Format, address)
		assert.Equal(t, want == "", protocol.CodeOf(err) == protocol.CodeEndpointForbidden, address)
	}
}
