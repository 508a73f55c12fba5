package adapter

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// describeTimeout keeps a registration well within API Gateway's 29 seconds.
	describeTimeout = 10 * time.Second
	serviceLifetime = 5 * time.Minute
)

// agentCard is what the router reads of a card of A2A 1.0, 0.3 or 0.2.
type agentCard struct {
	Name, Description string
	DefaultInputModes []string
	// Capabilities is read leniently, since a card with a list here is still good for everything but streaming.
	Capabilities json.RawMessage
	Skills       []struct {
		ID       string
		Examples []string
	}
	SupportedInterfaces []cardInterface
	// Only a card before 1.0 has these fields.
	URL, PreferredTransport string
	AdditionalInterfaces    []struct{ URL, Transport string }

	// written is the whole card, and foundAt the URL that it was read from.
	written []byte
	foundAt string
}

type cardInterface struct{ URL, ProtocolBinding, ProtocolVersion, Tenant string }

// interfaces lists the ways to reach the agent, in the order that it prefers.
func (c agentCard) interfaces() []cardInterface {
	all := slices.Clone(c.SupportedInterfaces)
	if c.URL != "" {
		binding := cmp.Or(c.PreferredTransport, "JSONRPC")
		all = append(all, cardInterface{URL: c.URL, ProtocolBinding: binding, ProtocolVersion: "0.3"})
	}
	for _, other := range c.AdditionalInterfaces {
		all = append(all, cardInterface{URL: other.URL, ProtocolBinding: other.Transport, ProtocolVersion: "0.3"})
	}
	return all
}

// service picks the first interface that the router speaks. Its url is as the card has it.
func (c agentCard) service() (a2aService, error) {
	for _, offered := range c.interfaces() {
		binding := strings.ToUpper(offered.ProtocolBinding)
		major, _, _ := strings.Cut(cmp.Or(offered.ProtocolVersion, "1"), ".")
		if (binding != "JSONRPC" && binding != "HTTP+JSON") || (major != "0" && major != "1") {
			continue
		}
		isJSON := func(mode string) bool { return strings.Contains(mode, "json") }
		return a2aService{
			url: offered.URL, tenant: offered.Tenant, card: c.withoutOwnLinks(),
			Dialect:   a2amodel.Dialect{REST: binding == "HTTP+JSON", Legacy: major == "0"},
			readsData: slices.ContainsFunc(c.DefaultInputModes, isJSON),
			streams:   gjson.GetBytes(c.Capabilities, "streaming").Bool(),
		}, nil
	}
	return a2aService{}, invalidReply("it offers no JSONRPC or HTTP+JSON interface of A2A 1.0 or 0.3")
}

// withoutOwnLinks leaves out the card's links to the server itself, since only admins may learn where an agent is.
func (c agentCard) withoutOwnLinks() json.RawMessage {
	card := c.written
	for _, path := range [...]string{"iconUrl", "documentationUrl", "provider.url"} {
		link := gjson.GetBytes(card, path).Str
		isServer := func(offered cardInterface) bool { return sameOrigin(link, offered.URL) }
		if link != "" && (sameOrigin(link, c.foundAt) || slices.ContainsFunc(c.interfaces(), isServer)) {
			card, _ = sjson.DeleteBytes(card, path) // The key is there, so this cannot fail.
		}
	}
	return card
}

// derivedID makes an id for a server that registers by its URL alone. The digest tells apart servers with one name.
func derivedID(name, ifNameless, digest string) string {
	isSeparator := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) }
	words := strings.FieldsFunc(strings.ToLower(name), isSeparator)
	return fmt.Sprintf("%.24s-%.8s", cmp.Or(strings.Join(words, "_"), ifNameless), digest)
}

// describe fills in from the card what the registration leaves out.
func (c agentCard) describe(agent protocol.Registration) protocol.Registration {
	digest := sha256.Sum256([]byte(cardURLs(agent.Endpoint)[0]))
	agent.ID = cmp.Or(agent.ID, derivedID(c.Name, "agent", hex.EncodeToString(digest[:])))
	agent.Description = cmp.Or(agent.Description, c.Description, c.Name)
	adopt := len(agent.Capabilities) == 0
	examples := map[string][]string{}
	for _, skill := range c.Skills {
		capability := strings.Join(strings.Fields(skill.ID), "_")
		if adopt && capability != "" && !slices.Contains(agent.Capabilities, capability) {
			agent.Capabilities = append(slices.Clip(agent.Capabilities), capability)
		}
		if len(skill.Examples) > 0 && slices.Contains(agent.Capabilities, capability) {
			examples[capability] = skill.Examples
		}
	}
	if len(examples) > 0 {
		maps.Copy(examples, agent.Examples)
		agent.Examples = examples
	}
	if agent.MainCapability == "" && len(agent.Capabilities) > 0 {
		agent.MainCapability = agent.Capabilities[0]
	}
	return agent
}
