package intake

import (
	"context"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/engine"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Explain says where Route would send a request, and why. It calls no target, and records nothing.
func (in *Intake) Explain(
	ctx context.Context, by auth.Principal, request protocol.Envelope,
) (explanation protocol.Explanation, err error) {
	if _, err := by.Sender(request.Sender); err != nil {
		return explanation, err
	}
	a := in.newAdmission(ctx, by, request, engine.Worker{Caller: ctx})
	if a.config, err = in.Configs.Current(ctx); err != nil {
		return explanation, err
	}
	related, err := a.findRelated(ctx)
	if err != nil {
		return explanation, err
	}
	if turn := related.continues; turn != nil {
		reason := "it continues the open task " + turn.ID
		return protocol.Explanation{
			Stage: protocol.StageFollowUp, Action: protocol.ActionForward, Target: turn.Agent(), Reason: reason,
			Considered: []protocol.Considered{{Stage: protocol.StageFollowUp, Matched: true, Reason: reason}},
		}, nil
	}
	explanation, err = in.Picker.Explain(ctx, a.config, a.newTask(related), related.lastAnswerer)
	if !by.Admin() {
		// The conditions of the rules that the request did not meet are the operator's business.
		missedRule := func(c protocol.Considered) bool { return c.Rule != "" && !c.Matched }
		explanation.Considered = slices.DeleteFunc(explanation.Considered, missedRule)
	}
	return explanation, err
}
