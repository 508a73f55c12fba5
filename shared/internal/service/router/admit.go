package router

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// admission is one request on its way to becoming a task.
type admission struct {
	*Router
	by     registry.Principal
	worker worker
	// sent is the envelope as it came, and request as the router completed it.
	sent, request           protocol.Envelope
	xrayTraceID, w3cTraceID string
	retryOf                 string
	// storeAway says that router.forward_unrecorded applies from here on.
	storeAway bool
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:20]) }

func (r *Router) newAdmission(ctx context.Context, by registry.Principal, sent protocol.Envelope, w worker) *admission {
	origin, now := tracing.OriginOf(ctx), r.now()
	e := sent
	e.ProtocolVersion, e.MsgType = protocol.Version, protocol.TypeRequest
	e.Sender = cmp.Or(e.Sender, by.Name)
	if e.MsgID == "" {
		e.MsgID = newID("m_")
	}
	if e.CorrelationID == "" {
		e.CorrelationID = newID("c_")
	}
	if e.TraceID = cmp.Or(e.TraceID, origin.W3C.Trace, origin.XRay.Root()); e.TraceID == "" {
		e.TraceID = tracing.NewRoot(now)
	}
	if e.Receiver == task.RouterName {
		e.Receiver = ""
	}
	e.Timestamp, e.Priority = cmp.Or(e.Timestamp, now), cmp.Or(e.Priority, protocol.PriorityNormal)
	e.TaskID, e.ParentTaskID = task.ID(e.Sender, e.MsgID), ""
	e.Metadata = protocol.Metadata{Intent: e.Metadata.Intent, IntentScore: e.Metadata.IntentScore, Notes: e.Metadata.Notes}
	return &admission{Router: r, by: by, worker: w, sent: sent, request: e, xrayTraceID: origin.XRay.Root(), w3cTraceID: origin.W3C.Trace}
}

// refusalIDs are the ids by which a refused sender can find the refusal in the log.
func (a *admission) refusalIDs() protocol.Envelope {
	return protocol.Envelope{CorrelationID: a.request.CorrelationID, TraceID: a.request.TraceID, Receiver: a.request.Sender}
}

// admit gives the request's task: a new one, or the one that it repeats, joins or follows up. If the
// caller is to make the first call, the task is created with that attempt claimed.
func (a *admission) admit(ctx context.Context) (h *handle, claimed *claim, err error) {
	defer func() { a.logRequest(ctx, a.request, h, err) }()
	if _, err := a.by.Sender(a.sent.Sender); err != nil {
		return nil, nil, err
	}
	if a.request.ReplyTo != "" {
		if _, err := a.agents.ReplyTo(a.request.ReplyTo); err != nil {
			return nil, nil, err
		}
	}
	cfg, err := a.Configs.Current(ctx)
	if err != nil {
		return nil, nil, err
	}
	h, claimed, err = a.create(ctx, cfg)
	if refusalIn(err) != nil {
		// Looking for an agent may have brought a newer config, with another target.
		if newer, _ := a.Configs.Current(ctx); newer != nil && newer.Version > cfg.Version {
			cfg = newer
			h, claimed, err = a.create(ctx, cfg)
		}
	}
	if err != nil && protocol.CodeOf(err) == "" && cfg.Config.Router.ForwardUnrecorded && a.worker.inline() && a.sent.MsgID == "" {
		a.log.WarnContext(ctx, "forwarding unrecorded", "trace_id", a.request.TraceID, "error", err)
		a.storeAway, a.request.Metadata.Unrecorded = true, true
		return a.create(ctx, cfg)
	}
	if protocol.CodeOf(err) != "" && a.sent.MsgID != "" {
		// What is refused now may have been admitted before, and then its outcome stands.
		record, getErr := a.store.Get(ctx, taskKey(a.request.TaskID))
		if getErr == nil {
			h, err = a.resume(ctx, cfg, record)
		} else if !errors.Is(getErr, store.ErrNotFound) {
			err = getErr
		}
	}
	return h, claimed, err
}

