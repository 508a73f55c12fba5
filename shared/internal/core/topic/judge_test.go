package topic

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/classify"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// shop knows the intents of a shop in both languages, and two more whose examples have small talk in them.
func shop(t testing.TB) *classify.Model {
	t.Helper()
	model, err := classify.Train(t.Context(), map[string][]string{
		"orders": {
			"where is my order", "has my package shipped yet", "track my delivery",
			"when will my parcel arrive", "check the status of order 12345",
			"我的订单到哪了", "快递什么时候能到", "帮我查一下物流", "怎么还没发货", "我买的东西寄出了吗",
		},
		"refunds": {
			"I want a refund", "the item arrived broken", "how do I return this product",
			"can I exchange it for another size", "I would like my money back",
			"我要退款", "收到的商品坏了", "怎么申请退货", "尺码不对想换货", "还在保修期内吗",
		},
		"account": {
			"I forgot my password", "I can't log in to my account", "change my email address",
			"delete my profile", "the verification code never came",
			"我忘记密码了", "账号登录不上", "怎么修改绑定的手机号", "我想注销账户", "收不到验证码",
		},
		"billing": {
			"I was charged twice", "send me the invoice", "my card payment failed",
			"cancel my subscription", "why is my bill so high",
			"为什么扣了两次钱", "请给我开发票", "银行卡支付失败", "取消自动续费", "这个月的账单太高了",
		},
		"store": {
			"what are your opening hours", "where is your nearest shop", "are you open on Sundays",
			"is there parking at the store", "when do you close today",
			"你们的营业时间是几点", "最近的门店在哪里", "周末开门吗", "门店可以停车吗", "今天几点关门",
		},
		"taxi":  {"book me a taxi", "Sounds good, thanks. Get me a cab", "a ride for two on the 5th"},
		"about": {"who are you", "what can you do", "好的，谢谢，你是谁"},
	})
	require.NoError(t, err)
	return model
}

func judge(model *classify.Model, turn Turn) Verdict {
	analysis := model.Analyze(turn.Text)
	return Judge(turn, Scores{Closest: analysis.Rank(3), Threshold: classify.DefaultThreshold}, analysis)
}

// after is a turn on the topic "orders" that follows the given answer.
func after(answer, text string) Turn {
	last := Exchange{Text: "where is my order?", Answer: answer, Intent: "orders"}
	return Turn{Text: text, Ongoing: true, Intent: "orders", Earlier: []Exchange{last}}
}

const stays = ""

