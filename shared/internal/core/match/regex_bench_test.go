package match

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// regexKind is a kind of pattern, with a text that it matches. In both, W stands for a word of the rule's own, S for
// three letters of that, C for a Chinese word of its own, and N for a number.
type regexKind struct{ name, pattern, hit string }

var regexKinds = []regexKind{
	{"class", `order-\d{4}-W`, "order-2026-W"},
	{"choice", `(refund|return|cancel)(ed)?\s+(my|the) W|W is (late|lost)`, "cancel my W"},
	{"caseless", `(?i)\bWs?\b`, "Ws"},
	{"anchored", `^/W( |$)|#W$`, "#W"},
	{"chinese", `(退款|退货).{0,6}C`, "退货的是C"},
	{"short", `\bS\d+\b`, "S7"},
	{"shared", `order \d{N}[a-z]{5,}`, ""},
	{"noliteral", `[A-Z]{2}\d{N}[a-z]{5,}`, ""},
}

// selectiveKinds give each rule a literal that ordinary text does not hold.
var selectiveKinds = regexKinds[:5]

// regexRules makes n rules on payload.text, and the text that the last of them is for.
func regexRules(kinds []regexKind, n int) (rules []protocol.Rule, patterns []string, hit string) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		kind, word := kinds[i%len(kinds)], randomWord(random, 'a', 26, 8)
		fill := strings.NewReplacer(
			"W", word, "S", word[:3], "C", randomWord(random, '一', 3000, 3), "N", fmt.Sprint(5+i%20))
		patterns, hit = append(patterns, fill.Replace(kind.pattern)), fill.Replace(kind.hit)
		test := fmt.Appendf(nil, `{"regex":%q}`, patterns[i])
		rules = append(rules, protocol.Rule{Name: fmt.Sprintf("r%05d", i), Match: protocol.Match{"payload.text": test}})
	}
	return rules, patterns, hit
}

func randomWord(random *rand.Rand, first rune, alphabet int32, length int) string {
	word := make([]rune, length)
	for i := range word {
		word[i] = first + random.Int32N(alphabet)
	}
	return string(word)
}

// supportText is full of the literals that the patterns share. A tenth of its words are random, in either language.
func supportText(size int) string {
	random := rand.New(rand.NewPCG(2, 2))
	words := strings.Fields(`Hello, I placed an order last week and the parcel is late again. Could you check
		order-2026-eu for me? If it is lost, please cancel the rest and refund my card ending 4242. Otherwise I would
		like to return two items which arrived damaged. Your colleague promised an answer by Friday. 我想申请退款， 退货怎么办理？`)
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		text.WriteString(words[i%len(words)] + " ")
		if i%20 == 19 {
			text.WriteString(randomWord(random, 'a', 26, 6) + " " + randomWord(random, '一', 3000, 4) + " ")
		}
	}
	return text.String()
}

// BenchmarkRegexRules times the search for the first matching rule, among 10 and among 10,000. The baseline, "each",
// runs the 10,000 regexes in turn. The text matches the last rule, except under "miss", "shared" and "noliteral".
func BenchmarkRegexRules(b *testing.B) {
	for _, kind := range regexKinds {
		benchmarkRegexRules(b, kind.name+"/1KB", []regexKind{kind}, supportText(1<<10), true)
	}
	benchmarkRegexRules(b, "mixed/32KB", selectiveKinds, supportText(32<<10), true)
	benchmarkRegexRules(b, "mixed/32KB-miss", selectiveKinds, supportText(32<<10), false)
	benchmarkRegexRules(b, "mixed/1MB", selectiveKinds, supportText(1000<<10), true)
}

func benchmarkRegexRules(b *testing.B, name string, kinds []regexKind, text string, withHit bool) {
	prepare := func(n int) (rules []protocol.Rule, patterns []string, hit string) {
		rules, patterns, hit = regexRules(kinds, n)
		if !withHit {
			hit = ""
		}
		return rules, patterns, hit
	}
	for _, n := range []int{10, 10_000} {
		b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
			rules, _, hit := prepare(n)
			x, err := NewIndex(rules)
			require.NoError(b, err)
			payload, err := json.Marshal(map[string]string{"text": text + hit})
			require.NoError(b, err)
			e := &protocol.Envelope{Payload: payload}
			require.Equal(b, hit != "", matching(x, *e) != nil)
			for b.Loop() {
				for range x.Matching(e) {
					break
				}
			}
		})
	}
	if len(text) > 100<<10 {
		return // The baseline would take minutes.
	}
	b.Run(name+"/each", func(b *testing.B) {
		_, patterns, hit := prepare(10_000)
		compiled := make([]*regexp.Regexp, len(patterns))
		for i, pattern := range patterns {
			compiled[i] = regexp.MustCompile(pattern)
		}
		whole := text + hit
		matches := func(re *regexp.Regexp) bool { return re.MatchString(whole) }
		for b.Loop() {
			if slices.ContainsFunc(compiled, matches) != (hit != "") {
				b.Fatal("the baseline gives another answer")
			}
		}
	})
}
