package monitoring

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
)

// scrape gives the value of each series.
func (r router) scrape() map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(r.must(admin, "GET /metrics", "").Body) {
		if i := strings.LastIndexByte(line, ' '); line[0] != '#' {
			values[line[:i]] = strings.TrimSpace(line[i:])
		}
	}
	return values
}

// The router's log is off in these tests.
func TestMetricsCountWhatHappened(t *testing.T) {
	r := start(t, `router: {max_retries: 0}`, serve.Options{})
	r.register("shop", serveAgent(t, says(http.StatusOK, answered)))
	r.register("bank", serveAgent(t, says(http.StatusOK, failure("NO_FUNDS"))))
	token := r.register("busy", serveAgent(t, says(http.StatusServiceUnavailable, "")))
	before := r.scrape()
	assert.Equal(t, "0", before[`reach_calls_total{agent="busy",outcome="unavailable"}`])
	assert.Equal(t, "0", before[`reach_tasks_finished_total{code="AGENT_UNAVAILABLE",status="failed"}`])

	for _, receiver := range []string{"shop", "shop", "bank", "busy", "nobody"} {
		r.route(receiver)
	}
	r.Do(t, "a wrong key", "POST /route", to("shop"))
	r.must(token, "POST /heartbeat", `{"status":"fault"}`)

	assert.Subset(t, r.scrape(), map[string]string{
		`reach_agent_in_trouble{agent="busy"}`:                                 "1",
		`reach_requests_total`:                                                 "5",
		`reach_refusals_total{code="AGENT_NOT_FOUND"}`:                         "1",
		`reach_refusals_total{code="UNAUTHENTICATED"}`:                         "1",
		`reach_calls_total{agent="shop",outcome="ok"}`:                         "2",
		`reach_calls_total{agent="bank",outcome="error"}`:                      "1",
		`reach_calls_total{agent="busy",outcome="unavailable"}`:                "1",
		`reach_call_duration_seconds_count{agent="shop",outcome="ok"}`:         "2",
		`reach_tasks_finished_total{code="",status="succeeded"}`:               "2",
		`reach_tasks_finished_total{code="_OTHER",status="failed"}`:            "1",
		`reach_tasks_finished_total{code="AGENT_UNAVAILABLE",status="failed"}`: "1",
		`reach_task_duration_seconds_count{status="failed"}`:                   "2",
		`reach_tokens_total{agent="shop",type="input"}`:                        "240",
		`reach_tokens_total{agent="shop",type="output"}`:                       "16",
		`reach_cost_total{agent="shop"}`:                                       "0.5",
		`reach_agents{status="online"}`:                                        "2",
		`reach_agents{status="faulted"}`:                                       "1",
		`reach_agent_up{agent="shop"}`:                                         "1",
		`reach_agent_up{agent="busy"}`:                                         "0",
		`reach_agent_in_trouble{agent="shop"}`:                                 "0",
		`reach_store_up`:                                                       "1",
		`reach_errors_total`:                                                   "0",
	})
	assert.Contains(t, before, "go_goroutines")
}

func TestUsageThatComesByAnEventIsCountedOnce(t *testing.T) {
	r := start(t, `{}`, serve.Options{})
	token := r.register("slow", serveAgent(t, says(http.StatusOK, `{"payload":{"status":"accepted"}}`)))
	taskID := r.must(admin, "POST /route", to("slow")).Get("task_id").Str
	result := `{"task_id":"` + taskID + `","msg_type":"response",` + answered[1:]
	r.must(token, "POST /events", result)
	r.must(token, "POST /events", result)
	assert.Equal(t, "120", r.scrape()[`reach_tokens_total{agent="slow",type="input"}`])
}

func TestNoCallerOrAgentCanAddSeriesWithoutEnd(t *testing.T) {
	const bound = 200
	ownCode := serveAgent(t, func(envelope gjson.Result, _ http.Header) (int, string) {
		return http.StatusOK, failure("CHOSEN_" + envelope.Get("task_id").Str)
	})
	r := start(t, `{}`, serve.Options{})
	misbehave := func(n int) {
		id := fmt.Sprint("agent-", n)
		r.register(id, ownCode)
		const request = `{"sender":"CHOSEN_%d","intent":"CHOSEN_%[1]d","receiver":%q,"reply_to":%q,"payload":{}}`
		r.awaitOutcome(r.must(admin, "POST /tasks", fmt.Sprintf(request, n, id, ownCode)).Get("task_id").Str)
		r.route(fmt.Sprint("CHOSEN_", n))
		r.must(admin, "DELETE /agents/"+id, "")
	}
	for n := range bound + 1 {
		misbehave(n)
	}
	full := r.scrape()
	for n := range 10 {
		misbehave(1000 + n)
	}
	require.Eventually(t, func() bool {
		return r.scrape()[`reach_other_calls_total{outcome="ok",purpose="notify"}`] == fmt.Sprint(bound+11)
	}, inboundtest.Patience, 10*time.Millisecond)

	later := r.scrape()
	assert.Equal(t, "11", later[`reach_calls_total{agent="(other)",outcome="error"}`])
	for series := range later {
		assert.NotContains(t, series, "CHOSEN")
		assert.NotEmpty(t, full[series], "%s is new", series)
	}

	r.must(admin, "PUT /config", fmt.Sprintf(`{"agents":[{"id":"declared","endpoint":%q}]}`, ownCode))
	assert.Equal(t, "1", r.scrape()[`reach_agent_up{agent="declared"}`])
}
