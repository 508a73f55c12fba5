package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/app/serve"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
)

func verify(secret string, c call) error {
	verifier, err := webhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.Verify(c.body, c.request.Header)
}

func TestEveryRouteWithDataNeedsTheRightCredential(t *testing.T) {
	r := serveRouter(t, "")
	forAdmins := []string{
		"GET /config", "PUT /config", "GET /config/versions", "POST /config/rollback",
		"GET /rules", "PUT /rules/a", "DELETE /rules/a",
		"GET /reports/rules", "GET /reports/agents", "GET /keys", "POST /keys", "DELETE /keys/a", "POST /keys/a/rotate",
		"GET /dead-letters", "GET /dead-letters/a", "POST /dead-letters/a/redrive", "DELETE /dead-letters/a",
	}
	forAll := []string{
		"POST /register", "POST /heartbeat", "GET /agents", "GET /agents/a", "DELETE /agents/a",
		"POST /agents/a/rotate", "POST /route", "POST /tasks", "POST /events", "POST /explain",
		"GET /tasks", "GET /tasks/a", "POST /tasks/a/cancel", "POST /tasks/a/retry", "GET /traces/a", "GET /status",
	}
	try := func(by caller, route string) reply {
		method, path, _ := strings.Cut(route, " ")
		return by.do(method, path, nil)
	}
	for _, key := range []string{"", "wrong", "reach_key_wrong"} {
		for _, route := range append(forAll, forAdmins...) {
			refused := try(r.with(key), route).fails(401, "UNAUTHENTICATED")
			assert.Equal(t, "Bearer", refused.header.Get("WWW-Authenticate"))
		}
	}
	for _, by := range []caller{
		r.newKey("shop", "client"),
		r.newKey("team", "agent"),
		r.agent("orders", answers).caller,
	} {
		for _, route := range forAdmins {
			try(by, route).fails(403, "FORBIDDEN", "admin")
		}
	}
	r.with("").get("/healthz").ok()
}

func TestTheSenderComesFromTheCredential(t *testing.T) {
	r := serveRouter(t, "")
	orders := r.agent("orders", answers)
	for name, by := range map[string]caller{
		"shop": r.newKey("shop", "client"),
		"care": r.agent("care", answers).caller,
	} {
		by.route(to("orders")).ok()
		orders.requests.next().has(obj{"sender": name})
		for _, path := range []string{"/route", "/tasks"} {
			by.post(path, merge(to("orders"), obj{"sender": "bank"})).fails(403, "FORBIDDEN", "bank")
		}
	}
	r.route(merge(to("orders"), obj{"sender": "bank"})).ok()
	orders.requests.next().has(obj{"sender": "bank"})
}

func TestAnIDBelongsToItsFirstKey(t *testing.T) {
	r := serveRouter(t, "")
	endpoint := r.listener("any", answers).endpoint
	register := func(by caller, id string) reply { return by.post("/register", obj{"id": id, "endpoint": endpoint}) }
	team, rival, shop := r.newKey("team", "agent"), r.newKey("rival", "agent"), r.newKey("shop", "client")
	token := r.with(register(team, "orders").ok().text("token"))
	register(team, "care").ok()

	register(shop, "new").fails(403, "FORBIDDEN")
	register(token, "new").fails(403, "FORBIDDEN")
	register(token, "orders").ok()
	for _, by := range []caller{rival, shop, token} {
		register(by, "care").fails(403, "FORBIDDEN")
		by.post("/heartbeat", obj{"id": "care", "status": "fault"}).fails(403, "FORBIDDEN")
		by.post("/agents/care/rotate", nil).fails(403, "FORBIDDEN")
		by.delete("/agents/care").fails(403, "FORBIDDEN")
	}
	team.delete("/agents/care").is(204)
	register(rival, "care").fails(403, "FORBIDDEN")
	register(team, "care").ok()

	register(team, "shop").fails(409, "CONFLICT")
	register(team, "rival").fails(403, "FORBIDDEN")
	r.post("/keys", obj{"name": "orders", "role": "client"}).fails(409, "CONFLICT")
	r.post("/keys", obj{"name": "shop", "role": "client"}).fails(409, "CONFLICT")
	r.newKey("orders", "agent").post("/heartbeat", obj{"id": "orders"}).ok()
}

