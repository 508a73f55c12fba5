package router

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/governance"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	probeTimeout       = 5 * time.Second
	parallelProbes     = 128
	listPage           = 200
	deadLettersCounted = 100
)

// SweepReport is what one sweep found.
type SweepReport struct {
	Agents        int `json:"agents"`
	AgentsOffline int `json:"agents_offline"`
	// Recovered counts the overdue tasks that were taken up.
	Recovered int `json:"recovered"`
	// DeadLetters counts those that wait, up to 100.
	DeadLetters int `json:"dead_letters"`
}

var lastSweepKey = store.Key{Partition: "last-sweep"}

// Sweep does the router's housekeeping. Its cost follows the agents and the overdue tasks. It may run
// twice at once, and what it has no time for stays due for the next.
func (r *Router) Sweep(ctx context.Context) (report SweepReport, err error) {
	cfg, err := r.Configs.Fresh(ctx)
	if err != nil {
		return report, err
	}
	var parts sync.WaitGroup
	var failures [4]error
	parts.Go(func() { report.Recovered, failures[0] = r.Recover(ctx) })
	parts.Go(func() { report.Agents, report.AgentsOffline, failures[1] = r.sweepAgents(ctx, cfg) })
	parts.Go(func() { report.DeadLetters, failures[2] = r.collectDeadLetters(ctx) })
	parts.Go(func() {
		r.train(ctx, cfg, protocol.MaxExamples)
		var disabled []string
		if disabled, failures[3] = governance.AutoDisable(ctx, r.store, r.Configs, r.now()); len(disabled) > 0 {
			r.log.WarnContext(ctx, "dead rules disabled", "rules", disabled)
		}
	})
	parts.Wait()
	if err = errors.Join(failures[:]...); ctx.Err() != nil {
		r.log.WarnContext(ctx, "the sweep ran out of time; the next goes on")
	} else if err != nil {
		return report, err
	}
	_, _, err = store.Update(context.WithoutCancel(ctx), r.store, lastSweepKey, func(at *time.Time) error {
		*at = r.now()
		return nil
	})
	return report, err
}

// lastSweep is when a sweep last ended without fault, or zero.
func (r *Router) lastSweep(ctx context.Context) (time.Time, error) {
	at, _, err := store.Load[time.Time](ctx, r.store, lastSweepKey)
	return at, err
}

// Recover takes up the tasks that are overdue: it ends those whose time is up, and sends a worker for
// the rest. It calls no agent itself, so a task reaches its outcome even if no worker can touch it.
func (r *Router) Recover(ctx context.Context) (int, error) {
	var recovered atomic.Int64
	err := r.eachListed(ctx, dueTasks, store.TimeSort(r.now().Add(time.Microsecond)), func(h *handle) error {
		cfg, err := r.Configs.Current(ctx)
		if err != nil {
			return err
		}
		changed, err := r.change(ctx, h, func() (bool, error) {
			now := r.now()
			if due := h.Due(); due.IsZero() || now.Before(due) {
				return false, nil // the listing was stale
			}
			if !h.Expire(now) && !h.Lapse(r.retryPolicy(ctx, cfg, h.Task), now) {
				h.Nudge(now)
			}
			return true, nil
		})
		if !changed {
			return err
		}
		recovered.Add(1)
		if h.Phase == task.Parked || h.Phase == task.Gathering {
			r.send(ctx, errand{Task: h.ID}, h.Message().Priority, 0)
		} else {
			r.schedule(ctx, h)
		}
		return nil
	})
	return int(recovered.Load()), err
}

// eachListed visits the tasks of a listing below a bound, page by page and several at a time. One
// task's failure does not keep the others waiting.
func (r *Router) eachListed(ctx context.Context, listing store.Listing, below string, visit func(*handle) error) error {
	var firstFailure error
	for above := ""; ; {
		entries, err := r.store.List(ctx, listing, store.Range{Above: above, Below: below, Limit: listPage})
		if err != nil {
			return fmt.Errorf("list %s: %w", listing.Index, err)
		}
		var visits errgroup.Group
		visits.SetLimit(parallelReads)
		for _, entry := range entries {
			visits.Go(func() error {
				h, err := r.load(ctx, taskIDOf(entry))
				if err == nil {
					err = visit(h)
				}
				if missing(err) {
					return nil
				}
				return err
			})
		}
		if err := visits.Wait(); firstFailure == nil {
			firstFailure = err
		}
		if len(entries) < listPage {
			return firstFailure
		}
		above = entries[len(entries)-1].Sort
	}
}

