package config

import (
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// ChangedSecrets names, in order, the secrets that both configs have with different values. Their redacted forms
// would hide those changes, though not a secret that is added or removed.
func ChangedSecrets(old, next protocol.Config) (places []string) {
	before, after := secrets(old), secrets(next)
	for key, now := range after {
		if was, existed := before[key]; existed && was.value != now.value {
			places = append(places, now.place)
		}
	}
	slices.Sort(places)
	return places
}

// secret is a hidden value, and the words for where it stands.
type secret struct{ place, value string }

// secrets gives each value that RedactWithQueries hides, by a key that stays from one version to the next.
func secrets(cfg protocol.Config) map[string]secret {
	found := map[string]secret{}
	add := func(place, value string) { found[place] = secret{place, value} }
	addHeaders := func(owner string, headers map[string]string) {
		for name, value := range headers {
			// A header stays the same one whatever its letter case.
			found[owner+": header "+strings.ToLower(name)] = secret{owner + ": header " + name, value}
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
			add("issuer "+issuer.Name+": client_secret", issuer.ClientSecret)
		}
	}
	for _, address := range Addresses(&cfg) {
		if _, query, _ := strings.Cut(*address.URL, "?"); query != "" {
			add(address.Place+" query", query)
		}
	}
	return found
}
