package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const shopIntents = `
intents:
  orders:
    examples: [where is my order, track my parcel, has my package shipped, when will my delivery arrive]
  hours:
    examples: [what are your opening hours, when do you open, are you open on Sunday, what time do you close]
  bank:
    examples: [check my balance, "sounds good, transfer the money", "good, thanks, how much is in my account"]
`

func say(text string, fields ...obj) obj { return merge(merge(ask(text), inChat), fields...) }

// asksForTheOrder wants a number before it answers.
func asksForTheOrder(c call) any {
	if c.text("payload.question") == "where is my order" {
		return obj{"payload": obj{"status": "input_required", "question": "Which order?"}}
	}
	return obj{"payload": obj{"answer": "It ships today."}}
}

// shop has an agent for each of shopIntents.
type shop struct {
	*host
	orders, hours, bank *agent
}

func newShop(t *testing.T, settings string, orders behaviour) shop {
	r := serveRouter(t, settings+shopIntents)
	return shop{
		r, r.agent("orders", orders, can("orders")), r.agent("hours", answers, can("hours")),
		r.agent("bank", answers, can("bank")),
	}
}

// turn sends a request, and requires that /explain has foreseen where it goes.
func (s shop) turn(request obj, agent, stage string) reply {
	s.t.Helper()
	s.post("/explain", request).ok().has(obj{"target": agent, "stage": stage})
	answer := s.route(request).from(agent)
	s.task(answer.text("task_id")).has(obj{"stage": stage})
	return answer
}

func TestAConversationStaysLeavesAndComesBack(t *testing.T) {
	s := newShop(t, "", answers)
	s.turn(say("track my parcel"), "orders", "semantic")
	s.turn(say("Sounds good, thanks"), "orders", "conversation")
	s.turn(say("the 5th, for two"), "orders", "conversation")
	s.turn(say("what are your opening hours?"), "hours", "semantic")
	s.turn(say("has my package shipped?"), "orders", "semantic")
	s.turn(say("when will my delivery arrive"), "orders", "conversation")

	s.get("/conversations/chat").ok().has(obj{
		"correlation_id": "chat", "sender": "admin", "agent": "orders", "intent": "orders", "turns.#": 12,
		"turns.6.role": "user", "turns.6.content": "what are your opening hours?", "turns.6.agent": "hours",
		"turns.7.role": "assistant", "turns.7.content": "done",
	})
}

func TestWithoutStickinessEachTurnIsClassifiedAlone(t *testing.T) {
	s := newShop(t, "router: {sticky: false}", asksForTheOrder)
	s.turn(say("track my parcel"), "orders", "semantic")
	s.turn(say("12345"), "orders", "conversation")
	s.turn(say("Sounds good, thanks"), "bank", "semantic")

	s.turn(say("where is my order"), "orders", "semantic")
	s.turn(say("what are your opening hours?"), "orders", "followup")
}

func TestAReceiverARuleAndAnIntentWinOverStaying(t *testing.T) {
	s := newShop(t, `rules:
  - {name: urgent, match: {payload.keywords: [urgent]}, target: bank}
  - {name: large, match: {labels: {capability: orders}, payload.amount: {gt: 500}}, target: hours}`, answers)
	for stage, turn := range map[string]struct {
		request obj
		agent   string
	}{
		"direct":     {say("thanks", obj{"receiver": "hours"}), "hours"},
		"rule":       {say("thanks, it is urgent"), "bank"},
		"capability": {say("thanks", obj{"intent": "bank"}), "bank"},
		"semantic":   {merge(inChat, obj{"payload": obj{"question": "track my parcel", "amount": 900}}), "hours"},
	} {
		s.route(say("hello", obj{"intent": "orders"})).from("orders")
		s.turn(turn.request, turn.agent, stage)
	}
}

func TestAConversationKeepsItsReplicaUntilThatIsDown(t *testing.T) {
	s := newShop(t, "router: {strategy: weighted_round_robin}", answers)
	replicas := map[string]*agent{"orders": s.orders, "orders_b": s.agent("orders_b", answers, can("orders"))}
	first := s.route(say("track my parcel")).ok().text("sender")
	for range 3 {
		s.turn(say("has my package shipped"), first, "conversation")
	}

	replicas[first].beat(obj{"status": "fault"}).ok()
	delete(replicas, first)
	for other := range replicas {
		s.turn(say("Sounds good, thanks"), other, "conversation")
	}
}

