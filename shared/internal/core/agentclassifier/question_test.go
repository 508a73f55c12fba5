package agentclassifier_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/agentclassifier"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var (
	descriptions = map[string]string{"refunds": "Money\nback", "orders": ""}
	secondTurn   = topic.Turn{
		Text: "the blue one", Ongoing: true, Intent: "orders", Asked: true,
		Earlier: []topic.Exchange{{Text: "where is it?", Answer: "Which order?", Intent: "orders"}},
	}
)

func TestAQuestionHasTheIntentsAndTheLastTurns(t *testing.T) {
	question := agentclassifier.NewQuestion(protocol.Registration{}, descriptions, secondTurn)
	assert.Contains(t, question.Instructions, `"none"`)
	question.Instructions = ""
	assert.JSONEq(t, `{
		"text": "the blue one", "intents": ["orders", "refunds"], "descriptions": {"refunds": "Money back"},
		"history": [
			{"role": "user", "content": "where is it?", "intent": "orders"},
			{"role": "assistant", "content": "Which order?", "intent": "orders"}
		],
		"current_intent": "orders", "input_required": true, "instructions": ""
	}`, string(question.Payload()))
}

func TestAClassifierThatWantsNoHistoryGetsNone(t *testing.T) {
	for _, history := range []protocol.History{protocol.HistoryNone, protocol.HistoryOwn} {
		classifier := protocol.Registration{Format: protocol.FormatOpenAI, History: history}
		question := agentclassifier.NewQuestion(classifier, descriptions, secondTurn)
		assert.NotRegexp(t, "where is it|Which order|current_intent", string(question.Payload()))
	}
}

func TestAQuestionIsBounded(t *testing.T) {
	long := "start " + strings.Repeat("长", 5000) + " end"
	many := map[string]string{}
	var turn topic.Turn
	for i := range 500 {
		many[fmt.Sprint("intent", i)] = long
		turn.Earlier = append(turn.Earlier, topic.Exchange{Text: long, Answer: fmt.Sprint("answer ", i)})
	}
	question := agentclassifier.NewQuestion(protocol.Registration{}, many, turn)
	payload := gjson.ParseBytes(question.Payload())
	assert.Less(t, len(payload.Raw), 64<<10)
	assert.Len(t, question.Intents, 500)
	assert.Regexp(t, "^start 长+…长+ end$", payload.Get("history.0.content").Str)
	assert.Equal(t, "answer 499", payload.Get("history.@reverse.0.content").Str)
}