func TestTheNameOfARevokedKeyCannotBeTakenToReadItsTasks(t *testing.T) {
	r := serveRouter(t, "")
	orders := r.agent("orders", answers)
	id := r.newKey("shop", "client").route(to("orders")).ok().text("task_id")
	r.delete("/keys/shop").is(204)

	taken := r.newKey("rival", "agent").post("/register", obj{"id": "shop", "endpoint": orders.endpoint})

	assert.NotEqual(t, http.StatusOK, r.with(taken.text("token")).get("/tasks/"+id).status)
}

func TestAProducersSenderIsNoFreeID(t *testing.T) {
	r := serveRouter(t, `router: {producers: {AROASHOP: [shop]}}`)
	r.newKey("rival", "agent").post("/register", obj{"id": "shop", "endpoint": r.listener("shop", answers).endpoint}).
		fails(403, "FORBIDDEN")
}

func TestABadKeyIsRefusedByName(t *testing.T) {
	r := serveRouter(t, "")
	for cause, fault := range map[string]obj{
		"name": {"name": ""}, "admin": {"name": "admin"}, "role": {"role": "root"}, "rate_limit": {"rate_limit": -1},
		"capabilitys": {"capabilitys": list{"a"}}, "limited": {"role": "admin", "ids": list{"a"}},
	} {
		r.post("/keys", merge(obj{"name": "shop", "role": "client"}, fault)).fails(400, "INVALID_PARAMS", cause)
	}
	r.get("/keys").ok().has(obj{"keys": list{}})
}

func TestAKeyMayBeLimitedToIDsAndCapabilities(t *testing.T) {
	r := clusterRouter(t, `rules: [{name: secrets, match: {payload.keywords: vault}, target: vault}]`)
	orders, vault := r.agent("orders", answers, can("track")), r.agent("vault", answers, can("pay"))

	shop := r.newKey("shop", "client", can("track"))
	shop.route(to("orders")).ok()
	shop.get("/agents").ok().has(obj{"agents.#.id": list{"orders"}})
	shop.get("/agents/vault").fails(404, "AGENT_NOT_FOUND")
	for _, request := range []obj{to("vault"), to("role:pay"), ask("the vault")} {
		shop.route(request).fails(403, "FORBIDDEN")
		shop.post("/tasks", request).fails(403, "FORBIDDEN")
	}
	vault.requests.holds(0)

	team := r.newKey("team", "agent", can("track"), obj{"ids": list{"tracker"}})
	tracker := merge(can("track"), obj{"id": "tracker", "endpoint": orders.endpoint})
	team.post("/register", merge(tracker, obj{"id": "other"})).fails(403, "FORBIDDEN")
	team.post("/register", merge(tracker, can("pay"))).fails(403, "FORBIDDEN", "pay")
	token := r.with(team.post("/register", tracker).ok().text("token"))
	token.post("/register", merge(tracker, can("pay"))).fails(403, "FORBIDDEN", "pay")
}

func TestACallerSeesOnlyTheTasksThatItSentOrWasGiven(t *testing.T) {
	r := serveRouter(t, "")
	planner, worker := r.agent("planner", delegates("worker")), r.agent("worker", answers)
	shop, rival := r.newKey("shop", "client"), r.newKey("rival", "client")
	id := shop.route(merge(to("planner"), obj{"trace_id": "t1", "correlation_id": "c1"})).ok().text("task_id")

	for _, view := range []struct {
		by     caller
		agents list
	}{
		{r.caller, list{"planner", "worker"}},
		{planner.caller, list{"planner", "worker"}},
		{shop, list{"planner"}},
		{worker.caller, list{"worker"}},
	} {
		view.by.get("/traces/t1").ok().has(obj{"hops.#.agent": view.agents})
		view.by.get("/tasks?correlation_id=c1").ok().has(obj{"tasks.#.receiver|@reverse": view.agents})
	}
	for _, stranger := range []caller{rival, worker.caller} {
		stranger.get("/tasks/"+id).fails(404, "TASK_NOT_FOUND")
		stranger.post("/tasks/"+id+"/cancel", nil).fails(404, "TASK_NOT_FOUND")
		stranger.post("/tasks/"+id+"/retry", nil).fails(404, "TASK_NOT_FOUND")
	}
	rival.get("/traces/t1").fails(404, "NOT_FOUND")
	rival.get("/tasks?agent=planner").ok().has(obj{"tasks": list{}})
	rival.get("/agents/planner").ok().has(obj{"endpoint": nil})
}

