// Package a2a lets A2A clients in: /a2a is the router as one agent, and /a2a/{id} any registered
// agent. The SDK's transports read and write JSON-RPC and REST, in versions 1.0 and 0.3. The SDK's own request
// handler keeps working in memory after the response, which Lambda does not allow, so the type call replaces it.
package a2a

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	sdklog "github.com/a2aproject/a2a-go/v2/log"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/intake"
	"github.com/agent-reach/agent-reach/shared/internal/service/streams"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	root     = "/a2a"
	cardPath = a2asrv.WellKnownAgentCardPath
	// escape goes before an agent's id that is also the name of a REST resource. No id can contain it.
	escape = "~"
)

// resources are the first segments of A2A's REST paths.
var resources = []string{"message:send", "message:stream", "tasks", "extendedAgentCard", "v1"}

// Mount adds the A2A routes and cards.
func Mount(api *httpapi.API) {
	for _, path := range []string{cardPath, root + cardPath, root + "/{id}" + cardPath} {
		api.HandlePublic("GET "+path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := serveCard(api, w, r); err != nil {
				api.Fail(w, r, err)
			}
		}))
	}
	serve := func(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
		return serveCall(api, w, r, by)
	}
	for _, pattern := range []string{
		"POST /a2a", "POST /a2a/{path...}",
		"GET /a2a/{first}", "GET /a2a/{first}/{rest...}", "DELETE /a2a/{first}/{rest...}",
	} {
		api.Handle(pattern, serve)
	}
}

// call is the state of one HTTP request, and implements the SDK's request handler for it.
type call struct {
	api *httpapi.API
	by  auth.Principal
	// agent is the id in the path. It is empty for the router itself.
	agent   string
	baseURL string
	a2amodel.Dialect
	// extensions are those that the client asks for.
	extensions []string
	query      url.Values
	body       []byte
	response   *response
	// streaming has room for one token. An open stream puts it there, and in the end so does the HTTP handler.
	streaming chan struct{}
}

var _ a2asrv.RequestHandler = (*call)(nil)

func serveCall(api *httpapi.API, w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	agent, resource, err := splitPath(r.URL.Path)
	if err != nil {
		return err
	}
	if resource == "" && r.Method != http.MethodPost {
		return protocol.Errorf(protocol.CodeNotFound,
			"%.200q takes JSON-RPC by POST; its card is at %s below it", r.URL.Path, cardPath)
	}
	body, err := httpapi.ReadBody(r, protocol.MaxEnvelopeBytes)
	if err != nil {
		return err
	}
	c := &call{api: api, by: by, agent: agent, baseURL: httpapi.BaseURL(r), query: r.URL.Query()}
	c.extensions = a2amodel.ExtensionsIn(r.Header.Values)
	c.REST = resource != ""
	c.body = bytes.TrimPrefix(body, []byte("\uFEFF"))

	// The two versions share no method name and no path, so a caller that names no version is still understood.
	if c.REST {
		c.Legacy = strings.HasPrefix(resource, a2av0.RESTPathPrefix+"/")
	} else {
		c.Legacy, c.body = strings.Contains(gjson.GetBytes(c.body, "method").Str, "/"), withParams(c.body)
	}
	version := a2a.Version
	if c.Legacy {
		version = a2av0.Version
	}
	ctx, cancel := context.WithCancel(sdklog.AttachLogger(intake.FromA2AClient(r.Context()), api.Log))
	c.streaming = make(chan struct{}, 1)
	defer c.endStream(cancel)
	inner := r.Clone(ctx)
	inner.URL.Path, inner.URL.RawPath, inner.Body = resource, "", io.NopCloser(bytes.NewReader(c.body))
	inner.Header.Set(a2a.SvcParamVersion, string(cmp.Or(versionOf(r), version)))
	c.query.Del(a2a.SvcParamVersion)
	inner.URL.RawQuery = c.query.Encode()

	w.Header().Set("Content-Type", "application/json") // The SDK leaves it out of 0.3's errors.
	c.response = newResponse(w, c.body, c.Dialect)
	c.transport().ServeHTTP(c.response, inner)
	if c.response.unrouted {
		return protocol.Errorf(protocol.CodeNotFound, "A2A has no operation %.20s %.200q", r.Method, resource)
	}
	return nil
}

// withParams adds the params that JSON-RPC lets a call leave out, and the SDK does not.
func withParams(body []byte) []byte {
	if gjson.GetBytes(body, "params").Exists() || !gjson.ValidBytes(body) || !gjson.ParseBytes(body).IsObject() {
		return body
	}
	body, _ = sjson.SetRawBytes(body, "params", []byte("{}")) // Setting a fixed key in an object cannot fail.
	return body
}

// splitPath gives the agent that a path addresses, and the REST resource below it.
func splitPath(path string) (agent, resource string, err error) {
	path = strings.TrimSuffix(strings.TrimPrefix(path, root), "/")
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if first == "" || slices.Contains(resources, first) {
		return "", path, nil
	}
	agent = strings.TrimPrefix(first, escape)
	return agent, path[1+len(first):], config.CheckID("the agent's id", agent)
}

// versionOf is the version that a request names, without its patch number.
func versionOf(r *http.Request) a2a.ProtocolVersion {
	version := strings.TrimSpace(cmp.Or(r.Header.Get(a2a.SvcParamVersion), r.URL.Query().Get(a2a.SvcParamVersion)))
	numbers := strings.SplitN(version, ".", 3)
	return a2a.ProtocolVersion(strings.Join(numbers[:min(2, len(numbers))], "."))
}

func (c *call) transport() http.Handler {
	handler := &a2asrv.InterceptedHandler{Handler: c, Interceptors: []a2asrv.CallInterceptor{translator{call: c}}}
	keepAlive := a2asrv.WithTransportKeepAlive(streams.KeepAliveInterval)
	switch {
	case c.Legacy && c.REST:
		return a2av0.NewRESTHandler(handler, keepAlive)
	case c.Legacy:
		return a2av0.NewJSONRPCHandler(handler, keepAlive)
	case c.REST:
		return a2asrv.NewRESTHandler(handler, keepAlive)
	default:
		return a2asrv.NewJSONRPCHandler(handler, keepAlive)
	}
}
