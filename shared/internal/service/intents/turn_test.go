package intents

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func aboutOrders(text string) topic.Turn {
	last := topic.Exchange{Text: "where is my order", Answer: "It has shipped.", Intent: "orders"}
	return topic.Turn{Text: text, Ongoing: true, Intent: "orders", Earlier: []topic.Exchange{last}}
}

func (w *world) classifyTurn(turn topic.Turn, settings protocol.RouterConfig) Result {
	w.Helper()
	service, _ := w.instance()
	result, err := service.ClassifyTurn(w.Context(), turn, settings)
	require.NoError(w, err)
	return result
}

func TestAFirstTurnIsClassifiedAlone(t *testing.T) {
	w := newWorld(t)
	w.train(both, nil)
	result := w.classifyTurn(topic.Turn{Text: "I want a refund"}, protocol.RouterConfig{})
	assert.Equal(t, "refunds", result.Intent)
	assert.Zero(t, result.Topic)
}

func TestATurnStaysWhileThereAreNoExamples(t *testing.T) {
	verdict := newWorld(t).classifyTurn(aboutOrders("I want a refund"), protocol.RouterConfig{}).Topic
	assert.True(t, verdict.Stays())
	assert.NotEmpty(t, verdict.Reason)
}

func TestTheIntentThresholdHoldsForAChangeOfTopic(t *testing.T) {
	w, turn := newWorld(t), aboutOrders("I want a refund")
	w.train(both, nil)
	assert.Equal(t, "refunds", w.classifyTurn(turn, protocol.RouterConfig{}).Topic.Opens.Intent)
	assert.True(t, w.classifyTurn(turn, protocol.RouterConfig{IntentThreshold: new(0.999)}).Topic.Stays())
}

func TestAGivenModelJudgesAsTheStoredOneDoes(t *testing.T) {
	w, settings := newWorld(t), protocol.RouterConfig{}
	w.train(both, nil)
	model, err := classify.Train(t.Context(), both)
	require.NoError(t, err)
	for _, turn := range []topic.Turn{aboutOrders("thanks"), aboutOrders("I want a refund"), {Text: "a refund"}} {
		assert.Equal(t, w.classifyTurn(turn, settings), TurnByModel(model, turn, settings))
	}
}

func TestEmbeddingsFindAChangeOfTopicInOneCall(t *testing.T) {
	turn := aboutOrders("now I need my money back")
	for name, cfg := range map[string]*protocol.Embeddings{"joined": {}, "cosine": {Threshold: new(0.15)}} {
		t.Run(name, func(t *testing.T) {
			w, settings := newWorld(t), protocol.RouterConfig{Embeddings: cfg}
			w.train(both, cfg)
			require.True(t, w.classifyTurn(turn, protocol.RouterConfig{}).Topic.Stays(), "the words must not be enough")
			w.embedder.texts = nil
			result := w.classifyTurn(turn, settings)
			assert.Equal(t, protocol.IntentScore{Intent: "refunds", Score: result.Score}, result.Topic.Opens)
			assert.Equal(t, []string{turn.Text}, w.embedder.texts)
		})
	}
}

func TestALowCosineThresholdOpensNoTopicByItself(t *testing.T) {
	w, cfg := newWorld(t), &protocol.Embeddings{Threshold: new(0.15)}
	w.train(both, cfg)
	turn := topic.Turn{Text: "now I need a poem", Ongoing: true, Intent: "refunds"}
	result := w.classifyTurn(turn, protocol.RouterConfig{Embeddings: cfg})
	assert.Equal(t, "orders", result.Intent)
	assert.True(t, result.Topic.Stays())
}

func TestTheWordsDecideWhenEmbeddingsCannot(t *testing.T) {
	cfg := &protocol.Embeddings{}
	fail := func(context.Context) error { return errUnavailable }
	for name, trouble := range map[string]func(*world){
		"the embedder fails":         func(w *world) { w.embedder.before = fail },
		"the index is the release's": func(w *world) { w.storeAsReleased(both, *cfg) },
	} {
		t.Run(name, func(t *testing.T) {
			w, settings := newWorld(t), protocol.RouterConfig{Embeddings: cfg}
			w.train(both, cfg)
			trouble(w)
			assert.Equal(t, "refunds", w.classifyTurn(aboutOrders("I want a refund"), settings).Topic.Opens.Intent)
			assert.True(t, w.classifyTurn(aboutOrders("Sounds good, thanks"), settings).Topic.Stays())
		})
	}
}
