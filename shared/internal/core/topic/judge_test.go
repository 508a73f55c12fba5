package topic

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// shop knows the intents of a shop in both languages, and two more whose examples have small talk in them.
func shop(t testing.TB) *classify.Model {
	t.Helper()
	d := load(t, "testdata", "shop-en")
	for intent, examples := range load(t, "testdata", "shop-zh").examples {
		d.examples[intent] = append(d.examples[intent], examples...)
	}
	d.examples["taxi"] = []string{"book me a taxi", "Sounds good, thanks. Get me a cab", "a ride for two on the 5th"}
	d.examples["about"] = []string{"who are you", "what can you do", "好的，谢谢，你是谁"}
	return d.train(t)
}

// after is a turn on the topic "orders" that follows the given answer.
func after(answer, text string) Turn {
	last := Exchange{Text: "where is my order?", Answer: answer, Intent: "orders"}
	return Turn{Text: text, Ongoing: true, Intent: "orders", Earlier: []Exchange{last}}
}

const stays = ""

// obvious maps turns to the topic that they open after "orders", whatever came before.
var obvious = map[string]string{
	"Sounds good, thanks": stays, "the 5th, for two": stays, "12345": stays, "yes": stays, "": stays, "?!": stays,
	"好的，谢谢": stays, "明天下午": stays, "收到": stays, "tell me a joke": stays, "forget it": stays,
	"and when will it arrive?": stays, "has the parcel shipped": stays, "快递到哪了": stays,

	"now I need a taxi": "taxi", "I want a refund": "refunds", "I'd like a refund please": "refunds",
	"reset my password": "account", "I forgot my password": "account", "who are you": "about",
	"forget it, what are your opening hours?": "store", "forget it what are your opening hours": "store",
	"never mind the order, send me the invoice": "billing", "ＷＨＡＴ ＡＲＥ ＹＯＵＲ ＯＰＥＮＩＮＧ ＨＯＵＲＳ": "store",
	"我要退款": "refunds", "算了，你们几点关门？": "store", "算了，请给我开发票": "billing",
}

func TestObviousTurns(t *testing.T) {
	model := shop(t)
	contexts := map[string]func(text string) Turn{
		"a statement":   func(text string) Turn { return after("It has shipped.", text) },
		"an invitation": func(text string) Turn { return after("It has shipped. Anything else?", text) },
		"a question":    func(text string) Turn { return after("Which order?", text) },
		"an echo":       func(text string) Turn { return after("You said: where is my order?", text) },
		"an offer": func(text string) Turn {
			return after("I can also help with refunds, invoices, opening hours or a taxi. 也可以退款或开发票。", text)
		},
		"no memory": func(text string) Turn { return Turn{Text: text, Ongoing: true, Intent: "orders"} },
		"a wait for input": func(text string) Turn {
			turn := after("Which order?", text)
			turn.Asked = true
			return turn
		},
	}
	for name, context := range contexts {
		for text, want := range obvious {
			verdict := judge(model, context(text))
			assert.Equal(t, want, verdict.Opens.Intent, "%q after %s: %s", text, name, verdict.Reason)
		}
	}
}

func TestAnAnswerStaysThoughItHasAnotherTopicsWord(t *testing.T) {
	model := shop(t)
	for question, answers := range map[string][]string{
		"Which order?": {
			"the one I wanted a refund for", "the refund one", "invoice 4411", "the one on the last invoice", "refund",
			"the broken one", "it's the one that I paid by card", "Can you find it by my email address?",
			"the order that I want to return", "the password book", "I need the one with the invoice",
		},
		"Do you want a refund or a new parcel?": {"a refund", "I want a refund", "refund please"},
		"What is your email address?":           {"my email address is ada@example.com"},
		"哪个订单？":                                 {"开过发票的那个", "上次想退款的那个", "银行卡付的"},
	} {
		for _, answer := range answers {
			turn := after(question, answer)
			turn.Asked = true
			verdict := judge(model, turn)
			assert.True(t, verdict.Stays(), "%q: %s", answer, verdict.Reason)
		}
	}
}

func TestAWordFromTheAgentsQuestionIsNoNewTopic(t *testing.T) {
	model := shop(t)
	const text = "My email address is ada@example.com"
	assert.Equal(t, "account", judge(model, after("It has shipped.", text)).Opens.Intent)
	verdict := judge(model, after("What is your email address?", text))
	assert.True(t, verdict.Stays())
	assert.Contains(t, verdict.Reason, "an answer to the agent's question")
}

func TestGoingBackToAnEarlierTopicLeaves(t *testing.T) {
	turn := after("It has shipped.", "about that refund, how long does it take?")
	first := Exchange{Text: "I want a refund", Answer: "Your refund is on its way.", Intent: "refunds"}
	turn.Earlier = append([]Exchange{first}, turn.Earlier...)
	assert.Equal(t, "refunds", judge(shop(t), turn).Opens.Intent)
}

func TestACurrentTopicWithoutExamples(t *testing.T) {
	model := shop(t)
	for _, intent := range []string{"", "translation"} {
		for text, want := range map[string]string{
			"Sounds good, thanks": stays, "what does that mean?": stays, "My name is Ada": stays,
			"What is my name?": stays, "I want a refund": "refunds", "where is my order": "orders",
		} {
			verdict := judge(model, Turn{Text: text, Ongoing: true, Intent: intent})
			assert.Equal(t, want, verdict.Opens.Intent, "%q: %s", text, verdict.Reason)
		}
	}
}

func TestNoTopicOpensBelowTheThreshold(t *testing.T) {
	model := shop(t)
	turn := after("It has shipped.", "now I need a taxi")
	taxi := protocol.IntentScore{Intent: "taxi", Score: 0.8}
	closest := []protocol.IntentScore{taxi}
	assert.Equal(t, taxi, Judge(turn, Scores{Closest: closest, Threshold: 0.8}, model).Opens)
	assert.True(t, Judge(turn, Scores{Closest: closest, Threshold: 0.81}, model).Stays())
}

func TestWithoutAModelEveryTurnStays(t *testing.T) {
	assert.True(t, Judge(after("Done.", "I want a refund"), Scores{}, nil).Stays())
}

// A reason is stored with the task, also where the router is to keep no text.
func TestAReasonQuotesNoText(t *testing.T) {
	model := shop(t)
	for text := range obvious {
		reason := judge(model, after("Is your code zebra?", text+" giraffe")).Reason
		assert.NotEmpty(t, reason)
		assert.NotRegexp(t, "zebra|giraffe", reason)
	}
}

func longTurn(text string) Turn {
	long := strings.Repeat("The parcel left the depot, and 快递明天送到。\xff ", 100)
	turn := after(long, text)
	for len(turn.Earlier) < Remembered {
		turn.Earlier = append(turn.Earlier, Exchange{Text: long, Answer: long, Intent: "orders"})
	}
	return turn
}

func TestLongAnswersDoNotHideAChangeOfTopic(t *testing.T) {
	assert.Equal(t, "taxi", judge(shop(t), longTurn("now I need a taxi")).Opens.Intent)
}

func BenchmarkJudge(b *testing.B) {
	model := shop(b)
	const text = "Thanks. Now I also need a taxi to the station"
	for name, turn := range map[string]Turn{"short": after("It has shipped.", text), "longest": longTurn(text)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				judge(model, turn)
			}
		})
	}
}
