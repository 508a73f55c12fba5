package policy_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/policy"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func FuzzAPolicyStopsWhatAnAgentWouldReadAsMatching(f *testing.F) {
	for _, seed := range []string{
		`{"amount":600}`, `{"amount":1,"amount":6e2}`, `{"AMOUNT":"600"}`, `{"\u0061mount":500.5}`, `{"amount":5}`,
		`{"order":{"kind":"refund"}}`, `{"order":{"kind":"sale"},"Order":{"Kind":"refund"}}`,
	} {
		f.Add(seed)
	}
	set, err := policy.Compile([]protocol.Policy{
		{Name: "big", Effect: protocol.EffectDeny, Match: protocol.Match{"payload.amount": []byte(`{"gt":500}`)}},
		{Name: "back", Effect: protocol.EffectDeny, Match: protocol.Match{"payload.order.kind": []byte(`"refund"`)}},
	})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, payload string) {
		request, err := protocol.ParseEnvelope([]byte(`{"payload":` + payload + `}`))
		if err != nil {
			return
		}
		var read struct {
			Amount json.Number
			Order  struct{ Kind string }
		}
		_ = json.Unmarshal(request.Payload, &read) // It goes on past a member of another type.
		amount, _ := read.Amount.Float64()
		if amount > 500 || read.Order.Kind == "refund" {
			require.True(t, set.For(taskOf(request)).Rule(refunds).Denies())
		}
	})
}
