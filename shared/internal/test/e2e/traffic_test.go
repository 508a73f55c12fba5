package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

// splitting is a config that reaches refunds by every kind of choice.
func splitting(shares string) string {
	return `
router: {retry_delay: 0}
traffic: {refunds: ` + shares + `}
intents:
  refunds: {examples: [I want my money back, refund my order]}
rules:
  - {name: by_role, match: {labels: {way: role}}, target: "role:refunds"}
  - {name: by_labels, match: {labels: {way: labels}}, target: {labels: {team: billing}}}
  - {name: to_all, match: {labels: {way: all}}, action: {type: fanout, targets: ["role:refunds"]}}
`
}

func canary(t *testing.T, shares string) (r *host, v1, v2 *agent) {
	r = clusterRouter(t, splitting(shares)).host
	billing := obj{"labels": obj{"team": "billing"}}
	v1 = r.agent("v1", answers, can("refunds"), billing)
	// Without a split, an agent that has refunds as a second capability would get none.
	v2 = r.agent("v2", answers, can("invoices", "refunds"), billing)
	return r, v1, v2
}

func in(conversation string, request obj) obj {
	return merge(request, obj{"correlation_id": conversation})
}

func waysToRefunds() map[string]obj {
	return map[string]obj{
		"role":           to("role:refunds"),
		"rule":           merge(ask("hello"), obj{"labels": obj{"way": "role"}}),
		"rule by labels": merge(ask("hello"), obj{"labels": obj{"way": "labels"}}),
		"intent":         merge(ask("hello"), obj{"intent": "refunds"}),
		"meaning":        ask("I want my money back"),
	}
}

// sideOf starts conversations until one is given to the agent.
func sideOf(r *host, agent string) string {
	r.t.Helper()
	for number := range 200 {
		conversation := fmt.Sprint("chat-", number)
		if r.post("/explain", in(conversation, to("role:refunds"))).ok().text("target") == agent {
			r.route(in(conversation, to("role:refunds"))).from(agent)
			return conversation
		}
	}
	r.t.Fatalf("no conversation went to %s", agent)
	return ""
}

func TestEveryWayToACapabilityTakesTheSameSide(t *testing.T) {
	r, v1, v2 := canary(t, "{v1: 50%, v2: 50 %}")
	r.agent("front", delegates("role:refunds"))
	sides := map[string]int{}
	for number := range 12 {
		conversation := fmt.Sprint("chat-", number)
		side := r.post("/explain", in(conversation, to("role:refunds"))).ok().text("target")
		sides[side]++
		for way, request := range waysToRefunds() {
			// Each way has a sender of its own, so that none follows an earlier turn.
			r.route(merge(in(conversation, request), obj{"sender": "by " + way})).from(side)
		}
		r.route(in(conversation, to("front"))).from("front")
	}
	assert.Len(t, sides, 2)
	calls := len(waysToRefunds()) + 1
	v1.requests.holds(sides["v1"] * calls)
	v2.requests.holds(sides["v2"] * calls)
}

func TestAShareOfZeroGetsNothingEvenWhileTheOthersAreDown(t *testing.T) {
	r, v1, v2 := canary(t, "{v1: 100, v2: 0}")
	unlisted := r.agent("a_stranger", answers, can("refunds"))
	for _, request := range waysToRefunds() {
		r.route(request).from("v1")
	}
	results := r.route(merge(ask("hello"), obj{"labels": obj{"way": "all"}})).ok().Get("payload.results").Map()
	assert.Len(t, results, 1)

	v1.beat(obj{"status": "fault"})
	r.route(to("role:refunds")).
		fails(http.StatusServiceUnavailable, "AGENT_UNAVAILABLE", "v1 is faulted", "no share to a_stranger, v2")
	assert.Contains(t, r.get("/status").ok().Get("stranded_rules").Value(), "by_role")
	v2.requests.holds(0)
	unlisted.requests.holds(0)

	r.route(to("v2")).from("v2") // Whoever names the agent has made no choice, and can so try it out.
}