func TestAQuestionStaysOpenWhileTheSenderTurnsToAnotherTopic(t *testing.T) {
	s := newShop(t, "", asksForTheOrder)
	asked := s.turn(say("where is my order"), "orders", "semantic").text("task_id")

	s.turn(say("forget it, what are your opening hours?"), "hours", "semantic")
	s.turn(say("Sounds good, thanks"), "hours", "conversation")
	s.task(asked).has(obj{"status": "input_required"})

	s.turn(say("track my parcel, it is 12345"), "orders", "followup").has(obj{"task_id": asked})
	s.task(asked).has(obj{"status": "succeeded"})
	s.get("/conversations/chat").ok().has(obj{"turns.#": 8, "turns.1.content": "Which order?", "agent": "orders"})
}

func TestATurnThatNamesTheWaitingTaskOrItsAgentAnswersItWhateverItSays(t *testing.T) {
	s := newShop(t, "", asksForTheOrder)
	for _, field := range []string{"task_id", "receiver"} {
		asked := s.route(say("where is my order")).ok().text("task_id")
		names := obj{field: map[string]string{"task_id": asked, "receiver": "orders"}[field]}
		s.turn(say("what are your opening hours?", names), "orders", "followup").has(obj{"task_id": asked})
	}
}

func TestARequestToANamedAgentLeavesAQuestionPending(t *testing.T) {
	s := newShop(t, "", asksForTheOrder)
	asked := s.route(say("where is my order")).ok().text("task_id")
	s.route(say("check my balance", obj{"receiver": "bank"})).from("bank")
	s.turn(say("12345"), "orders", "followup").has(obj{"task_id": asked})
}

func TestTheGeneratedIDContinuesAFirstRequestThatHadNone(t *testing.T) {
	s := newShop(t, "", asksForTheOrder)
	first := s.route(ask("where is my order")).ok()
	same := obj{"correlation_id": first.text("correlation_id")}
	s.turn(say("12345", same), "orders", "followup")
	s.turn(say("Sounds good, thanks", same), "orders", "conversation")
	s.get("/conversations/" + first.text("correlation_id")).ok().has(obj{
		"turns.#.content": list{
			"where is my order", "Which order?", "12345", "It ships today.", "Sounds good, thanks", "It ships today.",
		},
	})
}

func TestSendersWithOneCorrelationIDShareNothing(t *testing.T) {
	s := newShop(t, "", asksForTheOrder)
	ann, bob := s.newKey("ann", "client"), s.newKey("bob", "client")
	asked := ann.route(say("where is my order")).ok().text("task_id")

	bob.route(say("12345")).fails(404, "NO_ROUTE")
	bob.get("/conversations/chat").fails(404, "NOT_FOUND")
	bob.get("/conversations/chat?sender=ann").fails(403, "FORBIDDEN")
	bob.delete("/conversations/chat?sender=ann").fails(403, "FORBIDDEN")
	bob.route(say("when do you open")).from("hours")
	assert.False(t, s.hours.requests.next().Get("context").Exists())
	bob.delete("/conversations/chat").is(204)

	ann.route(say("12345")).ok().has(obj{"task_id": asked})
	s.get("/conversations/chat?sender=ann").ok().has(obj{"sender": "ann", "turns.#": 4})
}

func TestAForgottenConversationIsNotMadeAgainFromItsTasks(t *testing.T) {
	r := clusterRouter(t, shopIntents)
	orders := r.agent("orders", inTurn(answers, accepts, answers), can("orders"))
	id := r.route(ask("track my parcel")).ok().text("correlation_id")
	same := obj{"correlation_id": id}
	underWay := r.route(say("has my package shipped", same)).is(202).text("task_id")

	r.delete("/conversations/" + id).is(204)
	orders.report(underWay, "succeeded")
	r.await(underWay, "succeeded")

	r.get("/conversations/"+id).fails(404, "NOT_FOUND")
	r.route(say("12345", same)).fails(404, "NO_ROUTE")
	r.route(say("track my parcel", same)).ok()
	assert.False(t, orders.requests.all()[2].Get("context").Exists())
	r.get("/conversations/" + id).ok().has(obj{"turns.#": 2})
}