// obvious maps turns to the topic that they open after "orders", whatever came before.
var obvious = map[string]string{
	"Sounds good, thanks":      stays,
	"the 5th, for two":         stays,
	"12345":                    stays,
	"yes":                      stays,
	"":                         stays,
	"?!":                       stays,
	"好的，谢谢":                    stays,
	"明天下午":                     stays,
	"收到":                       stays,
	"tell me a joke":           stays,
	"forget it":                stays,
	"and when will it arrive?": stays,
	"has the parcel shipped":   stays,
	"快递到哪了":                    stays,
	"cancel it":                stays,
	"I don't want a refund, just tell me where my parcel is": stays,
	"I don't need a refund, thanks":                          stays,
	"no, I don't want a taxi":                                stays,
	"不用退款了，谢谢":                                               stays,

	"now I need a taxi":                         "taxi",
	"I want a refund":                           "refunds",
	"I'd like a refund please":                  "refunds",
	"can I get a refund for the lamp?":          "refunds",
	"i want a refnud":                           "refunds",
	"reset my password":                         "account",
	"I forgot my password":                      "account",
	"who are you":                               "about",
	"forget it, what are your opening hours?":   "store",
	"forget it what are your opening hours":     "store",
	"never mind the order, send me the invoice": "billing",
	"ＷＨＡＴ ＡＲＥ ＹＯＵＲ ＯＰＥＮＩＮＧ ＨＯＵＲＳ":                                                                      "store",
	"I don't want a taxi, just send me the invoice":                                                    "billing",
	"not the parcel, I want a refund":                                                                  "refunds",
	strings.Repeat("Hello again. We have had a lot of rain here lately. ", 12) + "Can I get a refund?": "refunds",
	"我要退款":       "refunds",
	"算了，你们几点关门？": "store",
	"算了，請給我開發票":  "billing",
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

func TestARequestLeavesThoughItMentionsTheCurrentTopic(t *testing.T) {
	model := shop(t)
	for text, want := range map[string]string{
		"I want a refund for my order": "refunds", "I want a refund for this order": "refunds",
		"the item arrived broken": "refunds", "send me the invoice for that order": "billing",
		"这个订单我要退款": "refunds",
	} {
		verdict := judge(model, after("Your order has shipped.", text))
		assert.Equal(t, want, verdict.Opens.Intent, "%q: %s", text, verdict.Reason)
	}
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

func TestALanguageWhoseMarkersAreUnknown(t *testing.T) {
	model, err := classify.Train(t.Context(), map[string][]string{
		"orders":  {"wo ist meine Bestellung", "wann kommt mein Paket", "Sendung verfolgen"},
		"refunds": {"ich möchte mein Geld zurück", "die Ware ist kaputt", "Artikel zurückgeben"},
	})
	require.NoError(t, err)
	for text, want := range map[string]string{
		"ja, danke": stays, "die vom Montag": stays, "und wann kommt sie?": stays,
		"ich will mein Geld zurück": "refunds", "kann ich den Artikel zurückgeben?": "refunds",
	} {
		assert.Equal(t, want, judge(model, after("Welche Bestellung?", text)).Opens.Intent, text)
	}
}

func TestNoTopicOpensBelowTheThreshold(t *testing.T) {
	model := shop(t)
	turn := after("It has shipped.", "now I need a taxi")
	taxi := protocol.IntentScore{Intent: "taxi", Score: 0.8}
	closest := []protocol.IntentScore{taxi}
	assert.Equal(t, taxi, Judge(turn, Scores{Closest: closest, Threshold: 0.8}, model.Analyze(turn.Text)).Opens)
	assert.True(t, Judge(turn, Scores{Closest: closest, Threshold: 0.81}, model.Analyze(turn.Text)).Stays())
}

func TestWithoutAModelEveryTurnStays(t *testing.T) {
	assert.True(t, Judge(after("Done.", "I want a refund"), Scores{}, classify.Analysis{}).Stays())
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

func TestARequestLeavesThoughItRefusesSomethingAndSaysThanks(t *testing.T) {
	model := shop(t)
	for text, want := range map[string]string{
		"I don't want it anymore so I want a refund. Thanks": "refunds",
		"I want a refund I don't need the lamp thanks":       "refunds",
		"I don't need my subscription so cancel it, thanks":  "billing",
		"I don't need my subscription, cancel it, thanks":    "billing",
		"不要了我要退款谢谢":                                          "refunds",
		"要不要申请退货？谢谢":                                         "refunds",
		"no I don't need a refund":                           stays,
		"no need for a refund, thank you":                    stays,
		"I won't need a taxi to my house, thanks":            stays,
		"退款不用了，谢谢":                                           stays,
		"不用给我退款了，谢谢":                                         stays,
	} {
		verdict := judge(model, after("It has shipped.", text))
		assert.Equal(t, want, verdict.Opens.Intent, "%q: %s", text, verdict.Reason)
	}
}

func TestAPronounAfterTheWritersOwnThingRefersToThat(t *testing.T) {
	last := Exchange{Text: "when do you close today", Answer: "At six.", Intent: "store"}
	for _, text := range []string{"Is my package on its way?", "my parcel hasn't come and I need it"} {
		verdict := judge(shop(t), Turn{Text: text, Ongoing: true, Intent: "store", Earlier: []Exchange{last}})
		assert.Equal(t, "orders", verdict.Opens.Intent, "%q: %s", text, verdict.Reason)
	}
}
