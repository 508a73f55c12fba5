package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// A value holds a variable as ${NAME}. With one more $ before it, that text is meant as it stands.
const (
	variableStart = "${"
	escapedStart  = "$${"
)

var (
	// variableOrEscape has what stands between the braces as its group. It also matches ${NAME:-default} and
	// ${{ secrets.NAME }}, so that they can be refused. Any other "${" is plain text, as it may be in a password.
	variableOrEscape = lazyregexp.New(`\$?\$\{(\s*[A-Za-z_]\w*\s*(?:[:-][^}]*)?|\{[^}]*)\}`)
	leadingName      = lazyregexp.New(`^[A-Za-z_]\w*`)
	// nearVariable matches $NAME, and a "${" that starts no variable.
	nearVariable = lazyregexp.New(`(^|[ /=])\$[A-Z][A-Z0-9_]{2,}($|[/&:])|\$\{`)
)

// replaceVariables gives the text that a value stands for: each variable is replaced, and each escape is undone.
func replaceVariables(value string, valueOf func(name string) string) string {
	return variableOrEscape().ReplaceAllStringFunc(value, func(found string) string {
		if strings.HasPrefix(found, escapedStart) {
			return found[1:]
		}
		return valueOf(strings.TrimSpace(found[len(variableStart) : len(found)-1]))
	})
}

// escapeVariables gives the value that stands for a text.
func escapeVariables(text string) string { return variableOrEscape().ReplaceAllString(text, "$$$0") }

// variablesIn gives what stands between the braces of each variable in a value.
func variablesIn(value string) (names []string) {
	if strings.Contains(value, variableStart) {
		replaceVariables(value, func(name string) string {
			names = append(names, name)
			return ""
		})
	}
	return names
}

func isVariableName(text string) bool { return text != "" && leadingName().FindString(text) == text }

// showVariable writes a variable for a message. It leaves out whatever follows the name, which may be a secret.
func showVariable(text string) string {
	name := fmt.Sprintf("%.64s", leadingName().FindString(text))
	if name != text {
		name += "…"
	}
	return variableStart + name + "}"
}

func notFilled(variable string) string {
	return fmt.Sprintf("holds %s, which only `reach apply` and `reach serve --config` fill in; "+
		"give the value itself, or put another $ before it to keep it as text", showVariable(variable))
}

// fillable is a value that may hold variables: an address or a secret.
type fillable struct {
	at    path
	owner string
	value string
	set   func(string)
}

// place names the value, and stays the same from one version of the config to the next.
func (f fillable) place() string {
	withoutItems := slices.DeleteFunc(
		slices.Clone(f.at),
		func(step string) bool { return strings.HasPrefix(step, "[") },
	)
	return f.owner + ": " + strings.ToLower(withoutItems.String())
}

// fillables lists the values of cfg that may hold variables, and have a "$".
func fillables(cfg *protocol.Config) (all []fillable) {
	add := func(owner string, at path, value string, set func(string)) {
		if strings.Contains(value, "$") {
			all = append(all, fillable{at: at, owner: owner, value: value, set: set})
		}
	}
	addField := func(owner string, at path, field *string) {
		add(owner, at, *field, func(value string) { *field = value })
	}
	addHeaders := func(owner string, at path, headers map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			add(owner, at.key("headers", name), headers[name], func(value string) { headers[name] = value })
		}
	}
	if embeddings := cfg.Router.Embeddings; embeddings != nil {
		at := path{"router", "embeddings"}
		addField("", at.key("endpoint"), &embeddings.Endpoint)
		addHeaders("", at, embeddings.Headers)
	}
	for i := range cfg.Agents {
		agent := &cfg.Agents[i]
		owner, at := ownerName("agent", agent.ID), path{"agents"}.item(i)
		addField(owner, at.key("endpoint"), &agent.Endpoint)
		addField(owner, at.key("health_url"), &agent.HealthURL)
		addHeaders(owner, at, agent.Headers)
	}
	for i := range cfg.Auth.Issuers {
		issuer := &cfg.Auth.Issuers[i]
		owner, at := ownerName("issuer", issuer.Name), path{"auth", "issuers"}.item(i)
		addField(owner, at.key("issuer"), &issuer.Issuer)
		addField(owner, at.key("client_secret"), &issuer.ClientSecret)
	}
	for i := range cfg.Policies {
		policy := &cfg.Policies[i]
		addField(ownerName("policy", policy.Name), path{"policies"}.item(i).key("notify"), &policy.Notify)
	}
	return all
}

// RefuseVariables is the router's last step in reading a config, which is never filled from the router's environment.
// It refuses a ${NAME}, and turns each $${NAME} into one. A value that old has too stays as it is, so that whatever
// is stored can be read and written back.
func (s *Source) RefuseVariables(cfg, old *protocol.Config) error {
	stored := map[string]string{}
	for _, f := range fillables(old) {
		stored[f.place()] = f.value
	}
	for _, f := range fillables(cfg) {
		was := stored[f.place()]
		if f.value == was || f.value == RedactQuery(was) {
			continue
		}
		if variables := variablesIn(f.value); variables != nil {
			refusal := fault{at: f.at, owner: f.owner, message: notFilled(variables[0])}
			return refusal.asError(protocol.CodeInvalidConfig, s.root)
		}
		f.set(replaceVariables(f.value, nil)) // Only escapes are left.
	}
	return nil
}

// failAddress records a fault in an address. An address with a variable in it cannot be judged until that is filled in.
func (c *checker) failAddress(at path, address, message string) {
	switch variables := variablesIn(address); {
	case variables == nil:
		c.failf(at, "%s", message)
	case c.getenv == nil:
		c.failf(at, "%s", notFilled(variables[0]))
	}
}

// doubtVariables warns of what looks like a variable, and would be used as it stands.
func (c *checker) doubtVariables(cfg *protocol.Config) {
	filled := map[*node]bool{}
	for _, f := range fillables(cfg) {
		filled[c.root.find(f.at)] = true
		c.owner = f.owner
		switch {
		case c.getenv == nil && variablesIn(f.value) != nil:
			c.doubtf(f.at, "holds a ${…} that is sent as it stands; `reach apply` would fill it in")
		case nearVariable().MatchString(variableOrEscape().ReplaceAllString(f.value, "_")):
			c.doubtf(f.at, "holds a $ that is sent as it stands; a variable is written ${NAME}")
		}
		c.owner = ""
	}
	if c.root != nil {
		c.doubtVariablesUnder(nil, c.root, filled)
	}
}

// proseKeys hold text for people and models, in which a ${…} may well be meant as it stands.
var proseKeys = []string{"description", "descriptions", "examples", "message", "schemas", "system", "tools"}

func (c *checker) doubtVariablesUnder(at path, n *node, filled map[*node]bool) {
	if variables := variablesIn(n.text); variables != nil && !filled[n] && isVariableName(variables[0]) {
		c.doubtf(at, "%s is not filled in here, but only in addresses, header values and client_secret",
			showVariable(variables[0]))
	}
	for i, child := range n.children {
		switch {
		case child.children == nil && !strings.Contains(child.text, variableStart):
		case n.kind == kindList:
			c.doubtVariablesUnder(at.item(i), child, filled)
		case !slices.Contains(proseKeys, child.key):
			c.doubtVariablesUnder(at.key(child.key), child, filled)
		}
	}
}
