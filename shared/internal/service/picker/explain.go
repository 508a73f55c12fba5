package picker

import (
	"context"
	"errors"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/taskview"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Explain says where a new task would go, and why. The task is only a draft, and is changed on the way.
func (p *Picker) Explain(
	ctx context.Context, cfg *config.Snapshot, draft *task.Task, lastAnswerer string,
) (protocol.Explanation, error) {
	answer, err := p.Route(ctx, routing.Question{Config: cfg, Message: draft.Message(), Explain: true}, lastAnswerer)
	if err != nil {
		return protocol.Explanation{}, err
	}
	draft.Route(answer.Decision, draft.CreatedAt)
	verdict := answer.Classification
	explanation := protocol.Explanation{
		Stage: answer.Stage, Rule: answer.Rule, Action: answer.Action.Type, Error: answer.Refusal,
		Intent: verdict.Intent, Score: verdict.Score, Closest: verdict.Closest, Threshold: verdict.Threshold,
		Considered: answer.Considered, Reason: taskview.Explain(answer.Decision, draft.Message()),
	}
	switch {
	case answer.Refusal != nil:
	case answer.Action.Type == protocol.ActionFanout:
		explanation.Targets, err = p.Branches(ctx, draft)
	default:
		explanation.Target, err = p.bestAgent(ctx, draft)
	}
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		explanation.Error, err = refusal, nil
	}
	return explanation, err
}

// bestAgent names the agent that would get the task or, with an error, the target that cannot take it.
func (p *Picker) bestAgent(ctx context.Context, t *task.Task) (string, error) {
	target := t.Step().Action.Target
	choice, err := p.Choose(ctx, t)
	switch {
	case len(choice.Online) > 0:
		return choice.Online[0].ID, err
	case err != nil:
		return target.String(), err
	case len(choice.Down) == 0 && target.Agent == "":
		return "", choice.Unavailable(t)
	default:
		return target.String(), choice.Unavailable(t)
	}
}
