package e2e

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func tell(agent, text string, fields ...obj) obj {
	return merge(say(text, obj{"receiver": agent}), fields...)
}

func exchange(text, answer, agent string) list {
	return list{
		obj{"role": "user", "content": text, "agent": agent},
		obj{"role": "assistant", "content": answer, "agent": agent},
	}
}

func lastRequest(a *agent) call {
	all := a.requests.all()
	return all[len(all)-1]
}

func TestEachAgentGetsTheHistoryThatItsSettingAllows(t *testing.T) {
	r := serveRouter(t, "")
	writes := func(name string) behaviour {
		return says(obj{"payload": obj{"answer": "done"}, "context": obj{"fields": obj{name: 1}}})
	}
	all := r.agent("all", writes("all"))
	own := r.agent("own", writes("own"), obj{"history": "Own"})
	none := r.agent("none", answers, obj{"history": "none"})
	for _, name := range []string{"all", "own", "none", "own"} {
		r.route(tell(name, "to "+name)).ok()
	}
	r.await(r.submit(tell("all", "queued")), "succeeded")

	assert.False(t, none.requests.next().Get("context").Exists())
	lastRequest(own).has(obj{"context": obj{"history": exchange("to own", "done", "own"), "fields": obj{"own": 1}}})
	lastRequest(all).has(obj{
		"context.history.#.agent": list{"all", "all", "own", "own", "none", "none", "own", "own"},
		"context.fields":          obj{"all": 1, "own": 1},
	})
	r.post("/register", obj{"id": "odd", "endpoint": all.endpoint, "history": "some"}).
		fails(400, "INVALID_PARAMS", "history")
}

func TestAHistoryThatTheSenderBringsReplacesTheConversations(t *testing.T) {
	r := serveRouter(t, "")
	care := r.agent("care", answers)
	r.route(tell("care", "one")).ok()
	for _, brought := range []list{{"mine"}, {}} {
		r.route(tell("care", "two", obj{"context": obj{"history": brought}})).ok()
		lastRequest(care).has(obj{"context.history": brought})
	}
}

// A sender brings the reply's context to its next turn. With the history in it, memory would stop at that turn.
func TestAnEchoedHistoryDoesNotReachTheSender(t *testing.T) {
	r := serveRouter(t, "")
	care := r.agent("care", func(c call) any {
		return obj{"payload": obj{"answer": "done"}, "context": c.Get("context").Value()}
	})
	context := any(obj{"user": "ann"})
	for turn := range 4 {
		answer := r.route(tell("care", fmt.Sprint(turn), obj{"context": context})).ok()
		answer.has(obj{"context": obj{"user": "ann"}})
		context = answer.Get("context").Value()
	}
	lastRequest(care).has(obj{"context.history.#": 6})
}

func TestWhatAgentsWroteCarriesOverUnderWhatTheTurnBrings(t *testing.T) {
	r := serveRouter(t, "")
	writes := func(context obj) behaviour { return says(obj{"payload": 1, "context": context}) }
	care := r.agent("care", inTurn(
		writes(obj{"summary": "a late parcel", "fields": obj{"order": "7", "desk": "vip"}, "step": 1}),
		writes(obj{"fields": obj{"order": "8"}}),
		answers,
	))
	other := r.agent("other", writes(obj{"fields": obj{"order": "0"}}))

	r.route(tell("care", "one", obj{"context": obj{"fields": obj{"user": "ann"}}})).ok()
	r.route(tell("other", "two", obj{"context": obj{"fields": obj{"desk": "plain"}}})).ok().
		has(obj{"context.fields.order": "0"})
	r.route(tell("care", "three")).ok()
	r.route(tell("care", "four")).ok()

	got := other.requests.next().has(obj{
		"context.summary": "a late parcel", "context.fields": obj{"order": "7", "desk": "plain"},
	})
	assert.False(t, got.Get("context.step").Exists())
	care.requests.all()[1].has(obj{"context.fields": obj{"order": "0", "desk": "vip"}})
	lastRequest(care).has(obj{"context.fields": obj{"order": "8", "desk": "vip"}})
}