func TestRotatedAndRevokedKeysStopWorking(t *testing.T) {
	r := clusterRouter(t, "")
	other := r.another()
	old := r.newKey("shop", "client")
	next := r.with(r.post("/keys/shop/rotate", obj{"grace": 600}).ok().text("key"))
	old.get("/tasks").ok()
	r.skip(11 * time.Minute)
	old.get("/tasks").fails(401, "UNAUTHENTICATED")

	next.at(other.host).get("/tasks").ok()
	r.delete("/keys/shop").is(204)
	next.get("/tasks").fails(401, "UNAUTHENTICATED")
	r.skip(30 * time.Second)
	next.at(other.host).get("/tasks").fails(401, "UNAUTHENTICATED")

	r.newKey("shop", "client").get("/tasks").ok()
	next.get("/tasks").fails(401, "UNAUTHENTICATED")
}

func TestCallsAreSignedAlsoAcrossARotation(t *testing.T) {
	r := clusterRouter(t, "")
	orders, other := r.agent("orders", answers), r.agent("other", answers)
	nextCall := func() call {
		r.route(merge(to("orders"), ask("<签名>"))).ok()
		return orders.requests.next()
	}
	first := nextCall()
	require.NoError(t, verify(orders.secret, first))
	require.Error(t, verify(other.secret, first))
	r.sweep()
	require.NoError(t, verify(orders.secret, orders.probes.next()))

	rotated := orders.post("/agents/orders/rotate", obj{"grace": 600}).ok()
	during := nextCall()
	require.NoError(t, verify(orders.secret, during))
	require.NoError(t, verify(rotated.text("signing_secret"), during))
	orders.get("/tasks").ok()

	r.skip(11 * time.Minute)
	later := nextCall()
	require.Error(t, verify(orders.secret, later))
	require.NoError(t, verify(rotated.text("signing_secret"), later))
	orders.get("/tasks").fails(401, "UNAUTHENTICATED")
	r.with(rotated.text("token")).get("/tasks").ok()
}

func TestAKeyCanVerifyItsNoticesAlsoAcrossARotation(t *testing.T) {
	r := clusterRouter(t, "")
	r.agent("orders", answers)
	hook := r.listener("hook", answers)
	nextNotice := func(key reply) call {
		r.with(key.text("key")).submit(merge(to("orders"), obj{"reply_to": hook.endpoint}))
		return hook.notices.next()
	}
	secret := func(key reply) string { return key.text("signing_secret") }
	create := func(name string) reply {
		return r.post("/keys", obj{"name": name, "role": "client", "signing_secret": "whsec_bWluZQ=="})
	}
	first, other := create("shop"), create("other")
	notice := nextNotice(first)
	require.NoError(t, verify(secret(first), notice))
	require.Error(t, verify(secret(other), notice))
	assert.NotContains(t, r.get("/keys").ok().Raw, "whsec_")

	second := r.post("/keys/shop/rotate", obj{"grace": 600}).ok()
	notice = nextNotice(second)
	require.NoError(t, verify(secret(first), notice))
	require.NoError(t, verify(secret(second), notice))

	r.skip(11 * time.Minute)
	notice = nextNotice(second)
	require.Error(t, verify(secret(first), notice))
	require.NoError(t, verify(secret(second), notice))

	r.delete("/keys/shop")
	successor := create("shop")
	notice = nextNotice(successor)
	require.Error(t, verify(secret(second), notice))
	require.NoError(t, verify(secret(successor), notice))
}

func TestAnAgentCanVerifyItsNoticesBesideAKeyOfItsName(t *testing.T) {
	r := clusterRouter(t, "")
	r.agent("stock", answers)
	key := r.post("/keys", obj{"name": "orders", "role": "agent"})
	orders, hook := r.agent("orders", answers), r.listener("hook", answers)
	orders.submit(merge(to("stock"), obj{"reply_to": hook.endpoint}))
	notice := hook.notices.next()
	require.NoError(t, verify(orders.secret, notice))
	require.NoError(t, verify(key.text("signing_secret"), notice))
}

