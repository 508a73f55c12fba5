// Package socketapi hands the events of an API Gateway WebSocket API to socket.Gateway.
package socketapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/aws/aws-lambda-go/events"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/host/restapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/socket"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/awscall"
)

type request = events.APIGatewayWebsocketProxyRequest

// Run serves a Lambda function that handles all three routes: $connect, $default and $disconnect.
func Run() {
	host.Run(func(h *host.Host) host.Handler[request, restapi.Response] {
		return handler{&socket.Gateway{API: restapi.NewAPI(h), Store: h.Store}, h.Sockets}.handle
	})
}

type handler struct {
	gateway *socket.Gateway
	sockets *awscall.Sockets
}

// handle serves one event. An agent sees the response only for $connect, where all but 200 refuses the handshake.
func (h handler) handle(ctx context.Context, event request) (restapi.Response, error) {
	var err error
	switch connection := event.RequestContext.ConnectionID; event.RequestContext.EventType {
	case "CONNECT":
		authorization := restapi.Header(event.Headers, event.MultiValueHeaders).Get("Authorization")
		_, err = h.gateway.Connect(ctx, connection, authorization, event.QueryStringParameters["id"])
	case "MESSAGE":
		outcome := h.gateway.Receive(ctx, connection, []byte(event.Body))
		if outcome.Reply != nil {
			h.logFailure(ctx, h.sockets.Post(ctx, connection, outcome.Reply))
		}
		if outcome.Close {
			h.logFailure(ctx, h.sockets.Close(ctx, connection))
		}
	case "DISCONNECT":
		err = h.gateway.Disconnect(ctx, connection)
	default:
		err = httpapi.Invalid("requestContext.eventType must be CONNECT, MESSAGE or DISCONNECT")
	}
	if err != nil {
		refusal := h.gateway.API.Refusal(ctx, err)
		body := jsontext.Raw(refusal.Envelope())
		return restapi.Response{StatusCode: refusal.Code.HTTPStatus(), Body: string(body)}, nil
	}
	return restapi.Response{StatusCode: http.StatusOK}, nil
}

// logFailure is all that a failed reply needs: an agent that misses one sends its frame again.
func (h handler) logFailure(ctx context.Context, err error) {
	if err != nil && !errors.Is(err, adapter.ErrGone) {
		h.gateway.API.Log.ErrorContext(ctx, "cannot reach a WebSocket connection", "error", err)
	}
}