func TestAConversationIsKeptForTheRetentionAfterItsLastTurn(t *testing.T) {
	r := clusterRouter(t, "router: {task_retention: 3600}")
	r.agent("care", answers)
	for range 3 {
		r.route(say("hello", obj{"receiver": "care"})).ok()
		r.skip(40 * time.Minute)
	}
	r.get("/conversations/chat").ok().has(obj{"turns.#": 6})
	r.skip(30 * time.Minute)
	r.get("/conversations/chat").fails(404, "NOT_FOUND")
}

func TestTurnsThatRaceAreAllKeptAndARepeatAddsNone(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("care", answers)
	const turns = 12
	for _, answer := range concurrently(2*turns, func(i int) reply {
		text := fmt.Sprint("turn ", i/2)
		return r.route(say(text, obj{"receiver": "care", "msg_id": text}))
	}) {
		answer.ok()
	}
	said := map[string]int{}
	for _, text := range r.get("/conversations/chat").ok().Get(`turns.#(role=="user")#.content`).Array() {
		said[text.Str]++
		assert.Equal(t, 1, said[text.Str], text.Str)
	}
	assert.Len(t, said, turns)
}

func TestAKeyThatTakesTheAgentsNameDoesNotInheritItsConversations(t *testing.T) {
	r := serveRouter(t, "")
	declared := r.listener("care", answers)
	r.configure(fmt.Sprintf(`agents: [{id: care, endpoint: %q}]`, declared.endpoint))
	r.route(say("my card is 4242", obj{"receiver": "care"})).from("care")
	r.configure("{}")

	taker := r.take(r.newKey("team", "agent"), "care", answers)

	r.route(say("12345")).fails(404, "NO_ROUTE")
	require.Empty(t, taker.requests.all())
}

func TestExplainCanTakeTheConversationFromTheRequest(t *testing.T) {
	s := newShop(t, "", answers)
	earlier := obj{"context": obj{"history": list{
		obj{"role": "user", "content": "track my parcel"},
		obj{"role": "assistant", "content": "It ships today.", "agent": "orders", "intent": "orders"},
	}}}
	const path = "/explain?from_history=true"
	s.post(path, merge(ask("Sounds good, thanks"), earlier)).ok().
		has(obj{"stage": "conversation", "target": "orders", "intent": "orders"})
	s.post(path, merge(ask("when do you open"), earlier)).ok().has(obj{"stage": "semantic", "target": "hours"})
	s.post(path, merge(ask("hi"), obj{"context": obj{"history": list{1}}})).fails(400, "INVALID_PARAMS", "history")
}

func TestUnroutedSendsAreReportedAndExplanationsAreNot(t *testing.T) {
	s := newShop(t, "", answers)
	s.post("/explain", ask("only asking")).ok()
	s.route(ask("zebra stripes")).fails(404, "NO_ROUTE")
	s.configure("router: {default_target: bank}" + shopIntents)
	for range 2 {
		s.route(merge(ask("zebra stripes"), obj{"msg_id": "once"})).from("bank")
	}
	s.get("/reports/unrouted").ok().has(obj{"phrases.#": 1, "phrases.0.text": "zebra stripes", "phrases.0.count": 2})
}

func TestADryRunShowsThatATurnWhichStayedWouldLeave(t *testing.T) {
	s := newShop(t, "", answers)
	s.route(say("track my parcel")).from("orders")
	stayed := s.route(say("what is the overdraft limit")).from("orders").text("task_id")

	s.post("/intents/bank/examples?dry_run=true", obj{"examples": list{"what is the overdraft limit"}}).ok().has(obj{
		"replay.changed.#": 1, "replay.changed.0.task_id": stayed, "replay.changed.0.to": "bank",
	})
}

func TestStayingIsNoWayAroundARuleThatRejectsAnIntent(t *testing.T) {
	s := newShop(t, `rules: [{name: no_money, match: {intent: bank}, action: {type: reject}}]`, answers)
	s.route(say("track my parcel")).from("orders")
	s.route(say("Sounds good, thanks")).fails(403, "FORBIDDEN", "no_money")
}

