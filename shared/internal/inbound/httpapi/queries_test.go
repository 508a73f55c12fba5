package httpapi_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const configWithKeysInURLs = `
router: {embeddings: {endpoint: "https://embed.test/v1?key=hush1"}}
agents:
  - {id: worker, endpoint: "https://worker.test?key=hush2", health_url: "https://worker.test/up?hush3", headers: {A: b}}
policies:
  - {name: held, match: {agent: worker}, effect: approve, notify: "https://chat.test?room=1&key=hush4"}`

func TestOnlyAdminsSeeTheValuesInAQuery(t *testing.T) {
	run(t, func(t *testing.T, f fixture) {
		f.must(t, "PUT /config", configWithKeysInURLs)
		deployer := f.keyFor(t, "ci", "deployer")
		asDeployer := func(route, body string) string {
			got := f.send(route, body, deployer).Body.String()
			assert.NotContains(t, got, "hush", route)
			return got
		}
		for _, route := range []string{"GET /config", "GET /config?version=2", "GET /agents", "GET /agents/worker"} {
			assert.Contains(t, asDeployer(route, ""), "https://worker.test?key=[redacted]", route)
			assert.Contains(t, f.must(t, route, "").Body.String(), "https://worker.test?key=hush2", route)
		}
		assert.Contains(t, asDeployer("PUT /config?dry_run", "agents: []"), "key=[redacted]")

		shown := asDeployer("GET /config", "")
		for _, host := range []string{"embed.test", "worker.test?", "worker.test/up", "chat.test"} {
			moved := strings.Replace(shown, host, "other."+host, 1)
			assert.Contains(t, asDeployer("PUT /config", moved), "give the real value", host)
		}
		asDeployer("PUT /config", shown)
		stored := f.must(t, "GET /config", "")
		assert.Equal(t, "3", stored.text("version"))
		assert.Equal(t, 4, strings.Count(stored.Body.String(), "hush"))

		assert.Contains(t, asDeployer("POST /config/rollback", `{"version":1}`), "key=[redacted]")
		history := f.must(t, "GET /config/versions", "").Body.String()
		assert.Contains(t, history, "https://worker.test?key=[redacted]")
		assert.NotContains(t, history, "hush", "a diff ends up in logs, even if an admin asked for it")

		const copied = `{"id":"copy","endpoint":"https://worker.test?key=[redacted]"}`
		assert.Equal(t, "400 INVALID_PARAMS", f.send("POST /register", copied).refusal())
	})
}
