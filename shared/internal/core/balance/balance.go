// Package balance chooses among equally fit agents. What it knows of their load, latency and
// failures is one instance's own experience: a hint, never the basis of a promise.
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
	// ejectAfter failures in a row take an agent out, at first for firstEjection, then twice as long.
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

// Balancer is safe for concurrent use. Its zero value is ready.
type Balancer struct {
	mu     sync.Mutex
	agents map[string]*experience
}

type experience struct {
	inFlight     int
	latency      time.Duration
	measuredAt   time.Time
	failures     int
	ejections    int
	ejectedUntil time.Time
	// credit is the running balance of smooth weighted round robin.
	credit float64
}

func (b *Balancer) of(id string) *experience {
	if b.agents[id] == nil {
		if b.agents == nil || len(b.agents) > 2*protocol.MaxAgents {
			b.agents = map[string]*experience{} // most belong to agents that have left
		}
		b.agents[id] = &experience{}
	}
	return b.agents[id]
}

// Order sorts candidates, best first. It changes nothing else, so a dry run may call it.
func (b *Balancer) Order(strategy protocol.Strategy, candidates []Candidate, now time.Time) {
	if strategy == protocol.StrategyIntentPriority {
		slices.SortFunc(candidates, func(x, y Candidate) int { return cmp.Or(cmp.Compare(y.weight(), x.weight()), cmp.Compare(x.ID, y.ID)) })
		return
	}
	rand.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] }) // breaks ties
	b.mu.Lock()
	defer b.mu.Unlock()
	slices.SortStableFunc(candidates, func(x, y Candidate) int { return cmp.Compare(b.price(strategy, x, now), b.price(strategy, y, now)) })
}

func (b *Balancer) price(strategy protocol.Strategy, c Candidate, now time.Time) float64 {
	switch seen := b.of(c.ID); strategy {
	case protocol.StrategyLeastLoaded:
		return c.Load + float64(seen.inFlight)
	case protocol.StrategyWeightedRoundRobin:
		return -(seen.credit + c.weight())
	case protocol.StrategyCheapest:
		return c.Cost
	case protocol.StrategyFastest:
		if now.Sub(seen.measuredAt) < latencyMemory {
			return float64(seen.latency)
		}
	default:
	}
	return 0
}

func (c Candidate) weight() float64 { return cmp.Or(c.Weight, 1) }

// TakeTurn moves weighted round robin on, after chosen was picked from among its rivals.
func (b *Balancer) TakeTurn(chosen string, among []Candidate) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range among {
		b.of(c.ID).credit += c.weight()
		b.of(chosen).credit -= c.weight()
	}
}

// Ejected reports whether the agent has been failing, and should be spared if another can serve.
func (b *Balancer) Ejected(id string, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return now.Before(b.of(id).ejectedUntil)
}

// Begin notes a call. End must follow.
func (b *Balancer) Begin(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.of(id).inFlight++
}

// Verdict is what a call showed of an agent.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota
	Healthy
	Failing
)

// End notes how a call went.
func (b *Balancer) End(id string, verdict Verdict, took time.Duration, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	seen := b.of(id)
	seen.inFlight = max(seen.inFlight-1, 0)
	if verdict == Unknown {
		return
	}
	if verdict == Healthy {
		if now.Sub(seen.measuredAt) >= latencyMemory {
			seen.latency = took
		}
		seen.latency, seen.measuredAt = (3*seen.latency+took)/4, now
		seen.failures, seen.ejections, seen.ejectedUntil = 0, 0, time.Time{}
		return
	}
	if seen.failures++; seen.failures >= ejectAfter && !now.Before(seen.ejectedUntil) {
		seen.ejectedUntil = now.Add(min(firstEjection<<min(seen.ejections, 10), maxEjection))
		seen.ejections++
	}
}
