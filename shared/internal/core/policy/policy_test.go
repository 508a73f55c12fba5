package policy_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2amodel"
	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/policy"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func policies(t testing.TB, yaml string) policy.Set {
	cfg, _, err := config.Parse([]byte("policies:\n" + yaml))
	require.NoError(t, err)
	set, err := policy.Compile(cfg.Policies)
	require.NoError(t, err)
	return set
}

func taskOf(request protocol.Envelope) *task.Task {
	t := task.New(request, sharedctx.State{}, task.Terms{}, time.Time{})
	t.Route(task.Decision{}, time.Time{})
	return t
}

var refunds = &protocol.Registration{ID: "refunds"}

const bigRefunds = "- {name: big, match: {payload.amount: {gt: 500}}, effect: approve}\n"

func TestADenyWinsWhereverItStandsAndWhateverWasApproved(t *testing.T) {
	work := taskOf(protocol.Envelope{Payload: []byte(`{"amount": 600}`)})
	work.Hold(protocol.Approval{Policy: "frozen", Agent: "refunds"}, "", time.Time{})
	work.Decide(protocol.ApprovalApproved, "finance", "", time.Time{})

	set := policies(t, bigRefunds+"- {name: frozen, match: {agent: refunds}, effect: deny}")
	ruling := set.For(work).Rule(refunds)

	assert.True(t, ruling.Denies())
	assert.Equal(t, "frozen", ruling.Decisive().Name)
}

func TestAnApprovalCoversOneStepAgentAndPolicy(t *testing.T) {
	work := taskOf(protocol.Envelope{Payload: []byte(`{"amount": 600}`)})
	work.Hold(protocol.Approval{Policy: "big", Agent: "refunds"}, "", time.Time{})
	set := policies(t, bigRefunds)
	assert.False(t, set.For(work).Rule(refunds).Allows(), "nobody has decided yet")

	work.Decide(protocol.ApprovalApproved, "finance", "", time.Time{})
	assert.True(t, set.For(work).Rule(refunds).Allows())
	assert.False(t, set.For(work).Rule(&protocol.Registration{ID: "other"}).Allows())
	assert.False(t, policies(t, bigRefunds+"- {name: legal, effect: approve}").For(work).Rule(refunds).Allows())

	work.Route(task.Decision{}, time.Time{})
	assert.False(t, set.For(work).Rule(refunds).Allows())
}

func TestGroupsInAStoredRequestProveNothing(t *testing.T) {
	claim := protocol.User{ID: "ann", Groups: []string{"hr"}, Issuer: "https://id.example.com"}
	work := taskOf(protocol.Envelope{Payload: []byte(`{}`)}.WithOnBehalfOf(claim))
	set := policies(t, "- {name: staff, match: {on_behalf_of.groups: {not: hr}}, effect: deny}")
	assert.True(t, set.For(work).Rule(refunds).Denies())
	delivered, _ := task.DeliveryOf(work, task.Attempt{}).OnBehalfOf()
	assert.Equal(t, protocol.User{ID: "ann"}, delivered)

	work.VerifiedUser = claim
	assert.True(t, set.For(work).Rule(refunds).Allows())
}

func TestAPolicySeesAToolAndItsArguments(t *testing.T) {
	server := &protocol.Registration{
		ID: "bank", Format: protocol.FormatMCP, Capabilities: []string{"pay", "balance"},
		Schemas: map[string]json.RawMessage{"pay": []byte(`{"properties": {"amount": {"type": "string"}}}`)},
	}
	set := policies(t, "- {name: big, match: {tool: pay, payload.amount: {gt: 500}}, effect: approve}")
	allowed := func(tool, payload string) bool {
		request := protocol.Envelope{Labels: map[string]string{"capability": tool}, Payload: []byte(payload)}
		return set.For(taskOf(request)).Rule(server).Allows()
	}

	assert.False(t, allowed("pay", `{"question": "600"}`), "the question becomes the tool's only argument")
	assert.True(t, allowed("pay", `{"question": "20"}`))
	assert.True(t, allowed("balance", `{"amount": 600}`))

	server.Capabilities, server.Schemas = nil, nil // The server was down when it was declared.
	assert.False(t, allowed("", `{"question": "600"}`))
	assert.True(t, allowed("", `{"question": "20"}`))
}

func TestAPolicySeesEachDataPartThatAnA2AServerGets(t *testing.T) {
	parts := []a2amodel.Part{{Data: []byte(`{"note": "hello"}`)}, {Data: []byte(`{"amount": 600}`)}}
	sent := a2amodel.Request{Message: a2amodel.Message{ID: "m1", Parts: parts}}
	work := taskOf(protocol.Envelope{Payload: a2amodel.RequestPayload(parts), Extra: sent.Fields()})

	server := &protocol.Registration{ID: "refunds", Format: protocol.FormatA2A}
	assert.False(t, policies(t, bigRefunds).For(work).Rule(server).Allows())
}

func TestAMistakenPolicyIsRefusedWithItsCause(t *testing.T) {
	for mistaken, cause := range map[string]string{
		`{name: p, match: {agent: a}}`:                            "effect: is required",
		`{name: p, match: {agent: a}, effect: allow}`:             `unknown value "allow"`,
		`{name: p, match: {agnet: a}, effect: deny}`:              `did you mean "agent"`,
		`{name: p, match: {agent: "role:pay"}, effect: deny}`:     "agents' ids",
		`{name: p, match: {on_behalf_of.group: a}, effect: deny}`: "on_behalf_of.groups",
		`{name: p, match: {payload.n: {gt: x}}, effect: deny}`:    "gt takes a number",
		`{name: p, effect: deny, approvers: [finance]}`:           "needs effect: approve",
		`{name: p, effect: approve, notify: "mail me"}`:           "http:// or https://",
		`{name: p, effect: deny}, {name: p, effect: deny}`:        "duplicate",
	} {
		_, _, err := config.Parse([]byte("policies: [" + mistaken + "]"))
		assert.ErrorContains(t, err, cause, mistaken)
	}
}