func (r *Router) sweepAgents(ctx context.Context, cfg *config.Snapshot) (total, offline int, err error) {
	agents, err := r.Registry.All(ctx, cfg, registry.Fresh)
	if err != nil {
		return 0, 0, err
	}
	// If time runs out, it is not always the same agents that go unprobed.
	rand.Shuffle(len(agents), func(i, j int) { agents[i], agents[j] = agents[j], agents[i] })
	var checks errgroup.Group
	checks.SetLimit(parallelProbes)
	for i := range agents {
		checks.Go(func() error { return r.checkAgent(ctx, cfg, &agents[i]) })
	}
	err = checks.Wait()
	for _, agent := range agents {
		if agent.Status == protocol.AgentOffline {
			offline++
		}
	}
	return len(agents), offline, err
}

// checkAgent probes an agent, records its state and tidies its room.
func (r *Router) checkAgent(ctx context.Context, cfg *config.Snapshot, seen *registry.Agent) error {
	probe := r.probe(ctx, cfg, *seen)
	if ctx.Err() != nil {
		return nil
	}
	agent, changed, err := r.Registry.Observe(ctx, cfg, *seen, probe)
	if refusalIn(err) != nil {
		return nil // it has just left
	} else if err != nil {
		return err
	}
	if changed {
		r.log.InfoContext(ctx, "agent changed state", "agent", agent.ID, "status", agent.Status, "detail", agent.Detail)
	}
	if agent.Online() && !seen.Online() {
		r.Wake(ctx, agent.ID)
	}
	if *seen = agent; hasRoom(agent) {
		return r.tidyRoom(ctx, agent)
	}
	return nil
}

func (r *Router) probe(ctx context.Context, cfg *config.Snapshot, agent registry.Agent) registry.Probe {
	now := r.now()
	if !agent.Probeable(cfg, now) {
		return registry.NotProbed
	}
	ctx, cancel := context.WithTimeout(ctx, min(timeoutOf(cfg, agent), probeTimeout))
	defer cancel()
	_, err := r.exchange(ctx, cfg, agent, delivery.Call{Purpose: delivery.Probe, Envelope: protocol.Envelope{
		ProtocolVersion: protocol.Version, MsgID: newID("m_"), CorrelationID: newID("c_"), TraceID: tracing.NewRoot(now),
		Sender: task.RouterName, Receiver: agent.ID, MsgType: protocol.TypeRequest, Intent: protocol.IntentPing, Timestamp: now,
		Payload: json.RawMessage("{}"),
	}}, "")
	switch {
	case err == nil:
		return registry.ProbePassed
	case failureOf(err).Ours:
		return registry.NotProbed
	default:
		return registry.ProbeFailed
	}
}

// collectDeadLetters moves what the queues have given up on into the store, where it can be listed.
func (r *Router) collectDeadLetters(ctx context.Context) (waiting int, err error) {
	const batch, visibility = 10, time.Minute
	reason := fmt.Sprintf("it was received %d times without being handled: the store was away, or the consumer crashed", queue.MaxReceives)
	for _, name := range queue.Names {
		for {
			messages, err := r.queue.Receive(ctx, name.Dead(), batch, visibility, 0)
			if err != nil {
				return 0, fmt.Errorf("read %s: %w", name.Dead(), err)
			}
			if len(messages) == 0 {
				break
			}
			for _, message := range messages {
				letter := letterOf(message, reason)
				letter.Source = string(name)
				if err := r.bury(ctx, letter); err != nil {
					return 0, err
				}
				if err := r.queue.Delete(ctx, message); err != nil {
					return 0, fmt.Errorf("delete from %s: %w", name.Dead(), err)
				}
			}
		}
	}
	return r.DeadLetters.Count(ctx, deadLettersCounted)
}
