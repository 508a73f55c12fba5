// Package prom counts the router's events, and serves them to Prometheus. It alone imports Prometheus's library, and
// only reach serve links it: a Lambda instance cannot be scraped.
//
// Every label takes its values from a fixed list, except for the agent's id, which agentLabels bounds.
package prom

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/telemetry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// The outcomes of a call.
const (
	succeeded   = "ok"
	failed      = "error"
	unavailable = "unavailable"
	timedOut    = "timeout"
)

var outcomes = []string{succeeded, failed, unavailable, timedOut}

// buckets are in seconds. They reach from a local agent's answer to the longest call.
var buckets = []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900}

// Metrics is a telemetry.Observer, and the handler of a scrape.
type Metrics struct {
	http.Handler
	agents *agentLabels

	requests, faults                                 prometheus.Counter
	refusals, calls, otherCalls, tasks, tokens, cost *prometheus.CounterVec
	callSeconds, taskSeconds                         *prometheus.HistogramVec
}

// New makes metrics with a registry of their own. Each scrape calls read once.
func New(read func(context.Context) (State, error)) *Metrics {
	registry := prometheus.NewRegistry()
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}
		return promauto.With(registry).NewHistogramVec(options, labels)
	}
	m := &Metrics{
		requests: counter("reach_requests_total", "Requests that came in, accepted or not.").WithLabelValues(),
		faults:   counter("reach_errors_total", "The router's own failures.").WithLabelValues(),
		refusals: counter("reach_refusals_total", "Messages and credentials that were refused.", "code"),

		calls:       counter("reach_calls_total", "Calls that gave an agent work.", "agent", "outcome"),
		callSeconds: histogram("reach_call_duration_seconds", "How long calls to agents took.", "agent", "outcome"),
		otherCalls:  counter("reach_other_calls_total", "Notices, pushes, cancels and polls.", "purpose", "outcome"),

		tasks:       counter("reach_tasks_finished_total", "Tasks that reached their outcome.", "status", "code"),
		taskSeconds: histogram("reach_task_duration_seconds", "Time from a task's creation to its outcome.", "status"),

		tokens: counter("reach_tokens_total", "Tokens that agents reported.", "agent", "type"),
		cost:   counter("reach_cost_total", "Cost of agents' work, in the currency of their prices.", "agent"),
	}
	m.agents = &agentLabels{own: map[string]bool{}, onNew: m.startAgentAtZero}
	m.startAtZero()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)

	// The state is gathered first, since it starts the counters of new agents.
	state := prometheus.NewRegistry()
	state.MustRegister(stateCollector{read, m.agents})
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}
	m.Handler = promhttp.HandlerFor(prometheus.Gatherers{state, registry}, options)
	return m
}

// startAtZero makes series before they count. Prometheus sees no increase in a series' first value, so it would
// otherwise miss the first burst of a failure.
func (m *Metrics) startAtZero() {
	for _, code := range telemetry.Codes {
		m.refusals.WithLabelValues(string(code))
		m.tasks.WithLabelValues(string(protocol.TaskFailed), string(code))
	}
	m.tasks.WithLabelValues(string(protocol.TaskSucceeded), "")
	m.tasks.WithLabelValues(string(protocol.TaskCancelled), string(protocol.CodeTaskCancelled))
	for _, purpose := range []delivery.Purpose{delivery.Notify, delivery.Push, delivery.Cancel, delivery.Poll} {
		for _, outcome := range outcomes {
			m.otherCalls.WithLabelValues(purpose.String(), outcome)
		}
	}
}

func (m *Metrics) startAgentAtZero(agent string) {
	for _, outcome := range outcomes {
		m.calls.WithLabelValues(agent, outcome)
	}
	m.spent(agent, protocol.Usage{})
}

// Received implements telemetry.Observer.
func (m *Metrics) Received(event telemetry.Received) {
	if event.Message.MsgType == protocol.TypeRequest {
		m.requests.Inc()
	}
	if event.Err != nil {
		m.refusals.WithLabelValues(string(event.ErrorCode())).Inc()
	}
}

// Called implements telemetry.Observer. A notice has no agent label, since it may go to any sender.
func (m *Metrics) Called(event telemetry.Called) {
	outcome := outcomeOf(event.ErrorCode())
	if event.Purpose != delivery.Work {
		m.otherCalls.WithLabelValues(event.Purpose.String(), outcome).Inc()
		return
	}
	agent := m.agents.labelOf(event.Agent, false)
	m.calls.WithLabelValues(agent, outcome).Inc()
	m.callSeconds.WithLabelValues(agent, outcome).Observe(event.Latency.Seconds())
}

func outcomeOf(code protocol.Code) string {
	switch code {
	case "":
		return succeeded
	case protocol.CodeAgentUnreachable, protocol.CodeAgentUnavailable, protocol.CodeConnectTimeout,
		protocol.CodeRateLimited:
		return unavailable
	case protocol.CodeAgentTimeout:
		return timedOut
	default:
		return failed
	}
}

// Finished implements telemetry.Observer.
func (m *Metrics) Finished(event telemetry.Finished) {
	if !event.Branch {
		m.tasks.WithLabelValues(string(event.Status), string(event.ErrorCode())).Inc()
		m.taskSeconds.WithLabelValues(string(event.Status)).Observe(event.Latency.Seconds())
	}
}

// Spent implements telemetry.Observer.
func (m *Metrics) Spent(event telemetry.Spent) {
	for _, line := range event.After.LinesSince(event.Before) {
		m.spent(m.agents.labelOf(line.Agent, false), line.Usage)
	}
}

// spent leaves out a negative figure, at which a counter would panic.
func (m *Metrics) spent(agent string, usage protocol.Usage) {
	m.tokens.WithLabelValues(agent, "input").Add(float64(max(usage.InputTokens, 0)))
	m.tokens.WithLabelValues(agent, "output").Add(float64(max(usage.OutputTokens, 0)))
	m.cost.WithLabelValues(agent).Add(max(usage.Cost, 0))
}

// Faulted implements telemetry.Observer.
func (m *Metrics) Faulted() { m.faults.Inc() }
