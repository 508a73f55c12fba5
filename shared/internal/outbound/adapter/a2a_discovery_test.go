package adapter

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestA2AServerIsSoughtAtTheRegisteredOriginIfItsCardNamesAnUnusableAddress(t *testing.T) {
	const public, local = "https://travel.example.com", "http://127.0.0.1:8080"
	for _, c := range []struct {
		named, endpoint string
		want            []string
	}{
		{"http://0.0.0.0:9999/", public, []string{public + "/"}},
		{"http://[::]:9999/rpc?v=1", local, []string{local + "/rpc?v=1"}},
		{"http://localhost:9999/rpc", public, []string{public + "/rpc"}},
		{"http://localhost:9999/rpc", local, []string{local + "/rpc"}},
		{"http://127.0.0.1:9999", public, []string{public + "/"}},
		{"http://10.0.0.7/rpc", public, []string{public + "/rpc"}},
		{"/rpc", public, []string{public + "/rpc"}},
		{public + ":443/rpc", public, []string{public + ":443/rpc"}},
		// These may be right, so they are tried first.
		{"https://api.example.com/rpc", public, []string{"https://api.example.com/rpc", public + "/rpc"}},
		{"http://127.0.0.1:9999/", local, []string{"http://127.0.0.1:9999/", local + "/"}},
		// A proxy may or may not strip the prefix.
		{"http://0.0.0.0:9999/rpc", public + "/trips", []string{public + "/trips/rpc", public + "/rpc"}},
		{"http://0.0.0.0:9999/trips/rpc", public + "/trips", []string{public + "/trips/rpc"}},
	} {
		got := serviceURLs(netguard.Policy{AllowLoopback: true}, c.named, c.endpoint+cardPath)
		assert.Equal(t, c.want, got, "%s at %s", c.named, c.endpoint)
	}
}

// serverWithCard has its card at one path and its interface at another, and answers the rest with other.
func serverWithCard(t *testing.T, at, namedOrigin, rpcPath string, other http.HandlerFunc) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodGet && r.URL.Path == at:
			origin := namedOrigin
			if origin == "" {
				origin = "http://" + r.Host
			}
			_, _ = io.WriteString(w, `{"name":"Travel","url":"`+origin+rpcPath+`"}`)
		case r.Method == http.MethodPost && r.URL.Path == rpcPath:
			finishedResponse(w, r)
		default:
			other(w, r)
		}
	})
}

func TestA2ACardIsFoundWhereServersPutIt(t *testing.T) {
	for _, c := range []struct{ endpoint, card, rpc string }{
		{"", oldCardPath, "/"},
		{"/travel", "/travel" + oldCardPath, "/travel"},
		{"/a2a", cardPath, "/a2a/jsonrpc"},
		{"/a2a/", oldCardPath, "/a2a"},
		{"/travel/rpc", "/travel" + cardPath, "/travel/rpc"},
		{"/v1/card", "/v1/card", "/rpc"},
		{"/cards/travel.json", "/cards/travel.json", "/rpc"},
	} {
		for _, other := range []http.HandlerFunc{
			http.NotFound, respond(403, ""), respond(500, ""),
			respond(200, "<html></html>"), respond(200, `{"error":{}}`),
		} {
			call := work(protocol.FormatA2A, serverWithCard(t, c.card, "", c.rpc, other)+c.endpoint)
			assert.JSONEq(
				t,
				`{"answer":"one two three"}`,
				string(mustReply(t, New(options()), call).Envelope.Payload),
				c,
			)
		}
	}
}

func TestA2ACardOfAnotherAgentOnTheHostIsNotUsed(t *testing.T) {
	call := work(protocol.FormatA2A, serverWithCard(t, cardPath, "", "/travelling", http.NotFound)+"/travel")
	assert.Contains(t, mustFail(t.Context(), t, New(options()), call).Err.Message, "there is none")
}

func TestA2ACallGoesToTheRegisteredOriginIfTheNamedOneHasNoServer(t *testing.T) {
	named := serve(t, http.NotFound)
	call := work(protocol.FormatA2A, serverWithCard(t, cardPath, named, "/rpc", http.NotFound))
	assert.JSONEq(t, `{"answer":"one two three"}`, string(mustReply(t, New(options()), call).Envelope.Payload))

	// A server that is only busy is not passed over.
	named = serve(t, respond(503, ""))
	call = work(protocol.FormatA2A, serverWithCard(t, cardPath, named, "/rpc", http.NotFound))
	assert.Equal(t, protocol.CodeAgentUnavailable, mustFail(t.Context(), t, New(options()), call).Err.Code)
}

func TestA2APayloadFilesBecomeFileParts(t *testing.T) {
	for payload, want := range map[string]string{
		`{"question":"a","files":[{"name":"f","media_type":"a/b","data":"AA=="}]}`: `[{"text":"a"},` +
			`{"raw":"AA==","filename":"f","mediaType":"a/b"}]`,
		`{"files":[{"data":"AA=="}]}`:  `[{"raw":"AA=="}]`,
		`{"files":[{"url":"u"}]}`:      `[{"data":{"files":[{"url":"u"}]}},{"url":"u"}]`,
		`{"files":["a.txt"]}`:          `[{"data":{"files":["a.txt"]}}]`,
		`{"files":[{"data":"a b c"}]}`: `[{"data":{"files":[{"data":"a b c"}]}}]`,
	} {
		c := a2aCall{service: a2aService{readsData: true}}
		c.call.Envelope.Payload = []byte(payload)
		parts := gjson.GetBytes(c.params().Message, "parts")
		require.JSONEq(t, want, parts.Raw, payload)
	}
}
