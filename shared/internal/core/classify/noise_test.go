package classify

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// noise spoils the words of a phrase as people in a hurry do.
type noise struct {
	name  string
	spoil func(random *rand.Rand, words []string) []string
}

var noises = []noise{
	{"clean", func(_ *rand.Rand, words []string) []string { return words }},
	{"typos", addTypos},
	{"run-together", runTogether},
	{"no-spaces", func(_ *rand.Rand, words []string) []string { return []string{strings.Join(words, "")} }},
	{"mixed-languages", mixLanguages},
	{"all-three", func(random *rand.Rand, words []string) []string {
		return mixLanguages(random, runTogether(random, addTypos(random, words)))
	}},
}

// apply always spoils the same phrases in the same way.
func (n noise) apply(phrases []phrase) []phrase {
	random := rand.New(rand.NewPCG(7, 7))
	spoiled := make([]phrase, len(phrases))
	for i, p := range phrases {
		spoiled[i] = phrase{strings.Join(n.spoil(random, strings.Fields(p.Text)), " "), p.Intent}
	}
	return spoiled
}

// addTypos drops, adds, replaces or swaps a letter, anywhere, in 30% of the words of four letters or more.
func addTypos(random *rand.Rand, words []string) []string {
	for i, word := range words {
		if len(word) < 4 || random.Float64() >= 0.3 {
			continue
		}
		letters := []rune(word)
		at, letter := random.IntN(len(letters)-1), 'a'+random.Int32N(26)
		switch random.IntN(4) {
		case 0:
			letters = slices.Delete(letters, at+1, at+2)
		case 1:
			letters = slices.Insert(letters, at+1, letter)
		case 2:
			letters[at+random.IntN(2)] = letter
		default:
			letters[at], letters[at+1] = letters[at+1], letters[at]
		}
		words[i] = string(letters)
	}
	return words
}

// runTogether drops a quarter of the spaces.
func runTogether(random *rand.Rand, words []string) []string {
	var joined []string
	for i, word := range words {
		if i > 0 && random.Float64() < 0.25 {
			joined[len(joined)-1] += word
		} else {
			joined = append(joined, word)
		}
	}
	return joined
}

// foreignPhrases are model-written, in Chinese, romanized Hindi, Spanish and Russian.
var foreignPhrases = [][]string{
	{"请问", "你好", "帮我看一下", "谢谢", "我想知道", "急急急", "麻烦尽快处理"},
	{"mujhe batao", "kya hai", "bhai", "kaise kare", "jaldi karo", "mera sawal", "samajh nahi aaya"},
	{"hola", "por favor", "necesito saber", "gracias", "una pregunta", "es urgente", "no entiendo"},
	{"привет", "подскажите", "пожалуйста", "спасибо", "срочно", "хочу узнать", "не понимаю"},
}

// mixLanguages puts two phrases of one other language among the words.
func mixLanguages(random *rand.Rand, words []string) []string {
	language := foreignPhrases[random.IntN(len(foreignPhrases))]
	for range 2 {
		words = slices.Insert(words, random.IntN(len(words)+1), language[random.IntN(len(language))])
	}
	return words
}

func TestNoisyTextScoresAsCleanTextDoes(t *testing.T) {
	model := shop(t)
	for noisy, clean := range map[string]string{
		"wheres my pakage":                           "wheres my package",
		"i want a refnud":                            "i want a refund",
		"whereismyorder":                             "where is my order",
		"cancelmy subscriptoin":                      "cancel my subscription",
		"forgot my pass word":                        "forgot my password",
		"cant login":                                 "cant log in",
		"refuuuund plz":                              "refund please",
		"can u send the invoice":                     "can you send the invoice",
		"mera order kahan hai":                       "order",
		"请问 where is my order 谢谢":                    "where is my order",
		"i dont want a refnud, just track my parcel": "just track my parcel",
	} {
		assert.Equal(t, model.Rank(clean, 3), model.Rank(noisy, 3), noisy)
	}
}

func TestMixedScripts(t *testing.T) {
	english, _ := customerService(t, "english")
	assertIntents(t, train(t, english), map[string][]string{
		"after_sales": {"麻烦尽快帮我处理一下 refund", "подскажите пожалуйста refund"},
		"":            {"麻烦尽快帮我处理一下 weather", "麻烦尽快处理"},
	})
	chinese, _ := customerService(t, "chinese")
	assertIntents(t, train(t, chinese), map[string][]string{"after_sales": {"Apple Watch Ultra Titanium 怎么退货"}})
}

func TestARealWordIsNoTypo(t *testing.T) {
	assertIntents(
		t,
		shop(t),
		map[string][]string{"": {"who coaches the bulls", "a good resort"}},
	)
}
