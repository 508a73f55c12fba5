package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// maxStoredBytes is above the limit for a source, because a config grows when its shorthands are expanded.
	maxStoredBytes = protocol.MaxConfigBytes + 512<<10
	maxWarnings    = 100
)

// Strategies lists the strategies that a config may name.
var Strategies = []string{
	string(protocol.StrategyIntentPriority), string(protocol.StrategyRandom), string(protocol.StrategyLeastLoaded),
	string(protocol.StrategyWeightedRoundRobin), string(protocol.StrategyFastest), string(protocol.StrategyCheapest),
}

// Validate rewrites cfg in long form and checks it, as Parse does. The source that it returns has no lines.
func Validate(cfg *protocol.Config) (*Source, error) {
	var c checker
	c.config(cfg)
	if c.fault != nil {
		return nil, c.fault.asError(protocol.CodeInvalidConfig, nil)
	}
	return c.sourceOfConfig(cfg), nil
}

// Normalize is Validate for a caller that shows no warnings. It does not look for those that take time to find.
func Normalize(cfg *protocol.Config) error {
	c := checker{quiet: true}
	c.config(cfg)
	return c.fault.asError(protocol.CodeInvalidConfig, nil)
}

// checker normalizes values in place, and keeps the first fault.
type checker struct {
	root     *node // the document that the values came from, or nil
	fault    *fault
	warnings []string
	quiet    bool   // whether the warnings go unread
	owner    string // the rule, agent or other named item that is being checked
	examples int    // how many examples have been seen so far

	getenv func(string) string // nil unless variables are filled in
	unset  map[string]int      // the first line of each variable that has no value
	filled bool                // whether any variable has been filled in
}

func (c *checker) failf(at path, format string, args ...any) {
	if c.fault == nil {
		c.fault = &fault{at: at, owner: c.owner, message: fmt.Sprintf(format, args...)}
	}
}

// warnf adds a warning, with the line of the value at a path. The message must name what it is about.
func (c *checker) warnf(at path, format string, args ...any) {
	if len(c.warnings) < maxWarnings {
		c.warnings = append(c.warnings, c.root.withLine(at, fmt.Sprintf(format, args...)))
	}
}

// doubtf adds a warning in the form of a fault: it starts with the line, the owner and the path.
func (c *checker) doubtf(at path, format string, args ...any) {
	doubt := fault{at: at, owner: c.owner, message: fmt.Sprintf(format, args...)}
	c.warnf(at, "%s", doubt.describe(nil))
}

// limit records a TOO_LARGE fault if count is above most. It reports whether the config is still free of faults.
func (c *checker) limit(at path, count, most int, what string) bool {
	if count > most && c.fault == nil {
		c.failf(at, "there are more than the limit of %d %s", most, what)
		c.fault.code = protocol.CodeTooLarge
	}
	return c.fault == nil
}

func (c *checker) config(cfg *protocol.Config) {
	cfg.Version = 0
	if !c.limit(path{"rules"}, len(cfg.Rules), protocol.MaxRules, "rules") ||
		!c.limit(path{"agents"}, len(cfg.Agents), protocol.MaxAgents, "agents") {
		return
	}
	inRange(c, path{"server", "port"}, cfg.Server.Port, 0, 65535)
	c.origins(path{"server", "allowed_origins"}, valueOr(cfg.Server.AllowedOrigins, nil))
	c.duration(path{"registry", "heartbeat_interval"}, cfg.Registry.HeartbeatInterval, day)
	c.duration(path{"registry", "heartbeat_timeout"}, cfg.Registry.HeartbeatTimeout, 3*day)
	settings := settingsOf(cfg)
	if settings.HeartbeatTimeout <= settings.HeartbeatInterval {
		c.failf(path{"registry", "heartbeat_timeout"},
			"must be longer than heartbeat_interval (%g), or agents go offline between heartbeats",
			settings.HeartbeatInterval.Seconds())
	}
	c.router(path{"router"}, &cfg.Router)
	for _, name := range slices.Sorted(maps.Keys(cfg.Intents)) {
		intent := cfg.Intents[name]
		at := path{"intents", name}
		c.name(at, name)
		intent.Examples = c.cleanExamples(at.key("examples"), intent.Examples)
		cfg.Intents[name] = intent
	}
	eachNamed(c, path{"rules"}, "rule", "name", cfg.Rules, c.rule, func(r *protocol.Rule) string { return r.Name })
	eachNamed(c, path{"agents"}, "agent", "id", cfg.Agents, c.agent,
		func(a *protocol.Registration) string { return a.ID })
	c.issuers(cfg.Auth.Issuers)
	c.policies(cfg.Policies, cfg.Auth.Issuers)
	c.budgets(cfg.Budgets)
	c.traffic(cfg)
	if c.fault != nil {
		return
	}
	c.doubtVariables(cfg)
	stored, err := jsontext.Marshal(cfg)
	if err != nil {
		c.failf(nil, "the config cannot be written as JSON: %v", err)
	} else if len(stored) > maxStoredBytes {
		c.failf(nil, "the config is larger than the limit of 5 MiB")
		c.fault.code = protocol.CodeTooLarge
	}
}

