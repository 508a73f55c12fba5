//go:build telemetry

package monitoring

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebblestore"
	"github.com/agent-reach/agent-reach/shared/internal/test/inboundtest"
	"github.com/agent-reach/agent-reach/shared/internal/test/otlptest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	infra       = "../../../../infra/"
	scrapeEvery = 250 * time.Millisecond
)

// Prometheus scrapes two routers. One stays well, and must raise no alert. The other has an outage, and must give data
// for every panel and every alert.
func TestEveryPanelAndAlertHasDataInAnOutage(t *testing.T) {
	shop := serveAgent(t, says(http.StatusOK, answered))
	agents := fmt.Sprintf("agents: [{id: shop, endpoint: %q}]\n", shop)
	well := start(t, agents+"registry: {heartbeat_interval: 1}", serve.Options{})
	sick := start(t, agents+"registry: {heartbeat_interval: 0.25, heartbeat_timeout: 1}\nrouter: {max_retries: 0}",
		serve.Options{DataDir: withADeadLetter(t)})
	p := startPrometheus(t, map[string]router{"well": well, "sick": sick})
	alerts := p.alerts()
	require.NotEmpty(t, alerts)
	require.Eventually(t, func() bool { return len(p.instances("reach_store_up == 1", 0)) == 2 },
		inboundtest.Patience, scrapeEvery)

	sick.register("busy", serveAgent(t, says(http.StatusServiceUnavailable, "")))
	sick.stallATask()
	awaited := panelQueries(t)
	for name, query := range alerts {
		if name != "ReachDown" && name != "ReachSweepLate" {
			awaited[name] = query
		}
	}
	for deadline := time.Now().Add(inboundtest.Patience); len(awaited) > 0; time.Sleep(scrapeEvery) {
		require.True(t, time.Now().Before(deadline), "no data for %q", awaited)
		well.route("shop")
		for _, receiver := range []string{"shop", "busy", "nobody"} {
			sick.route(receiver)
		}
		sick.must(admin, "POST /tasks", fmt.Sprintf(`{"receiver":"shop","reply_to":%q,"payload":{}}`, shop))
		maps.DeleteFunc(awaited, func(_, query string) bool { return len(p.instances(query, 0)) > 0 })
	}
	for name, query := range alerts {
		assert.NotContains(t, p.instances(query, 0), "well", name)
	}

	// Prometheus takes a series' last value for five minutes, so a query ahead of time sees no further sweep.
	assert.Contains(t, p.instances(alerts["ReachSweepLate"], 4*time.Minute), "sick")

	sick.must(admin, "DELETE /keys/viewer", "")
	assert.Eventually(t, func() bool { return slices.Equal(p.instances(alerts["ReachDown"], 0), []string{"sick"}) },
		inboundtest.Patience, scrapeEvery)
}

// withADeadLetter makes a data folder with one, which traffic would take half an hour to leave.
func withADeadLetter(t *testing.T) string {
	dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	records, err := pebblestore.Open(filepath.Join(dir, "store"), time.Now, quiet)
	require.NoError(t, err)
	defer records.Close()
	box := deadletter.Box{Store: records, Log: quiet, Now: time.Now}
	require.NoError(t, box.Keep(t.Context(), deadletter.Letter{DeadLetter: protocol.DeadLetter{Source: "events"}}))
	return dir
}

// stallATask has an agent accept a task and then fall silent.
func (r router) stallATask() {
	endpoint := serveAgent(r.t, says(http.StatusOK, `{"payload":{"status":"accepted"}}`))
	registration := fmt.Sprintf(`{"id":"mortal","idempotent":false,"endpoint":%q}`, endpoint)
	token := r.must(admin, "POST /register", registration).Get("token").Str
	r.must(admin, "POST /route", to("mortal"))
	r.must(token, "POST /heartbeat", `{"status":"ok"}`)
}

// panelQueries gives the dashboard's queries, with its variables filled in as Grafana would.
func panelQueries(t *testing.T) map[string]string {
	dashboard, err := os.ReadFile(infra + "grafana-dashboard.json")
	require.NoError(t, err)
	require.True(t, json.Valid(dashboard))
	variables := strings.NewReplacer("$__rate_interval", "1m", "$instance", "sick")
	queries := map[string]string{}
	for _, panel := range gjson.GetBytes(dashboard, "panels").Array() {
		title, targets := panel.Get("title").Str, panel.Get("targets").Array()
		require.NotEmpty(t, targets, title)
		for _, target := range targets {
			queries[title+" "+target.Get("refId").Str] = variables.Replace(target.Get("expr").Str)
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

type prometheus struct {
	t   *testing.T
	url string
}

// startPrometheus scrapes each router with a viewer's key, and names its instance by the map's key.
func startPrometheus(t *testing.T, routers map[string]router) prometheus {
	program := os.Getenv("REACH_TEST_PROMETHEUS")
	require.NotEmpty(t, program, "run scripts/test-telemetry")
	rules, err := filepath.Abs(infra + "prometheus-alerts.yaml")
	require.NoError(t, err)
	config := fmt.Appendf(nil, "global: {scrape_interval: %s}\nrule_files: [%q]\nscrape_configs:", scrapeEvery, rules)
	for name, r := range routers {
		host := regexp.MustCompile(`[\d.]+:\d+`).FindString(r.URL)
		config = fmt.Appendf(config, `
  - job_name: %s
    metrics_path: /prod/metrics
    authorization: {credentials: %q}
    static_configs: [{targets: [%q], labels: {job: agent-reach, instance: %[1]s}}]`, name, r.key("viewer"), host)
	}
	dir := t.TempDir()
	file := filepath.Join(dir, "prometheus.yaml")
	require.NoError(t, os.WriteFile(file, config, 0o600))
	p := prometheus{t, otlptest.StartProgram(t, program, func(address string) []string {
		return []string{
			"--config.file=" + file,
			"--storage.tsdb.path=" + dir + "/data",
			"--web.listen-address=" + address,
		}
	})}
	require.Eventually(t, func() bool {
		status, _ := p.get("/-/ready")
		return status == http.StatusOK
	}, inboundtest.Patience, scrapeEvery)
	return p
}

func (p prometheus) get(path string) (status int, body gjson.Result) {
	response, err := http.Get(p.url + path)
	require.NoError(p.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return response.StatusCode, gjson.ParseBytes(text)
}

// alerts gives the query of each rule that Prometheus has loaded.
func (p prometheus) alerts() map[string]string {
	_, answer := p.get("/api/v1/rules")
	queries := map[string]string{}
	for _, rule := range answer.Get("data.groups.#.rules|@flatten").Array() {
		queries[rule.Get("name").Str] = rule.Get("query").Str
	}
	return queries
}

// instances gives the label instance of each series in which a query finds a number, at a time from now.
func (p prometheus) instances(query string, ahead time.Duration) (found []string) {
	parameters := url.Values{"query": {query}, "time": {time.Now().Add(ahead).Format(time.RFC3339Nano)}}
	status, answer := p.get("/api/v1/query?" + parameters.Encode())
	require.Equal(p.t, http.StatusOK, status, "%s: %s", query, answer.Raw)
	for _, series := range answer.Get("data.result").Array() {
		if series.Get("value.1").Str != "NaN" {
			found = append(found, series.Get("metric.instance").Str)
		}
	}
	return found
}
