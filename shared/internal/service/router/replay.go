package router

import (
	"context"
	"reflect"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/intents"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// sampleSize is how many of the newest tasks a replay or a traffic report reads.
	sampleSize      = 500
	replayTextBytes = 120
)

// rehearsal is the world of a replay. It calls no agent and no embeddings service.
type rehearsal struct {
	*world
	// model, if set, has learned the proposed examples, which the stored one has not.
	model *classify.Model
}

func (w rehearsal) Classify(text string) routing.Classification {
	settings := protocol.RouterConfig{IntentThreshold: w.config.Config.Router.IntentThreshold}
	if w.model != nil {
		return classificationOf(intents.ByModel(w.model, text, settings), "")
	}
	result, err := w.router.semantic.Classify(w.ctx, text, settings)
	w.fail(err)
	return classificationOf(result, "")
}

// replay routes the newest requests under both configs, and notes in applied those that part ways.
func (r *Router) replay(ctx context.Context, current, proposed *config.Snapshot, applied *protocol.Applied) error {
	var requests []*task.Task
	_, err := r.search(ctx, registry.Anonymous, Filter{Limit: sampleSize}, func(t *task.Task) {
		if !t.Branch {
			requests = append(requests, t)
		}
	})
	if err != nil {
		return err
	}
	before, err := r.rehearse(ctx, current, nil, requests)
	if err != nil {
		return err
	}
	model, err := r.proposedModel(ctx, current, proposed, applied)
	if err != nil {
		return err
	}
	after, err := r.rehearse(ctx, proposed, model, requests)
	if err != nil {
		return err
	}
	applied.Replay = &protocol.Replay{Replayed: len(requests), Changed: []protocol.Reroute{}}
	for i, t := range requests {
		if from, to := destination(before[i]), destination(after[i]); from != to {
			text := jsontext.Question(t.Request.Payload)
			applied.Replay.Changed = append(applied.Replay.Changed, protocol.Reroute{
				TaskID: t.ID, Text: strings.ToValidUTF8(text[:min(len(text), replayTextBytes)], ""),
				From: from, FromRule: before[i].Rule, To: to, ToRule: after[i].Rule,
			})
		}
	}
	return nil
}

func (r *Router) proposedModel(ctx context.Context, current, proposed *config.Snapshot, applied *protocol.Applied) (*classify.Model, error) {
	known, err := r.corpus(ctx, current)
	if err != nil {
		return nil, err
	}
	corpus, err := r.corpus(ctx, proposed)
	if err != nil || reflect.DeepEqual(known, corpus) {
		return nil, err
	}
	if corpus.Size() > examplesTrainedAtOnce {
		applied.Warnings = append(applied.Warnings, "the replay classifies by the present examples: the new ones are too many to learn in a dry run")
		return nil, nil
	}
	return classify.Train(ctx, corpus)
}

func (r *Router) rehearse(ctx context.Context, cfg *config.Snapshot, model *classify.Model, requests []*task.Task) ([]routing.Answer, error) {
	answers := make([]routing.Answer, len(requests))
	for i, t := range requests {
		w := rehearsal{world: &world{ctx: ctx, router: r, config: cfg}, model: model}
		if len(t.Legs) > 0 && t.Legs[0].Stage == protocol.StageConversation {
			w.lastAnswerer = t.Legs[0].Action.Target.Agent
		}
		if answers[i] = routing.Decide(routing.Question{Config: cfg, Message: t.Request}, w); w.err != nil {
			return nil, w.err
		}
		r.settleOnOne(ctx, cfg, &answers[i].Action.Target)
	}
	return answers, nil
}

// settleOnOne names the agent where a target has only one, so that another way to it is no change.
func (r *Router) settleOnOne(ctx context.Context, cfg *config.Snapshot, target *protocol.Target) {
	if target.IsZero() || target.Agent != "" {
		return
	}
	if agents, err := r.Registry.Find(ctx, cfg, *target, registry.Cached); err == nil && len(agents) == 1 {
		*target = protocol.Target{Agent: agents[0].ID}
	}
}

func destination(answer routing.Answer) string {
	if answer.Refusal != nil {
		return string(answer.Refusal.Code)
	}
	if answer.Action.Type != protocol.ActionFanout {
		return answer.Action.Target.String()
	}
	names := make([]string, len(answer.Action.Targets))
	for i, target := range answer.Action.Targets {
		names[i] = target.String()
	}
	return strings.Join(names, " + ")
}
