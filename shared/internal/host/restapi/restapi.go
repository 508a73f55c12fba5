// Package restapi serves the router's HTTP API from the proxy events of an API Gateway REST API.
package restapi

import (
	"context"
	"net/http"

	"github.com/aws/aws-lambda-go/events"

	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
)

// Handler is the handler of a function behind the REST API.
type Handler = host.Handler[events.APIGatewayProxyRequest, events.APIGatewayProxyResponse]

// NewAPI makes an API with no routes. It always has an admin key, so it is never open.
func NewAPI(h *host.Host) *httpapi.API {
	return httpapi.New(httpapi.Options{
		Services: h.Router, Log: h.Log, AdminKey: newAdminKey(h).get, SocketURL: h.SocketURL, Region: h.AWS.Region,
	})
}

// New serves the routes that mount adds.
func New(h *host.Host, mount func(*httpapi.API)) Handler {
	api := NewAPI(h)
	mount(api)
	return Serve(api)
}

// Serve gives an API its events as requests. A request's context ends when the gateway gives up, as it
// would when a caller hangs up.
func Serve(api *httpapi.API) Handler {
	return func(ctx context.Context, event events.APIGatewayProxyRequest) (events.APIGatewayProxyResponse, error) {
		ctx, cancel := context.WithTimeout(ctx, host.GatewayTimeout)
		defer cancel()
		r, err := newRequest(ctx, event)
		if err == nil {
			var answer events.APIGatewayProxyResponse
			if answer, err = record(r, api.ServeHTTP); err == nil {
				return answer, nil
			}
		}
		return record(r, func(w http.ResponseWriter, r *http.Request) { api.Fail(w, r, err) })
	}
}
