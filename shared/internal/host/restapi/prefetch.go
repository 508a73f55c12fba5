package restapi

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/host"
	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
)

// prefetchTime bounds what a store that is away adds to the first request.
const prefetchTime = 3 * time.Second

// NewRouting is New for a function that sends requests on. An instance's first POST fills the caches
// side by side, where the router would read the credential, config, agent and signing seed in turn.
func NewRouting(h *host.Host, mount func(*httpapi.API)) Handler {
	api := NewAPI(h)
	mount(api)
	serve := Serve(api)
	var cold sync.Once
	return func(ctx context.Context, event events.APIGatewayProxyRequest) (events.APIGatewayProxyResponse, error) {
		if event.HTTPMethod == http.MethodPost {
			cold.Do(func() { prefetch(ctx, api, event) })
		}
		return serve(ctx, event)
	}
}

// prefetch decides nothing and drops every error: the request itself then meets the same one.
func prefetch(ctx context.Context, api *httpapi.API, event events.APIGatewayProxyRequest) {
	ctx, cancel := context.WithTimeout(ctx, prefetchTime)
	defer cancel()
	_, secret, _ := strings.Cut(Header(event.Headers, event.MultiValueHeaders).Get("Authorization"), " ")
	if secret == "" {
		return
	}
	var reads sync.WaitGroup
	defer reads.Wait()
	if auth.Issued(secret) {
		reads.Go(func() { _, _ = api.Auth.Authenticate(ctx, secret) })
	} else {
		reads.Go(func() { _, _ = api.AdminKey(ctx) })
	}
	reads.Go(func() { _, _ = api.Configs.Current(ctx) })
	reads.Go(func() { _, _ = api.Auth.SigningSecrets(ctx, "", auth.Generation{}) })
	receiver := gjson.Get(event.Body, "receiver").Str
	if config.CheckID("receiver", receiver) == nil {
		reads.Go(func() { _, _ = api.Agents.Directory.Lookup(ctx, &config.Snapshot{}, receiver, agents.Cached) })
	}
}