func TestARateLimitCountsAcrossInstancesByTheMinute(t *testing.T) {
	r := clusterRouter(t, "")
	shop := r.newKey("shop", "client", obj{"rate_limit": 2})
	elsewhere := shop.at(r.another().host)
	r.skipToNext(time.Minute)

	shop.get("/tasks").ok()
	elsewhere.get("/tasks").ok()
	wait, err := strconv.Atoi(shop.get("/tasks").fails(429, "RATE_LIMITED").header.Get("Retry-After"))
	require.NoError(t, err)
	r.get("/tasks").ok()

	r.skip(time.Duration(wait) * time.Second)
	shop.get("/tasks").ok()
}

func TestAnOpenRouterServesOnlyThisMachinesPrograms(t *testing.T) {
	r := serveRouter(t, "", func(o *serve.Options) { o.AdminKey, o.Listen = "", "0.0.0.0:0" })
	orders := r.agent("orders", answers)
	assert.Regexp(t, "REACH_ADMIN_KEY is not set.*listens on loopback", r.log.String())

	r.route(to("orders")).ok()
	orders.requests.next().has(obj{"sender": "anonymous"})
	r.do(http.MethodPost, "/route", merge(to("orders"), obj{"sender": "shop"}), "Origin", r.url).ok()
	orders.requests.next().has(obj{"sender": "shop"})

	for _, header := range [][]string{
		{"Origin", "https://site.example"},
		{"Origin", "null"},
		{"Host", "site.example"},
		{"Sec-Fetch-Site", "cross-site"},
	} {
		r.do(http.MethodPost, "/route", to("orders"), header...).fails(403, "FORBIDDEN")
		r.do(http.MethodGet, "/config", nil, header...).fails(403, "FORBIDDEN")
	}
	r.get("/tasks").ok().has(obj{"tasks.#": 2})
	orders.requests.holds(2)
}

func TestAnAddressThatThePolicyForbidsIsNeverCalled(t *testing.T) {
	lenient := clusterRouter(t, "")
	strict := lenient.anotherUnder(netguard.Policy{})
	orders := lenient.agent("orders", answers)

	strict.post("/register", obj{"id": "new", "endpoint": orders.endpoint}).fails(400, "ENDPOINT_FORBIDDEN", "endpoint")
	strict.put("/config", obj{"agents": list{obj{"id": "new", "endpoint": orders.endpoint}}}).
		fails(400, "ENDPOINT_FORBIDDEN", "new")
	strict.post("/tasks", merge(to("orders"), obj{"reply_to": orders.endpoint})).
		fails(400, "ENDPOINT_FORBIDDEN", "reply_to")
	strict.route(to("orders")).fails(400, "ENDPOINT_FORBIDDEN")
	orders.requests.holds(0)
}

func TestKeysAndTokensAreNeitherListedNorStored(t *testing.T) {
	r := serveRouter(t, "")
	orders := r.agent("orders", answers, obj{"headers": obj{"X-Key": "the-agents-own-key"}})
	shop := r.newKey("shop", "client")
	id := shop.route(to("orders")).ok().text("task_id")

	listed := r.get("/keys").ok().body + r.get("/agents").ok().body +
		orders.get("/agents/orders").ok().body + r.task(id).body
	for _, secret := range []string{shop.key, orders.key, orders.secret, "the-agents-own-key"} {
		assert.NotContains(t, listed, secret)
	}

	require.NoError(t, r.served.Close())
	var stored []byte
	data := os.DirFS(r.options.DataDir)
	require.NoError(t, fs.WalkDir(data, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(data, path)
		stored = append(stored, content...)
		return err
	}))
	for text, want := range map[string]bool{id: true, adminKey: false, shop.key: false, orders.key: false} {
		assert.Equal(t, want, strings.Contains(string(stored), text), text)
	}
}

func TestTakingASendersNameDoesNotOpenItsEarlierTasks(t *testing.T) {
	r := serveRouter(t, "")
	worker := r.agent("worker", accepts)
	id := r.submit(merge(to("worker"), obj{"sender": "shop"}))
	taken := r.newKey("team", "agent").post("/register", obj{"id": "shop", "endpoint": worker.endpoint}).ok()
	r.with(taken.text("token")).get("/tasks/"+id).fails(404, "TASK_NOT_FOUND")
	r.with(taken.text("token")).post("/tasks/"+id+"/cancel", nil).fails(404, "TASK_NOT_FOUND")
}