func TestWaitingTasksGoToAnAgentThatIsGivenAShare(t *testing.T) {
	r, v1, _ := canary(t, "{v1: 100, v2: 0}")
	v1.beat(obj{"status": "fault"})
	id := r.submit(to("role:refunds"))
	r.poll("/tasks/"+id, func(task reply) bool { return task.Get(`history.#(detail%"*no share to v2*")`).Exists() })

	r.configure(splitting("{v1: 0, v2: 100}"))
	r.await(id, "succeeded").has(obj{"receiver": "v2"})
}

func TestAConversationKeepsItsSideWhenTheSharesChange(t *testing.T) {
	r, _, _ := canary(t, "{v1: 50, v2: 50}")
	conversation := sideOf(r, "v1")
	r.agent("other", answers)

	r.configure(splitting("{v1: 0.001, v2: 1000}"))
	for _, request := range waysToRefunds() {
		r.route(in(conversation, to("other"))).from("other")
		r.post("/explain", in(conversation, request)).ok().has(obj{"target": "v1"})
		r.route(in(conversation, request)).from("v1")
	}
	r.route(in("a new one", to("role:refunds"))).from("v2")
}

func TestAConversationLeavesAnAgentWhoseShareIsTakenAway(t *testing.T) {
	r, _, _ := canary(t, "{v1: 50, v2: 50}")
	conversation := sideOf(r, "v2")
	r.goes(in(conversation, ask("12345")), "conversation", "v2")

	r.configure(splitting("{v1: 100, v2: 0}"))
	r.goes(in(conversation, ask("12345")), "conversation", "v1")
}

func TestTheOtherSideStandsInForOneThatFailsAndKeepsTheConversation(t *testing.T) {
	r, _, v2 := canary(t, "{v1: 50, v2: 50}")
	conversation := sideOf(r, "v2")

	v2.beat(obj{"status": "fault"})
	r.route(in(conversation, to("role:refunds"))).from("v1")
	v2.beat(obj{"status": "ok"})
	r.route(in(conversation, to("role:refunds"))).from("v1")
}

func TestAFullSideIsWaitedFor(t *testing.T) {
	r := clusterRouter(t, splitting("{v1: 1000, v2: 0.001}"))
	v1 := r.agent("v1", says(obj{"payload": obj{"status": "accepted"}}), can("refunds"), obj{"max_concurrency": 1})
	v2 := r.agent("v2", answers, can("refunds"))
	first := r.submit(in("one", to("role:refunds")))
	r.await(first, "accepted")

	second := r.submit(in("two", to("role:refunds")))
	r.poll("/tasks/"+second, func(task reply) bool { return task.Get(`history.#(detail%"waiting for v1*")`).Exists() })
	v1.report(first, "succeeded")
	r.await(second, "accepted").has(obj{"receiver": "v1"})
	v1.report(second, "succeeded")
	v2.requests.holds(0)
}

func TestADryRunShowsTheRequestsThatNewSharesWouldMove(t *testing.T) {
	r, _, _ := canary(t, "{v1: 1}")
	moves := func(config string) any {
		return r.do(http.MethodPut, "/config?dry_run=true", config).ok().Get("replay.changed.#.[from,to]").Raw
	}
	r.route(in("chat", to("role:refunds"))).from("v1")
	r.route(in("chat", ask("12345"))).from("v1")

	assert.Equal(t, `[]`, moves(splitting("{v1: 100, v2: 0}")))
	assert.Equal(t, `[["v1","v2"],["v1","v2"]]`, moves(splitting("{v1: 0, v2: 100}")))

	r.configure("{}")
	assert.Equal(t, `[]`, moves("traffic: {refunds: {v1: 100, v2: 0}}"), "the strategy chose v1 as well")
}

func TestASplitThatCannotWorkIsRefusedOrWarnedOf(t *testing.T) {
	r, _, _ := canary(t, "{v1: 1}")
	put := func(config string) reply { return r.do(http.MethodPut, "/config?dry_run=true", config) }

	put(splitting("{v1: 0, v2: 0}")).fails(http.StatusBadRequest, "INVALID_CONFIG", "line 3", "share above 0")
	put(splitting("{v1: 100, v2: -5}")).fails(http.StatusBadRequest, "INVALID_CONFIG", "line 3", "traffic.refunds.v2")
	named := put(splitting("{v1: 95, v2: 5}") + "  - {name: old_canary, match: {sender: qa}, target: v2}\n").ok()
	assert.Contains(t, named.text("warnings"), "traffic.refunds does not split its requests")
}
