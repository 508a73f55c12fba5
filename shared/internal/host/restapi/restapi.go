// Package restapi serves the router's HTTP API from the proxy events of an API Gateway REST API.
package restapi

import (
	"context"
	"net/http"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/oidc"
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
		return withPrefetch(h, api, newHandler(api))
	})
}

// RunStreaming is RunRouting for a function whose responses are streams, unless the stack has turned that off.
// The two forms of response differ, so template.yaml sets the gateway's mode and the function's from one parameter.
func RunStreaming(mount func(*httpapi.API)) {
	host.Run(func(h *host.Host) host.Handler[Request, any] {
		api := NewAPI(h, mount)
		buffered, streamed := newHandler(api), streamer{api: api, exit: h.Exit, sendSpans: h.SendSpans}
		return withPrefetch(h, api, func(ctx context.Context, event Request) (any, error) {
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
