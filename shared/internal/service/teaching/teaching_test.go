package teaching_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/teaching"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const shop = `
agents:
  - {id: tracker, endpoint: "http://tracker.test", capabilities: [orders], examples: {orders: [track my delivery]}}
  - {id: cashier, endpoint: "http://cashier.test", capabilities: [refunds], headers: {Authorization: Bearer secret}}
intents:
  orders: {examples: [where is my order, send it back]}
  refunds: {description: Money back, examples: [I want a refund]}
rules:
  - {name: legal, match: {labels.capability: complaints}, target: cashier}`

func teach(t *testing.T, r *servicetest.Router, intent string, examples ...string) protocol.Applied {
	t.Helper()
	applied, err := r.Teacher.Teach(t.Context(), teaching.Lesson{Intent: intent, Examples: examples})
	require.NoError(t, err)
	return applied
}

func stored(t *testing.T, r *servicetest.Router) protocol.Config {
	t.Helper()
	cfg, err := r.Configs.Fresh(t.Context())
	require.NoError(t, err)
	return cfg.Config
}

func targetOf(t *testing.T, r *servicetest.Router, text string) string {
	t.Helper()
	explanation, err := r.Intake.Explain(t.Context(), auth.Anonymous, protocol.Envelope{Payload: jsontext.Raw(text)})
	require.NoError(t, err)
	return explanation.Target
}

func TestATaughtPhraseIsRoutedAtOnceAndTheRestOfTheConfigStays(t *testing.T) {
	servicetest.Run(t, shop, func(t *testing.T, r *servicetest.Router) {
		require.Empty(t, targetOf(t, r, "reimburse the purchase"))
		applied := teach(t, r, "refunds", " reimburse  the\npurchase", "", "Reimburse the purchase", "i want a REFUND")

		assert.Equal(t, "cashier", targetOf(t, r, "reimburse the purchase"))
		assert.Equal(t, int64(2), applied.Version)
		assert.Equal(t, []string{`"refunds" already has 1 of these examples`}, applied.Warnings)
		want := protocol.Intent{
			Description: "Money back",
			Examples:    []string{"I want a refund", "reimburse the purchase"},
		}
		assert.Equal(t, want, stored(t, r).Intents["refunds"])
		assert.Equal(t, "Bearer secret", stored(t, r).Agents[1].Headers["Authorization"])
	})
}

func TestALessonWithNothingNewMakesNoVersion(t *testing.T) {
	servicetest.Run(t, shop, func(t *testing.T, r *servicetest.Router) {
		applied := teach(t, r, "refunds", "I want a refund")
		assert.Equal(t, int64(1), applied.Version)
		assert.Empty(t, applied.Diff)
		assert.Equal(t, int64(1), stored(t, r).Version)
	})
}

func TestAnotherIntentsExampleMovesUnlessAnAgentGivesIt(t *testing.T) {
	servicetest.Run(t, shop, func(t *testing.T, r *servicetest.Router) {
		applied := teach(t, r, "refunds", "Send it back", "track my delivery")
		assert.Equal(t, []string{
			`the example "send it back" moves from "orders" to "refunds"`,
			`agent tracker gives "track my delivery" as an example of "orders", so it may still go there`,
		}, applied.Warnings)
		assert.Equal(t, []string{"where is my order"}, stored(t, r).Intents["orders"].Examples)
		assert.Equal(t, "cashier", targetOf(t, r, "send it back"))
	})
}

func TestANewIntentGetsAWarningUnlessAnAgentOrARuleServesIt(t *testing.T) {
	servicetest.Run(t, shop, func(t *testing.T, r *servicetest.Router) {
		assert.Empty(t, teach(t, r, "complaints", "I will sue you").Warnings)
		warnings := teach(t, r, "jokes", "tell me a joke").Warnings
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], `no agent has the capability "jokes"`)
		assert.Equal(t, []string{"tell me a joke"}, stored(t, r).Intents["jokes"].Examples)
	})
}

func TestMovingManyExamplesGivesFewWarnings(t *testing.T) {
	servicetest.Run(t, shop, func(t *testing.T, r *servicetest.Router) {
		var examples []string
		for i := range 30 {
			examples = append(examples, fmt.Sprint("parcel ", i))
		}
		teach(t, r, "orders", examples...)
		warnings := teach(t, r, "refunds", examples...).Warnings
		require.Len(t, warnings, 11)
		assert.Contains(t, warnings[10], "20 more")
	})
}

func TestTwoInstancesThatTeachAtOnceBothSucceed(t *testing.T) {
	servicetest.Run(t, shop, func(t *testing.T, r *servicetest.Router) {
		r.OnPut = func(_ store.Record, write func() error) error {
			r.OnPut = nil
			lesson := teaching.Lesson{Intent: "refunds", Examples: []string{"first"}}
			_, err := service.New(r.Options).Teacher.Teach(t.Context(), lesson)
			require.NoError(t, err)
			return write()
		}
		assert.Equal(t, int64(3), teach(t, r, "refunds", "second").Version)
		assert.Equal(t, []string{"I want a refund", "first", "second"}, stored(t, r).Intents["refunds"].Examples)
	})
}
