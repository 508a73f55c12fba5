package config

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/slots"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Histories lists the values of an agent's history setting.
var Histories = []string{string(protocol.HistoryAll), string(protocol.HistoryOwn), string(protocol.HistoryNone)}

// Formats lists the formats that an agent may have.
var Formats = []string{
	string(protocol.FormatJSON), string(protocol.FormatPlain), string(protocol.FormatOpenAI),
	string(protocol.FormatReAct), string(protocol.FormatA2A), string(protocol.FormatMCP),
	string(protocol.FormatLambda), string(protocol.FormatSQS), string(protocol.FormatWebSocket),
}

// DescribesItself reports whether an agent of a format publishes its name and its capabilities.
func DescribesItself(format protocol.Format) bool {
	return format == protocol.FormatA2A || format == protocol.FormatMCP
}

// CheckID checks that id is valid as an agent's id or a key's name. Its error is INVALID_PARAMS and names field.
func CheckID(field, id string) error {
	var c checker
	c.id(path{field}, id)
	return c.fault.asError(protocol.CodeInvalidParams, nil)
}

func (c *checker) id(at path, id string) {
	c.name(at, id)
	illegal := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("_-.@", r)
	}
	switch {
	case strings.ContainsFunc(id, illegal):
		c.failf(at, "%.128q may hold only letters, digits and _ - . @", id)
	case strings.Trim(id, ".") == "", slices.Contains([]string{"router", "anonymous", "admin"}, strings.ToLower(id)):
		c.failf(at, "%.128q is reserved", id)
	}
}

// name checks the name of a rule, capability, intent or label.
func (c *checker) name(at path, name string) {
	invisible := func(r rune) bool { return !unicode.IsGraphic(r) }
	switch {
	case strings.TrimSpace(name) == "":
		c.failf(at, "is required")
	case len(name) > protocol.MaxIDBytes:
		c.failf(at, "is longer than the limit of %d bytes", protocol.MaxIDBytes)
	case strings.TrimSpace(name) != name || strings.ContainsFunc(name, invisible):
		c.failf(at, "%q holds an invisible character, or a space at one end", name)
	}
}

func (c *checker) labels(at path, labels map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		c.name(at.key(name), name)
	}
}

func (c *checker) agent(at path, a *protocol.Registration) {
	oneOf(c, at.key("format"), &a.Format, Formats)
	oneOf(c, at.key("history"), &a.History, Histories)
	if a.Format == "" {
		a.Format = protocol.FormatJSON
		if strings.HasSuffix(strings.TrimSpace(a.Endpoint), "/.well-known/agent-card.json") {
			a.Format = protocol.FormatA2A
		}
	}
	// A server that registers can take its id from its own name. One that the config declares cannot.
	isRegistration := len(at) == 0
	idFromServer := isRegistration && DescribesItself(a.Format) && a.ID == ""
	if !idFromServer {
		c.id(at.key("id"), a.ID)
	}
	c.endpoint(at.key("endpoint"), a)
	if a.HealthURL != "" {
		c.url(at.key("health_url"), &a.HealthURL)
	}
	c.capabilities(at, a)
	c.labels(at.key("labels"), a.Labels)
	c.headers(at.key("headers"), a.Headers)
	c.duration(at.key("timeout"), a.Timeout, protocol.MaxAgentTimeout)
	inRange(c, at.key("weight"), a.Weight, 0, 1e6)
	c.doubtWeight(at.key("weight"), a.Weight)
	inRange(c, at.key("cost"), a.Cost, 0, 1e12)
	c.price(at.key("price"), a.Price)
	inRange(c, at.key("max_concurrency"), a.MaxConcurrency, 0, protocol.MaxQueue)
	inRange(c, at.key("max_queue"), valueOr(a.MaxQueue, 0), 0, protocol.MaxQueue)
	if len(a.Tools) > 0 && !gjson.ParseBytes(a.Tools).IsArray() {
		c.failf(at.key("tools"), "must be a list of tool definitions")
	}
}

