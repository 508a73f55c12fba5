package classify

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

var languages = []string{"english", "chinese"}

// phrase is a test text. It is off-topic for a model that was not trained on its Intent.
type phrase struct{ Text, Intent string }

func customerService(t testing.TB, language string) (examples map[string][]string, phrases []phrase) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + language + ".json")
	require.NoError(t, err)
	var set struct {
		Examples, Phrases map[string][]string
		OffTopic          []string `json:"off_topic"`
	}
	require.NoError(t, json.Unmarshal(data, &set))
	set.Phrases[""] = set.OffTopic
	for _, intent := range slices.Sorted(maps.Keys(set.Phrases)) {
		for _, text := range set.Phrases[intent] {
			phrases = append(phrases, phrase{text, intent})
		}
	}
	return set.Examples, phrases
}

func train(t testing.TB, examples map[string][]string) *Model {
	t.Helper()
	model, err := Train(t.Context(), examples)
	require.NoError(t, err)
	return model
}

func intentOf(model *Model, text string) string {
	if best := model.Rank(text, 1); len(best) > 0 && best[0].Score >= DefaultThreshold {
		return best[0].Intent
	}
	return ""
}

type tally struct{ onTopic, right, offTopic, rejected int }

func (t *tally) add(model *Model, phrases []phrase) {
	for _, p := range phrases {
		got := intentOf(model, p.Text)
		if _, known := slices.BinarySearch(model.intents, p.Intent); known {
			if t.onTopic++; got == p.Intent {
				t.right++
			}
		} else if t.offTopic++; got == "" {
			t.rejected++
		}
	}
}

func (t tally) accuracy() float64  { return float64(t.right) / float64(t.onTopic) }
func (t tally) rejection() float64 { return float64(t.rejected) / float64(t.offTopic) }

func TestOneThresholdSuitsFewIntentsAndExamples(t *testing.T) {
	order := []string{"orders", "after_sales", "data", "account", "billing"}
	for _, language := range languages {
		all, phrases := customerService(t, language)
		for _, intents := range []int{1, 2, 3, 5} {
			t.Run(fmt.Sprint(language, intents), func(t *testing.T) {
				examples := map[string][]string{}
				for _, name := range order[:intents] {
					examples[name] = all[name]
				}
				var total tally
				total.add(train(t, examples), phrases)
				assert.GreaterOrEqual(t, total.accuracy(), 0.8)
				assert.GreaterOrEqual(t, total.rejection(), 0.8)
			})
		}
	}
}

func TestBilingualIntents(t *testing.T) {
	english, _ := customerService(t, "english")
	chinese, _ := customerService(t, "chinese")
	for _, each := range []int{2, 3, 5} {
		examples := map[string][]string{}
		for _, name := range []string{"orders", "after_sales", "data"} {
			examples[name] = slices.Concat(english[name][:each], chinese[name][:each])
		}
		model := train(t, examples)
		for text, want := range map[string]string{
			"请问我的快递现在到哪里了":                 "orders",
			"我上周下的订单什么时候到":                 "orders",
			"any news about my package?":   "orders",
			"ＷＨＥＲＥ　ＩＳ　ＭＹ　ＯＲＤＥＲ？":           "orders",
			"\ufeffplease REFUND this\r\n": "after_sales",
			"这个可以退款吗":                      "after_sales",
			"write me a poem":              "",
			"写一首关于春天的诗":                    "",
			"12345":                        "",
			"?!":                           "",
			"\xff\xfe":                     "",
			"":                             "",
		} {
			assert.Equal(t, want, intentOf(model, text), "%q with %d examples: %v", text, each, model.Rank(text, 3))
		}
	}
}

func TestNamesAndFunctionWordsAreLearnedToo(t *testing.T) {
	model := train(t, map[string][]string{"parcelStatus": {"where is it"}, "identity": {"who are you"}, "none": nil})
	assert.Equal(t, "parcelStatus", intentOf(model, "status of my parcel"))
	assert.Equal(t, "identity", intentOf(model, "Who are you?"))
}

func TestRankIsOrderedAndBounded(t *testing.T) {
	examples, _ := customerService(t, "english")
	model := train(t, examples)
	const text = "refund my order and send the invoice, the report and my password"
	all := model.Rank(text, 10)
	require.Greater(t, len(all), 3)
	assert.Equal(t, all[:3], model.Rank(text, 3))
	above := 1.0
	for _, score := range all {
		assert.True(t, 0 < score.Score && score.Score <= above, "%v", all)
		above = score.Score
	}
	assert.Empty(t, train(t, nil).Rank(text, 3))
}

