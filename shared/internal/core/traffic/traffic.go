// Package traffic splits a capability between agents by their shares. It keeps no counters: a conversation's side
// follows from its id, so every instance of the router, and a dry run, comes to the same answer.
package traffic

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Splits is the config's traffic section, by capability.
type Splits map[string]protocol.Split

// Split divides one capability. The zero Split divides nothing.
type Split struct {
	Capability string
	Shares     protocol.Split
}

// For gives the split that governs a target, whose agents are given by id. A target that names one agent has none.
func (s Splits) For(target protocol.Target, agents []string) Split {
	if capability := cmp.Or(target.Role, target.Labels[task.CapabilityLabel]); capability != "" {
		return s.of(capability)
	}
	if len(target.Labels) == 0 {
		return Split{}
	}
	// Other labels name no capability, but may still leave a choice between the agents of a split.
	for _, capability := range slices.Sorted(maps.Keys(s)) {
		if split := s.of(capability); split.countNamed(agents) > 1 {
			return split
		}
	}
	return Split{}
}

func (s Splits) of(capability string) Split {
	if shares, split := s[capability]; split {
		return Split{Capability: capability, Shares: shares}
	}
	return Split{}
}

// Sides keeps those of the agents that have a share in some split.
func (s Splits) Sides(agents []string) (sides []string) {
	for _, agent := range agents {
		for _, shares := range s {
			if shares[agent] > 0 {
				sides = append(sides, agent)
				break
			}
		}
	}
	return sides
}

// Gained lists the named agents that these splits give nothing of a capability, and that get some of it under next.
func (s Splits) Gained(next Splits) (agents []string) {
	for capability, before := range s {
		after, stillSplit := next[capability]
		named := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
		for _, agent := range named {
			if before[agent] == 0 && (after[agent] > 0 || !stillSplit) {
				agents = append(agents, agent)
			}
		}
	}
	slices.Sort(agents)
	return slices.Compact(agents)
}

func (s Split) countNamed(agents []string) (count int) {
	for _, agent := range agents {
		if _, named := s.Shares[agent]; named {
			count++
		}
	}
	return count
}

// Governs reports whether the split decides what an agent gets.
func (s Split) Governs(agent *protocol.Registration) bool {
	return s.Capability != "" && slices.Contains(agent.Capabilities, s.Capability)
}

// Excludes reports whether the split gives an agent nothing.
func (s Split) Excludes(agent *protocol.Registration) bool {
	return s.Governs(agent) && s.Shares[agent.ID] == 0
}

// Conversation is what decides a request's side.
type Conversation struct {
	ID string
	// Sides are the agents of splits that have answered it, the newest first.
	Sides []string
}

// Order lists the agents that have a share, the conversation's own side first. The others stand in while it is down.
func (s Split) Order(c Conversation) []string {
	arrivals := map[string]float64{}
	for agent, share := range s.Shares {
		if share > 0 {
			arrivals[agent] = arrival(c.ID, agent, share)
		}
	}
	for age, agent := range c.Sides {
		if s.Shares[agent] > 0 {
			arrivals[agent] = float64(age - len(c.Sides)) // This is negative, and so before every arrival.
		}
	}
	return slices.SortedFunc(maps.Keys(arrivals), func(a, b string) int {
		return cmp.Or(cmp.Compare(arrivals[a], arrivals[b]), cmp.Compare(a, b))
	})
}

// arrival is an agent's time in a race for a conversation, which it wins as often as its share says. This is weighted
// rendezvous hashing: when one share grows, conversations move only to that agent, and none between the others.
func arrival(conversation, agent string, share float64) float64 {
	digest := sha256.Sum256([]byte(agent + "/" + conversation))
	const bits = 53 // A float64 holds this many exactly.
	uniform := float64(binary.BigEndian.Uint64(digest[:])>>(64-bits)+1) / (1 << bits)
	return -math.Log(uniform) / share
}
