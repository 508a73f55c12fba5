package balance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

var start = time.Unix(1_800_000_000, 0)

func pool() []Candidate {
	return []Candidate{{ID: "c", Cost: 1, Load: 2}, {ID: "b", Weight: 3, Cost: 3, Load: 0.5}, {ID: "a", Cost: 2}}
}

func order(b *Balancer, strategy protocol.Strategy, now time.Time) (ids string) {
	candidates := pool()
	b.Order(strategy, candidates, now)
	for _, c := range candidates {
		ids += c.ID
	}
	return ids
}

func (b *Balancer) called(id string, verdict Verdict, took time.Duration, now time.Time) {
	b.Begin(id)
	b.End(id, verdict, took, now)
}

func TestOrderByWeightCostAndLoad(t *testing.T) {
	var b Balancer
	assert.Equal(t, "bac", order(&b, protocol.StrategyIntentPriority, start))
	assert.Equal(t, "cab", order(&b, protocol.StrategyCheapest, start))
	b.Begin("a")
	assert.Equal(t, "bac", order(&b, protocol.StrategyLeastLoaded, start))
	b.End("a", Unknown, 0, start)
	assert.Equal(t, "abc", order(&b, protocol.StrategyLeastLoaded, start))
}

func TestRandomGivesEveryOrder(t *testing.T) {
	var b Balancer
	seen := map[string]bool{}
	for range 500 {
		seen[order(&b, protocol.StrategyRandom, start)] = true
	}
	assert.Len(t, seen, 6)
}

func TestEachRoundIsSharedOutByWeight(t *testing.T) {
	var b Balancer
	for range 20 {
		turns := map[string]int{}
		for range 5 {
			chosen := order(&b, protocol.StrategyWeightedRoundRobin, start)[:1]
			b.TakeTurn(chosen, pool())
			turns[chosen]++
		}
		assert.Equal(t, map[string]int{"a": 1, "b": 3, "c": 1}, turns)
	}
}

func TestFastestTriesTheUnmeasuredAndForgets(t *testing.T) {
	var b Balancer
	later := start.Add(latencyMemory / 2)
	b.called("a", Healthy, time.Second, start)
	b.called("b", Healthy, time.Millisecond, later)
	assert.Equal(t, "cba", order(&b, protocol.StrategyFastest, later))
	b.called("c", Healthy, 2*time.Millisecond, later)
	assert.Equal(t, "abc", order(&b, protocol.StrategyFastest, start.Add(latencyMemory)))
}

func TestEjectionGrowsUpToItsLimitAndASuccessEndsIt(t *testing.T) {
	var b Balancer
	now := start
	b.called("a", Failing, 0, now)
	b.called("a", Unknown, 0, now)
	assert.False(t, b.Ejected("a", now))

	for want, round := firstEjection, 0; round < 70; want, round = min(2*want, maxEjection), round+1 {
		b.called("a", Failing, 0, now)
		b.called("a", Failing, 0, now) // one that was already in flight adds nothing
		now = now.Add(want)
		assert.True(t, b.Ejected("a", now.Add(-time.Millisecond)), round)
		assert.False(t, b.Ejected("a", now), round)
	}

	b.called("a", Failing, 0, now)
	b.called("a", Healthy, 0, now)
	b.called("a", Failing, 0, now)
	assert.False(t, b.Ejected("a", now))
}
