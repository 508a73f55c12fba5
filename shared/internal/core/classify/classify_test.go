package classify

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
	for intent, texts := range set.Phrases {
		for _, text := range texts {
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

func TestLongInputIsCut(t *testing.T) {
	examples, _ := customerService(t, "english")
	model := train(t, examples)
	start := strings.Repeat("track my order ", 30)
	assert.Equal(t, model.Rank(start, 3), model.Rank(start+strings.Repeat("refund ", 100_000), 3))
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
