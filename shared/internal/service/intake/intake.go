// Package intake checks what senders and agents send, and turns it into a task, a follow-up or a report on a task.
package intake

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/audit"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/engine"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Intake takes messages in.
type Intake struct {
	Tasks   *taskstore.Store
	Configs configs.Source
	Picker  interface {
		Route(ctx context.Context, question routing.Question) (routing.Answer, error)
		Includes(ctx context.Context, cfg *config.Snapshot, target protocol.Target, agent string) (bool, error)
		Explain(ctx context.Context, draft *task.Task, answer routing.Answer) (protocol.Explanation, error)
		ExplainPolicies(ctx context.Context, draft *task.Task, explanation *protocol.Explanation) error
	}
	Conversations Conversations
	Engine        interface {
		Start(ctx context.Context, t *taskstore.Handle, w engine.Worker) (engine.Action, error)
		Await(ctx context.Context, t *taskstore.Handle, w engine.Worker, first engine.Action) error
		Report(ctx context.Context, cfg *config.Snapshot, t *taskstore.Handle, report task.Report) error
	}
	Pieces interface {
		Take(ctx context.Context, t *taskstore.Handle, from task.Report, delta protocol.Delta) error
	}
	Unrouted interface {
		Record(ctx context.Context, text string, closest []protocol.IntentScore)
	}
	Agents interface {
		Lookup(ctx context.Context, cfg *config.Snapshot, id string, fresh agents.Freshness) (agents.Agent, error)
	}
	Trees interface {
		Link(ctx context.Context, parent *taskstore.Handle, childID string) error
		Ancestors(ctx context.Context, t *task.Task) iter.Seq2[*taskstore.Handle, error]
	}
	Budgets interface {
		Check(ctx context.Context, t *task.Task) error
	}
	Addresses interface {
		ReplyTo(address string) (protocol.Registration, error)
	}
	RuleCounter interface {
		Record(ctx context.Context, rules []string, latency time.Duration)
	}
	Audit  audit.Recorder
	Tracer tracing.Tracer
	// Sampler is nil unless spans are exported.
	Sampler tracing.Sampler
	Log     *slog.Logger
	Now     func() time.Time
	// SyncBudget is how long a caller may be kept waiting. Running ends when the host stops.
	SyncBudget time.Duration
	Running    context.Context
}

// Answer is how a task stood when its sender stopped waiting.
type Answer struct {
	Envelope protocol.Envelope
	// Pending says that the task has neither an outcome nor a question yet.
	Pending bool
	// Held says that it waits for a person's approval.
	Held bool
	// Err is set for a task that failed or was cancelled. AgentsError says that the agent wrote its code.
	Err         *protocol.Error
	AgentsError bool
}

// Route makes a request a task and waits for its answer, for the sync budget at most. After an error other than
// *Interrupted, no task is known to have been made. If the caller goes away, the call in flight is still seen through.
func (in *Intake) Route(caller context.Context, by auth.Principal, request protocol.Envelope) (Answer, error) {
	worker := engine.Worker{Caller: caller, Stop: in.Running, Until: in.Now().Add(in.SyncBudget)}
	begun, err := in.Begin(caller, by, request, worker)
	if err == nil {
		err = begun.Drive()
	}
	if err != nil {
		return Answer{Envelope: begun.IDs}, err
	}
	t := begun.Task
	pending := t.Open() && t.Phase != task.Asking
	return Answer{
		Envelope:    task.AnswerOf(t.Task),
		Pending:     pending,
		Held:        t.AwaitsPerson(),
		Err:         t.ErrorAt(in.Now()),
		AgentsError: t.AgentsError,
	}, nil
}

// Begun is a waiting caller's request that has become a task.
type Begun struct {
	// IDs holds the ids by which the sender finds the request, also after a refusal.
	IDs protocol.Envelope
	// Drive must be called once. It keeps the caller with the task until there is an answer or the caller's time is up.
	Drive func() error
	// Task belongs to Drive while that runs.
	Task *taskstore.Handle
}

// Begin is the first half of Route: it gives the request's task, before any agent has been called.
func (in *Intake) Begin(
	caller context.Context,
	by auth.Principal,
	e protocol.Envelope,
	w engine.Worker,
) (Begun, error) {
	a := in.admissionOf(caller, by, e, w)
	ctx := in.Tracer.Annotate(context.WithoutCancel(caller), a.request.TraceID)
	t, err := a.admit(ctx)
	a.log(ctx, t, err)
	begun := Begun{IDs: a.refusalIDs(), Task: t}
	if err != nil {
		return begun, err
	}
	if !t.Unrecorded {
		begun.IDs.TaskID = t.ID
	}
	begun.Drive = func() error {
		err := in.Engine.Await(ctx, t, w, a.firstAction)
		return AfterRecording(t.Request, err)
	}
	return begun, nil
}

