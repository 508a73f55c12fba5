package httpapi

import (
	"net/http"

	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/service/router"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxTaskPage is lower than other lists', because a task brings its attempts and history.
const maxTaskPage = 200

func (a *API) listTasks(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
	p := params{request: r}
	filter := router.Filter{
		Agent: p.text("agent"), Sender: p.text("sender"), CorrelationID: p.text("correlation_id"), MsgID: p.text("msg_id"),
		Status: oneOf(&p, "status", protocol.TaskPending, protocol.TaskSent, protocol.TaskAccepted, protocol.TaskRunning,
			protocol.TaskInputRequired, protocol.TaskSucceeded, protocol.TaskFailed, protocol.TaskCancelled),
	}
	if filter.Cursor, filter.Limit = p.page(); p.err != nil {
		return p.err
	}
	filter.Limit = min(filter.Limit, maxTaskPage)
	list, err := a.Router.Tasks(r.Context(), by, filter)
	return answer(w, list, err)
}

func (a *API) readTask(w http.ResponseWriter, r *http.Request, by registry.Principal, id string) error {
	p := params{request: r}
	wait := p.seconds("wait")
	if p.err != nil {
		return p.err
	}
	task, err := a.Router.Task(r.Context(), by, id, wait)
	return answer(w, task, err)
}

func (a *API) cancelTask(w http.ResponseWriter, r *http.Request, by registry.Principal, id string) error {
	task, err := a.Router.Cancel(r.Context(), by, id)
	return answer(w, task, err)
}

func (a *API) retryTask(w http.ResponseWriter, r *http.Request, by registry.Principal, id string) error {
	task, err := a.Router.Retry(r.Context(), by, id)
	if err != nil {
		return err
	}
	locate(w, r, task.TaskID)
	return WriteJSON(w, http.StatusAccepted, task)
}

func (a *API) readTrace(w http.ResponseWriter, r *http.Request, by registry.Principal, id string) error {
	p := params{request: r}
	envelopes := p.flag("envelopes")
	if p.err != nil {
		return p.err
	}
	trace, err := a.Router.Trace(r.Context(), by, id, envelopes)
	return answer(w, trace, err)
}
