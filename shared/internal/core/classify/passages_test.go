package classify

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// letterWriter buries a question in a greeting, background and a closing.
type letterWriter struct {
	Greetings, Background, Closings []string
	random                          *rand.Rand
}

func newLetterWriter(t testing.TB, language string) letterWriter {
	t.Helper()
	data, err := os.ReadFile("testdata/background.json")
	require.NoError(t, err)
	var writers map[string]letterWriter
	require.NoError(t, json.Unmarshal(data, &writers))
	w := writers[language]
	w.random = rand.New(rand.NewPCG(7, 7))
	return w
}

// places say how far into the background a question stands.
var places = []float64{0, 0.5, 1}

func (w letterWriter) write(question string, characters int, place float64) string {
	pick := func(options []string) string { return options[w.random.IntN(len(options))] }
	var sentences []string
	for length := 0; length < characters; {
		sentence := pick(w.Background)
		sentences = append(sentences, sentence)
		length += utf8.RuneCountInString(sentence)
	}
	// The question gets a full stop, so a question mark does not give it away.
	sentences = slices.Insert(sentences, int(place*float64(len(sentences))), strings.TrimRight(question, "?")+".")
	return pick(w.Greetings) + " " + strings.Join(sentences, " ") + " " + pick(w.Closings)
}

func (w letterWriter) writeAll(phrases []phrase, characters int, place float64) []phrase {
	letters := make([]phrase, len(phrases))
	for i, p := range phrases {
		letters[i] = phrase{w.write(p.Text, characters, place), p.Intent}
	}
	return letters
}

func TestTheQuestionDecidesWhereverItStands(t *testing.T) {
	model := shop(t)
	for language, questions := range map[string][]phrase{
		"english": {
			{"Where is my parcel?", "orders"}, {"I would like a refund", "after_sales"},
			{"reset my password", "account"},
			{"I was charged twice", "billing"}, {"What is the capital of France?", ""},
		},
		"chinese": {{"我的快递现在在哪里", "orders"}, {"这个能退款吗", "after_sales"}, {"怎麼開發票", "billing"}, {"红烧肉怎么做", ""}},
	} {
		writer := newLetterWriter(t, language)
		for _, characters := range []int{100, 500, 5000} {
			for _, place := range places {
				for _, letter := range writer.writeAll(questions, characters, place) {
					assertIntents(t, model, map[string][]string{letter.Intent: {letter.Text}})
				}
			}
		}
	}
}

func TestTheQuestionBeatsBackgroundAboutAnotherIntent(t *testing.T) {
	small := strings.Repeat("We moved house in the spring and it has been hectic. ", 10)
	assertIntents(t, shop(t), map[string][]string{
		"billing": {
			"My package shipped on Monday and the delivery was quick. " + small + "Could you send me the invoice?",
			"Where can I download my invoice? " + small + "The parcel arrived on time, by the way.",
			"我的快递昨天到了，物流很快。" + strings.Repeat("最近家里事情特别多。", 50) + "请问怎么开发票？",
		},
		"orders": {small + "I placed an order. Where is it?"},
	})
}

func TestBackgroundThatResemblesAnIntentDoesNotDecide(t *testing.T) {
	// "Last month" and "how much" are in the examples of the intent "data".
	const background = "Hello there. I have been a loyal customer for years. My family was travelling last month, " +
		"and we would like to say how much we enjoyed it. Please forgive the long message. "
	assertIntents(t, shop(t), map[string][]string{
		"":        {background + "What is the capital of France?", background + "Write me a poem"},
		"billing": {background + "The payment did not go through."},
	})
}

func TestLongTextsWithoutSentences(t *testing.T) {
	runOn := strings.Repeat("we moved house in the spring and it has been hectic ", 12)
	wrapped := strings.Repeat("We moved house in the\r\nspring and it has been hectic.\r\n", 12)
	assertIntents(t, shop(t), map[string][]string{
		"orders": {
			runOn + "so when will my parcel arrive", "when will my parcel arrive " + runOn,
			runOn + "when will my parcel arrive " + runOn, wrapped + "When will my\r\nparcel arrive?",
			strings.Repeat("最近家里事情特别多，", 60) + "我的快递到哪了", strings.Repeat("最近家里事情特别多", 60) + "快递什么时候能到",
			strings.Repeat("x", 600) + " when will my parcel arrive",
		},
		"": {runOn, strings.Repeat("x", 600), strings.Repeat("?", 600), strings.Repeat("\xff", 600)},
	})
}

func TestAHugeTextIsReadAtItsEdgesAndItsQuestionMarks(t *testing.T) {
	half := strings.Repeat("We moved house in the spring. ", 1<<19/30)
	assertIntents(t, shop(t), map[string][]string{
		"orders": {
			"Track my parcel. " + half + half,
			half + half + "Track my parcel.",
			half + "Where is my parcel? " + half,
		},
		"": {half + half},
	})
	for _, unit := range []string{"a", "why? ", "ﷺ", "退", "\xff", " "} {
		read := readable("a" + strings.Repeat(unit, 1<<20/len(unit)) + "a")
		assert.LessOrEqual(t, utf8.RuneCountInString(read), maxReadable+2*maxMiddleQuestions+2, "%q", unit)
	}
}

func TestFocus(t *testing.T) {
	model := shop(t)
	small := strings.Repeat("We moved house in the spring. ", 20)
	for text, want := range map[string]string{
		" Where is my ＯＲＤＥＲ？":                       "Where is my ＯＲＤＥＲ？",
		small + "Where is my order? Thanks!":        "Where is my order?",
		small + "Who wrote Hamlet? Thanks!":         "Who wrote Hamlet?",
		"I don't want a refund, where is my order?": "where is my order?",
		"": "",
	} {
		assert.Equal(t, want, model.Analyze(text).Focus())
	}
}