func (c *checker) capabilities(at path, a *protocol.Registration) {
	has := make(map[string]bool, len(a.Capabilities))
	var distinct []string
	for i, name := range a.Capabilities {
		name = strings.TrimSpace(name)
		c.name(at.key("capabilities").item(i), name)
		if !has[name] {
			has[name] = true
			distinct = append(distinct, name)
		}
	}
	c.doubtNames(at.key("capabilities"), a.Capabilities)
	a.Capabilities = distinct
	comeFromServer := DescribesItself(a.Format) && len(distinct) == 0
	checkOffered := func(at path, name string) {
		c.name(at, name)
		if !has[name] && !comeFromServer {
			c.failf(at, "%.128q is not among the agent's capabilities", name)
		}
	}
	a.MainCapability = strings.TrimSpace(a.MainCapability)
	if a.MainCapability != "" {
		checkOffered(at.key("main_capability"), a.MainCapability)
	} else if len(distinct) > 0 {
		a.MainCapability = distinct[0]
	}
	for i, name := range a.IdempotentCapabilities {
		checkOffered(at.key("idempotent_capabilities").item(i), name)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Descriptions)) {
		checkOffered(at.key("descriptions", name), name)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Examples)) {
		checkOffered(at.key("examples", name), name)
		a.Examples[name] = c.cleanExamples(at.key("examples", name), a.Examples[name])
	}
	for _, name := range slices.Sorted(maps.Keys(a.Schemas)) {
		checkOffered(at.key("schemas", name), name)
		if c.fault != nil {
			return
		}
		if _, err := slots.Compile(a.Schemas[name]); err != nil {
			c.failf(at.key("schemas", name), "%.500v", err)
		}
	}
}

func (c *checker) endpoint(at path, a *protocol.Registration) {
	a.Endpoint = strings.TrimSpace(a.Endpoint)
	switch a.Format {
	case protocol.FormatWebSocket:
		if a.Endpoint != "" {
			c.failf(at, "a websocket agent connects to the router, and has no endpoint")
		}
	case protocol.FormatLambda:
		if !isFunctionARN(a.Endpoint) {
			c.failAddress(at, a.Endpoint,
				"must be a function's ARN: arn:aws:lambda:<region>:<account>:function:<name>")
		}
	case protocol.FormatSQS:
		u := c.url(at, &a.Endpoint)
		if u != nil && !strings.Contains(strings.Trim(u.Path, "/"), "/") {
			c.failAddress(at, a.Endpoint, "must be a queue's URL: https://sqs.<region>.amazonaws.com/<account>/<name>")
		}
	default:
		c.url(at, &a.Endpoint)
	}
}

func isFunctionARN(text string) bool {
	parts := strings.Split(text, ":")
	complete := (len(parts) == 7 || len(parts) == 8) && !slices.Contains(parts, "")
	return complete && parts[0] == "arn" && parts[2] == "lambda" && parts[5] == "function"
}

// url checks only the syntax of an address. Its messages never quote the address, which may hold a secret.
func (c *checker) url(at path, address *string) *url.URL {
	*address = strings.TrimSpace(*address)
	u, err := url.Parse(*address)
	switch {
	case *address == "":
		c.failf(at, "is required: an http:// or https:// URL")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		c.failAddress(at, *address, "must be an http:// or https:// URL")
	case u.User != nil:
		c.failf(at, "must not hold a user name or password; put credentials in headers")
	default:
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if u.Port() != "" && (err != nil || port == 0) {
			c.failf(at, "its port must be between 1 and 65535")
		}
		return u
	}
	return nil
}

// framingHeaders describe the HTTP connection, so an agent's settings cannot override them.
var framingHeaders = []string{"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "trailer"}

func (c *checker) headers(at path, headers map[string]string) {
	notToken := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	seen := make(map[string]bool, len(headers))
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		lower := strings.ToLower(name)
		headers[name] = strings.TrimSpace(headers[name])
		switch {
		case name == "" || strings.ContainsFunc(name, notToken):
			c.failf(at.key(name), "is not a legal header name")
		case slices.Contains(framingHeaders, lower):
			c.failf(at.key(name), "is set by the router")
		case seen[lower]:
			c.failf(at.key(name), "stands twice, in different letter case")
		case strings.ContainsFunc(headers[name], func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
			c.failf(at.key(name), "its value holds a line break or control character")
		}
		seen[lower] = true
	}
}
