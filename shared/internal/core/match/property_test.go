package match

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/agent-reach/agent-reach/shared/internal/core/hanzi"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// generator draws from small alphabets, so that rules often match and often overlap.
type generator struct{ *rand.Rand }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) text() (text string) {
	for range 1 + g.IntN(3) {
		text += g.pick("a", "B", "ｂ", "诉", "訴", "ß", "s", "é")
	}
	return text
}

func (g generator) number() string { return g.pick("1", "2.50", "25e-1", "-3", "0", "10") }

func (g generator) word() string { return g.pick("x", "y", "1") }

func (g generator) value() string { return g.pick(`"`+g.word()+`"`, g.number()) }

func (g generator) test(value func() string) string {
	switch g.IntN(8) {
	case 0:
		return "[" + value() + "," + value() + "]"
	case 1:
		return `{"` + g.pick("gt", "gte") + `":` + g.number() + g.pick("", `,"lt":10`, `,"lte":2.5`) + "}"
	case 2:
		return `{"exists":` + g.pick("true", "false") + "}"
	case 3:
		return `{"not":` + g.test(value) + g.pick("", `,"exists":true`) + "}"
	case 4:
		return `{"regex":"` + g.pick("x", "[xy]") + `"}`
	default:
		return value()
	}
}

func (g generator) rules() []protocol.Rule {
	rules := make([]protocol.Rule, 1+g.IntN(80))
	for i := range rules {
		m := protocol.Match{}
		for range 1 + g.IntN(2) {
			switch key := g.pick("sender", "intent", "labels.a", "payload.a", "payload.b.c", keywordsKey); key {
			case keywordsKey:
				m[key] = fmt.Appendf(nil, g.pick(`[%q,%q]`, `[%q,%q]`, `{"not":[%q,%q]}`), g.text(), g.text())
			case "payload.a", "payload.b.c":
				m[key] = []byte(g.test(g.value))
			default:
				m[key] = []byte(g.test(func() string { return `"` + g.word() + `"` }))
			}
		}
		rules[i] = protocol.Rule{
			Name: fmt.Sprint("r", i), Match: m,
			Priority: g.IntN(3), Enabled: new(g.IntN(9) > 0), Fallthrough: g.IntN(9) == 0,
		}
	}
	return rules
}

func (g generator) envelope() protocol.Envelope {
	field := func() string { return g.pick(g.value(), "["+g.value()+","+g.value()+"]", "{}") }
	return protocol.Envelope{
		Sender: g.pick("", g.word()), Intent: g.pick("", g.word()),
		Metadata: protocol.Metadata{Intent: g.pick("", g.word())},
		Labels:   map[string]string{g.pick("a", "b"): g.word()},
		Payload: fmt.Appendf(nil, `{%q:%s,"b":{%q:%s},"t":[%q,%q]}`,
			g.pick("a", "z"), field(), g.pick("c", "z"), field(), g.text()+g.text(), g.text()),
	}
}

