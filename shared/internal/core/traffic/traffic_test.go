package traffic_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/core/traffic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const conversations = 10_000

func sideOf(shares protocol.Split, number int) string {
	split := traffic.Split{Capability: "refunds", Shares: shares}
	return split.Order(traffic.Conversation{ID: fmt.Sprint("chat-", number)})[0]
}

func TestEachAgentGetsItsShareOfTheConversations(t *testing.T) {
	splits := []protocol.Split{{"v1": 95, "v2": 5}, {"v1": 0.5, "v2": 0.3, "v3": 0.2}, {"v1": 1, "v2": 0}}
	for _, shares := range splits {
		total, got := 0.0, map[string]float64{}
		for _, share := range shares {
			total += share
		}
		for number := range conversations {
			got[sideOf(shares, number)]++
		}
		for agent, share := range shares {
			wanted := share / total * conversations
			assert.InDelta(t, wanted, got[agent], wanted/10, "%s of %v", agent, shares)
		}
	}
}

func TestAGrowingShareMovesConversationsOnlyToItsAgent(t *testing.T) {
	moved := map[string]bool{}
	for number := range conversations {
		before := sideOf(protocol.Split{"v1": 60, "v2": 30, "v3": 10}, number)
		after := sideOf(protocol.Split{"v1": 60, "v2": 30, "v3": 50}, number)
		if before != after {
			moved[before+" to "+after] = true
		}
	}
	assert.Equal(t, map[string]bool{"v1 to v3": true, "v2 to v3": true}, moved)
}

func TestThoseWhoHaveAnsweredComeFirstWhileTheyHaveAShare(t *testing.T) {
	split := traffic.Split{Capability: "refunds", Shares: protocol.Split{"v1": 1e6, "v2": 1, "v3": 1, "old": 0}}
	order := split.Order(traffic.Conversation{ID: "chat", Sides: []string{"old", "v3", "v2"}})
	assert.Equal(t, []string{"v3", "v2", "v1"}, order)
}

func TestASplitGovernsAChoiceButNotANamedAgent(t *testing.T) {
	splits := traffic.Splits{"refunds": {"v1": 1, "v2": 0}}
	both := []string{"v1", "v2"}
	labelled := func(key, value string) protocol.Target {
		return protocol.Target{Labels: map[string]string{key: value}}
	}

	assert.Equal(t, "refunds", splits.For(protocol.Target{Role: "refunds"}, both).Capability)
	assert.Equal(t, "refunds", splits.For(labelled("capability", "refunds"), both).Capability)
	assert.Equal(t, "refunds", splits.For(labelled("team", "billing"), both).Capability)
	assert.Zero(t, splits.For(labelled("track", "canary"), []string{"v2"}))
	assert.Zero(t, splits.For(protocol.Target{Role: "invoices"}, both))
	assert.Zero(t, splits.For(protocol.Target{Agent: "v2"}, []string{"v2"}))
}

func TestGainedNamesThoseWhoHadNothing(t *testing.T) {
	before := traffic.Splits{"refunds": {"v1": 1, "v2": 0}, "orders": {"a": 1, "b": 0}}
	after := traffic.Splits{"refunds": {"v1": 2, "v2": 1, "v3": 1, "v4": 0}}
	assert.Equal(t, []string{"b", "v2", "v3"}, before.Gained(after))
}
