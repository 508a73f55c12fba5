package router

import (
	"cmp"
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// FollowUp answers the question of the task that the request's task_id names, and leaves the rest to
// the queue. Where Submit would start a new task instead, it refuses with CONFLICT. It is safe to repeat.
func (r *Router) FollowUp(ctx context.Context, by registry.Principal, request protocol.Envelope) error {
	ctx = context.WithoutCancel(ctx)
	asking, err := r.loadOwn(ctx, by, request.TaskID)
	if err != nil {
		return err
	}
	first := asking.Request
	if cmp.Or(request.CorrelationID, first.CorrelationID) != first.CorrelationID {
		return protocol.Errorf(protocol.CodeInvalidParams, "task %s belongs to the conversation %q, not to %q", asking.ID, first.CorrelationID, request.CorrelationID)
	}
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return err
	}
	request.Sender, request.Receiver, request.CorrelationID, request.TraceID = first.Sender, "", first.CorrelationID, first.TraceID
	ctx = r.tracer.Annotate(ctx, first.TraceID)
	a := r.newAdmission(ctx, by, request, worker{})
	h, err := a.attach(ctx, cfg, kin{continues: asking, followUp: true})
	if err == nil && h.ID != asking.ID {
		err = protocol.Errorf(protocol.CodeConflict, "msg_id %q was used before, for task %s", a.request.MsgID, h.ID)
	}
	r.logRequest(ctx, a.request, h, err)
	if err == nil {
		r.schedule(ctx, h)
	}
	return err
}
