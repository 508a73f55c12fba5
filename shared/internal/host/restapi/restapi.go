// Package restapi serves the router's HTTP API from the proxy events of an API Gateway REST API.
package restapi

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/oidc"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/signin"
)

// Request is the gateway's form of an HTTP request.
type Request = events.APIGatewayProxyRequest

// Response is the gateway's form of an HTTP response.
type Response = events.APIGatewayProxyResponse

type handler = host.Handler[Request, Response]

// Run serves a Lambda function with the routes that mount adds.
func Run(mount func(*httpapi.API)) {
	host.Run(func(h *host.Host) handler { return newHandler(NewAPI(h, mount)) })
}

// RunRouting is Run for a function that sends requests on to agents. It prefetches what they need.
func RunRouting(mount func(*httpapi.API)) {
	host.Run(func(h *host.Host) handler {
		api := NewAPI(h, mount)
		return withPrefetch(api, newHandler(api))
	})
}

// RunStreaming is RunRouting for a function whose responses are streams, unless the stack has turned that off.
// The two forms of response differ, so template.yaml sets the gateway's mode and the function's from one parameter.
func RunStreaming(mount func(*httpapi.API)) {
	host.Run(func(h *host.Host) host.Handler[Request, any] {
		api := NewAPI(h, mount)
		buffered, streamed := newHandler(api), streamer{api: api, exit: h.Exit, sendSpans: h.SendSpans}
		return withPrefetch(api, func(ctx context.Context, event Request) (any, error) {
			if h.Streaming {
				return streamed.handle(ctx, event), nil
			}
			return buffered(ctx, event)
		})
	})
}

// NewAPI makes an API with the given routes. It always has an admin key, so it is never open.
func NewAPI(h *host.Host, mounts ...func(*httpapi.API)) *httpapi.API {
	api := httpapi.New(httpapi.Options{
		Services: h.Router, Log: h.Log, AdminKey: newAdminKey(h).get, SocketURL: h.SocketURL, Region: h.AWS.Region,
		SignIn: &signin.Service{
			Configs: h.Router.Configs, Records: h.Store, Client: oidc.New(h.Policy), Log: h.Log, Now: time.Now,
		},
	})
	for _, mount := range mounts {
		mount(api)
	}
	return api
}

// newHandler passes events to an API as HTTP requests. A request's context ends when the gateway times out, as it
// would when a caller disconnects.
func newHandler(api *httpapi.API) handler {
	return func(ctx context.Context, event Request) (response Response, err error) {
		ctx, cancel := context.WithTimeout(ctx, host.GatewayTimeout)
		defer cancel()
		r, err := newRequest(ctx, event)
		if err == nil {
			response, err = record(r, api.ServeHTTP)
		}
		if err != nil {
			return record(r, func(w http.ResponseWriter, r *http.Request) { api.Fail(w, r, err) })
		}
		return response, nil
	}
}

// prefetchTime bounds what an unreachable store adds to the first request.
const prefetchTime = 3 * time.Second

// withPrefetch fills the caches concurrently on an instance's first POST. The router would otherwise read
// the credential, the config, the agent and the signing seed one after another.
func withPrefetch[Answer any](api *httpapi.API, serve host.Handler[Request, Answer]) host.Handler[Request, Answer] {
	var cold sync.Once
	return func(ctx context.Context, event Request) (Answer, error) {
		if event.HTTPMethod == http.MethodPost {
			cold.Do(func() { prefetch(ctx, api, event) })
		}
		return serve(ctx, event)
	}
}

// prefetch only fills caches. It ignores errors, because the request itself will meet and report them.
func prefetch(ctx context.Context, api *httpapi.API, event Request) {
	ctx, cancel := context.WithTimeout(ctx, prefetchTime)
	defer cancel()
	secret := httpapi.BearerToken(Header(event.Headers, event.MultiValueHeaders).Get("Authorization"))
	if secret == "" {
		return
	}
	var reads sync.WaitGroup
	defer reads.Wait()
	if auth.Issued(secret) {
		reads.Go(func() { _, _ = api.Auth.Authenticate(ctx, secret) })
	} else {
		reads.Go(func() { _, _ = api.AdminKey(ctx) })
	}
	reads.Go(func() { _, _ = api.Configs.Current(ctx) })
	reads.Go(func() { _, _ = api.Auth.SigningSecrets(ctx, "", auth.Generation{}) })
	receiver := gjson.Get(event.Body, "receiver").Str
	if config.CheckID("receiver", receiver) == nil {
		reads.Go(func() { _, _ = api.Agents.Directory.Lookup(ctx, &config.Snapshot{}, receiver, agents.Cached) })
	}
}