func TestMemoryIsHeldToTheQuotaAndALongAnswerDoesNotHideIt(t *testing.T) {
	for quota, filler := range map[int]string{4000: "长", 1000: "a", 3000: `"`} {
		t.Run(fmt.Sprint(quota), func(t *testing.T) {
			r := serveRouter(t, fmt.Sprintf("router: {context_quota: %d}", quota))
			long := "Well, " + strings.Repeat(filler, 20_000) + " Goodbye."
			care := r.agent("care", says(obj{"payload": obj{"answer": long}}))
			for _, text := range []string{"one", "two", "My name is Ada", "What is my name?"} {
				r.route(tell("care", text)).ok()
			}
			got := lastRequest(care).has(obj{"metadata.context_trimmed": true})
			assert.LessOrEqual(t, utf8.RuneCountInString(got.Get("context").Raw), quota)
			assert.Equal(t, "My name is Ada", got.text("context.history.@reverse.1.content"))
			assert.Regexp(t, "^Well, .+….+ Goodbye.$", got.text("context.history.@reverse.0.content"))
		})
	}
}

func TestASummaryOfTheMemoryLeavesTheSendersContextAndTheLastTurns(t *testing.T) {
	r := serveRouter(t, "router: {context_quota: 300, summarizer: scribe}")
	scribe := r.agent("scribe", says(obj{"payload": obj{"summary": "She is Ada."}}))
	care := r.agent("care", answers)
	for _, text := range []string{"My name is Ada", "two", "three", "four", "five"} {
		r.route(tell("care", text, obj{"context": obj{"user": "ann"}})).ok()
	}
	lastRequest(scribe).has(obj{"payload.context.history.0.content": "My name is Ada"})
	lastRequest(care).has(obj{
		"context.summary": "She is Ada.", "context.user": "ann", "context.history.@reverse.1.content": "four",
	})
}

func TestWithoutMemoryAConversationKeepsItsAgentAndNoText(t *testing.T) {
	r := serveRouter(t, "router: {memory: false}")
	written := obj{"summary": "Ada", "fields": obj{"name": "Ada"}}
	care := r.agent("care", says(obj{"payload": "noted", "context": written}))
	r.route(tell("care", "My name is Ada")).ok()
	r.route(say("12345")).from("care")
	assert.False(t, lastRequest(care).Get("context").Exists())
	r.get("/conversations/chat").ok().has(obj{"agent": "care", "turns.#.content": list{"", "", "", ""}})
}

func TestMemoryHoldsWhatPreprocessingLeftOfARequest(t *testing.T) {
	r := serveRouter(t, `rules:
  - {name: redact, priority: 9, match: {payload.keywords: [card]}, action: {type: preprocess, target: redactor}}`)
	r.agent("redactor", says(obj{"payload": obj{"question": "my number is ****"}}), obj{"history": "none"})
	care := r.agent("care", answers)
	r.route(tell("care", "hello")).ok()
	r.route(say("my card is 4242")).from("care")
	r.route(say("thanks")).from("care")
	lastRequest(care).has(obj{"context.history.2.content": "my number is ****"})
}

func TestBranchesGetTheHistoryAndNoChildIsATurn(t *testing.T) {
	r := serveRouter(t, `rules: [{name: poll, match: {intent: poll}, action: {type: fanout, targets: [worker]}}]`)
	worker := r.agent("worker", answers)
	r.agent("planner", delegates("worker"))
	r.route(tell("planner", "plan it")).ok()
	r.route(say("ask around", obj{"intent": "poll"})).ok()

	assert.False(t, worker.requests.next().Get("context").Exists())
	worker.requests.next().has(obj{"context.history.#": 2, "context.history.0.content": "plan it"})
	r.get("/conversations/chat").ok().has(obj{"turns.#": 4, "agent": "planner"})
	r.get("/conversations/chat?sender=planner").fails(404, "NOT_FOUND")
}

