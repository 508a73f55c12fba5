package router

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// indexPauses give the conversation index time to show a task that an early event names.
var indexPauses = [...]time.Duration{50 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond}

// Ingest applies an event, error, late response or hand-off from the agent that has the task, and gives a
// receipt once that is durable. One that changes nothing, such as a duplicate, succeeds too.
func (r *Router) Ingest(ctx context.Context, by registry.Principal, event protocol.Envelope) (receipt protocol.Envelope, err error) {
	var h *handle
	defer func() { r.logEvent(ctx, event, h, err) }()
	if event.MsgType == protocol.TypeRequest && event.TaskID == "" {
		return receipt, protocol.Errorf(protocol.CodeInvalidEnvelope, "a request here hands a task on, and needs its task_id; send new requests to /route or /tasks")
	}
	if event.MsgType == "" {
		event.MsgType = protocol.TypeEvent
	}
	// An admin could claim to be any agent, so it need not say which.
	if event.Sender != "" || !by.Admin() {
		if event.Sender, err = by.Sender(event.Sender); err != nil {
			return receipt, err
		}
	}
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return receipt, err
	}
	if h, err = r.findReported(ctx, event); err != nil {
		return receipt, err
	}
	if event.Sender == "" {
		event.Sender = h.Attempt().Agent
	}
	if !slices.Contains(h.Given, event.Sender) {
		if !by.Sees(h.Task) {
			return receipt, taskNotFound(h.ID)
		}
		return receipt, protocol.Errorf(protocol.CodeForbidden, "task %s was not given to %q", h.ID, event.Sender)
	}
	ctx = r.tracer.Annotate(context.WithoutCancel(ctx), h.Request.TraceID)
	report := eventReport(event, h)
	if _, err = r.change(ctx, h, func() (bool, error) { return r.hear(ctx, cfg, h, report, r.now()), nil }); err != nil {
		return receipt, err
	}
	r.schedule(ctx, h)
	receipt = h.Receipt()
	receipt.MsgID, receipt.Receiver, receipt.Context = newID("m_"), event.Sender, nil
	return receipt, nil
}

func (r *Router) findReported(ctx context.Context, event protocol.Envelope) (*handle, error) {
	if event.TaskID != "" {
		h, err := r.load(ctx, event.TaskID)
		if !missing(err) || event.CorrelationID == "" {
			return h, err
		}
		if h, _ = r.findByConversation(ctx, event); h != nil && task.OwnID(h.Request.Payload) == event.TaskID {
			return h, nil // the agent put the sender's own id where the router's belongs
		}
		return nil, err
	}
	if event.CorrelationID == "" {
		return nil, protocol.Errorf(protocol.CodeInvalidEnvelope, "an event needs task_id or correlation_id to name its task")
	}
	for try := 0; ; try++ {
		h, err := r.findByConversation(ctx, event)
		if err != nil || h != nil && (h.Open() || h.HeardBefore(eventReport(event, h))) {
			return h, err
		}
		// The task that the event means may be newer than the index.
		if try < len(indexPauses) && sleep(ctx, indexPauses[try]) {
			continue
		}
		if h != nil {
			return h, nil
		}
		notFound := protocol.Errorf(protocol.CodeTaskNotFound, "no task that this agent was given fits correlation_id %q and payload.task_id", event.CorrelationID)
		notFound.Retryable = true
		return nil, notFound
	}
}

func eventReport(event protocol.Envelope, h *handle) task.Report {
	return task.Report{Agent: cmp.Or(event.Sender, h.Attempt().Agent), Attempt: event.Metadata.Attempt, Envelope: event, Event: true}
}

// findByConversation gives the task that has heard an event before, else the one open task that it can
// mean, else the newest finished one, else nil.
func (r *Router) findByConversation(ctx context.Context, event protocol.Envelope) (*handle, error) {
	tasks, err := r.meantBy(ctx, event)
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	if i := slices.IndexFunc(tasks, func(h *handle) bool { return h.HeardBefore(eventReport(event, h)) }); i >= 0 {
		return tasks[i], nil
	}
	switch open := filter(tasks, (*handle).Open); len(open) {
	case 0:
		return tasks[0], nil
	case 1:
		return open[0], nil
	default:
		return nil, protocol.Errorf(protocol.CodeConflict, "%d open tasks fit correlation_id %q; name one by task_id or payload.task_id", len(open), event.CorrelationID)
	}
}

// meantBy reads the tasks of an event's conversation that its sender was given and its payload.task_id fits.
func (r *Router) meantBy(ctx context.Context, event protocol.Envelope) ([]*handle, error) {
	const reads = 32
	conversation, err := r.newest(ctx, inConversation(event.CorrelationID))
	if err != nil {
		return nil, err
	}
	given := func(n note) bool { return event.Sender == "" || n.names(event.Sender) }
	digest := ownIDOf(event)
	entries := pick(conversation, reads, func(n note) bool { return given(n) && digest != "" && n.ownID == digest })
	if len(entries) == 0 {
		entries = workingOrNewest(conversation, reads, given)
	}
	tasks, err := r.loadEach(ctx, entries)
	tasks = filter(tasks, func(h *handle) bool {
		return len(h.Given) > 0 && (event.Sender == "" || slices.Contains(h.Given, event.Sender))
	})
	id := task.OwnID(event.Payload)
	if err != nil || id == "" {
		return tasks, err
	}
	named := filter(tasks, func(h *handle) bool {
		return id == h.ID || id == task.OwnID(h.Request.Payload) || id == task.OwnID(h.Message().Payload)
	})
	if len(named) > 0 {
		return named, nil
	}
	// The id is then the agent's own invention.
	return filter(tasks, func(h *handle) bool { return task.OwnID(h.Message().Payload) == "" }), nil
}
