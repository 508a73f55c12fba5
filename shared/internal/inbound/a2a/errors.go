package a2a

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/service/intake"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// translator turns the router's errors into A2A's. Their own codes go along in the error's details.
type translator struct {
	a2asrv.PassthroughCallInterceptor
	call *call
}

func (t translator) After(ctx context.Context, _ *a2asrv.CallContext, result *a2asrv.Response) error {
	if _, translated := errors.AsType[*a2a.Error](result.Err); translated || result.Err == nil {
		return nil
	}
	refusal := t.call.api.Refusal(ctx, result.Err)
	kind, status := a2a.ErrInvalidParams, refusal.Code.HTTPStatus()
	switch {
	case refusal.Code == protocol.CodeTaskNotFound, refusal.Code == protocol.CodeNotFound:
		kind = a2a.ErrTaskNotFound
	case status == http.StatusForbidden:
		kind = a2a.ErrUnauthorized
	case status >= http.StatusTooManyRequests:
		kind = a2a.ErrServerError
		var amend amendment
		if t.call.REST {
			amend.status = status
		}
		if status == http.StatusTooManyRequests {
			amend.retryAfter = httpapi.RetryAfter(refusal)
		}
		t.call.response.amendment.Store(&amend)
	}
	details := map[string]string{"error_code": string(refusal.Code), "retryable": strconv.FormatBool(refusal.Retryable)}
	if interrupted := intake.InterruptionOf(result.Err); interrupted != nil {
		details["task_id"] = interrupted.TaskID
	}
	return a2a.NewError(kind, refusal.Error()).WithErrorInfoMeta(details)
}

// errorKinds are the errors that a server may report to a client.
var errorKinds = []error{
	a2a.ErrParseError, a2a.ErrInvalidRequest, a2a.ErrMethodNotFound, a2a.ErrInvalidParams, a2a.ErrInternalError,
	a2a.ErrServerError, a2a.ErrTaskNotFound, a2a.ErrTaskNotCancelable, a2a.ErrPushNotificationNotSupported,
	a2a.ErrUnsupportedOperation, a2a.ErrUnsupportedContentType, a2a.ErrInvalidAgentResponse,
	a2a.ErrExtendedCardNotConfigured, a2a.ErrExtensionSupportRequired, a2a.ErrVersionNotSupported,
}

// serversError gives the client an error as an A2A server has reported it.
func (c *call) serversError(said *a2amodel.Error) error {
	err := a2a.NewError(a2a.ErrInternalError, said.Message)
	isSaid := func(kind error) bool { return a2a.ErrorReason(kind) == said.Reason() }
	if i := slices.IndexFunc(errorKinds, isSaid); i >= 0 {
		err.Err = errorKinds[i]
	} else if !c.REST {
		c.response.amendment.Store(&amendment{code: said.Code})
	}
	// Since 1.0 the details are a list of typed objects. Before, they could be any object.
	if json.Unmarshal(said.Details, &err.TypedDetails) != nil || slices.Contains(err.TypedDetails, nil) {
		err.TypedDetails = nil
		err.Details, _ = exactValue(said.Details).(map[string]any)
	}
	return err
}
