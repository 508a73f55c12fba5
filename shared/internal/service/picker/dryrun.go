package picker

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/policy"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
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
	Unrouted interface {
		Report(ctx context.Context) (protocol.UnroutedReport, error)
	}
	Examples interface {
		Corpus(ctx context.Context, cfg *config.Snapshot) (intents.Corpus, error)
	}
}

// replayed is a request, and where it goes under the current config. The task of one that was refused has no id.
type replayed struct {
	task *task.Task
	from destination
}

// Replay routes the newest requests under both configs, and notes in applied those that would go elsewhere.
func (r *Replayer) Replay(ctx context.Context, current, proposed *config.Snapshot, applied *protocol.Applied) error {
	// There is one pass for each config, because the directory indexes the agents under one config at a time.
	requests, err := r.recentRequests(ctx, current)
	if err != nil {
		return err
	}
	model, err := r.proposedModel(ctx, current, proposed, applied)
	if err != nil {
		return err
	}
	after := replayWorld{world: &world{ctx: ctx, picker: r.Picker, config: proposed}, model: model}
	applied.Replay = &protocol.Replay{Replayed: len(requests), Changed: []protocol.Reroute{}}
	for _, request := range requests {
		t, from, to := request.task, request.from, after.destination(request.task)
		if after.err != nil {
			return after.err
		}
		if to.splitTarget == from.to && len(t.Attempts) > 0 {
			from.to = t.Attempts[0].Agent // The split is new, so it is compared with what the strategy chose.
		}
		if from.to != to.to || from.policy != to.policy {
			text := jsontext.Question(t.Request.Payload)
			applied.Replay.Changed = append(applied.Replay.Changed, protocol.Reroute{
				TaskID: t.ID, Text: strings.ToValidUTF8(text[:min(len(text), replayTextBytes)], ""),
				From: from.to, FromRule: from.rule, FromPolicy: from.policy,
				To: to.to, ToRule: to.rule, ToPolicy: to.policy,
			})
		}
	}
	return nil
}

// recentRequests gives the newest tasks, and then the refused requests that have none.
func (r *Replayer) recentRequests(ctx context.Context, current *config.Snapshot) ([]replayed, error) {
	var requests []replayed
	_, err := r.Tasks.Search(ctx, auth.Anonymous, taskstore.Filter{Limit: taskstore.SampleSize}, func(t *task.Task) {
		if !t.Branch {
			requests = append(requests, replayed{task: t})
		}
	})
	if err != nil {
		return nil, err
	}
	now := replayWorld{world: &world{ctx: ctx, picker: r.Picker, config: current}}
	for i, request := range requests {
		requests[i].from = now.destination(request.task)
		if now.err != nil {
			return nil, now.err
		}
	}
	refused, err := r.refusedRequests(ctx, now, requests)
	return append(requests, refused...), err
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

// destination is where a request would go, or the code with which it would be refused, and what decides that.
type destination struct {
	to, rule, policy string
	// splitTarget is the target, if a traffic split has chosen one of its agents.
	splitTarget string
}

func (w replayWorld) destination(t *task.Task) destination {
	answer := routing.Decide(w.questionOf(t), w)
	found := destination{to: w.nameOf(answer), rule: answer.Rule}
	if answer.Refusal != nil {
		return found
	}
	if side, target := w.sideOf(t, answer.Decision); side != "" {
		found.to, found.splitTarget = side, target.String()
	}
	if ruling := w.rulingOn(t, answer.Decision); !ruling.Allows() {
		found.policy = ruling.Decisive().Name
		if ruling.Denies() {
			found.to = string(protocol.CodeForbidden)
		}
	}
	return found
}

func (w replayWorld) questionOf(t *task.Task) routing.Question {
	question := routing.Question{Config: w.config, Message: t.Request}
	if len(t.Steps) > 0 && t.Steps[0].Stage == protocol.StageConversation {
		// The task knows the agent and the topic that it stayed with, but not what had been said.
		stayed := t.Steps[0]
		question.Conversation = routing.Conversation{
			Agent: stayed.Action.Target.Agent, Intent: stayed.Changes.Labels[task.CapabilityLabel],
			Fallback: stayed.Action.Fallback,
			Sticky:   w.config.Settings.Sticky && t.InConversation,
		}
	}
	return question
}

func (w replayWorld) nameOf(answer routing.Answer) string {
	target := answer.Action.Target
	switch {
	case answer.Refusal != nil:
		return string(answer.Refusal.Code)
	case answer.Action.Type == protocol.ActionFanout:
		var names []string
		for _, branch := range answer.Action.Targets {
			names = append(names, branch.String())
		}
		return strings.Join(names, " + ")
	case target.Agent == "":
		// A role with one agent is shown as that agent, so that another way to the same agent is no change.
		found, err := w.picker.Agents.Find(w.ctx, w.config, target, agents.Cached)
		if err == nil && len(found) == 1 {
			return found[0].ID
		}
	}
	return target.String()
}

// sideOf gives the agent that a traffic split would choose for a task, if there is a split, and the target of that.
func (w replayWorld) sideOf(t *task.Task, decision task.Decision) (string, protocol.Target) {
	target := decision.Action.Target
	if len(w.config.Traffic) == 0 || target.IsZero() {
		return "", target
	}
	movesOn, err := w.picker.staysWithoutShare(w.ctx, w.config, decision, agents.Cached)
	w.err = cmp.Or(w.err, err)
	if movesOn {
		target = decision.Action.Fallback[0]
	}
	found, err := w.picker.find(w.ctx, w.config, target, agents.Cached)
	w.err = cmp.Or(w.err, err)
	if order := found.split.Order(sidesOf(t)); len(order) > 0 {
		return order[0], target
	}
	return "", target
}

// rulingOn gives the policies that a request would meet: after the new decision, and then on the later steps that its
// task really took, such as a hand-off.
func (w replayWorld) rulingOn(t *task.Task, first task.Decision) (all policy.Ruling) {
	draft := *t
	draft.Approvals = nil
	check := func(steps task.Steps) {
		draft.Steps = steps
		action := draft.Step().Action
		for _, target := range append([]protocol.Target{action.Target}, action.Targets...) {
			ruling, err := w.picker.rulingOnTarget(w.ctx, w.config, &draft, target)
			all, w.err = append(all, ruling...), cmp.Or(w.err, err)
		}
	}
	check(task.Steps{{Decision: first}})
	for i := 1; i < len(t.Steps); i++ {
		check(t.Steps[:i+1])
	}
	return all
}
