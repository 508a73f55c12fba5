package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func (h *host) logOf(traceID string) (lines []document) {
	h.t.Helper()
	for line := range strings.Lines(h.log.String()) {
		require.True(h.t, gjson.Valid(line), line)
		if parsed := gjson.Parse(line); parsed.Get("trace_id").Str == traceID {
			lines = append(lines, document{h.t, parsed})
		}
	}
	return lines
}

func TestTheLogHasALineForEachMessageInAndOut(t *testing.T) {
	r := serveRouter(t, intents+`
rules:
  - {name: order_questions, match: {labels: {capability: orders}}, target: order_desk}
`)
	r.serviceDesks()

	ids := obj{"trace_id": "t1", "correlation_id": "c1", "msg_id": "m1"}
	got := r.route(merge(ask("我的订单到哪了"), ids)).ok()

	lines := r.logOf("t1")
	require.Len(t, lines, 3)
	for i, want := range []obj{
		{"direction": "in", "msg_type": "request"},
		{"direction": "out", "msg_type": "request"},
		{"direction": "out", "msg_type": "response", "status": "succeeded"},
	} {
		lines[i].has(want).has(obj{
			"correlation_id": "c1", "msg_id": "m1", "task_id": got.text("task_id"),
			"intent": "orders", "stage": "semantic", "rule": "order_questions", "agent": "order_desk",
		})
	}
	assert.Positive(t, lines[2].Get("latency_ms").Num)

	r.route(merge(to("nobody"), obj{"trace_id": "t2"})).is(404)
	r.logOf("t2")[0].has(obj{"direction": "in", "status": "AGENT_NOT_FOUND"})
}

func TestTheLogHoldsNoPayloadAndNoSecret(t *testing.T) {
	const private = "4111-1111"
	r := serveRouter(t, quickRetries)
	shop, hook := r.newKey("shop", "client"), r.listener("hook", answers)
	secrets := []string{private, adminKey, shop.key}
	for _, behave := range []behaviour{
		says(obj{"payload": private}),
		says(obj{"msg_type": "error", "payload": obj{"error_message": private, "retryable": true}}),
		says(private),
		says(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, private, http.StatusInternalServerError)
		})),
	} {
		orders := r.agent("orders", behave, obj{"headers": obj{"X-Key": private}})
		secrets = append(secrets, orders.key, orders.secret)
		id := shop.submit(obj{
			"receiver": "orders",
			"payload":  private,
			"context":  obj{"card": private},
			"reply_to": hook.endpoint + "?key=" + private,
		})
		hook.notices.next()
		orders.report(id, "running", obj{"card": private})
	}
	shop.route(ask(private)).is(404)
	shop.route(`{"payload": ` + private).is(400)
	r.with(private).route(ask("hello")).is(401)

	require.NoError(t, r.served.Close())
	for _, secret := range secrets {
		assert.NotContains(t, r.log.String(), secret)
	}
}

// everyPage follows a list's cursor, two items at a time.
func (c caller) everyPage(path, field string) (values []string) {
	c.t.Helper()
	for cursor := ""; ; {
		page := c.get(path + "limit=2&cursor=" + url.QueryEscape(cursor)).ok()
		require.LessOrEqual(c.t, len(page.Get(field).Array()), 2)
		for _, value := range page.Get(field).Array() {
			values = append(values, value.String())
		}
		if cursor = page.text("next"); cursor == "" {
			return values
		}
	}
}

func TestListsArePaged(t *testing.T) {
	r := serveRouter(t, "")
	var agents, keys, rules, tasks []string
	for i := range 5 {
		agents = append(agents, r.agent(fmt.Sprint("agent", i), answers).id)
		keys = append(keys, fmt.Sprint("key", i))
		rules = append(rules, fmt.Sprint("case", i))
		r.newKey(keys[i], "client")
		r.put("/rules/"+rules[i], obj{"target": "a"}).ok()
		tasks = slices.Insert(tasks, 0, r.route(to(agents[i])).ok().text("task_id"))
	}
	assert.Equal(t, agents, r.everyPage("/agents?", "agents.#.id"))
	assert.Equal(t, keys, r.everyPage("/keys?", "keys.#.name"))
	assert.Equal(t, rules, r.everyPage("/rules?", "rules.#.name"))
	assert.Equal(t, rules, r.everyPage("/reports/rules?", "rules.#.name"))
	assert.Equal(t, tasks, r.everyPage("/tasks?", "tasks.#.task_id"))
	assert.Equal(t, []string{"5", "4", "3", "2", "1"}, r.everyPage("/config/versions?", "versions.#.version"))
}

func TestTasksAreFilteredNewestFirst(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("quick", answers)
	r.agent("slow", accepts)
	r.agent("broken", status(500))
	var ids []string
	for i, receiver := range []string{"quick", "slow", "broken", "quick", "slow", "quick"} {
		request := merge(to(receiver), obj{"msg_id": fmt.Sprint("m", i), "correlation_id": fmt.Sprint("c", i%2)})
		ids = append(ids, r.route(request).text("task_id"))
	}
	for filter, want := range map[string][]string{
		"status=succeeded":                  {ids[5], ids[3], ids[0]},
		"msg_id=m3":                         {ids[3]},
		"status=failed":                     {ids[2]},
		"agent=slow":                        {ids[4], ids[1]},
		"correlation_id=c1":                 {ids[5], ids[3], ids[1]},
		"correlation_id=c0&status=accepted": {ids[4]},
		"agent=slow&status=succeeded":       nil,
	} {
		assert.Equal(t, want, r.everyPage("/tasks?"+filter+"&", "tasks.#.task_id"), filter)
	}
	r.get("/reports/agents").ok().has(obj{
		"agents.#.attempts":   list{1, 3, 2},
		"agents.#.error_rate": list{1, 0, 0},
		"calls.#.to":          list{"broken", "quick", "slow"},
	})
}

func TestStatusNamesTheRulesWithoutALiveTarget(t *testing.T) {
	r := serveRouter(t, `rules: [{name: served, match: {intent: a}, target: orders}, {name: stranded, target: nobody}]`)
	orders := r.agent("orders", answers)
	r.get("/status").ok().has(obj{
		"caller":         "admin",
		"open":           false,
		"config_version": 1,
		"stranded_rules": list{"stranded"},
	})
	assert.JSONEq(t, `{"caller":"orders","role":"agent","open":false}`, orders.get("/status").ok().body)
}

func TestLocationKeepsTheStagePrefix(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("worker", accepts)
	for _, path := range []string{"/tasks", "/route"} {
		got := r.do(http.MethodPost, path, to("worker"), "X-Forwarded-Prefix", "/prod").is(202)
		assert.Equal(t, "/prod/tasks/"+got.text("task_id"), got.header.Get("Location"))
	}
}