// eachNamed checks each item of a list, and refuses two items with the same name.
func eachNamed[T any](
	c *checker, list path, noun, nameKey string, items []T, check func(path, *T), nameOf func(*T) string,
) {
	seen := make(map[string]int, len(items))
	for i := 0; i < len(items) && c.fault == nil; i++ {
		at := list.item(i)
		item := &items[i]
		if nameOf(item) != "" {
			c.owner = ownerName(noun, nameOf(item))
		}
		check(at, item)
		name := nameOf(item) // The check may have trimmed it.
		if first, taken := seen[name]; taken {
			c.failf(at.key(nameKey), "is a duplicate: %s has the same %s", list.item(first), nameKey)
		}
		seen[name] = i
		c.owner = ""
	}
}

func (c *checker) router(at path, r *protocol.RouterConfig) {
	oneOf(c, at.key("strategy"), &r.Strategy, Strategies)
	c.duration(at.key("default_timeout"), r.DefaultTimeout, protocol.MaxAgentTimeout)
	c.duration(at.key("connect_timeout"), r.ConnectTimeout, protocol.MaxAgentTimeout)
	c.duration(at.key("chain_timeout"), r.ChainTimeout, protocol.MaxTaskTimeout)
	c.duration(at.key("task_timeout"), r.TaskTimeout, protocol.MaxTaskTimeout)
	c.duration(at.key("task_retention"), r.TaskRetention, 365*day)
	c.retentionUnit(at.key("task_retention"))
	inRange(c, at.key("retry_delay"), valueOr(r.RetryDelay, 0), 0, 3600)
	inRange(c, at.key("max_depth"), r.MaxDepth, 0, 100)
	inRange(c, at.key("max_tree_tasks"), r.MaxTreeTasks, 0, 1_000_000)
	inRange(c, at.key("max_retries"), valueOr(r.MaxRetries, 0), 0, 100)
	inRange(c, at.key("async_max_attempts"), r.AsyncMaxAttempts, 0, 100)
	inRange(c, at.key("context_quota"), r.ContextQuota, 0, protocol.MaxEnvelopeBytes)
	inRange(c, at.key("intent_threshold"), valueOr(r.IntentThreshold, 0), 0, 1)
	if !r.DefaultTarget.IsZero() {
		c.target(at.key("default_target"), r.DefaultTarget)
	}
	if r.Classifier != "" {
		c.id(at.key("classifier"), r.Classifier)
	}
	if r.Summarizer != "" {
		c.id(at.key("summarizer"), r.Summarizer)
	}
	if r.Embeddings != nil {
		c.embeddings(at.key("embeddings"), r.Embeddings)
	}
	for _, producer := range slices.Sorted(maps.Keys(r.Producers)) {
		c.name(at.key("producers", producer), producer)
		c.doubtNames(at.key("producers", producer), r.Producers[producer])
		for i, sender := range r.Producers[producer] {
			c.name(at.key("producers", producer).item(i), sender)
		}
	}
}

func (c *checker) embeddings(at path, e *protocol.Embeddings) {
	oneOf(c, at.key("provider"), &e.Provider, []string{"openai", "bedrock"})
	if e.Provider != "bedrock" || e.Endpoint != "" {
		c.url(at.key("endpoint"), &e.Endpoint)
	}
	c.headers(at.key("headers"), e.Headers)
	inRange(c, at.key("threshold"), valueOr(e.Threshold, 0), 0, 1)
}

// cleanExamples drops the blank examples, and counts the rest towards the limit for the whole config.
func (c *checker) cleanExamples(at path, examples []string) []string {
	examples = slices.DeleteFunc(examples, func(text string) bool { return strings.TrimSpace(text) == "" })
	c.doubtExamples(at, examples)
	c.examples += len(examples)
	c.limit(at, c.examples, protocol.MaxExamples, "examples")
	return examples
}

// duration checks a length of time. Zero passes, because it selects the default.
func (c *checker) duration(at path, value, most protocol.Seconds) {
	if value != 0 {
		inRange(c, at, value, 0.001, most)
	}
}

// retentionUnit refuses "3M". It may well mean months, and tasks would be deleted after three minutes.
func (c *checker) retentionUnit(at path) {
	if written := c.root.find(at); written != nil && strings.HasSuffix(strings.TrimSpace(written.text), "M") {
		c.failf(at, "%.64q could be minutes or months; write min, or a number of days such as 90d", written.text)
	}
}

func inRange[T ~int | ~float64](c *checker, at path, value, least, most T) {
	valid := least <= value && value <= most // false for NaN
	if !valid {
		plain := func(n T) string { return strconv.FormatFloat(float64(n), 'f', -1, 64) }
		c.failf(at, "is %v, and must be between %s and %s", value, plain(least), plain(most))
	}
}

// oneOf converts a word to lower case, and checks that it is empty or one of the known words.
func oneOf[T ~string](c *checker, at path, value *T, known []string) {
	word := strings.ToLower(strings.TrimSpace(string(*value)))
	if word != "" && !slices.Contains(known, word) {
		c.failf(at, "unknown value %.64q; %s", string(*value), suggest(word, known))
	}
	*value = T(word)
}
