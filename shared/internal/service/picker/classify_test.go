package picker_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
)

const classifiedShop = `
router: {classifier: oracle, default_target: desk}
intents: {orders: {description: Where a parcel is}}
rules: [{name: law, match: {labels: {capability: legal}}, target: desk}]
agents:
  - {id: oracle, endpoint: "http://oracle.test", capabilities: [classifying]}
  - {id: desk, endpoint: "http://desk.test", capabilities: [orders, refunds], description: The front desk}
`

func TestAnIntentIsDescribedByTheConfigOrElseByItsAgent(t *testing.T) {
	servicetest.Run(t, classifiedShop, func(t *testing.T, r *servicetest.Router) {
		explain(t, r, auth.Anonymous, "")

		question := gjson.ParseBytes(r.Calls(delivery.Work)[0].Envelope.Payload)
		assert.JSONEq(t, `["orders", "refunds"]`, question.Get("intents").Raw)
		assert.JSONEq(
			t,
			`{"orders": "Where a parcel is", "refunds": "The front desk"}`,
			question.Get("descriptions").Raw,
		)
	})
}

func TestOnlyAnAnswerThatCannotBeUsedFallsBack(t *testing.T) {
	servicetest.Run(t, classifiedShop, func(t *testing.T, r *servicetest.Router) {
		for reply, want := range map[string]struct {
			intent    string
			fallsBack bool
		}{
			`{"answer":"Refunds."}`:                 {intent: "refunds"},
			`{"answer":"none"}`:                     {},
			`{"answer":"{\"intent\":\"legal\"}"}`:   {intent: "legal"},
			`{"intent":"weather"}`:                  {intent: "weather"},
			`{"answer":"{\"intent\":\"weather\"}"}`: {fallsBack: true},
			`{"answer":"orders or refunds"}`:        {fallsBack: true},
		} {
			r.OnCall = servicetest.Says(reply)
			explanation := explain(t, r, auth.Anonymous, "")
			assert.Equal(t, want.intent, explanation.Intent, reply)
			assert.Equal(t, want.fallsBack, strings.Contains(explanation.Reason, "built-in"), reply)
		}
	})
}
