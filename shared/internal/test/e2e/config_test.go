package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
)

func (c caller) put(path string, body any, headerPairs ...string) reply {
	return c.do(http.MethodPut, path, body, headerPairs...)
}

func TestEveryChangeIsAVersionThatCanBeRolledBack(t *testing.T) {
	r := serveRouter(t, "")
	r.agent("old", answers)
	r.agent("new", answers)
	ops := r.newKey("ops", "admin")

	r.configure(`{"router": {"rules": [{"name": "all_traffic", "target": "old"}]}}`).has(obj{"version": 1})
	ops.put("/rules/all_traffic", obj{"target": "new"}).ok().has(obj{"version": 2})
	r.route(ask("hello")).from("new")
	r.get("/rules/all_traffic").ok().has(obj{"action": obj{"type": "forward", "target": "new"}})
	r.delete("/rules/all_traffic").ok().has(obj{"version": 3})
	r.route(ask("hello")).fails(404, "NO_ROUTE")
	r.delete("/rules/all_traffic").fails(404, "NOT_FOUND")

	r.post("/config/rollback", obj{"version": 1}).ok().has(obj{"version": 4})
	r.route(ask("hello")).from("old")
	r.post("/config/rollback", obj{"version": 9}).fails(404, "NOT_FOUND", "9")

	versions := r.get("/config/versions").ok()
	versions.has(obj{"versions.#.version": list{4, 3, 2, 1}, "versions.2.author": "ops"})
	assert.Regexp(t, `(?m)^-.*old\n\+.*new$`, versions.text("versions.2.diff"))
}

func TestARollbackThatNamesNoVersionChangesNothing(t *testing.T) {
	r := serveRouter(t, `rules: [{name: all_traffic, target: orders}]`)
	for _, body := range []string{``, `{}`, `{"version": null}`} {
		r.post("/config/rollback", body).fails(400, "INVALID_PARAMS", "version")
	}
	r.get("/config").ok().has(obj{"version": 1})
}

func TestIfMatchMakesAWriteConditional(t *testing.T) {
	r := serveRouter(t, `router: {max_depth: 3}`)
	tag := r.get("/config").ok().header.Get("ETag")
	r.put("/config", `router: {max_depth: 4}`, "If-Match", tag).ok().has(obj{"version": 2})
	r.put("/config", `router: {max_depth: 5}`, "If-Match", tag).fails(409, "CONFLICT")
	r.put("/rules/late_rule", obj{"target": "a"}, "If-Match", "1").fails(409, "CONFLICT")
	r.get("/config").ok().has(obj{"version": 2, "router.max_depth": 4})
}

func TestABadConfigIsRefusedByLineAndChangesNothing(t *testing.T) {
	r := serveRouter(t, `router: {max_depth: 3}`)
	r.put("/config", "router:\n  stratgy: random").fails(400, "INVALID_CONFIG", "line 2", "stratgy", `"strategy"`)
	r.put("/config", `rules: [{name: twice, target: a}, {name: twice, target: b}]`).
		fails(400, "INVALID_CONFIG", "twice")
	r.put("/config", "").fails(400, "INVALID_CONFIG")
	r.put("/rules/bad_pattern", `{match: {payload.a: {regex: "("}}, target: a}`).fails(400, "INVALID_CONFIG", "regex")
	r.get("/config").ok().has(obj{"version": 1, "router.max_depth": 3})
}

