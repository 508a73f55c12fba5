package restapi

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
)

// prefetchTime bounds what an unreachable store adds to the first request.
const prefetchTime = 3 * time.Second

// withPrefetch fills the caches in one round trip on an instance's first POST. The router would otherwise read
// the credential, the config, the agent and the signing seed one after another.
func withPrefetch[Answer any](
	h *host.Host, api *httpapi.API, serve host.Handler[Request, Answer],
) host.Handler[Request, Answer] {
	var cold sync.Once
	return func(ctx context.Context, event Request) (Answer, error) {
		if event.HTTPMethod == http.MethodPost {
			cold.Do(func() { prefetch(ctx, h, api, event) })
		}
		return serve(ctx, event)
	}
}

// prefetch only fills caches. It ignores errors, because the request itself will meet and report them.
func prefetch(ctx context.Context, h *host.Host, api *httpapi.API, event Request) {
	secret := httpapi.BearerToken(Header(event.Headers, event.MultiValueHeaders).Get("Authorization"))
	if secret == "" {
		return
	}
	receiver := gjson.Get(event.Body, "receiver").Str
	namesAgent := config.CheckID("receiver", receiver) == nil
	keys := slices.Concat(auth.FirstReads(secret), configs.FirstReads())
	if namesAgent {
		keys = append(keys, agents.FirstReads(receiver)...)
	}
	ctx, cancel := context.WithTimeout(ctx, prefetchTime)
	defer cancel()
	ctx = h.Store.ReadAhead(ctx, keys...)

	var reads sync.WaitGroup
	defer reads.Wait()
	if auth.Issued(secret) {
		reads.Go(func() { _, _ = api.Auth.Authenticate(ctx, secret) })
	} else {
		reads.Go(func() { _, _ = api.AdminKey(ctx) })
	}
	reads.Go(func() { _ = api.Configs.Prefetch(ctx) })
	reads.Go(func() { _, _ = api.Auth.SigningSecrets(ctx, "", auth.Generation{}) })
	if namesAgent {
		reads.Go(func() { _ = api.Agents.Directory.Prefetch(ctx, receiver) })
	} else {
		reads.Go(func() { _ = api.Agents.Directory.PrefetchFleet(ctx) })
	}
}
