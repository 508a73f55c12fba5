package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Every call is held to every policy, and a held task keeps a copy of its policy's message and approvers.
const (
	maxPolicies           = 1000
	maxApprovers          = 100
	maxPolicyMessageBytes = 1000
)

var effects = []string{string(protocol.EffectDeny), string(protocol.EffectApprove)}

func (c *checker) policies(policies []protocol.Policy, issuers []protocol.Issuer) {
	at := path{"policies"}
	c.limit(at, len(policies), maxPolicies, "policies")
	eachNamed(c, at, "policy", "name", policies, c.policy, func(p *protocol.Policy) string { return p.Name })
	for i, p := range policies {
		if len(issuers) > 1 && p.Match["on_behalf_of.groups"] != nil && p.Match["on_behalf_of.issuer"] == nil {
			c.warnf(at.item(i).key("match", "on_behalf_of.groups"),
				"policy %q takes the groups of any issuer; add a policy on on_behalf_of.issuer", p.Name)
		}
	}
}

func (c *checker) policy(at path, p *protocol.Policy) {
	p.Name = strings.TrimSpace(p.Name)
	c.name(at.key("name"), p.Name)
	c.policyMatch(at.key("match"), p)
	c.doubtMatch(at.key("match"), p.Match)
	c.limit(at.key("message"), len(p.Message), maxPolicyMessageBytes, "bytes")
	oneOf(c, at.key("effect"), &p.Effect, effects)
	switch {
	case p.Effect == "":
		c.failf(at.key("effect"), "is required: deny or approve")
	case p.Effect == protocol.EffectApprove:
		c.approval(at, p)
	case len(p.Approvers) > 0:
		c.failf(at.key("approvers"), "needs effect: approve; nobody can overrule a deny")
	case p.Notify != "":
		c.failf(at.key("notify"), "needs effect: approve")
	}
}

func (c *checker) policyMatch(at path, p *protocol.Policy) {
	_, err := match.NewStrict(p.Match)
	fault, _ := errors.AsType[*match.KeyError](err)
	switch {
	case errors.Is(err, match.ErrUnknownKey) && strings.HasPrefix(fault.Key, "on_behalf_of"):
		c.failf(at.key(fault.Key), "unknown key; write on_behalf_of.id, on_behalf_of.groups or on_behalf_of.issuer")
	case err != nil:
		c.matchFault(at, p.Match, fault, slices.Concat(matchKeys, match.FactKeys))
	case len(p.Match) == 0:
		c.warnf(at, "policy %q has no match, so it applies to every call", p.Name)
	case p.Match["on_behalf_of.id"] != nil && p.Match["on_behalf_of.issuer"] == nil:
		c.warnf(
			at.key("on_behalf_of.id"),
			"policy %q matches on_behalf_of.id, which any key may state; only groups and issuer prove a sign-in",
			p.Name,
		)
	}
}

func (c *checker) approval(at path, p *protocol.Policy) {
	c.limit(at.key("approvers"), len(p.Approvers), maxApprovers, "approvers")
	for i := range p.Approvers {
		p.Approvers[i] = strings.TrimSpace(p.Approvers[i])
		c.name(at.key("approvers").item(i), p.Approvers[i])
	}
	c.doubtNames(at.key("approvers"), p.Approvers)
	if p.Notify != "" {
		c.url(at.key("notify"), &p.Notify)
	}
}
