package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// baseCount is the number of rules and of agents in the router that others are compared with.
const baseCount = 10

func ratio(rate, base float64) string {
	return fmt.Sprintf("%.2f (%.0f against %.0f a second)", rate/base, rate, base)
}

func ratioRow(what string, rate, base, target float64) {
	row(what, ratio(rate, base), fmt.Sprint("at least ", target), rate/base >= target)
}

func besideProxies(b *bench) {
	cheap, inGo := b.startCheapAgent(), b.agent.upstream()
	m := b.medians(
		b.rateOf(b.startPlainRouter(cheap)), b.rateOf(b.startCaddy(cheap)),
		b.rateOf(b.startPlainRouter(inGo)), b.rateOf(b.startCaddy(inGo)), b.rateOf(b.startNginxProxy(inGo)),
	)
	ratioRow("Durable `/route`, against Caddy, with nginx's fixed reply as the agent", m[0], m[1], 0.5)
	ratioRow("The same with the Go agent", m[2], m[3], 0.65)
	unjudgedRow("The same, against nginx as the proxy", ratio(m[2], m[4]))
}

func addedLatency(b *bench) {
	median := func(s server) func() float64 { return func() float64 { return b.route(s, 1).MedianUS } }
	agent := b.agent.upstream()
	direct, router, caddy := agent.direct(), b.startPlainRouter(agent), b.startCaddy(agent)
	m := b.medians(median(direct), median(router), median(caddy), b.syncTime)
	ours, caddys := m[1]-m[0], m[2]-m[0]
	measured := fmt.Sprintf("%.1f times (%.0f against %.0f µs; one sync of this disk takes %.0f µs)",
		ours/caddys, ours, caddys, m[3])
	row("Added median latency on one connection, against Caddy's", measured, "at most 4 times", ours <= 4*caddys)
}

// syncTime is the median time, in microseconds, to put a task's worth of bytes on the disk.
func (b *bench) syncTime() float64 {
	file := must(os.Create(filepath.Join(b.dir, "sync")))
	defer file.Close()
	times := make([]float64, 201)
	for i := range times {
		began := time.Now()
		must(file.WriteString(bodies[i] + bodies[i+1]))
		check(file.Sync())
		times[i] = float64(time.Since(began).Microseconds())
	}
	return percentile(times, 50)
}

func (b *bench) againstSmall(what string, large server) {
	m := b.medians(b.rateOf(large), b.rateOf(b.startRouter(baseCount, baseCount)))
	ratioRow(what, m[0], m[1], 0.8)
}

func manyRules(b *bench) {
	b.againstSmall("10,000 rules, against 10", b.startRouter(protocol.MaxRules, baseCount))
}

func manyAgents(b *bench) {
	b.againstSmall("5,000 agents, against 10", b.startRouter(baseCount, protocol.MaxAgents))
}

func manyStoredTasks(b *bench) {
	full := b.startRouter(baseCount, baseCount)
	stored := 0
	for stored < b.stored {
		stored += int(b.load(full, "/route", connections).Requests)
	}
	// The empty router is started anew for each round, or it would fill up too.
	m := b.medians(b.rateOf(full), func() float64 { return b.rateOf(b.startRouter(baseCount, baseCount))() })
	ratioRow(fmt.Sprintf("%d stored tasks, against none", stored), m[0], m[1], 0.8)
}

func queued(b *bench) {
	s := b.startRouter(baseCount, baseCount)
	m := b.medians(func() float64 {
		before, began := b.agent.answered.Load(), time.Now()
		sent := b.load(s, "/tasks", connections).Requests
		drained := func() bool { return b.agent.answered.Load()-before >= sent && b.newestAreDone(s) }
		b.await("the queue to drain", 10*time.Minute, drained)
		return float64(sent) / time.Since(began).Seconds()
	}, b.rateOf(b.startRouter(baseCount, baseCount)))
	ratioRow("Queued tasks, from send to outcome, against `/route`", m[0], m[1], 0.5)
}

func (b *bench) newestAreDone(s server) bool {
	seen := 0
	for task, err := range s.admin().Tasks(b.ctx, client.TaskFilter{}) {
		check(err)
		if task.Status != protocol.TaskSucceeded {
			return false
		}
		seen++
		if seen == connections {
			break
		}
	}
	return true
}

func hangingAgent(b *bench) {
	for _, maxConcurrency := range []int{0, baseCount} {
		s := b.startRouter(baseCount, baseCount)
		admin := s.admin()
		must(admin.Register(b.ctx, protocol.Registration{
			ID: "hangs", Endpoint: b.agent.url() + "/hang", HealthURL: b.agent.url() + "/health",
			MaxConcurrency: maxConcurrency,
		}))
		for range 1000 {
			must(admin.Submit(b.ctx, protocol.Envelope{Receiver: "hangs", Payload: json.RawMessage(bodies[0])}))
		}
		what := "Other agents while one hangs with 1,000 tasks, all in its hands"
		if maxConcurrency > 0 {
			what = fmt.Sprintf("The same with `max_concurrency: %d`, the rest in its queue", maxConcurrency)
		}
		b.againstSmall(what, s)
		s.stop()
	}
}