func (a *admission) create(ctx context.Context, cfg *config.Snapshot) (*handle, *claim, error) {
	kin, err := a.findKin(ctx, cfg)
	if err != nil {
		return nil, nil, err
	}
	if kin.continues != nil {
		h, err := a.attach(ctx, cfg, kin)
		return h, nil, err
	}
	h := newHandle(a.newTask(cfg, kin))
	h.unrecorded = a.storeAway
	answer, err := a.decide(ctx, routing.Question{Config: cfg, Message: h.Message()}, kin.lastAnswerer)
	if err != nil {
		return nil, nil, err
	}
	if answer.Refusal != nil {
		if answer.Action.Type == protocol.ActionReject {
			a.counter.Record(ctx, []string{answer.Rule}, 0)
		}
		return nil, nil, answer.Refusal
	}
	h.Route(answer.Decision, h.CreatedAt)
	if a.worker.inline() {
		h.Await(a.worker.until)
	}
	if err := a.linkToParent(ctx, kin.parent); err != nil {
		return nil, nil, err
	}
	claimed, _, err := a.assign(ctx, h, a.worker)
	if err != nil {
		return nil, nil, err
	}
	err = a.commit(ctx, h)
	if conflict, taken := errors.AsType[*store.Conflict](err); taken {
		first, err := a.resume(ctx, cfg, conflict.Current)
		if err == nil {
			a.dropUnusedSeat(ctx, h, first.Task)
		}
		return first, nil, err
	}
	return h, claimed, err
}

func (a *admission) newTask(cfg *config.Snapshot, kin kin) *task.Task {
	now := a.now()
	terms := task.Terms{
		Deadline: now.Add(cmp.Or(a.request.Timeout.Duration(), cfg.Settings.TaskTimeout)), ChainDeadline: a.chainDeadline(cfg, now),
		Sync: a.worker.inline(), Scope: a.by.Reach(), RetryOf: a.retryOf, XRayTraceID: a.xrayTraceID,
		Notify: a.request.ReplyTo != "" || a.senderMayBeAgent(),
	}
	context := sharedctx.Start(a.request.Context, a.request.Sender, kin.earlierContext)
	if parent := kin.parent; parent != nil {
		inherited := parent.Message()
		a.inherit(inherited)
		context = sharedctx.Merge(parent.Context, a.request.Context, a.request.Sender)
		terms.Path = append(slices.Clip(inherited.Metadata.Path), a.request.Sender)
		if terms.Sync {
			terms.Deadline = task.Earliest(terms.Deadline, parent.Deadline)
			terms.ChainDeadline, terms.ChainInherited = task.Earliest(terms.ChainDeadline, parent.ChainDeadline), !parent.ChainDeadline.IsZero()
		}
	}
	return task.New(a.request, context, terms, now)
}

func (a *admission) chainDeadline(cfg *config.Snapshot, now time.Time) time.Time {
	if !a.worker.inline() {
		return time.Time{}
	}
	return now.Add(cfg.Settings.ChainTimeout)
}

func (a *admission) senderMayBeAgent() bool {
	return a.by.Role != protocol.RoleClient && a.request.Sender != registry.AnonymousName && a.request.Sender != registry.AdminName
}

// inherit takes from the parent's message what a sub-request left out, and what it may not loosen.
func (a *admission) inherit(parent protocol.Envelope) {
	e := &a.request
	e.ParentTaskID, e.Priority = parent.TaskID, cmp.Or(a.sent.Priority, parent.Priority)
	e.CorrelationID, e.TraceID = cmp.Or(a.sent.CorrelationID, parent.CorrelationID), cmp.Or(a.sent.TraceID, parent.TraceID)
	if !parent.ToolsAllowed() {
		e.AllowTools = parent.AllowTools
	}
	if e.Metadata.Intent == "" {
		e.Metadata.Intent, e.Metadata.IntentScore = parent.Metadata.Intent, parent.Metadata.IntentScore
	}
}

// linkToParent comes before the child is created, so that no cancel can miss it.
func (a *admission) linkToParent(ctx context.Context, parent *handle) error {
	if parent == nil {
		return nil
	}
	_, err := a.change(ctx, parent, func() (bool, error) {
		if parent.Status == protocol.TaskCancelled {
			return false, protocol.Errorf(protocol.CodeTaskCancelled, "the parent task %s was cancelled", parent.ID)
		}
		return parent.Adopt(a.request.TaskID), nil
	})
	return err
}