func TestAnAgentThatWorksForSeveralSendersGetsNoMemoryAcrossThem(t *testing.T) {
	c := newSharedChat(t, answers)
	c.from("ann")
	c.from("bob")
	c.subRequest(ask("for ann")).ok()
	c.subRequest(ask("for bob")).ok()

	first, second := c.worker.requests.next(), c.worker.requests.next()
	assert.False(t, second.Get("context").Exists())
	assert.NotEqual(t, first.request.Header.Get("X-Conversation-Id"), second.request.Header.Get("X-Conversation-Id"))
}

func TestAnAgentHasConversationsOfItsOwn(t *testing.T) {
	r := serveRouter(t, "")
	front, care := r.agent("front", answers), r.agent("care", answers)
	front.route(tell("care", "one")).ok()
	front.route(say("two")).from("care")
	front.route(say("three")).from("care")
	lastRequest(care).has(obj{"context.history.#": 4})
}

func TestAnOpenAIAgentGetsRealMessages(t *testing.T) {
	r := serveRouter(t, "")
	completion := says(obj{"choices": list{obj{"message": obj{"role": "assistant", "content": "Hello, Ada."}}}})
	model := r.agent("model", completion, obj{"format": "openai", "system": "Be brief."})
	r.route(tell("model", "My name is Ada")).ok()
	r.route(say("What is my name?")).from("model")

	got := lastRequest(model).has(obj{
		"messages.#.role": list{"system", "user", "assistant", "user"},
		"messages.1":      obj{"role": "user", "content": "My name is Ada"},
		"messages.2":      obj{"role": "assistant", "content": "Hello, Ada."},
	})
	assert.Contains(t, got.text("messages.3.content"), "What is my name?")
	assert.NotContains(t, got.text("messages.3.content"), "Ada")

	own := list{obj{"role": "user", "name": "ada", "content": list{obj{"type": "text", "text": "Look at this"}}}}
	r.route(merge(inChat, obj{"payload": obj{"messages": own}})).from("model")
	lastRequest(model).has(obj{"messages": append(list{obj{"role": "system", "content": "Be brief."}}, own...)})
	r.get("/conversations/chat").ok().has(obj{"turns.4.content": "Look at this"})
}

func TestAPlainAgentGetsAConversationIDThatDiffersBetweenSenders(t *testing.T) {
	r := serveRouter(t, "")
	plain := r.agent("plain", says(obj{"answer": "done"}), obj{"format": "plain"})
	ann, bob := r.newKey("ann", "client"), r.newKey("bob", "client")
	same := obj{"correlation_id": ann.route(merge(ask("hello"), obj{"receiver": "plain"})).ok().text("correlation_id")}
	first := lastRequest(plain).request.Header.Get("X-Conversation-Id")
	idFor := func(sender caller) string {
		sender.route(tell("plain", "hello", same)).ok()
		assert.JSONEq(t, `{"question": "hello"}`, string(lastRequest(plain).body))
		return lastRequest(plain).request.Header.Get("X-Conversation-Id")
	}

	assert.NotEmpty(t, first)
	assert.Equal(t, first, idFor(ann))
	assert.NotEqual(t, first, idFor(bob))
	ann.delete("/conversations/" + same["correlation_id"].(string)).is(204)
	assert.NotEqual(t, first, idFor(ann))
}

func TestASubRequestSentWithAnotherKeyIsNoTurnOfThatKeys(t *testing.T) {
	for _, field := range []string{"parent_task_id", "task_id"} {
		t.Run(field, func(t *testing.T) {
			r := serveRouter(t, "")
			backend, model := r.newKey("backend", "client"), r.agent("model", answers)
			r.agent("planner", func(c call) any {
				copied := obj{"trace_id": c.text("trace_id"), "timeout": 5, "metadata": obj{"attempt": 1}}
				return backend.route(
					tell("model", c.text("payload.question"), copied, obj{field: c.text("task_id")}),
				).body
			})
			r.newKey("ann", "client").route(tell("planner", "I live at 1 Secret St")).ok()
			r.newKey("bob", "client").route(tell("planner", "Where do I live?")).ok()
			assert.NotContains(t, string(lastRequest(model).body), "Secret")
		})
	}
}

