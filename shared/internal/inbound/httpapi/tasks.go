package httpapi

import (
	"net/http"

	"github.com/agent-reach/agent-reach/shared/internal/service/approvals"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/intake"
	"github.com/agent-reach/agent-reach/shared/internal/service/query"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxTaskPage is lower than other lists', because a task brings its attempts and history.
const maxTaskPage = 200

// taskRoutes read tasks, and act on them.
type taskRoutes struct {
	query     *query.Query
	intake    *intake.Intake
	approvals *approvals.Service
}

func mountTasks(a *API) {
	tasks := taskRoutes{a.Query, a.Intake, a.Approvals}
	a.Handle("GET /tasks", tasks.list)
	a.Handle("GET /tasks/{id}", withPathValue("id", tasks.read))
	a.Handle("POST /tasks/cancel", inBulk(a.Batch.Cancel))
	a.Handle("POST /tasks/retry", inBulk(a.Batch.Retry))
	a.Handle("POST /tasks/{id}/cancel", byID(a.Intake.Cancel))
	a.Handle("POST /tasks/{id}/retry", withPathValue("id", tasks.retry))
	a.Handle("GET /traces/{id...}", withPathValue("id", tasks.trace))
}

func (t taskRoutes) list(w http.ResponseWriter, r *http.Request, by auth.Principal) error {
	p := params{request: r}
	filter := taskstore.Filter{TaskFilter: p.taskFilter()}
	filter.Cursor, filter.Limit = p.page()
	if p.err != nil {
		return p.err
	}
	filter.Limit = min(filter.Limit, maxTaskPage)
	list, err := t.query.List(r.Context(), by, filter)
	return answer(w, list, err)
}

// taskFilterNames are the parameters that taskFilter reads.
var taskFilterNames = []string{
	"status", "agent", "sender", "correlation_id", "msg_id", "open", "root", "error_code", "since", "until",
}

func (p *params) taskFilter() protocol.TaskFilter {
	filter := protocol.TaskFilter{
		Status: oneOf(p, "status", protocol.TaskPending, protocol.TaskSent, protocol.TaskAccepted,
			protocol.TaskRunning, protocol.TaskInputRequired, protocol.TaskSucceeded, protocol.TaskFailed,
			protocol.TaskCancelled),
		Agent: p.text("agent"), Sender: p.text("sender"),
		CorrelationID: p.text("correlation_id"), MsgID: p.text("msg_id"),
		Open: p.flag("open"), Root: p.flag("root"), ErrorCode: protocol.Code(p.text("error_code")),
		Since: p.moment("since"), Until: p.moment("until"),
	}
	if !filter.Until.IsZero() && filter.Until.Before(filter.Since) {
		p.fail("since", "before until")
	}
	return filter
}

func (t taskRoutes) read(w http.ResponseWriter, r *http.Request, by auth.Principal, id string) error {
	p := params{request: r}
	wait := p.seconds("wait")
	if p.err != nil {
		return p.err
	}
	task, err := t.query.Task(r.Context(), by, id, wait)
	if taskstore.IsNotFound(err) && !by.ReadsAll() {
		task, err = t.approvals.Get(r.Context(), by, id)
	}
	return answer(w, task, err)
}

func (t taskRoutes) retry(w http.ResponseWriter, r *http.Request, by auth.Principal, id string) error {
	task, err := t.intake.Retry(r.Context(), by, id)
	if err != nil {
		return err
	}
	return accepted(w, r, task.TaskID, task)
}

func (t taskRoutes) trace(w http.ResponseWriter, r *http.Request, by auth.Principal, id string) error {
	p := params{request: r}
	envelopes := p.flag("envelopes")
	if p.err != nil {
		return p.err
	}
	trace, err := t.query.Trace(r.Context(), by, id, envelopes)
	return answer(w, trace, err)
}
