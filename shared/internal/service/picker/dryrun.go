package picker

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/taskview"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/intents"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const replayTextBytes = 120

// Replayer shows what a proposed config would change, by routing recent requests again.
type Replayer struct {
	Picker *Picker
	Tasks  interface {
		Search(ctx context.Context, by auth.Principal, filter taskstore.Filter, visit func(*task.Task)) (string, error)
	}
	Examples interface {
		Corpus(ctx context.Context, cfg *config.Snapshot) (intents.Corpus, error)
	}
}

// Replay routes the newest requests under both configs, and notes in applied those that would go elsewhere.
func (r *Replayer) Replay(ctx context.Context, current, proposed *config.Snapshot, applied *protocol.Applied) error {
	var requests []*task.Task
	_, err := r.Tasks.Search(ctx, auth.Anonymous, taskstore.Filter{Limit: taskstore.SampleSize}, func(t *task.Task) {
		if !t.Branch {
			requests = append(requests, t)
		}
	})
	if err != nil {
		return err
	}
	model, err := r.proposedModel(ctx, current, proposed, applied)
	if err != nil {
		return err
	}
	before := replayWorld{world: &world{ctx: ctx, picker: r.Picker, config: current}}
	after := replayWorld{world: &world{ctx: ctx, picker: r.Picker, config: proposed}, model: model}
	applied.Replay = &protocol.Replay{Replayed: len(requests), Changed: []protocol.Reroute{}}
	// There is one pass for each config, because the directory indexes the agents under one config at a time.
	changes := make([]protocol.Reroute, len(requests))
	for i, t := range requests {
		changes[i].TaskID = t.ID
		changes[i].From, changes[i].FromRule = before.destination(t)
		if before.err != nil {
			return before.err
		}
	}
	for i, t := range requests {
		change := changes[i]
		change.To, change.ToRule = after.destination(t)
		if after.err != nil {
			return after.err
		}
		if change.From != change.To {
			text := jsontext.Question(t.Request.Payload)
			change.Text = strings.ToValidUTF8(text[:min(len(text), replayTextBytes)], "")
			applied.Replay.Changed = append(applied.Replay.Changed, change)
		}
	}
	return nil
}

// proposedModel learns the proposed config's examples. It gives nil if the stored model will do.
func (r *Replayer) proposedModel(
	ctx context.Context, current, proposed *config.Snapshot, applied *protocol.Applied,
) (*classify.Model, error) {
	known, err := r.Examples.Corpus(ctx, current)
	if err != nil {
		return nil, err
	}
	corpus, err := r.Examples.Corpus(ctx, proposed)
	if err != nil || reflect.DeepEqual(known, corpus) {
		return nil, err
	}
	if corpus.Size() > intents.SmallCorpus {
		const warning = "the replay classifies by the present examples: the new ones are too many to learn in a dry run"
		applied.Warnings = append(applied.Warnings, warning)
		return nil, nil
	}
	return classify.Train(ctx, corpus)
}

// replayWorld is a world that calls no agent and no embeddings service.
type replayWorld struct {
	*world
	// model, if set, classifies in place of the stored one.
	model *classify.Model
}

func (w replayWorld) Classify(turn topic.Turn) routing.Classification {
	settings := protocol.RouterConfig{IntentThreshold: w.config.Config.Router.IntentThreshold}
	if w.model != nil {
		return classificationOf(intents.TurnByModel(w.model, turn, settings))
	}
	result, err := w.picker.Intents.ClassifyTurn(w.ctx, turn, settings)
	w.err = cmp.Or(w.err, err)
	return classificationOf(result)
}

// destination says where a task's request would go, or the code with which it would be refused.
func (w replayWorld) destination(t *task.Task) (to, rule string) {
	question := routing.Question{Config: w.config, Message: t.Request}
	if len(t.Steps) > 0 && t.Steps[0].Stage == protocol.StageConversation {
		// The task knows the agent and the topic that it stayed with, but not what had been said.
		stayed := t.Steps[0]
		question.Conversation = routing.Conversation{
			Agent: stayed.Action.Target.Agent, Intent: stayed.Changes.Labels[task.CapabilityLabel],
			Sticky: w.config.Settings.Sticky && t.InConversation,
		}
	}
	answer := routing.Decide(question, w)
	target := answer.Action.Target
	switch {
	case answer.Refusal != nil:
		return string(answer.Refusal.Code), answer.Rule
	case answer.Action.Type == protocol.ActionFanout:
		var names []string
		for _, branch := range answer.Action.Targets {
			names = append(names, branch.String())
		}
		return strings.Join(names, " + "), answer.Rule
	case target.Agent == "":
		// A role with one agent is shown as that agent, so that another way to the same agent is no change.
		found, err := w.picker.Agents.Find(w.ctx, w.config, target, agents.Cached)
		if err == nil && len(found) == 1 {
			return found[0].ID, answer.Rule
		}
	}
	return target.String(), answer.Rule
}

// Explain puts a routing decision on a new task into words, and says which agent would get it. The task is only a
// draft, and is changed on the way.
func (p *Picker) Explain(
	ctx context.Context, draft *task.Task, answer routing.Answer,
) (explanation protocol.Explanation, err error) {
	draft.Route(answer.Decision, draft.CreatedAt)
	verdict := answer.Classification
	explanation = protocol.Explanation{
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
