package router

import (
	"cmp"
	"context"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/balance"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// claim is an attempt that a worker has recorded and must now make.
type claim struct {
	config  *config.Snapshot
	agent   registry.Agent
	attempt task.Attempt
}

func timeoutOf(cfg *config.Snapshot, agent registry.Agent) time.Duration {
	return cmp.Or(agent.Timeout.Duration(), cfg.Settings.DefaultTimeout)
}

func callOnce(agent registry.Agent) bool { return agent.Idempotent != nil && !*agent.Idempotent }

// assign finds the next attempt an agent, and changes the task to match: it claims the attempt for the
// worker, leaves it to the queue, or parks the task. The caller writes the change. A *protocol.Error
// means that the task cannot go on.
func (r *Router) assign(ctx context.Context, h *handle, w worker) (claimed *claim, changed bool, err error) {
	if h.Leg().Action.Type == protocol.ActionFanout {
		if !w.calls() {
			return nil, true, nil
		}
		branches, err := r.branchesOf(ctx, h.Task)
		if err == nil {
			h.FanOut(branches, r.now())
		}
		return nil, true, err
	}
	choice, err := r.choose(ctx, h.Task)
	if err != nil {
		return nil, false, err
	}
	if len(choice.online) == 0 {
		changed, err = r.awaitAgent(ctx, h, choice)
		return nil, changed, err
	}
	if err := r.checkSlots(h.Task, choice.online[0].Agent); err != nil {
		return nil, false, err
	}
	chosen, seated, err := r.findSeat(ctx, h, choice)
	if err != nil {
		return nil, false, err
	}
	seat := ""
	if chosen.MaxConcurrency > 0 {
		seat = chosen.ID
	}
	// A caller's budget would cut a slow agent's call short, and the chain's timeout would too.
	slow := chosen.Timeout.Duration() > r.syncBudget
	if w.inline() && slow && !h.ChainInherited {
		h.ChainDeadline = time.Time{}
	}
	now, timeout := r.now(), timeoutOf(choice.config, chosen.Agent)
	switch {
	case !seated:
		return nil, h.Park(seat, "waiting for a free seat at "+seat, now), nil
	case !w.calls(), w.inline() && !h.unrecorded && (slow || callOnce(chosen.Agent)), !w.inline() && !w.hasTime(timeout, now):
		h.Enqueue(seat, now)
		return nil, true, nil
	}
	h.Seat = seat
	return r.claim(h, w, choice, chosen, now), true, nil
}

func (r *Router) claim(h *handle, w worker, choice choice, chosen candidate, now time.Time) *claim {
	cfg := choice.config
	attempt := task.Attempt{
		Attempt: protocol.Attempt{Agent: chosen.ID}, Target: chosen.target, Once: callOnce(chosen.Agent),
		Connection: chosen.Connection(), Trimmed: !sharedctx.Fits(h.Context.Doc, cfg.Settings.ContextQuota),
	}
	within := timeoutOf(cfg, chosen.Agent)
	if attempt.Trimmed && cfg.Config.Router.Summarizer != "" {
		within += consultTimeout
	}
	if strategyOf(cfg, h.Leg()) == protocol.StrategyWeightedRoundRobin {
		var rivals []balance.Candidate
		for _, rival := range choice.online {
			if rank(rival, chosen) == 0 {
				rivals = append(rivals, forBalancer(rival.Agent))
			}
		}
		r.balancer.TakeTurn(chosen.ID, rivals)
	}
	// If this write is lost with the machine, the agent is called again, which it allows.
	h.lazy = !attempt.Once
	return &claim{config: cfg, agent: chosen.Agent, attempt: h.Claim(attempt, task.Earliest(now.Add(within), w.until).Sub(now), now)}
}

// awaitAgent parks a task whose agents are all down, unless someone is waiting for it or it has
// an answer to fall back on.
func (r *Router) awaitAgent(ctx context.Context, h *handle, choice choice) (changed bool, err error) {
	if h.Branch || h.Doubtful != nil || !h.ChainDeadline.IsZero() {
		return false, choice.unavailable(h.Task)
	}
	seat := ""
	if len(choice.down) > 0 {
		agent := choice.down[0]
		if err := r.checkSlots(h.Task, agent); err != nil {
			return false, err
		}
		if hasRoom(agent) {
			if _, _, err := r.enterRoom(ctx, h, agent, true); err != nil {
				return false, err
			}
			seat = agent.ID
		}
	}
	return h.Park(seat, choice.unavailable(h.Task).Message, r.now()), nil
}