// shop is a model of the customer-service intents in both languages, and of some whose examples are negative.
func shop(t testing.TB) *Model {
	t.Helper()
	examples, _ := customerService(t, "english")
	chinese, _ := customerService(t, "chinese")
	for intent := range examples {
		examples[intent] = append(examples[intent], chinese[intent]...)
	}
	examples["after_sales"] = append(examples["after_sales"], "I don't want this any more", "我不想要了")
	examples["unsubscribe"] = []string{"I don't want your newsletter", "do not text me", "不要再给我发短信"}
	return train(t, examples)
}

// assertIntents checks the texts that are listed under each intent. Those under "" must get none.
func assertIntents(t *testing.T, model *Model, texts map[string][]string) {
	t.Helper()
	for want, texts := range texts {
		for _, text := range texts {
			const message = "%.200q, read as %q: %v"
			assert.Equal(
				t,
				want,
				intentOf(model, text),
				message,
				text,
				model.Analyze(text).Focus(),
				model.Rank(text, 2),
			)
		}
	}
}

func TestEitherChineseScriptGivesTheSameScores(t *testing.T) {
	simplified := []string{"怎么开发票", "无法登录账号", "我的快递到哪里了", "不是要开发票，我等着快递"}
	traditional := []string{"怎麼開發票", "無法登錄帳號", "我的快遞到哪裡了", "不是要開發票，我等著快遞"}
	from := func(texts []string) *Model {
		return train(t, map[string][]string{"billing": texts[:1], "account": texts[1:2], "orders": texts[2:3]})
	}
	model := from(simplified)
	assert.Equal(t, model, from(traditional))
	for i, want := range []string{"billing", "account", "orders", "orders"} {
		assert.Equal(t, want, intentOf(model, traditional[i]))
		assert.Equal(t, model.Rank(simplified[i], 3), model.Rank(traditional[i], 3))
	}
}

// After an upgrade, the model that is stored must route until the sweep has trained a new one.
func TestAModelOfTheFirstFormatScoresAsItDid(t *testing.T) {
	data, err := os.ReadFile("testdata/format1.model")
	require.NoError(t, err)
	model, err := Decode(data)
	require.NoError(t, err)
	assert.Equal(t, data, model.Encode())
	for text, want := range map[string]protocol.IntentScore{
		"track my parcel": {Intent: "parcels", Score: 0.9621},
		"請幫我開發票":          {Intent: "invoices", Score: 0.8676},
		"快遞到了嗎":           {Intent: "parcels", Score: 0.9236},
		"帐号无法登录":          {Intent: "account", Score: 0.8575},
	} {
		got := model.Rank(text, 1)
		require.Len(t, got, 1, text)
		assert.Equal(t, want.Intent, got[0].Intent, text)
		assert.InDelta(t, want.Score, got[0].Score, 1e-4, text)
	}
}

func TestTrainingIsDeterministicAndSurvivesEncoding(t *testing.T) {
	examples, _ := customerService(t, "chinese")
	model := train(t, examples)
	assert.Equal(t, model.Encode(), train(t, examples).Encode())
	decoded, err := Decode(model.Encode())
	require.NoError(t, err)
	assert.Equal(t, model, decoded)
}

func TestTheOrderOfExamplesDoesNotMatter(t *testing.T) {
	examples, _ := customerService(t, "english")
	model := train(t, examples)
	for _, phrases := range examples {
		slices.Reverse(phrases)
	}
	assert.Equal(t, model.Encode(), train(t, examples).Encode())
}

func TestDecodeRefusesDamage(t *testing.T) {
	data := train(t, map[string][]string{"a": {"track it"}, "b": {"refund it"}}).Encode()
	_, err := Decode(append([]byte{FormatVersion + 1}, data[1:]...))
	require.ErrorContains(t, err, "format")
	for i := range data {
		_, err := Decode(data[:i])
		require.Error(t, err)
		flipped := slices.Clone(data)
		flipped[i] ^= 0xff
		if model, err := Decode(flipped); err == nil {
			require.NotPanics(t, func() { model.Rank("track it, refund it", 3) })
		}
	}
}

func TestTrainStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Train(ctx, map[string][]string{"a": {"track it"}})
	assert.ErrorIs(t, err, context.Canceled)
}
