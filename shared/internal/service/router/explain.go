package router

import (
	"context"
	"errors"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Explain says where Route would send a request, and why. It calls no target and records nothing.
func (r *Router) Explain(ctx context.Context, by registry.Principal, request protocol.Envelope) (protocol.Explanation, error) {
	if _, err := by.Sender(request.Sender); err != nil {
		return protocol.Explanation{}, err
	}
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return protocol.Explanation{}, err
	}
	a := r.newAdmission(ctx, by, request, worker{caller: ctx})
	kin, err := a.findKin(ctx, cfg)
	if err != nil {
		return protocol.Explanation{}, err
	}
	if turn := kin.continues; turn != nil {
		reason := "it continues the open task " + turn.ID
		return protocol.Explanation{
			Stage: protocol.StageFollowUp, Action: protocol.ActionForward, Target: turn.Agent(), Reason: reason,
			Considered: []protocol.Considered{{Stage: protocol.StageFollowUp, Matched: true, Reason: reason}},
		}, nil
	}
	t := a.newTask(cfg, kin)
	answer, err := r.decide(ctx, routing.Question{Config: cfg, Message: t.Message(), Explain: true}, kin.lastAnswerer)
	if err != nil {
		return protocol.Explanation{}, err
	}
	verdict := answer.Classification
	explanation := protocol.Explanation{
		Stage: answer.Stage, Rule: answer.Rule, Action: answer.Action.Type, Error: answer.Refusal,
		Intent: verdict.Intent, Score: verdict.Score, Closest: verdict.Closest, Threshold: verdict.Threshold, Considered: answer.Considered,
	}
	if !by.Admin() { // the conditions of rules that it did not meet are the operator's business
		explanation.Considered = slices.DeleteFunc(explanation.Considered, func(c protocol.Considered) bool { return c.Rule != "" && !c.Matched })
	}
	t.Route(answer.Decision, t.CreatedAt)
	if explanation.Reason = answer.Reason(t.Message()); answer.Refusal != nil {
		return explanation, nil
	}
	err = r.explainTarget(ctx, t, &explanation)
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		explanation.Error, err = refusal, nil
	}
	return explanation, err
}

func (r *Router) explainTarget(ctx context.Context, t *task.Task, explanation *protocol.Explanation) (err error) {
	action := t.Leg().Action
	if action.Type == protocol.ActionFanout {
		explanation.Targets, err = r.branchesOf(ctx, t)
		return err
	}
	explanation.Target = action.Target.String()
	choice, err := r.choose(ctx, t)
	if err != nil {
		return err
	}
	if len(choice.online) == 0 {
		if len(choice.down) == 0 && action.Target.Agent == "" {
			explanation.Target = ""
		}
		return choice.unavailable(t)
	}
	explanation.Target = choice.online[0].ID
	return r.checkSlots(t, choice.online[0].Agent)
}