// admit gives the request's task: a new one, or the one that it repeats or follows up. Its receiver, the admission,
// holds the request with its ids filled in, and who sent it.
func (a *admission) admit(ctx context.Context) (t *taskstore.Handle, err error) {
	if err := a.by.CheckSend(); err != nil {
		return nil, err
	}
	if _, err := a.by.Sender(a.sent.Sender); err != nil {
		return nil, err
	}
	if len(a.sent.Payload) == 0 && a.sent.Extra["delta"] != nil {
		return nil, protocol.Errorf(protocol.CodeInvalidEnvelope, "payload is missing; send a delta to /events")
	}
	if err := a.checkStatedID(); err != nil {
		return nil, err
	}
	if a.request.ReplyTo != "" {
		if _, err := a.Addresses.ReplyTo(a.request.ReplyTo); err != nil {
			return nil, err
		}
	}
	if a.config, err = a.Configs.Current(ctx); err != nil {
		return nil, err
	}
	t, err = a.underOwnID(func() (*taskstore.Handle, error) { return a.createOrResume(ctx) })
	if a.unrouted != nil && (a.created || protocol.CodeOf(err) == protocol.CodeNoRoute) {
		a.Unrouted.Record(ctx, jsontext.Question(a.request.Payload), a.unrouted.Closest)
	}
	return t, err
}

// createOrResume is create, with a second try where a newer config, an earlier outcome or an outage calls for one.
func (a *admission) createOrResume(ctx context.Context) (*taskstore.Handle, error) {
	t, err := a.create(ctx)
	// Of turns that race to answer one question, the losers are routed again, unless they name its task.
	for try := 0; try < maxAnswerRaces && errors.Is(err, errAnsweredMeanwhile); try++ {
		t, err = a.create(ctx)
	}
	if isRefusal(err) {
		// Looking for an agent may have brought a newer config, with another target.
		newer, _ := a.Configs.Current(ctx)
		if newer != nil && newer.Version > a.config.Version {
			a.config = newer
			t, err = a.create(ctx)
		}
	}
	onlyWaits := a.worker.Waits() && !a.worker.Reads // A stream is a view of the record.
	mayGoUnrecorded := a.config.Config.Router.ForwardUnrecorded && onlyWaits && a.sent.MsgID == ""
	switch {
	case isRefusal(err) && a.sent.MsgID != "":
		// What is refused now may have been admitted before, and then its outcome stands.
		if err := a.Tasks.CheckUnused(ctx, a.request.TaskID); err != nil {
			return a.resumeIfDuplicate(ctx, err)
		}
	case err != nil && !isRefusal(err) && mayGoUnrecorded:
		a.Log.WarnContext(ctx, "forwarding unrecorded", "trace_id", a.request.TraceID, "error", err)
		a.request.Metadata.Unrecorded = true
		return a.create(ctx)
	}
	return t, err
}

// create routes the request and stores it as a new task, unless it continues an open one.
func (a *admission) create(ctx context.Context) (*taskstore.Handle, error) {
	randomID := a.randomID
	a.randomID = false // A second try may meet what the first one wrote.
	related, err := a.findRelated(ctx)
	if err != nil {
		return nil, err
	}
	if related.continues != nil {
		return a.attach(ctx, related.continues, related.followUp, related.conversation)
	}
	if err := a.checkChildID(ctx, related.parent); err != nil {
		return nil, err
	}
	t := taskstore.NewHandle(a.newTask(related))
	t.Unrecorded = a.request.Metadata.Unrecorded
	t.RandomID = randomID && related.parent == nil // A parent learns of its child's id first.
	t.Conversation = related.conversation
	ctx = tracing.Under(ctx, t.Span)
	// This comes before routing, which may call a classifier.
	if err := a.Budgets.Check(ctx, t.Task); err != nil {
		return nil, err
	}
	answer, asking, err := a.route(ctx, t.Task, related, false)
	if err != nil {
		return nil, err
	}
	if asking != nil {
		return a.attach(ctx, asking, true, related.conversation)
	}
	a.unrouted = nil
	if answer.Unrouted() {
		a.unrouted = &answer.Classification
	}
	if answer.Refusal != nil {
		if answer.Action.Type == protocol.ActionReject {
			a.RuleCounter.Record(ctx, []string{answer.Rule}, 0)
		}
		return nil, answer.Refusal
	}
	a.decision = &answer.Decision
	t.Route(answer.Decision, t.CreatedAt)
	if a.worker.Waits() {
		t.HoldNotices(a.holdNoticesUntil())
	}
	if err := a.linkToParent(ctx, related.parent); err != nil {
		return nil, err
	}
	if a.firstAction, err = a.Engine.Start(ctx, t, a.worker); err != nil {
		return a.resumeIfDuplicate(ctx, err)
	}
	a.created = !t.Unrecorded
	return t, nil
}

// isRefusal tells an error that is the router's answer from one that is an outage.
func isRefusal(err error) bool { return protocol.CodeOf(err) != "" }
