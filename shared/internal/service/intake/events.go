package intake

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wait"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// indexPauses give the conversation's listing time to show a task that an early event is about.
var indexPauses = [...]time.Duration{50 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond}

// Ingest applies an event, error, late response or hand-off from the agent that has the task, and gives a receipt
// once that is durable. One that changes nothing, such as a duplicate, succeeds too.
func (in *Intake) Ingest(ctx context.Context, by auth.Principal, event protocol.Envelope) (protocol.Envelope, error) {
	event.MsgType = cmp.Or(event.MsgType, protocol.TypeEvent)
	t, err := in.ingest(ctx, by, &event)
	hop := telemetry.Hop{Message: event, Agent: event.Sender, Err: err}
	var receipt protocol.Envelope
	if err == nil {
		receipt = task.ReceiptOf(t.Task)
		receipt.MsgID, receipt.Receiver, receipt.Context = task.RandomID("m_"), event.Sender, nil
		hop.Message.TaskID, hop.Status = t.ID, t.Status
		hop.Message.TraceID, hop.Message.CorrelationID = t.Request.TraceID, t.Request.CorrelationID
	}
	telemetry.Record(ctx, in.Log, telemetry.Received{Hop: hop})
	return receipt, err
}

// ingest also fills in the event's sender.
func (in *Intake) ingest(ctx context.Context, by auth.Principal, event *protocol.Envelope) (*taskstore.Handle, error) {
	if err := by.CheckSend(); err != nil {
		return nil, err
	}
	if event.MsgType == protocol.TypeRequest && event.TaskID == "" {
		return nil, protocol.Errorf(protocol.CodeInvalidEnvelope,
			"a request here hands a task on, and needs its task_id; send new requests to /route or /tasks")
	}
	// An admin could claim to be any agent, so it need not say which.
	if event.Sender != "" || !by.Admin() {
		var err error
		if event.Sender, err = by.Sender(event.Sender); err != nil {
			return nil, err
		}
	}
	cfg, err := in.Configs.Current(ctx)
	if err != nil {
		return nil, err
	}
	t, err := in.findReported(ctx, by.AccountAs(event.Sender), *event)
	if err != nil {
		return nil, err
	}
	event.Sender = cmp.Or(event.Sender, t.Attempt().Agent)
	if !by.AccountAs(event.Sender).WasGiven(t.Task) {
		if !by.Sees(t.Task) {
			return nil, taskstore.NotFound(t.ID)
		}
		return nil, protocol.Errorf(protocol.CodeForbidden, "task %s was not given to %q", t.ID, event.Sender)
	}
	ctx = in.Tracer.Annotate(context.WithoutCancel(ctx), t.Request.TraceID)
	if !cfg.Policies.IsEmpty() {
		// An event can hand the task on with a new payload, which its writer must not then approve.
		note := func(t *task.Task, _ time.Time) bool { return t.NoteSubmitter(by.NameBehind(event.Sender)) }
		if err := in.Tasks.Apply(ctx, t, note); err != nil {
			return nil, err
		}
	}
	report := reportOf(*event, t)
	if delta, found := event.Delta(); found {
		if err := in.Pieces.Take(ctx, t, report, delta); err != nil || onlyCarriesPiece(report) {
			return t, err
		}
	}
	return t, in.Engine.Report(ctx, cfg, t, report)
}

// onlyCarriesPiece is false for an event that brings an outcome or a question along with its piece.
func onlyCarriesPiece(report task.Report) bool {
	status := report.Status()
	return !status.Terminal() && status != protocol.TaskInputRequired
}

func reportOf(event protocol.Envelope, t *taskstore.Handle) task.Report {
	agent := cmp.Or(event.Sender, t.Attempt().Agent)
	return task.Report{Agent: agent, Attempt: event.Metadata.Attempt, Envelope: event, Event: true}
}

// findReported finds the task that an event is about: by its task_id, or else by its conversation.
func (in *Intake) findReported(
	ctx context.Context, agent task.Account, event protocol.Envelope,
) (*taskstore.Handle, error) {
	if event.TaskID != "" {
		t, err := in.Tasks.Load(ctx, event.TaskID)
		if !taskstore.IsNotFound(err) || event.CorrelationID == "" {
			return t, err
		}
		t, _ = in.findByConversation(ctx, agent, event)
		if t != nil && task.OwnID(t.Request.Payload) == event.TaskID {
			return t, nil // The agent put the sender's own id where the router's belongs.
		}
		return nil, err
	}
	if event.CorrelationID == "" {
		return nil, protocol.Errorf(protocol.CodeInvalidEnvelope,
			"an event needs task_id or correlation_id to name its task")
	}
	t, err := in.findByConversation(ctx, agent, event)
	for _, pause := range indexPauses {
		certain := t != nil && (t.Open() || reportOf(event, t).SeenBy(t.Task))
		if err != nil || certain || !wait.Sleep(ctx, pause) {
			break
		}
		t, err = in.findByConversation(ctx, agent, event)
	}
	if t == nil && err == nil {
		notFound := protocol.Errorf(protocol.CodeTaskNotFound,
			"no task that this agent was given fits correlation_id %q and payload.task_id", event.CorrelationID)
		notFound.Retryable = true
		return nil, notFound
	}
	return t, err
}