func TestWhatWasCarriedOverIsWithheldFromASubRequestsAgentToo(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("care", says(obj{"payload": 1, "context": obj{"summary": "Ada", "fields": obj{"card": 4242}}}))
	r.agent("planner", delegates("outsider"))
	outsider := r.agent("outsider", answers, obj{"history": "none"})
	r.route(tell("care", "one")).ok()
	r.route(tell("planner", "two")).ok()
	assert.False(t, outsider.requests.next().Get("context").Exists())
}

func TestAnsweringAnOldQuestionBringsNothingForgottenBack(t *testing.T) {
	r := serveRouter(t, "")
	asks := obj{"payload": obj{"status": "input_required"}, "context": obj{"fields": obj{"card": 4242}}}
	r.agent("care", inTurn(says(asks), answers))
	other := r.agent("other", answers)
	asked := r.route(tell("care", "one")).ok().text("task_id")
	r.delete("/conversations/chat").is(204)
	r.route(say("two", obj{"task_id": asked})).ok()
	r.route(tell("other", "three")).ok()
	other.requests.next().has(obj{"context": obj{"history": exchange("two", "done", "care")}})
}

func TestAnAnswerToAnOldQuestionGetsWhatAgentsWroteMeanwhile(t *testing.T) {
	written := obj{"summary": "new", "fields": obj{"address": "new", "desk": "vip", "user": "bob"}}
	want := obj{"address": "new", "desk": "vip", "order": 7, "user": "ann"}
	for name, tt := range map[string]struct {
		history         string
		brought         obj
		summary, fields any
	}{
		"all of it":                    {"all", obj{}, "new", want},
		"under what the answer brings": {"all", obj{"summary": "mine"}, "mine", want},
		"unless it is withheld":        {"own", obj{"summary": "mine"}, "mine", obj{"order": 7, "user": "ann"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := serveRouter(t, "")
			asks := says(obj{
				"payload": obj{"status": "input_required"},
				"context": obj{"summary": "old", "fields": obj{"address": "old", "order": 7}},
			})
			care := r.agent("care", inTurn(asks, answers), obj{"history": tt.history})
			other := r.agent("other", says(obj{"payload": 1, "context": written}))
			asked := r.route(tell("care", "one", obj{"context": obj{"fields": obj{"user": "ann"}}})).ok()
			r.route(tell("other", "two")).ok()

			r.route(say("three", obj{"task_id": asked.text("task_id"), "context": tt.brought})).ok()
			r.route(tell("other", "four")).ok()

			lastRequest(care).has(obj{"context.summary": tt.summary, "context.fields": tt.fields})
			lastRequest(other).has(obj{"context.fields.address": "new"})
		})
	}
}

func TestTheLastExchangeIsShortenedToFitBesideASummary(t *testing.T) {
	summary, report := strings.Repeat("s", 1500), "Well, "+strings.Repeat("a", 3000)+" Goodbye."
	for name, tt := range map[string]struct {
		config  string
		written obj
	}{
		"an agent's":       {"", obj{"summary": summary}},
		"the summarizer's": {"router: {summarizer: scribe}", obj{}},
	} {
		t.Run(name, func(t *testing.T) {
			r := serveRouter(t, tt.config)
			r.agent("scribe", says(obj{"payload": obj{"summary": summary}}))
			care := r.agent("care", says(obj{"payload": obj{"answer": report}, "context": tt.written}))
			for _, text := range []string{"hello", "write a report", "shorten that"} {
				r.route(tell("care", text)).ok()
			}
			got := lastRequest(care).has(obj{
				"context.summary": summary, "context.history.@reverse.1.content": "write a report",
			})
			assert.Regexp(t, "^Well, .+….+ Goodbye.$", got.text("context.history.@reverse.0.content"))
			assert.LessOrEqual(t, utf8.RuneCountInString(got.Get("context").Raw), 4000)
		})
	}
}
