package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/netguard"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	wellKnown = "/.well-known/"
	cardPath  = wellKnown + "agent-card.json"
	// oldCardPath is that of A2A 0.2.
	oldCardPath = wellKnown + "agent.json"
)

// Card gives an A2A server's card, without its links to the server itself.
func (s *Set) Card(ctx context.Context, agent protocol.Registration) (json.RawMessage, error) {
	if err := s.Check(agent); err != nil {
		return nil, err
	}
	service, err := s.a2a.serviceOf(ctx, delivery.Call{Agent: agent})
	return service.card, err
}

// serviceOf says how to reach an agent: from the cache, or else from its card.
func (f *a2aFormat) serviceOf(ctx context.Context, call delivery.Call) (a2aService, error) {
	if known, ok := f.services.Get(serviceKey(call.Agent)); ok && !f.now().After(known.expires) {
		return *known, nil
	}
	_, service, err := f.fetchCard(ctx, call)
	return service, err
}

func serviceKey(agent protocol.Registration) string { return agent.ID + " " + agent.Endpoint }

// fetchCard reads the agent's card and caches the service that it names. Every failure is marked Untouched,
// because the agent has not been given any work yet.
func (f *a2aFormat) fetchCard(ctx context.Context, call delivery.Call) (agentCard, a2aService, error) {
	card, err := f.findCard(ctx, call)
	var service a2aService
	if err == nil {
		service, err = card.service()
	}
	if err == nil {
		addresses := serviceURLs(f.policy, service.url, card.foundAt)
		service.url, service.otherURLs = addresses[0], addresses[1:]
		err = prefixError("its url", f.check(service.url))
	}
	if err != nil {
		failure := asFailure(prefixError("the agent card", err), call)
		failure.Untouched = true
		return card, service, failure
	}
	service.expires = f.now().Add(serviceLifetime)
	f.services.Add(serviceKey(call.Agent), &service)
	return card, service, nil
}

// cardURLs lists where an endpoint's card may be: below it, at the endpoint itself, or above it. The endpoint has been
// checked, so it parses.
func cardURLs(endpoint string) []string {
	u, _ := url.Parse(endpoint)
	if strings.HasSuffix(u.Path, ".json") {
		return []string{endpoint}
	}
	urls := []string{u.JoinPath(cardPath).String(), u.JoinPath(oldCardPath).String(), endpoint}
	if own := strings.Trim(u.EscapedPath(), "/"); own != "" {
		for _, folder := range slices.Compact([]string{path.Dir("/" + own), "/"}) {
			urls = append(
				urls,
				origin(endpoint)+path.Join(folder, cardPath),
				origin(endpoint)+path.Join(folder, oldCardPath),
			)
		}
	}
	return urls
}

// findCard tries each place. Servers refuse a path that they lack in many ways, so only an outage ends the search.
func (f *a2aFormat) findCard(ctx context.Context, call delivery.Call) (agentCard, error) {
	var firstFault error
	endpoint, above := call.Agent.Endpoint, false
	for _, address := range cardURLs(endpoint) {
		got, err := f.send(ctx, call, request{method: http.MethodGet, url: address, a2aVersion: "1.0"})
		if err = cmp.Or(err, got.refusal()); got.status == 0 || protocol.CodeOf(err) == protocol.CodeAgentUnavailable {
			return agentCard{}, cmp.Or(firstFault, err)
		}
		card := agentCard{written: got.body, foundAt: address}
		if err == nil {
			if err = json.Unmarshal(got.body, &card); err != nil {
				err = cmp.Or(got.rejectHTML(), invalidReply("it cannot be read: %v", err))
			}
		}
		// A JSON-RPC endpoint answers any path with an error object, which parses as a card without interfaces.
		// A card above the endpoint may be another agent's, so it counts only if it names this endpoint.
		if err == nil && len(card.interfaces()) > 0 && (!above || card.names(endpoint)) {
			return card, nil
		}
		if !lacksRoute(got.status) && !above && (address != endpoint || strings.HasSuffix(address, ".json")) {
			firstFault = cmp.Or(firstFault, err)
		}
		above = above || address == endpoint
	}
	return agentCard{}, cmp.Or(firstFault,
		invalidReply("there is none at %s below the endpoint; register the card's own URL", cardPath))
}

// names reports whether the card has an interface at the endpoint's path or below. The hosts may differ, as they do
// for a server in a container.
func (c agentCard) names(endpoint string) bool {
	return slices.ContainsFunc(c.interfaces(), func(offered cardInterface) bool {
		return strings.HasPrefix(folderOf(offered.URL), folderOf(endpoint))
	})
}

// folderOf gives a URL's path, with one final slash.
func folderOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "/"
	}
	return strings.TrimRight(u.EscapedPath(), "/") + "/"
}

// serviceURLs lists where the server may be that a card names, the likeliest first. A server in a container or behind
// a proxy often names the address that it listens on, which means something else to the router, or nothing. It is then
// sought where its card was found.
func serviceURLs(policy netguard.Policy, named, cardURL string) []string {
	u, err := url.Parse(named)
	switch {
	case strings.HasPrefix(named, "/"):
		return []string{origin(cardURL) + named}
	case err != nil, u.Scheme != "http" && u.Scheme != "https", sameOrigin(named, cardURL):
		return []string{named}
	}
	urls := []string{origin(cardURL) + u.RequestURI()}
	prefix, _, isWellKnown := strings.Cut(folderOf(cardURL), wellKnown)
	if isWellKnown && !strings.HasPrefix(folderOf(named), prefix+"/") {
		urls = slices.Insert(urls, 0, origin(cardURL)+prefix+u.RequestURI()) // A proxy strips the prefix.
	}
	card, _ := url.Parse(cardURL)
	onItsOwnMachine := isLoopback(u.Hostname()) && !strings.EqualFold(u.Hostname(), card.Hostname())
	if onItsOwnMachine || policy.CheckURL(named) != nil {
		return urls
	}
	return slices.Insert(urls, 0, named)
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.Unmap().IsLoopback()
}
