package prom

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// readTime ends a read of the state within the ten seconds that Prometheus gives a scrape by default.
const readTime = 5 * time.Second

// State is how the router stands at a scrape.
type State struct {
	Status protocol.Status
	Agents []protocol.Agent
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	storeUp       = gauge("reach_store_up", "1 if the store could be read. Without it the other gauges are missing.")
	configVersion = gauge("reach_config_version", "The version of the config in force.")
	deadLetters   = gauge("reach_dead_letters", "Dead letters that wait, up to 100.")
	stalledTasks  = gauge("reach_stalled_tasks", "Tasks whose agent accepted them and is gone, up to 100.")
	strandedRules = gauge("reach_stranded_rules", "Enabled rules none of whose targets is online.")
	lastSweep     = gauge("reach_last_sweep_timestamp_seconds", "When a sweep last finished, or 0.")
	agentCount    = gauge("reach_agents", "Agents by status.", "status")
	agentUp       = gauge("reach_agent_up", "1 if the agent is online.", "agent")
	agentTroubled = gauge("reach_agent_in_trouble", "1 if the agent is offline, faulted or turns calls away.", "agent")
)

// stateCollector reads its gauges from the store at each scrape, so they are right after a restart too.
type stateCollector struct {
	read   func(context.Context) (State, error)
	agents *agentLabels
}

// Describe names no metric, which the library allows. To collect them for that would read a store that is not open yet.
func (stateCollector) Describe(chan<- *prometheus.Desc) {}

func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTime)
	defer cancel()
	state, err := c.read(ctx)
	set(storeUp, oneIf(err == nil))
	if err != nil {
		return
	}
	set(configVersion, float64(state.Status.ConfigVersion))
	set(deadLetters, float64(state.Status.DeadLetters))
	set(stalledTasks, float64(len(state.Status.StalledTasks)))
	set(strandedRules, float64(len(state.Status.StrandedRules)))
	set(lastSweep, float64(max(state.Status.LastSweep.Unix(), 0)))
	for status, count := range countByStatus(state.Agents) {
		set(agentCount, count, string(status))
	}
	for label, health := range c.healthByLabel(state.Agents) {
		set(agentUp, oneIf(!health.down), label)
		set(agentTroubled, oneIf(health.troubled), label)
	}
}

func countByStatus(agents []protocol.Agent) map[protocol.AgentStatus]float64 {
	counts := map[protocol.AgentStatus]float64{
		protocol.AgentRegistering: 0, protocol.AgentOnline: 0, protocol.AgentOffline: 0, protocol.AgentFaulted: 0,
	}
	for _, agent := range agents {
		counts[agent.Status]++
	}
	return counts
}

type health struct{ down, troubled bool }

// healthByLabel gives the agents that share a label the health of their worst.
func (c stateCollector) healthByLabel(agents []protocol.Agent) map[string]health {
	byLabel := map[string]health{}
	for _, agent := range agents {
		label := c.agents.labelOf(agent.ID, agent.Declared)
		worst := byLabel[label]
		worst.down = worst.down || agent.Status != protocol.AgentOnline
		worst.troubled = worst.troubled || agent.Trouble != nil
		byLabel[label] = worst
	}
	return byLabel
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
