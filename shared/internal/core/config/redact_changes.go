package config

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// ChangedSecrets names, in order, the secrets that both configs have with different values. Their redacted forms
// would hide those changes, though not a secret that is added or removed.
func ChangedSecrets(old, next protocol.Config) (places []string) {
	before, after := secrets(old), secrets(next)
	for _, place := range slices.Sorted(maps.Keys(after)) {
		if was, existed := before[place]; existed && was != after[place] {
			places = append(places, place)
		}
	}
	return places
}

// secrets gives each value that RedactWithQueries hides, by a name that stays from one version to the next.
func secrets(cfg protocol.Config) map[string]string {
	found := map[string]string{}
	addHeaders := func(owner string, headers map[string]string) {
		for name, value := range headers {
			found[owner+": header "+http.CanonicalHeaderKey(name)] = value
		}
	}
	for _, agent := range cfg.Agents {
		addHeaders("agent "+agent.ID, agent.Headers)
	}
	if embeddings := cfg.Router.Embeddings; embeddings != nil {
		addHeaders("router.embeddings", embeddings.Headers)
	}
	for _, issuer := range cfg.Auth.Issuers {
		if issuer.ClientSecret != "" {
			found["issuer "+issuer.Name+": client_secret"] = issuer.ClientSecret
		}
	}
	for _, address := range Addresses(&cfg) {
		if _, query, _ := strings.Cut(*address.URL, "?"); query != "" {
			found[address.Place+" query"] = query
		}
	}
	return found
}
