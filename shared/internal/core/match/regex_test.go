package match

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// awkward has letters with three cases or with none, a combining mark, and what stands for a byte that is not UTF-8.
var awkward = strings.Split("a b a b A k K \u212a s ſ ß ẞ σ ς Σ i İ ı é \u0301 诉 訴 1 - \ufffd", " ")

func (g generator) regex(depth int) string {
	if depth == 0 {
		return g.pick(awkward...) + g.pick("", g.pick(awkward...))
	}
	part := func() string { return g.regex(g.IntN(depth)) }
	switch g.IntN(9) {
	case 0, 1:
		return "(" + part() + "|" + part() + g.pick("", "", "|", "|"+part()) + ")"
	case 2:
		return "(?:" + part() + ")" + g.pick("?", "*", "+", "{2}", "{0,2}", "{0}", "{1,}", "??")
	case 3:
		return g.pick("(?i:", "(?i:", "(?-i:", "(?m:") + part() + ")"
	case 4:
		return g.pick("^", "$", `\b`, `\B`, ".", `\d`, `\pL`, `[^a]`, `[ab]`, `[kσ]`, `[a-c诉]`, `[Aa]`,
			`\xff`, `\x{d800}`, `[^\x00-\x{10ffff}]`)
	default:
		return part() + part() + g.pick("", part())
	}
}

func (g generator) awkwardText() (text string) {
	for range g.IntN(16) {
		text += g.pick(awkward...) + g.pick("", "", "", "", "", "", g.pick(" ", "\xff", "\xe8\xaf", "\xed\xa0\x80"))
	}
	return text
}

func regexTest(pattern string) []byte { return jsontext.Raw(map[string]string{"regex": pattern}) }

func TestPrefilterAgreesWithRunningEveryRegex(t *testing.T) {
	keys := []string{"sender", "intent", "labels.a", "payload.a", "payload.b.0", "context"}
	matched, ruledOut := 0, 0
	for seed := range uint64(40) {
		g := generator{rand.New(rand.NewPCG(seed, 4))}
		rules := make([]protocol.Rule, 150)
		tests := make([]map[string]func(values []string) bool, len(rules))
		for i := range rules {
			rules[i] = protocol.Rule{Name: fmt.Sprintf("r%03d", i), Match: protocol.Match{}}
			tests[i] = map[string]func([]string) bool{}
			for range 1 + g.IntN(4)/3 {
				key, re := g.pick(keys...), regexp.MustCompile(g.pick("", "(?i)")+g.regex(4))
				test, negated := regexTest(re.String()), g.IntN(10) == 0
				if negated {
					test = fmt.Appendf(nil, `{"not":%s}`, test)
				}
				rules[i].Match[key] = test
				tests[i][key] = func(values []string) bool {
					return negated == every(values, func(value string) bool { return !re.MatchString(value) })
				}
			}
		}
		x, err := NewIndex(rules)
		require.NoError(t, err)
		plain, err := newUnfilteredIndex(rules)
		require.NoError(t, err)
		require.Equal(t, plain.ShadowedBy(), x.ShadowedBy())
		for range 20 {
			a, b, c := g.awkwardText()+"a", g.awkwardText(), g.awkwardText()
			values := map[string][]string{
				"sender": {a}, "intent": {"k" + b, c + "s"}, "labels.a": {c}, "payload.a": {b, c}, "context": {b},
			}
			e := protocol.Envelope{
				Sender: a, Intent: "k" + b, Metadata: protocol.Metadata{Intent: c + "s"},
				Labels: map[string]string{"a": c}, Context: []byte(`"` + b + `"`),
				Payload: []byte(`{"a":"` + a + `","a":["` + b + `",null,"` + c + `"]}`),
			}
			if g.IntN(2) == 0 {
				e.Payload = []byte(`{"b":["` + c + `"]}`)
				values["payload.a"], values["payload.b.0"] = nil, []string{c}
			}
			var want []string
			for i, rule := range rules {
				holds := true
				for key, test := range tests[i] {
					holds = holds && test(values[key])
				}
				if holds {
					want = append(want, rule.Name)
				}
			}
			require.Equal(t, want, matching(x, e), "seed %d", seed)
			require.Equal(t, plain.Misses(&e, nil, 0), x.Misses(&e, nil, 0), "seed %d", seed)
			matched += len(want)
			ruledOut += len(regexesToRun(plain, e)) - len(regexesToRun(x, e))
		}
	}
	require.Greater(t, matched, 10_000)
	require.Greater(t, ruledOut, 10_000)
}

