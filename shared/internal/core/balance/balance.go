// Package balance chooses among equally suitable agents. Its figures for load, latency and failures come from one
// router instance alone, so they are hints and no guarantee depends on them.
package balance

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// An agent is ejected after ejectAfter failures in a row. Each further ejection lasts twice as long as the last.
	ejectAfter    = 2
	firstEjection = 5 * time.Second
	maxEjection   = 5 * time.Minute
	// latencyMemory is how long a measured latency counts, so that a slow agent gets another chance.
	latencyMemory = time.Minute
)

// Candidate is an agent that could take a request.
type Candidate struct {
	ID           string
	Weight, Cost float64
	// Load is what the agent last reported.
	Load float64
}

// Balancer orders agents by a strategy, and ejects failing ones. It is safe for concurrent use. Its zero value is
// ready.
type Balancer struct {
	mu     sync.Mutex
	agents map[string]*agentStats
}

type agentStats struct {
	inFlight     int
	latency      time.Duration
	measuredAt   time.Time
	failures     int
	ejections    int
	ejectedUntil time.Time
	// credit is the running balance of smooth weighted round robin.
	credit float64
}

func (b *Balancer) statsOf(id string) *agentStats {
	if b.agents[id] == nil {
		if b.agents == nil || len(b.agents) > 2*protocol.MaxAgents {
			b.agents = map[string]*agentStats{} // Start afresh: most entries are for agents that have left.
		}
		b.agents[id] = &agentStats{}
	}
	return b.agents[id]
}

// Order sorts candidates, best first. It does not affect later choices, so a dry run may call it.
func (b *Balancer) Order(strategy protocol.Strategy, candidates []Candidate, now time.Time) {
	if strategy == protocol.StrategyIntentPriority {
		slices.SortStableFunc(candidates, func(x, y Candidate) int {
			return cmp.Or(cmp.Compare(y.weight(), x.weight()), cmp.Compare(x.ID, y.ID))
		})
		return
	}
	// Shuffling before a stable sort breaks ties at random.
	rand.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	b.mu.Lock()
	defer b.mu.Unlock()
	slices.SortStableFunc(candidates, func(x, y Candidate) int {
		return cmp.Compare(b.sortKey(strategy, x, now), b.sortKey(strategy, y, now))
	})
}

// sortKey is lowest for the candidate that the strategy prefers.
func (b *Balancer) sortKey(strategy protocol.Strategy, c Candidate, now time.Time) float64 {
	stats := b.statsOf(c.ID)
	switch strategy {
	case protocol.StrategyLeastLoaded:
		return c.Load + float64(stats.inFlight)
	case protocol.StrategyWeightedRoundRobin:
		return -(stats.credit + c.weight())
	case protocol.StrategyCheapest:
		return c.Cost
	case protocol.StrategyFastest:
		if now.Sub(stats.measuredAt) < latencyMemory {
			return float64(stats.latency)
		}
	}
	return 0
}

func (c Candidate) weight() float64 { return cmp.Or(c.Weight, 1) }

// TakeTurn advances weighted round robin, after chosen was picked from among the candidates.
func (b *Balancer) TakeTurn(chosen string, among []Candidate) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range among {
		b.statsOf(c.ID).credit += c.weight()
		b.statsOf(chosen).credit -= c.weight()
	}
}

// Ejected reports whether the agent has been failing, and should be skipped if another one can serve.
func (b *Balancer) Ejected(id string, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return now.Before(b.statsOf(id).ejectedUntil)
}

// Begin records the start of a call to an agent. The caller must call End afterwards.
func (b *Balancer) Begin(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.statsOf(id).inFlight++
}

// Verdict is what the outcome of a call says about an agent's health.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota
	Healthy
	Failing
)

// End records the outcome and the duration of a call.
func (b *Balancer) End(id string, verdict Verdict, took time.Duration, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	stats := b.statsOf(id)
	stats.inFlight = max(stats.inFlight-1, 0)
	switch verdict {
	case Healthy:
		if now.Sub(stats.measuredAt) >= latencyMemory {
			stats.latency = took
		}
		stats.latency = (3*stats.latency + took) / 4
		stats.measuredAt = now
		stats.failures, stats.ejections = 0, 0
		stats.ejectedUntil = time.Time{}
	case Failing:
		stats.failures++
		if stats.failures >= ejectAfter && !now.Before(stats.ejectedUntil) {
			stats.ejectedUntil = now.Add(min(firstEjection<<min(stats.ejections, 10), maxEjection))
			stats.ejections++
		}
	case Unknown:
	}
}