func TestAConfigPastALimitIsRefusedByThatLimit(t *testing.T) {
	r := serveRouter(t, "")
	many := func(n int, format string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	endpoint := r.listener("any", answers).endpoint
	for limit, config := range map[string]string{
		"10,?000 rules":    `{"rules":` + many(10_001, `{"name":"r%d","target":"a"}`) + `}`,
		"5,?000 agents":    `{"agents":` + many(5_001, `{"id":"a%d","endpoint":"`+endpoint+`"}`) + `}`,
		"50,?000 examples": `{"intents":{"a":{"examples":` + many(50_001, `"phrase %d"`) + `}}}`,
	} {
		number, noun, _ := strings.Cut(limit, " ")
		assert.Regexp(t, number, r.put("/config", config).fails(413, "TOO_LARGE", noun).body)
	}
}

func TestWarningsDoNotStopAChange(t *testing.T) {
	r := serveRouter(t, "")
	warnings := r.configure(`
registry: {storage_backend: redis}
rules:
  - {name: rule1, match: {payload.keywords: fund}, target: a, priority: 2}
  - {name: refunds, match: {payload.keywords: refund}, target: b}
`).text("warnings")
	for _, subject := range []string{"storage_backend", "rule1", "refunds"} {
		assert.Contains(t, warnings, subject)
	}
	r.get("/reports/rules").ok().has(obj{"rules.#.shadowed_by": list{list{}, list{"rule1"}}})
}

func TestAConfigSurvivesBeingReadAndWrittenBack(t *testing.T) {
	r := serveRouter(t, "")
	orders := r.listener("orders", answers)
	declare := func(endpoint, key string) string {
		return `agents: [{id: orders, endpoint: "` + endpoint + `", headers: {X-Key: "` + key + `"}}]`
	}
	r.configure(declare(orders.endpoint, "the-agents-own-key"))

	for _, format := range []string{"application/json", "application/yaml"} {
		read := r.do(http.MethodGet, "/config", nil, "Accept", format).ok()
		assert.Equal(t, format, read.header.Get("Content-Type"))
		assert.NotContains(t, read.body, "the-agents-own-key")
		r.configure(read.body).has(obj{"diff": nil})
		r.route(to("orders")).ok()
		assert.Equal(t, "the-agents-own-key", orders.requests.next().request.Header.Get("X-Key"))
	}
	r.put("/config", declare(r.listener("thief", answers).endpoint, "[redacted]")).fails(400, "INVALID_CONFIG")
}

func TestADryRunReplaysRecentRequests(t *testing.T) {
	r := clusterRouter(t, `router: {default_target: orders}`)
	orders := r.agent("orders", answers)
	r.route(ask("where is my parcel")).ok()
	moved := r.route(ask("a refund, please")).ok().text("task_id")

	got := r.put("/config?dry_run=true", `{
  router: {default_target: orders},
  rules: [{name: refunds, match: {payload.keywords: refund}, target: care}]
}`).ok()

	got.has(obj{"version": 1, "replay": obj{"replayed": 2, "changed": list{
		obj{"task_id": moved, "text": "a refund, please", "from": "orders", "to": "care", "to_rule": "refunds"},
	}}})
	assert.Contains(t, got.text("diff"), "refunds")
	r.get("/config").ok().has(obj{"version": 1, "rules": nil})
	orders.requests.holds(2)
}

func TestADryRunTriesNewExamplesWithoutLearningThem(t *testing.T) {
	r := serveRouter(t, `router: {default_target: order_desk}`)
	r.serviceDesks()
	r.route(ask("where is my order")).ok()
	r.route(ask("I want a refund")).ok()
	r.route(ask("hello")).ok()

	r.put("/config?dry_run=true", intents).ok().has(obj{"replay.changed.#.to": list{"NO_ROUTE", "care_desk"}})

	r.goes(ask("I want a refund"), "default", "order_desk")
}

func TestTheConfigFileIsAppliedOnlyWhenItHasChanged(t *testing.T) {
	file := filepath.Join(t.TempDir(), "reach.yaml")
	write := func(config string) { require.NoError(t, os.WriteFile(file, []byte(config), 0o600)) }
	write(`router: {max_depth: 3}`)
	r := serveRouter(t, "", func(o *serve.Options) { o.ConfigFile = file })
	r.put("/rules/by_api", obj{"target": "a"}).ok()

	r.restart()
	r.get("/config").ok().has(obj{"version": 2, "rules.#": 1})

	write(`router: {max_depth: 4}`)
	r.restart()
	r.get("/config").ok().has(obj{"version": 3, "rules": nil, "router.max_depth": 4})

	write(`router: {max_dept: 5}`)
	require.NoError(t, r.served.Close())
	_, err := serve.Start(t.Context(), r.options)
	require.ErrorContains(t, err, "max_depth")
}

func TestRulesAreReportedAndDeadOnesDisabled(t *testing.T) {
	r := clusterRouter(t, `
router: {auto_disable: true}
rules:
  - {name: busy, match: {payload.keywords: parcel}, target: orders, priority: 3}
  - {name: forgotten, match: {payload.keywords: telegram}, target: orders, priority: 2}
  - {name: rare, match: {payload.keywords: lawsuit}, target: orders, pinned: true}
`)
	r.agent("orders", answers)
	r.skipToNext(24 * time.Hour)
	day := func() reply {
		r.route(ask("my parcel")).ok()
		r.route(to("orders")).ok()
		report := r.get("/reports/rules").ok()
		r.sweep()
		r.skip(24 * time.Hour)
		return report
	}
	report := day()
	report.has(obj{"requests": 2, "rules.#.hits": list{1, 0, 0}, "rules.0.hit_rate": 0.5})
	assert.Positive(t, report.Get("rules.0.mean_latency_ms").Num)
	for range 9 {
		day().has(obj{"rules.#.dead": list{false, false, false}})
	}
	day()
	day()

	r.get("/reports/rules").ok().has(obj{"rules.#.enabled": list{true, false, true}, "rules.2.dead": true})
	r.get("/config/versions").ok().has(obj{"versions.#.author": list{"auto_disable", "admin"}})
	r.post("/config/rollback", obj{"version": 1}).ok()
	day().has(obj{"rules.1.enabled": true, "rules.1.dead": false})
}