func TestATurnThatAsksForTheCurrentIntentIsHeldToItsSchema(t *testing.T) {
	r := serveRouter(t, shopIntents)
	r.agent("orders", answers, can("orders"), obj{"schemas": obj{"orders": obj{"required": list{"order"}}}})
	r.route(merge(inChat, obj{"payload": obj{"question": "track my parcel", "order": 7}})).ok()
	r.route(say("12345")).from("orders")
	r.route(say("track my parcel")).fails(400, "INVALID_PARAMS", "order")
}

func TestAnAgentThatWasNamedGetsNoCapabilityThatNobodyAskedFor(t *testing.T) {
	r := serveRouter(t, shopIntents)
	both := r.agent("both", answers, can("hours", "orders"))
	r.route(say("track my parcel", obj{"receiver": "both"})).ok()
	r.route(say("12345")).from("both")
	assert.False(t, lastRequest(both).Get("labels").Exists())
}

func TestAQuestionIsAlsoLeftForAnotherTopicOfItsOwnAgent(t *testing.T) {
	r := serveRouter(t, shopIntents)
	r.agent("both", asksForTheOrder, can("hours", "orders"))
	asked := r.route(say("where is my order")).ok().text("task_id")
	for _, text := range []string{"forget it, what are your opening hours?", "12345"} {
		assert.NotEqual(t, asked, r.route(say(text)).from("both").text("task_id"), text)
	}
	r.route(say("track my parcel")).ok().has(obj{"task_id": asked})
}

func TestATurnComesBackToAQuestionFromBehindAPreprocessor(t *testing.T) {
	s := newShop(t, `rules: [{name: tidy, action: {type: preprocess, target: tidier}}]`, asksForTheOrder)
	s.agent("tidier", func(c call) any { return obj{"payload": c.Get("payload").Value()} })
	asked := s.route(say("where is my order")).from("orders").text("task_id")
	s.route(say("forget it, what are your opening hours?")).from("hours")
	s.turn(say("track my parcel, it is 12345"), "orders", "followup").has(obj{"task_id": asked})
}

func TestARetriedTurnGoesWhereTheConversationThenWas(t *testing.T) {
	s := newShop(t, "", inTurn(answers, status(400), answers))
	s.route(say("track my parcel")).from("orders")
	failed := s.route(say("12345")).is(502).text("task_id")
	s.route(say("when do you open")).from("hours")

	retry := s.post("/tasks/"+failed+"/retry", nil).is(202).text("task_id")
	s.await(retry, "succeeded").has(obj{"receiver": "orders"})
}

func TestAQuestionThatWaitsLongerThanTheRetentionCanBeAnswered(t *testing.T) {
	r := clusterRouter(t, "router: {task_retention: 60}"+shopIntents)
	r.agent("orders", asksForTheOrder, can("orders"))
	same := obj{"correlation_id": r.route(ask("track my parcel")).ok().text("correlation_id")}
	asked := r.route(say("where is my order", same)).ok().text("task_id")
	r.skip(10 * time.Minute)
	r.route(say("12345", same)).ok().has(obj{"task_id": asked})
}

func TestATurnThatDropsAQuestionGoesWhereARuleSendsItsText(t *testing.T) {
	s := newShop(t, `rules:
  - {name: complaints, priority: 2, match: {payload.keywords: [complaint, 投诉]}, target: bank}
  - {name: kettles, priority: 1, match: {payload.keywords: [kettle]}, target: orders}
  - {name: gold, match: {labels: {tier: gold}}, target: hours}`, asksForTheOrder)
	for _, drops := range []string{"forget it, I want to make a complaint", "算了，我要投诉"} {
		asked := s.turn(say("where is my order", obj{"intent": "orders"}), "orders", "capability").text("task_id")
		s.turn(say(drops), "bank", "rule")
		s.task(asked).has(obj{"status": "input_required"})
		s.route(say("1042", obj{"task_id": asked})).ok()
	}
	for _, answer := range []obj{
		say("the one from my complaint"),
		say("never mind the lamp, the kettle"),
		say("never mind, 1042", obj{"labels": obj{"tier": "gold"}}),
	} {
		asked := s.route(say("where is my order", obj{"intent": "orders"})).ok().text("task_id")
		s.route(answer).from("orders").has(obj{"task_id": asked})
	}
}