// regexesToRun names the candidates whose first condition the prefilter cannot rule out.
func regexesToRun(x *Index, e protocol.Envelope) (names []string) {
	ev := x.newEvaluator(&e)
	defer ev.release()
	ev.selectCandidates()
	for rank := range ev.candidates.all() {
		if !ev.rulesOut(&x.rules[rank].conditions[0]) {
			names = append(names, x.rules[rank].Name)
		}
	}
	return names
}

func TestEveryCaseOfACharacterHasOneCaselessForm(t *testing.T) {
	for r := range rune(unicode.MaxRune) {
		if other := unicode.SimpleFold(r); other != r {
			require.Equal(t, caseless(r), caseless(other), "%U", r)
		}
	}
}

func TestRequiredLiterals(t *testing.T) {
	for written, want := range map[string]string{
		`order-\d{4}-abc`:         "order- -abc",
		`(?i)\b(Refund|Return)\b`: "refund return",
		`colou?r`:                 "color colour",
		`refund(s|ed)?`:           "refund",
		`^sku[-_]12$`:             "sku-12 sku_12",
		`(退款|退货).{0,6}手机`:         "退款 退货 手机",
		`(ab)+x*(cd){2,}`:         "ab cd",
		`abc|\d+`:                 "",
		`(abc)?`:                  "",
		`[A-Z]{2}\d{6}`:           "",
	} {
		p, err := newPattern(written)
		require.NoError(t, err)
		require.Equal(t, want, strings.Join(p.requires.appendLiterals(nil), " "), written)
	}
}

func TestLiteralsGrowNoFasterThanThePattern(t *testing.T) {
	for _, part := range []string{`[ab]`, `(a|b|)`, `(\b|$)`, `(ab|cd)e`} {
		written := strings.Repeat(part, 500)
		p, err := newPattern(written)
		require.NoError(t, err)
		require.Less(t, len(strings.Join(p.requires.appendLiterals(nil), "")), 10*len(written), part)
	}
}

func TestOfThousandsOfRegexesOnlyTheMatchingOneRuns(t *testing.T) {
	for _, kind := range selectiveKinds {
		rules, _, hit := regexRules([]regexKind{kind}, 2000)
		x, err := NewIndex(rules)
		require.NoError(t, err)
		e := protocol.Envelope{Payload: jsontext.Raw(map[string]string{"text": supportText(4<<10) + hit})}
		require.Equal(t, []string{"r01999"}, regexesToRun(x, e), kind.name)
		require.Equal(t, []string{"r01999"}, matching(x, e), kind.name)
	}
}

func TestAFieldIsNotSearchedForAFewRegexesAtItsStart(t *testing.T) {
	for n, searched := range map[int]bool{fewAtStart: false, fewAtStart + 1: true} {
		rules, _, hit := regexRules([]regexKind{{pattern: `^/W\b`, hit: "/W now"}}, n)
		x, err := NewIndex(rules)
		require.NoError(t, err)
		require.Equal(t, searched, x.prefilter != nil)
		e := protocol.Envelope{Payload: jsontext.Raw(map[string]string{"text": hit})}
		require.Equal(t, []string{rules[n-1].Name}, matching(x, e))
	}
}

func TestAFieldIsSearchedThoughNoRuleIsAnchoredOnIt(t *testing.T) {
	e := protocol.Envelope{
		Sender: "web", Labels: map[string]string{"note": "a refund"},
		Context: []byte(`"a refund"`), Payload: []byte(`{"text":"a refund"}`),
	}
	for _, key := range []string{"context", "payload.text", "labels.note"} {
		x := indexOf(t, `[{"name":"r","match":{"sender":"web","`+key+`":{"regex":"refund"}}}]`)
		require.Equal(t, []string{"r"}, matching(x, e), key)
	}
}