func decodeAny(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func asList(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func naiveFold(text string) string {
	return hanzi.Fold(norm.NFKC.String(cases.Fold().String(norm.NFKC.String(text))))
}

// naiveCompare reports false unless both are numbers.
func naiveCompare(a, b any) (int, bool) {
	x, okX := new(big.Rat).SetString(fmt.Sprint(a))
	y, okY := new(big.Rat).SetString(fmt.Sprint(b))
	if !okX || !okY {
		return 0, false
	}
	return x.Cmp(y), true
}

func naiveHolds(want any, values []any, equal func(value, option any) bool) bool {
	operators, ok := want.(map[string]any)
	if !ok {
		return slices.ContainsFunc(values, func(value any) bool {
			return slices.ContainsFunc(asList(want), func(option any) bool { return equal(value, option) })
		})
	}
	left := slices.Clone(values)
	for name, operand := range operators {
		switch name {
		case "exists":
			if operand != (len(values) > 0) {
				return false
			}
		case "not":
			if naiveHolds(operand, values, equal) {
				return false
			}
		default:
			left = slices.DeleteFunc(left, func(value any) bool {
				if name == "regex" {
					return !regexp.MustCompile(operand.(string)).MatchString(fmt.Sprint(value))
				}
				order, ok := naiveCompare(value, operand)
				holds := map[string]bool{"gt": order > 0, "gte": order >= 0, "lt": order < 0, "lte": order <= 0}
				return !ok || !holds[name]
			})
			if len(left) == 0 {
				return false
			}
		}
	}
	return true
}

func naiveMatches(rule protocol.Rule, e protocol.Envelope) bool {
	for key, want := range rule.Match {
		var values []any
		equal := func(value, option any) bool {
			order, ok := naiveCompare(value, option)
			return ok && order == 0 || value == option
		}
		if key == keywordsKey {
			for text := range jsontext.Strings(e.Payload) {
				values = append(values, text)
			}
			equal = func(value, option any) bool {
				return strings.Contains(naiveFold(value.(string)), naiveFold(option.(string)))
			}
		} else if path, ok := strings.CutPrefix(key, "payload."); ok {
			field := decodeAny(e.Payload)
			for step := range strings.SplitSeq(path, ".") {
				field = field.(map[string]any)[step]
			}
			values = asList(field)
		} else {
			values = map[string][]any{
				"sender": {e.Sender}, "intent": {e.Intent, e.Metadata.Intent}, "labels.a": {e.Labels["a"]},
			}[key]
		}
		values = slices.DeleteFunc(values, func(value any) bool { return value == nil || value == "" })
		if !naiveHolds(decodeAny(want), values, equal) {
			return false
		}
	}
	return *rule.Enabled
}

func TestIndexAgreesWithANaiveMatcher(t *testing.T) {
	for seed := range uint64(100) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		rules := g.rules()
		x, err := NewIndex(slices.Clone(rules))
		require.NoError(t, err)
		slices.SortFunc(rules, func(a, b protocol.Rule) int { return Compare(&a, &b) })
		for range 10 {
			e := g.envelope()
			var want []string
			for _, rule := range rules {
				if naiveMatches(rule, e) {
					want = append(want, rule.Name)
				}
			}
			require.Equal(t, want, matching(x, e), "seed %d", seed)
		}
	}
}

func TestFoldingTakesNoShortcutThatChangesItsResult(t *testing.T) {
	characters := strings.Split("aE<1 。、’‘“”—–《》「」【】！，＜Ｅｅ～｟诉訴ßéｶﾞ…😀\u0301\u0338\u3099", "")
	g := generator{rand.New(rand.NewPCG(5, 5))}
	for range 20_000 {
		picked := make([]string, g.IntN(7))
		for i := range picked {
			picked[i] = g.pick(characters...)
		}
		text := strings.Join(picked, "")
		require.Equal(t, naiveFold(text), string(appendFolded(nil, text)), "%+q", text)
	}
}

func (g generator) document(depth int) string {
	quoted := func() string {
		part := func() string { return g.pick("", "a", ":", " ", `\"`, `\\`, `\n`, `\u0022`, "诉", "{", ",") }
		return `"` + part() + part() + part() + `"` + g.pick("", " ", "\r\n\t")
	}
	switch {
	case depth == 0:
		return g.pick(quoted(), quoted(), "1", "null", "[]", "{}")
	case g.IntN(2) == 0:
		return "[" + g.document(depth-1) + ", " + g.document(0) + "]"
	default:
		return "{" + quoted() + ":" + g.document(depth-1) + "," + quoted() + ": " + g.document(0) + "}"
	}
}

func TestNextTextFindsEveryStringValueAndNoKey(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(6, 6))}
	for range 5000 {
		document := []byte(g.document(g.IntN(4)))
		var texts []string
		for quoted, rest := nextText(document); quoted != nil; quoted, rest = nextText(rest) {
			texts = append(texts, from[string](t, string(quoted)))
		}
		require.Equal(t, slices.Collect(jsontext.Strings(document)), texts, "%s", document)
	}
}

func TestAShadowedRuleNeverWins(t *testing.T) {
	checked := 0
	for seed := range uint64(200) {
		g := generator{rand.New(rand.NewPCG(seed, 2))}
		x, err := NewIndex(g.rules())
		require.NoError(t, err)
		shadowed := x.ShadowedBy()
		for range 30 {
			names := matching(x, g.envelope())
			for i, name := range names {
				for _, shadower := range shadowed[name] {
					require.Contains(t, names[:i], shadower, "seed %d", seed)
					checked++
				}
			}
		}
	}
	require.Greater(t, checked, 1000)
}

func TestAutomatonFindsWhatContainsFindsPastItsDenseStates(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 3))}
	keywords := make([]string, 3000)
	for i := range keywords {
		keywords[i] = strings.ToLower(g.text() + g.text() + g.text())
	}
	a := newAutomaton(slices.Clone(keywords))
	require.Greater(t, len(a.states), 4*denseStates)
	for i := range 100 {
		text, found := g.text()+keywords[i]+strings.ReplaceAll(keywords[i+100], "a", "A"), new(foundSet)
		scan(a, text, found)
		for _, word := range keywords {
			if strings.Contains(strings.ToLower(text), word) != found.has(a.ids[word]) {
				t.Fatalf("wrong answer for %q in %q", word, text)
			}
		}
	}
}
