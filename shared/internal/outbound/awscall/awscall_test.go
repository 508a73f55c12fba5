package awscall

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func fakeAWS(t *testing.T, handler http.HandlerFunc) aws.Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	keys := credentials.NewStaticCredentialsProvider("id", "secret", "")
	return aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: keys}
}

func TestLambda(t *testing.T) {
	config := fakeAWS(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t,
			"/2015-03-31/functions/arn%3Aaws%3Alambda%3Aeu-west-1%3A123456789012%3Afunction%3Aorders/invocations",
			r.RequestURI)
		assert.Contains(t, r.Header.Get("Authorization"), "/eu-west-1/lambda/aws4_request")
		assert.Equal(t, "Root=1-a-b", r.Header.Get("X-Amzn-Trace-Id"))
		custom, _ := base64.StdEncoding.DecodeString(r.Header.Get("X-Amz-Client-Context"))
		assert.JSONEq(t, `{"custom":{"Key":"k"}}`, string(custom))
		_, _ = io.Copy(w, r.Body)
	})
	call := delivery.Call{
		Agent: protocol.Registration{
			Format: protocol.FormatLambda, Endpoint: "arn:aws:lambda:eu-west-1:123456789012:function:orders",
			Headers: map[string]string{"Key": "k"},
		},
		Envelope: protocol.Envelope{Payload: []byte(`7`)}, TraceHeader: "Root=1-a-b",
	}
	invoke := func() (delivery.Reply, error) {
		set := adapter.New(adapter.Options{Lambda: NewLambda(config), AllowedARNs: []string{"arn:aws:lambda:*"}})
		return set.Call(t.Context(), call)
	}
	reply, err := invoke()
	require.NoError(t, err)
	assert.Equal(t, call.Envelope.Payload, reply.Envelope.Payload)

	config.Credentials = nil
	_, err = invoke()
	var failure *delivery.Failure
	require.ErrorAs(t, err, &failure)
	assert.True(t, failure.Ours && failure.Untouched)
}

func TestSockets(t *testing.T) {
	sockets := NewSockets(fakeAWS(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.Header.Get("Authorization"), "/us-east-1/execute-api/aws4_request")
		frame, _ := io.ReadAll(r.Body)
		assert.Equal(t, "{}", string(frame))
		w.WriteHeader(map[string]int{
			"/prod/@connections/open%3D": 200, "/prod/@connections/closed": 410, "/prod/@connections/busy": 429,
		}[r.RequestURI])
	}), "wss://api.execute-api.invalid/prod/")

	assert.NoError(t, sockets.Post(t.Context(), "open=", []byte("{}")))
	assert.ErrorIs(t, sockets.Post(t.Context(), "closed", []byte("{}")), adapter.ErrGone)
	assert.ErrorContains(t, sockets.Post(t.Context(), "busy", []byte("{}")), "HTTP 429")
}
