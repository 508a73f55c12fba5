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
	"github.com/agent-reach/agent-reach/shared/internal/inbound/socket"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/adapter"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/awscall"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// New makes the handler of all three routes.
func New(h *host.Host) host.Handler[events.APIGatewayWebsocketProxyRequest, events.APIGatewayProxyResponse] {
	return handler{&socket.Gateway{API: restapi.NewAPI(h), Store: h.Store}, h.Sockets}.handle
}

type handler struct {
	gateway *socket.Gateway
	wire    *awscall.Sockets
}

// handle's answer reaches the agent only from $connect, where anything but 200 refuses the handshake.
func (h handler) handle(ctx context.Context, event events.APIGatewayWebsocketProxyRequest) (events.APIGatewayProxyResponse, error) {
	var err error
	switch connection := event.RequestContext.ConnectionID; event.RequestContext.EventType {
	case "CONNECT":
		authorization := restapi.Header(event.Headers, event.MultiValueHeaders).Get("Authorization")
		_, err = h.gateway.Connect(ctx, connection, authorization, event.QueryStringParameters["id"])
	case "MESSAGE":
		h.respond(ctx, connection, h.gateway.Receive(ctx, connection, []byte(event.Body)))
	case "DISCONNECT":
		err = h.gateway.Disconnect(ctx, connection)
	default:
		err = protocol.Errorf(protocol.CodeInvalidParams, "requestContext.eventType must be CONNECT, MESSAGE or DISCONNECT")
	}
	if err != nil {
		refusal := h.gateway.API.Refusal(ctx, err)
		return events.APIGatewayProxyResponse{StatusCode: refusal.Code.HTTPStatus(), Body: string(jsontext.Raw(refusal.Envelope()))}, nil
	}
	return events.APIGatewayProxyResponse{StatusCode: http.StatusOK}, nil
}

// respond only logs a failure: an agent that misses a reply sends its frame again.
func (h handler) respond(ctx context.Context, connection string, outcome socket.Outcome) {
	check := func(err error) {
		if err != nil && !errors.Is(err, adapter.ErrGone) {
			h.gateway.API.Log.ErrorContext(ctx, "cannot reach a WebSocket connection", "error", err)
		}
	}
	if outcome.Reply != nil {
		check(h.wire.Post(ctx, connection, outcome.Reply))
	}
	if outcome.Close {
		check(h.wire.Close(ctx, connection))
	}
}