// findByConversation gives the task that has had the event before, else the one open task that it can mean, else the
// newest finished one, else nil.
func (in *Intake) findByConversation(
	ctx context.Context, agent task.Account, event protocol.Envelope,
) (*taskstore.Handle, error) {
	tasks, err := in.candidatesFor(ctx, agent, event)
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	seen := filter(tasks, func(t *taskstore.Handle) bool { return reportOf(event, t).SeenBy(t.Task) })
	open := filter(tasks, (*taskstore.Handle).Open)
	if len(seen) == 0 && len(open) > 1 {
		return nil, protocol.Errorf(protocol.CodeConflict,
			"%d open tasks fit correlation_id %q; name one by task_id or payload.task_id",
			len(open), event.CorrelationID)
	}
	if len(seen) == 0 && len(open) == 1 {
		if err := in.checkNotLate(ctx, event, open[0], tasks); err != nil {
			return nil, err
		}
	}
	return slices.Concat(seen, open, tasks)[0], nil
}

// checkNotLate refuses to take an event for news of the open task if it may come late for another sender's: one that
// ended, as by a cancel or its deadline, without the agent's result.
func (in *Intake) checkNotLate(
	ctx context.Context, event protocol.Envelope, open *taskstore.Handle, tasks []*taskstore.Handle,
) error {
	cfg, err := in.Configs.Current(ctx)
	if err != nil {
		return err
	}
	origins := in.newOrigins(cfg)
	for _, t := range closest(tasks, event.TraceID, event.CorrelationID) {
		agent := cmp.Or(event.Sender, t.Attempt().Agent)
		if t.Open() || t.AgentsError || t.Status == protocol.TaskSucceeded && t.Agent() == agent {
			continue
		}
		same, err := origins.sameSender(ctx, open, t)
		if err != nil {
			return err
		}
		if !same {
			return protocol.Errorf(protocol.CodeConflict,
				"tasks of several senders fit correlation_id %q; name one by task_id", event.CorrelationID)
		}
	}
	return nil
}

// candidatesFor reads the tasks of an event's conversation that its sender was given and its payload.task_id fits.
func (in *Intake) candidatesFor(
	ctx context.Context, agent task.Account, event protocol.Envelope,
) ([]*taskstore.Handle, error) {
	const reads = 32
	conversation := in.Tasks.Related(taskstore.InConversation(event.CorrelationID))
	given := func(e taskstore.Entry) bool { return event.Sender == "" || e.Names(event.Sender) }
	digest := taskstore.OwnIDDigest(event)
	sameOwnID := func(e taskstore.Entry) bool { return given(e) && digest != "" && e.OwnID == digest }
	entries, err := conversation.LikelyOpen(ctx, reads, sameOwnID)
	if err == nil && len(entries) == 0 {
		entries, err = conversation.LikelyOpen(ctx, reads, given)
	}
	if err != nil {
		return nil, err
	}
	tasks, err := in.Tasks.LoadAll(ctx, entries)
	tasks = filter(tasks, func(t *taskstore.Handle) bool {
		return len(t.GivenTo) > 0 && (event.Sender == "" || agent.WasGiven(t.Task))
	})
	tasks = ofSendersInTrace(tasks, event.TraceID)
	id := task.OwnID(event.Payload)
	if err != nil || id == "" {
		return tasks, err
	}
	named := filter(tasks, func(t *taskstore.Handle) bool {
		return id == t.ID || id == task.OwnID(t.Request.Payload) || id == task.OwnID(t.Message().Payload)
	})
	if len(named) > 0 {
		return named, nil
	}
	// The agent has made the id up, so any task that has no id of its own may be meant.
	return filter(tasks, func(t *taskstore.Handle) bool { return task.OwnID(t.Message().Payload) == "" }), nil
}

func filter(tasks []*taskstore.Handle, keep func(*taskstore.Handle) bool) []*taskstore.Handle {
	return slices.DeleteFunc(slices.Clone(tasks), func(t *taskstore.Handle) bool { return !keep(t) })
}
