package config

import (
	"maps"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	maxSplits        = 1000
	maxAgentsInSplit = 100
	maxShare         = 1e6
)

func (c *checker) traffic(cfg *protocol.Config) {
	if !c.limit(path{"traffic"}, len(cfg.Traffic), maxSplits, "traffic splits") {
		return
	}
	rulesTo := rulesToSplitAgents(cfg)
	for _, capability := range slices.Sorted(maps.Keys(cfg.Traffic)) {
		c.split(path{"traffic", capability}, capability, cfg.Traffic[capability])
		c.warnOfRulesAround(capability, cfg, rulesTo)
	}
}

func (c *checker) split(at path, capability string, shares protocol.Split) {
	c.name(at, capability)
	if !c.limit(at, len(shares), maxAgentsInSplit, "agents in a split") {
		return
	}
	total := 0.0
	for _, agent := range slices.Sorted(maps.Keys(shares)) {
		c.id(at.key(agent), agent)
		inRange(c, at.key(agent), shares[agent], 0, maxShare)
		total += shares[agent]
	}
	if total == 0 {
		c.failf(at, "needs an agent with a share above 0; to refuse these requests, use a policy with effect: deny")
	}
}

// rulesToSplitAgents gives, for each agent of a split, the places of the enabled rules that name it as their target.
func rulesToSplitAgents(cfg *protocol.Config) map[string][]int {
	rulesTo := map[string][]int{}
	for _, shares := range cfg.Traffic {
		for agent := range shares {
			rulesTo[agent] = nil
		}
	}
	for i := range cfg.Rules {
		agent := cfg.Rules[i].Action.Target.Agent
		if places, inSplit := rulesTo[agent]; inSplit && match.Enabled(&cfg.Rules[i]) {
			rulesTo[agent] = append(places, i)
		}
	}
	return rulesTo
}

// warnOfRulesAround names the rules that would go on sending to one side of a split, whatever its share.
func (c *checker) warnOfRulesAround(capability string, cfg *protocol.Config, rulesTo map[string][]int) {
	if len(c.warnings) >= maxWarnings {
		return
	}
	var places []int
	for agent := range cfg.Traffic[capability] {
		places = append(places, rulesTo[agent]...)
	}
	slices.Sort(places)
	for _, i := range places {
		c.warnf(path{"rules"}.item(i).key("action", "target"),
			"rule %q names %s, so traffic.%s does not split its requests; the target role:%[3]s would",
			cfg.Rules[i].Name, cfg.Rules[i].Action.Target.Agent, capability)
	}
}
