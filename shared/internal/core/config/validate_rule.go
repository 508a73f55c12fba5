package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// MaxBranches is the most agents that one fan-out can reach.
	MaxBranches = 64
	// maxTargets bounds the targets of a fan-out and a list of fallbacks, because a task records each of them.
	maxTargets = 100
)

// actionKeys lists the keys that each type of action reads. Other keys are refused, as they would have no effect.
var actionKeys = map[protocol.ActionType][]string{
	protocol.ActionForward:    {"type", "target", "fallback", "strategy", "set", "min_confidence"},
	protocol.ActionPreprocess: {"type", "target", "fallback", "strategy", "set"},
	protocol.ActionFanout:     {"type", "targets", "wait", "aggregator", "strategy", "set"},
	protocol.ActionReject:     {"type", "message"},
}

var matchKeys = []string{"labels", "sender", "msg_type", "intent", "payload", "metadata", "context"}

func (c *checker) rule(at path, r *protocol.Rule) {
	r.Name = strings.TrimSpace(r.Name)
	c.name(at.key("name"), r.Name)
	if strings.Contains(r.Name, "/") || strings.Trim(r.Name, ".") == "" {
		c.failf(at.key("name"), "is part of the rule's URL, so it cannot hold / or be only dots")
	}
	switch strings.ToLower(strings.TrimRight(r.Name, "0123456789_-. ")) {
	case "", "r", "rule", "route", "test", "tmp", "temp", "new", "new_rule", "规则":
		c.warnf(at.key("name"),
			"rule %q: the name does not say what the rule is for; prefer one like vip_complaints", r.Name)
	}
	c.match(at.key("match"), r.Match)
	c.doubtMatch(at.key("match"), r.Match)
	c.expandShorthand(at, r)
	c.action(at.key("action"), &r.Action)
}

func (c *checker) match(at path, m protocol.Match) {
	if fault, failed := errors.AsType[*match.KeyError](match.Check(m)); failed {
		c.matchFault(at, m, fault, matchKeys)
	}
}

func (c *checker) matchFault(at path, m protocol.Match, fault *match.KeyError, knownKeys []string) {
	root, rest, _ := strings.Cut(fault.Key, ".")
	_, written := m[fault.Key] // It is not if the key is labels.tier and the user wrote labels: {tier: …}.
	switch {
	case errors.Is(fault, match.ErrUnknownKey) && (root == "keywords" || root == "words"):
		c.failf(at.key(fault.Key), `unknown key; did you mean "payload.%s"?`, root)
	case errors.Is(fault, match.ErrUnknownKey) && !slices.Contains(knownKeys, root):
		c.failf(at.key(fault.Key), "unknown key; %s", suggest(root, knownKeys))
	case written:
		c.failf(at.key(fault.Key), "%.300v", fault.Err)
	default:
		c.failf(at.key(root, rest), "%.300v", fault.Err)
	}
}

// expandShorthand moves a target and fallbacks that are written in the rule itself into its action.
func (c *checker) expandShorthand(at path, r *protocol.Rule) {
	if !r.Target.IsZero() {
		if !r.Action.Target.IsZero() {
			c.failf(at.key("target"), "stands both here and in action; keep one")
		}
		r.Action.Target = r.Target
	}
	if len(r.Fallback) > 0 {
		if len(r.Action.Fallback) > 0 {
			c.failf(at.key("fallback"), "stands both here and in action; keep one")
		}
		r.Action.Fallback = r.Fallback
	}
	r.Target = protocol.Target{}
	r.Fallback = nil
}

func (c *checker) action(at path, a *protocol.Action) {
	oneOf(c, at.key("type"), &a.Type, []string{"forward", "preprocess", "fanout", "reject"})
	if a.Type == "" {
		a.Type = protocol.ActionForward
	}
	fields := reflect.ValueOf(a).Elem()
	for i, key := range keysOf(fields.Type()) {
		if !fields.Field(i).IsZero() && !slices.Contains(actionKeys[a.Type], key) {
			c.failf(at.key(key), "does not belong to an action of type %s", a.Type)
		}
	}
	switch a.Type {
	case protocol.ActionForward, protocol.ActionPreprocess:
		c.target(at.key("target"), a.Target)
		c.targets(at.key("fallback"), a.Fallback)
	case protocol.ActionFanout:
		c.fanout(at, a)
	case protocol.ActionReject: // It has no targets.
	}
	oneOf(c, at.key("strategy"), &a.Strategy, Strategies)
	inRange(c, at.key("min_confidence"), a.MinConfidence, 0, 1)
	if a.MinConfidence > 0 && len(a.Fallback) == 0 {
		c.warnf(at.key("min_confidence"), "%s: min_confidence has no fallback to turn to", at)
	}
	oneOf(c, at.key("set", "priority"), &a.Set.Priority, []string{"normal", "high"})
	c.duration(at.key("set", "timeout"), a.Set.Timeout, protocol.MaxTaskTimeout)
	c.labels(at.key("set", "labels"), a.Set.Labels)
	if a.Set.Intent != "" {
		c.name(at.key("set", "intent"), a.Set.Intent)
	}
}

func (c *checker) fanout(at path, a *protocol.Action) {
	if len(a.Targets) == 0 {
		c.failf(at.key("targets"), "a fan-out needs at least one target")
	}
	c.targets(at.key("targets"), a.Targets)
	most := len(a.Targets)
	seen := map[string]bool{}
	for i, target := range a.Targets {
		if seen[target.String()] {
			c.failf(at.key("targets").item(i), "%s is listed twice", target)
			break
		}
		seen[target.String()] = true
		if target.Agent == "" {
			most = MaxBranches // A role or a set of labels may select many agents.
		}
	}
	inRange(c, at.key("wait"), int(a.Wait), 0, most)
	if !a.Aggregator.IsZero() {
		c.target(at.key("aggregator"), a.Aggregator)
	}
}

func (c *checker) targets(at path, targets []protocol.Target) {
	if c.limit(at, len(targets), maxTargets, "targets") {
		for i, target := range targets {
			c.target(at.item(i), target)
		}
	}
}

func (c *checker) target(at path, t protocol.Target) {
	switch {
	case t.IsZero():
		c.failf(at, `is required: an agent id, "role:<capability>" or {labels: {…}}`)
	case len(t.Labels) > 0:
		c.labels(at.key("labels"), t.Labels)
	case t.Role != "":
		c.name(at, t.Role)
	default:
		c.id(at, t.Agent)
	}
}
