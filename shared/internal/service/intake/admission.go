package intake

import (
	"cmp"
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/conversation"
	"github.com/agent-reach/agent-reach/shared/internal/core/enduser"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/engine"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// admission is one request on its way to becoming a task.
type admission struct {
	*Intake
	by     auth.Principal
	worker engine.Worker
	config *config.Snapshot
	// sent is the envelope as it came, and request is the envelope as the router completed it.
	sent, request protocol.Envelope
	origin        tracing.Origin
	fromA2AClient bool
	// account is the one for which the request is sent, and scope limits the agents that it may reach.
	account task.Account
	scope   task.Scope
	// user is the person for whom it is sent, if there is one. userInherited says that earlier work settled that.
	user          protocol.User
	userInherited bool
	// submitter is the caller's own name, if the request goes under another.
	submitter string
	// retryOf is set for a retry, and bulkRetry for one of many.
	retryOf   *task.Task
	bulkRetry bool
	// unrouted is set if nothing fitted the request. created says that a new task has been stored for it.
	unrouted *routing.Classification
	created  bool
	// decision is where the request was routed. It is kept for a queued request that is refused after that.
	decision *task.Decision
	// span is that of the newest task that was made for the request, stored or not.
	span task.SpanIDs
	// randomID holds while the task's id comes from a msg_id that the router made up, and nothing has used it yet.
	randomID bool
	// firstAction is what the engine planned when it stored the task.
	firstAction engine.Action
}

// admissionOf fills in what the sender left out, and clears what only the router may set.
func (in *Intake) admissionOf(ctx context.Context, by auth.Principal, e protocol.Envelope, w engine.Worker) *admission {
	origin, now := tracing.OriginOf(ctx), in.Now()
	fromA2AClient := isFromA2AClient(ctx)
	if !fromA2AClient {
		e = a2amodel.Without(e)
	}
	sent := e
	e.ProtocolVersion, e.MsgType = protocol.Version, protocol.TypeRequest
	e.Sender = cmp.Or(e.Sender, by.Name)
	if e.MsgID == "" {
		e.MsgID = task.RandomID("m_")
	}
	if !origin.Batch {
		e.TraceID = cmp.Or(e.TraceID, origin.W3C.Trace, origin.XRay.Root())
	}
	if e.TraceID == "" {
		e.TraceID = tracing.NewRoot(now)
	}
	if e.Receiver == task.RouterName {
		e.Receiver = ""
	}
	e.Timestamp = cmp.Or(e.Timestamp, now)
	e.Priority = cmp.Or(e.Priority, protocol.PriorityNormal)
	e.ParentTaskID = ""
	e.Metadata = protocol.Metadata{
		Intent: e.Metadata.Intent, IntentScore: e.Metadata.IntentScore, Notes: e.Metadata.Notes,
	}
	a := &admission{
		Intake: in, by: by, worker: w, sent: sent, request: e, origin: origin, fromA2AClient: fromA2AClient,
		account: by.AccountAs(e.Sender), scope: by.Reach(), submitter: by.NameBehind(e.Sender),
	}
	a.setTaskID(task.ID(e.Sender, e.MsgID))
	a.randomID = sent.MsgID == ""
	a.nameUser()
	return a
}

// setTaskID also makes the correlation_id, if the sender gave none, since that leads back to the task.
func (a *admission) setTaskID(id string) {
	a.request.TaskID = id
	if a.sent.CorrelationID == "" {
		a.request.CorrelationID = task.NewCorrelationID(id)
	}
}

func (a *admission) newTask(related related) *task.Task {
	now := a.Now()
	a.span = a.newSpan(related.parent)
	terms := task.Terms{
		Deadline:      now.Add(cmp.Or(a.request.Timeout.Duration(), a.config.Settings.TaskTimeout)),
		ChainDeadline: a.chainDeadline(now), Sync: a.worker.Waits(), Scope: a.scope,
		XRayTraceID: a.origin.XRay.Root(), Notify: a.request.ReplyTo != "" || a.senderMayBeAgent(),
		SenderAsOf: related.senderAsOf, VerifiedUser: a.verifiedUser(), Span: a.span,
	}
	terms.NoteSubmitter(a.submitter)
	if a.retryOf != nil {
		terms.RetryOf, terms.SenderAsOf = a.retryOf.ID, a.retryOf.SenderTime()
		terms.BulkRetry = a.bulkRetry
		terms.Continue(a.retryOf)
	}
	switch {
	case related.parent != nil:
		return a.newChild(related.parent, terms, now)
	case related.conversation != nil:
		return a.newTurn(related.conversation, terms, now)
	}
	shared := sharedctx.Start(a.request.Context, a.request.Sender, related.lastContext)
	t := task.New(a.request, shared, terms, now)
	switch {
	case a.retryOf != nil && (!related.relayed || a.retryOf.For.Name != ""):
		t.For = a.retryOf.For // A retried sub-request still belongs to the chain of its root.
	case related.relayed:
		t.For = task.Account{Name: a.request.Sender, Since: now} // No other task has this account.
	case !a.account.Since.IsZero():
		t.For = a.account
	}
	return t
}

func (a *admission) newTurn(c *conversation.Snapshot, terms task.Terms, now time.Time) *task.Task {
	shared, carried := c.Carryover.Start(a.request.Context, a.request.Sender)
	if len(a.config.Traffic) > 0 {
		terms.Sides = a.config.Traffic.Sides(c.Answerers())
	}
	t := task.New(a.request, shared, terms, now)
	t.Carried = carried
	t.Join(c.ID.Sender)
	return t
}

func (a *admission) chainDeadline(now time.Time) time.Time {
	if !a.worker.Waits() {
		return time.Time{}
	}
	return now.Add(a.config.Settings.ChainTimeout)
}

// holdNoticesUntil is within the sync budget even for a stream, so that a crash delays the notices no longer than that.
func (a *admission) holdNoticesUntil() time.Time {
	return task.Earliest(a.worker.Until, a.Now().Add(a.SyncBudget))
}

func (a *admission) senderMayBeAgent() bool {
	sender := a.request.Sender
	reserved := sender == auth.AnonymousName || sender == auth.AdminName || enduser.IsSender(sender)
	return a.by.May(auth.RunAgents) && !reserved
}

// refusalIDs are the ids by which a refused sender can find the refusal in the log.
func (a *admission) refusalIDs() protocol.Envelope {
	e := &a.request
	return protocol.Envelope{CorrelationID: e.CorrelationID, TraceID: e.TraceID, Receiver: e.Sender}
}

func (a *admission) log(ctx context.Context, t *taskstore.Handle, err error) {
	hop := telemetry.Hop{Message: a.request, Err: err}
	hop.Message.TaskID = ""
	if err == nil {
		hop = telemetry.Hop{Message: t.Message(), Stage: t.Step().Stage, Agent: t.Agent(), Status: t.Status}
		hop.Message.MsgID = a.request.MsgID
	} else {
		hop.Span, hop.Began = a.refusalSpan(), a.Now()
	}
	telemetry.Record(ctx, a.Log, telemetry.Received{Hop: hop})
}
