package picker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const quoters = `
agents:
  - {id: cheap, endpoint: "http://cheap.test", capabilities: [quote], cost: 1, weight: 1}
  - {id: dear, endpoint: "http://dear.test", capabilities: [quote], cost: 9, weight: 2}
  - {id: spare, endpoint: "http://spare.test"}
`

func route(t *testing.T, r *servicetest.Router, request protocol.Envelope) protocol.Envelope {
	t.Helper()
	answer, err := r.Intake.Route(t.Context(), auth.Anonymous, request)
	require.NoError(t, err)
	return answer.Envelope
}

func explain(t *testing.T, r *servicetest.Router, by auth.Principal, receiver string) protocol.Explanation {
	t.Helper()
	explanation, err := r.Intake.Explain(t.Context(), by, servicetest.Request(receiver))
	require.NoError(t, err)
	return explanation
}

func called(r *servicetest.Router) (ids []string) {
	for _, call := range r.Calls(delivery.Work) {
		ids = append(ids, call.Agent.ID)
	}
	return ids
}

func fault(t *testing.T, r *servicetest.Router, id string) {
	t.Helper()
	beat := protocol.Heartbeat{ID: id, Status: protocol.HealthFault, Detail: "disk full"}
	_, err := r.Agents.Heartbeat(t.Context(), auth.Anonymous, beat)
	require.NoError(t, err)
}

func TestEveryAgentOfTheTargetIsTriedBeforeAFallbackAndNoneTwiceBeforeThat(t *testing.T) {
	const config = quoters + `
router: {strategy: cheapest, max_retries: 3}
rules: [{name: all, target: "role:quote", fallback: [spare]}]`
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = servicetest.Says(`{"status":"failed","retryable":true}`)
		route(t, r, servicetest.Request(""))

		assert.Equal(t, []string{"cheap", "dear", "spare", "cheap"}, called(r))
	})
}

func TestARoundRobinFollowsTheWeightsAndExplainingTakesNoTurn(t *testing.T) {
	servicetest.Run(t, quoters+"router: {strategy: weighted_round_robin}", func(t *testing.T, r *servicetest.Router) {
		for range 3 {
			foreseen := explain(t, r, auth.Anonymous, "role:quote").Target
			assert.Equal(t, foreseen, route(t, r, servicetest.Request("role:quote")).Sender)
		}
		assert.ElementsMatch(t, []string{"cheap", "dear", "dear"}, called(r))
	})
}

func TestAClientsScopeHidesTheAgentsOutsideIt(t *testing.T) {
	servicetest.Run(t, quoters+"router: {strategy: cheapest}", func(t *testing.T, r *servicetest.Router) {
		client := auth.Principal{Name: "shop", Role: protocol.RoleClient, Scope: task.Scope{IDs: []string{"dear"}}}
		assert.Equal(t, "dear", explain(t, r, client, "role:quote").Target)

		_, err := r.Intake.Route(t.Context(), client, servicetest.Request("cheap"))
		assert.Equal(t, protocol.CodeForbidden, protocol.CodeOf(err))
	})
}

func TestARefusalSaysWhyEachAgentIsDown(t *testing.T) {
	servicetest.Run(t, quoters, func(t *testing.T, r *servicetest.Router) {
		fault(t, r, "cheap")
		fault(t, r, "dear")
		_, err := r.Intake.Route(t.Context(), auth.Anonymous, servicetest.Request("role:quote"))

		assert.Equal(t, protocol.CodeAgentUnavailable, protocol.CodeOf(err))
		assert.ErrorContains(t, err, "cheap is faulted: disk full; dear is faulted: disk full")
	})
}

func TestBeforeItRefusesThePickerLooksPastItsCaches(t *testing.T) {
	servicetest.Run(t, quoters, func(t *testing.T, r *servicetest.Router) {
		require.NotNil(t, explain(t, r, auth.Anonymous, "").Error)
		elsewhere := service.New(r.Options)
		_, err := elsewhere.ConfigEditor.ApplyFile(t.Context(), []byte(quoters+"router: {default_target: spare}"), "")
		require.NoError(t, err)
		assert.Equal(t, "spare", explain(t, r, auth.Anonymous, "").Target)

		fault(t, r, "spare")
		recovered := protocol.Heartbeat{ID: "spare", Status: protocol.HealthOK}
		_, err = elsewhere.Agents.Heartbeat(t.Context(), auth.Anonymous, recovered)
		require.NoError(t, err)
		assert.Nil(t, explain(t, r, auth.Anonymous, "").Error)
	})
}

func TestASchemaHoldsARequestToItsAgentButNotAPreprocessingStep(t *testing.T) {
	const config = `
agents:
  - {id: strict, endpoint: "http://strict.test", capabilities: [quote], schemas: {quote: {type: object}}}
  - {id: spare, endpoint: "http://spare.test"}
rules: [{name: clean, action: {type: preprocess, target: strict}}]
router: {default_target: spare}`
	servicetest.Run(t, config, func(t *testing.T, r *servicetest.Router) {
		_, err := r.Intake.Route(t.Context(), auth.Anonymous, servicetest.Request("strict"))
		assert.Equal(t, protocol.CodeInvalidParams, protocol.CodeOf(err))

		route(t, r, servicetest.Request(""))
		assert.Equal(t, []string{"strict", "spare"}, called(r))
	})
}

func TestAFanOutAsksEachOnlineAgentOnceAndListsATargetThatHasNone(t *testing.T) {
	const rule = `rules: [{name: all, action: {type: fanout, targets: ["role:quote", dear, "role:nobody"]}}]`
	servicetest.Run(t, quoters+rule, func(t *testing.T, r *servicetest.Router) {
		fault(t, r, "cheap")
		assert.Equal(t, []string{"dear", "role:nobody"}, explain(t, r, auth.Anonymous, "").Targets)
	})
}

func TestAClassifierAgentsVerdictCountsOnlyIfItIsSureAndReadable(t *testing.T) {
	const router = "router: {classifier: spare, default_target: dear}"
	servicetest.Run(t, quoters+router, func(t *testing.T, r *servicetest.Router) {
		for verdict, want := range map[string]protocol.Stage{
			`{"intent":"quote"}`:                   protocol.StageSemantic,
			`{"intent":"quote","confidence":0.5}`:  protocol.StageSemantic,
			`{"answer":"{\"intent\":\"quote\"}"}`:  protocol.StageSemantic,
			`{"intent":"quote","confidence":0.49}`: protocol.StageDefault,
			`{"answer":"a quote, I think"}`:        protocol.StageDefault,
		} {
			r.OnCall = servicetest.Says(verdict)
			assert.Equal(t, want, explain(t, r, auth.Anonymous, "").Stage, verdict)
		}
	})
}
