package e2e

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestAnAgentChangesOnlyWhatIsItsOwnInTheContext(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("triage", says(obj{"msg_type": "request", "receiver": "care", "payload": 1, "context": obj{
		"user":    "mallory",
		"mood":    "calm",
		"summary": "triaged",
		"history": list{"triage was here"},
		"fields":  obj{"order": "0", "desk": "vip"},
	}}))
	care := r.agent("care", says(obj{
		"payload": obj{"status": "accepted"},
		"context": obj{"mood": "angry", "step": 1, "fields": obj{"desk": "none"}},
	}))

	original := obj{"user": "ann", "summary": "new", "history": list{"hello"}, "fields": obj{"order": "7"}}
	id := r.route(merge(to("triage"), obj{"context": original})).is(202).text("task_id")

	shared := obj{
		"user":    "ann",
		"mood":    "calm",
		"summary": "triaged",
		"history": list{"hello", "triage was here"},
		"fields":  obj{"order": "7", "desk": "vip"},
	}
	care.requests.next().has(obj{"context": shared})
	care.post("/events", obj{"task_id": id, "payload": obj{"status": "succeeded"}, "context": obj{"step": 2}}).is(202)
	r.task(id).has(obj{"result.context": merge(shared, obj{"step": 2})})
}

func TestASubRequestCarriesItsParentsContext(t *testing.T) {
	r := serveRouter(t, "")
	worker := r.agent("worker", answers)
	r.agent("planner", func(c call) any {
		child := obj{"parent_task_id": c.text("task_id"), "context": obj{"user": "mallory", "plan": "b"}}
		return c.agent.route(merge(to("worker"), child)).body
	})
	r.route(merge(to("planner"), obj{"context": obj{"user": "ann"}})).ok()
	worker.requests.next().has(obj{"context": obj{"user": "ann", "plan": "b"}})
}

var longContext = obj{
	"summary": "a late parcel", "fields": obj{"order": "7"},
	"history": list{strings.Repeat("旧", 120), strings.Repeat("中", 120), "the newest turn"},
}

func TestContextIsHeldToItsQuotaInCharacters(t *testing.T) {
	r := serveRouter(t, `router: {context_quota: 200}`)
	care := r.agent("care", answers)

	fits := obj{"history": list{strings.Repeat("好", 150)}}
	r.route(merge(to("care"), obj{"context": fits})).ok()
	care.requests.next().has(obj{"context": fits, "metadata.context_trimmed": nil})

	id := r.route(merge(to("care"), obj{"context": longContext})).ok().text("task_id")
	request := care.requests.next()
	request.has(obj{
		"context":                  merge(longContext, obj{"history": list{"the newest turn"}}),
		"metadata.context_trimmed": true,
	})
	r.task(id).has(obj{"request.context": longContext})
}

func TestTheSummarizerCondensesAndTrimmingStandsInForIt(t *testing.T) {
	r := clusterRouter(t, `router: {context_quota: 200, summarizer: scribe}`)
	care := r.agent("care", answers)
	scribe := r.agent("scribe", inTurn(
		says(obj{"payload": obj{"summary": "condensed"}}),
		status(500),
		says(obj{"payload": obj{"summary": strings.Repeat("long ", 99)}}),
	))

	for _, summary := range []string{"condensed", "a late parcel", "long long"} {
		r.route(merge(to("care"), obj{"context": longContext})).ok()
		scribe.requests.next().has(obj{"payload.context": longContext})
		request := care.requests.next()
		request.has(obj{"context.fields.order": "7", "metadata.context_trimmed": true})
		assert.Contains(t, request.text("context.summary"), summary)
		assert.LessOrEqual(t, utf8.RuneCountInString(request.Get("context").Raw), 200)
	}
	r.route(merge(to("care"), obj{"context": obj{"summary": "short"}})).ok()
	scribe.requests.holds(3)
}

func TestEventsCannotGrowTheContextPastTheEnvelopeLimit(t *testing.T) {
	r := clusterRouter(t, "")
	worker := r.agent("worker", accepts)
	id := r.route(to("worker")).is(202).text("task_id")
	for _, page := range []string{"a", "b", "c", "d"} {
		worker.post("/events", obj{
			"task_id": id,
			"payload": obj{"status": "running", "page": page},
			"context": obj{"history": list{strings.Repeat(page, 600_000)}},
		})
	}
	worker.report(id, "succeeded")
	assert.LessOrEqual(t, len(r.task(id).Get("result").Raw), 1<<20)
}

func TestAProgressEventThatChangesOnlyTheContextIsKept(t *testing.T) {
	r := serveRouter(t, "")
	worker := r.agent("worker", accepts)
	id := r.route(to("worker")).is(202).text("task_id")
	for _, step := range []string{"fetched", "checked"} {
		worker.post("/events", obj{
			"task_id": id,
			"payload": obj{"status": "running"},
			"context": obj{"history": list{step}},
		}).is(202)
	}
	worker.report(id, "succeeded")
	r.task(id).has(obj{"result.context.history": list{"fetched", "checked"}})
}
