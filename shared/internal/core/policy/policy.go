// Package policy decides whether a task may call an agent: at once, once a person has approved, or not at all.
package policy

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/toolcall"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Set is a config's policies, compiled. It is safe for concurrent use.
type Set struct {
	all   []compiled
	sieve *match.Sieve
}

type compiled struct {
	*protocol.Policy
	match *match.Strict
}

// Compile keeps the slice, which must not change afterwards.
func Compile(policies []protocol.Policy) (Set, error) {
	if len(policies) == 0 {
		return Set{}, nil
	}
	var set Set
	var matches []*match.Strict
	for i := range policies {
		strict, err := match.NewStrict(policies[i].Match)
		if err != nil {
			return Set{}, fmt.Errorf("policy %q: %w", policies[i].Name, err)
		}
		set.all = append(set.all, compiled{&policies[i], strict})
		matches = append(matches, strict)
	}
	set.sieve = match.NewSieve(matches)
	return set, nil
}

// IsEmpty reports whether there are no policies.
func (s Set) IsEmpty() bool { return len(s.all) == 0 }

// Check holds one step of one task to the policies, for any number of agents. It belongs to one goroutine.
type Check struct {
	policies Set
	message  protocol.Envelope
	role     string
	user     protocol.User
	granted  task.Approvals
	// verdicts spares a role of many agents reading the payload again for each. It is in the policies' order.
	verdicts []knownVerdict
}

type knownVerdict struct {
	match.Verdict
	known bool
}

// For begins the check of a task's current step.
func (s Set) For(t *task.Task) *Check {
	return &Check{
		policies: s, message: t.Message(), role: t.Step().Action.Target.Role, user: t.EndUser(), granted: t.Granted(),
		verdicts: make([]knownVerdict, len(s.all)),
	}
}

// Approved reports whether a person has approved this step's call to an agent.
func (c *Check) Approved(agent string) bool {
	return slices.ContainsFunc(c.granted, func(a task.Approval) bool { return a.Agent == agent })
}

// Rule finds the policies that stand in the way of calling an agent.
func (c *Check) Rule(agent *protocol.Registration) Ruling {
	facts := match.Facts{Agent: agent.ID, User: c.user}
	if agent.Format == protocol.FormatMCP {
		facts.Tool, facts.AnyTool = c.toolOf(agent), len(agent.Capabilities) == 0
	}
	var payload *reading
	var ruling Ruling
	for i, policy := range c.policies.all {
		if !policy.match.Concerns(facts) || c.satisfied(policy.Policy, agent.ID) {
			continue
		}
		if payload == nil { // Reading it is needless if no policy concerns the agent.
			payload = c.read(agent, facts.Tool)
		}
		if verdict := c.test(i, payload); verdict.Matches {
			ruling = append(ruling, Finding{Policy: policy.Policy, Agent: agent.ID, Doubt: verdict.Doubt})
		}
	}
	if payload != nil {
		payload.Close()
	}
	return ruling
}

// reading is the message as one agent would get it.
type reading struct {
	*match.Sifting
	otherForms match.Forms
}

func (c *Check) read(agent *protocol.Registration, tool string) *reading {
	forms := c.otherForms(agent, tool)
	return &reading{Sifting: c.policies.sieve.Sift(&c.message, forms), otherForms: forms}
}

// toolOf is empty for a request that names no tool, which is refused for that reason.
func (c *Check) toolOf(server *protocol.Registration) string {
	tool, _ := toolcall.Choose(server, c.role, c.message)
	return tool
}

// otherForms gives what an agent's adapter makes of the payload.
func (c *Check) otherForms(agent *protocol.Registration, tool string) (forms match.Forms) {
	switch agent.Format {
	case protocol.FormatMCP:
		if arguments, err := toolcall.Arguments(agent.Schemas[tool], c.message.Payload); err == nil {
			forms.Documents = append(forms.Documents, arguments)
		}
		if !toolcall.Known(agent, tool) {
			// The adapter will ask the server which argument takes the question.
			forms.Unnamed = gjson.GetBytes(c.message.Payload, "question")
		}
	case protocol.FormatA2A:
		if request, found := a2amodel.RequestOf(c.message); found && request.Says(c.message.Payload) {
			for _, part := range request.Message.Parts {
				forms.Documents = append(forms.Documents, part.Data)
			}
		}
	}
	return forms
}

func (c *Check) satisfied(policy *protocol.Policy, agent string) bool {
	covers := func(a task.Approval) bool { return a.Policy == policy.Name && a.Agent == agent }
	return policy.Effect == protocol.EffectApprove && slices.ContainsFunc(c.granted, covers)
}

// test takes a policy by its position.
func (c *Check) test(i int, payload *reading) (verdict match.Verdict) {
	sameForAll := payload.otherForms.IsZero()
	if sameForAll && c.verdicts[i].known {
		return c.verdicts[i].Verdict
	}
	if strict := c.policies.all[i].match; !payload.RulesOut(strict) {
		verdict = strict.Test(&c.message, payload.otherForms)
	}
	if sameForAll {
		c.verdicts[i] = knownVerdict{Verdict: verdict, known: true}
	}
	return verdict
}
