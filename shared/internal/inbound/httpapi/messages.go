package httpapi

import (
	"net/http"

	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// MountRouting adds the routes of functions/route.
func (a *API) MountRouting() {
	a.Handle("POST /route", a.withEnvelope(a.route))
	a.Handle("POST /tasks", a.withEnvelope(a.submit))
	a.Handle("POST /events", a.withEnvelope(a.ingest))
	a.Handle("POST /explain", a.withEnvelope(a.explain))
	a.Handle("GET /tasks", a.listTasks)
	a.Handle("GET /tasks/{id}", byName("id", a.readTask))
	a.Handle("POST /tasks/{id}/cancel", byName("id", a.cancelTask))
	a.Handle("POST /tasks/{id}/retry", byName("id", a.retryTask))
	a.Handle("GET /traces/{id...}", byName("id", a.readTrace))
}

func (a *API) withEnvelope(handler func(http.ResponseWriter, *http.Request, registry.Principal, protocol.Envelope) error) Handler {
	return func(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
		envelope, err := readEnvelope(r)
		if err != nil {
			a.Log.WarnContext(r.Context(), "message", "direction", "in", "sender", by.Name, "status", string(protocol.CodeOf(err)))
			return err
		}
		return handler(w, r, by, envelope)
	}
}

func isRequest(e protocol.Envelope) bool { return e.MsgType == "" || e.MsgType == protocol.TypeRequest }

func locate(w http.ResponseWriter, r *http.Request, taskID string) {
	w.Header().Set("Location", Prefix(r)+"/tasks/"+taskID)
}

func (a *API) route(w http.ResponseWriter, r *http.Request, by registry.Principal, request protocol.Envelope) error {
	if !isRequest(request) {
		return a.ingest(w, r, by, request)
	}
	result, err := a.Router.Route(r.Context(), by, request)
	switch {
	case err != nil:
		return a.refuse(w, r, err, result.Envelope)
	case result.Err != nil && result.AgentsError:
		return writeFailure(w, http.StatusBadGateway, result.Err, result.Envelope)
	case result.Err != nil:
		return writeFailure(w, result.Err.Code.HTTPStatus(), result.Err, result.Envelope)
	case result.Pending:
		locate(w, r, result.Envelope.TaskID)
		return WriteJSON(w, http.StatusAccepted, result.Envelope)
	}
	return WriteJSON(w, http.StatusOK, result.Envelope)
}

func (a *API) submit(w http.ResponseWriter, r *http.Request, by registry.Principal, request protocol.Envelope) error {
	if !isRequest(request) {
		return protocol.Errorf(protocol.CodeInvalidEnvelope, "msg_type must be request here; send a %s to /events", request.MsgType)
	}
	receipt, err := a.Router.Submit(r.Context(), by, request)
	if err != nil {
		return a.refuse(w, r, err, receipt)
	}
	locate(w, r, receipt.TaskID)
	return WriteJSON(w, http.StatusAccepted, receipt)
}

func (a *API) ingest(w http.ResponseWriter, r *http.Request, by registry.Principal, event protocol.Envelope) error {
	receipt, err := a.Router.Ingest(r.Context(), by, event)
	if err != nil {
		return a.refuse(w, r, err, protocol.Envelope{CorrelationID: event.CorrelationID, TraceID: event.TraceID, Receiver: event.Sender})
	}
	return WriteJSON(w, http.StatusAccepted, receipt)
}

func (a *API) explain(w http.ResponseWriter, r *http.Request, by registry.Principal, request protocol.Envelope) error {
	explanation, err := a.Router.Explain(r.Context(), by, request)
	return answer(w, explanation, err)
}
