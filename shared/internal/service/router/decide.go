package router

import (
	"cmp"
	"context"
	"errors"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/routing"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// world answers a routing decision's questions from the registry and the classifiers.
type world struct {
	ctx          context.Context
	router       *Router
	config       *config.Snapshot
	fresh        registry.Freshness
	message      protocol.Envelope
	lastAnswerer string
	// verdict keeps a second look from classifying again.
	verdict *routing.Classification
	err     error
}

func (w *world) fail(err error) { w.err = cmp.Or(w.err, err) }

func (w *world) Count(target protocol.Target) (known, online int) {
	agents, err := w.router.Registry.Find(w.ctx, w.config, target, w.fresh)
	w.fail(err)
	for _, agent := range agents {
		if agent.Online() {
			online++
		}
	}
	return len(agents), online
}

func (w *world) Classify(text string) routing.Classification {
	if w.verdict == nil {
		verdict, err := w.router.classify(w.ctx, w.config, w.message, text)
		w.verdict = &verdict
		w.fail(err)
	}
	return *w.verdict
}

func (w *world) LastAnswerer() string { return w.lastAnswerer }

// decide routes a message by the caches. Before it refuses, it looks at the store again.
func (r *Router) decide(ctx context.Context, question routing.Question, lastAnswerer string) (routing.Answer, error) {
	w := &world{ctx: ctx, router: r, config: question.Config, message: question.Message, lastAnswerer: lastAnswerer}
	answer := routing.Decide(question, w)
	if w.err != nil || answer.Refusal == nil {
		return answer, w.err
	}
	var err error
	if question.Config, err = r.Configs.Fresh(ctx); err == nil {
		if question.Config.Version != w.config.Version {
			w.verdict = nil
		}
		w.config, w.fresh = question.Config, registry.Fresh
		if second := routing.Decide(question, w); w.err == nil {
			return second, nil
		}
	}
	if question.Explain {
		return answer, nil // the store is away, and the cache is all there is to explain by
	}
	return answer, errors.Join(err, w.err)
}

// reroute makes the decision that a hand-off or preprocessing has asked for.
func (r *Router) reroute(ctx context.Context, h *handle) error {
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return err
	}
	question := routing.Question{Config: cfg, Message: h.Message(), Preprocessed: h.Preprocessed()}
	lastAnswerer := ""
	if question.Message.Sender == h.Request.Sender && !h.unrecorded { // after a hand-off it would lead straight back
		a := &admission{Router: r, request: h.Request}
		conversation, err := r.newest(ctx, inConversation(h.Request.CorrelationID))
		if err != nil {
			return err
		}
		turns, err := a.ownTurns(ctx, conversation)
		if err != nil {
			return err
		}
		lastAnswerer = a.readTurns(filter(turns, func(turn *handle) bool { return turn.ID != h.ID })).lastAnswerer
	}
	answer, err := r.decide(ctx, question, lastAnswerer)
	if err != nil {
		return err
	}
	now := r.now()
	if answer.Stage != "" {
		h.Route(answer.Decision, now)
	}
	if answer.Refusal != nil {
		h.Refuse(answer.Refusal, now)
	}
	return nil
}
