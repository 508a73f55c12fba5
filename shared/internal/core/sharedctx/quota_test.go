package sharedctx

import (
	"bytes"
	"encoding/json"
	"flag"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still choose another
	m.Run()
}

func TestFitsCountsCharacters(t *testing.T) {
	docs := []string{`{"a":"订 😀"}`, `{"a":"\u8ba2 \ud83d\uDE00"}`, "{ \"a\" :\r\n\t\"订 😀\" }", `{"a":"\" "}`}
	for _, doc := range docs {
		assert.True(t, Fits([]byte(doc), 11), doc)
		assert.False(t, Fits([]byte(doc), 10), doc)
	}
}

func TestTrim(t *testing.T) {
	const doc = `{"history":["one","two","three"],"lang":"zh","summary":"订单七号已经发货了","fields":{"id":7,"note":"fragile"}}`
	for _, want := range []string{
		doc,
		`{"summary":"订单七号已经发货了","fields":{"id":7,"note":"fragile"},"lang":"zh","history":["two","three"]}`,
		`{"summary":"订单七号已经发货了","fields":{"id":7,"note":"fragile"},"lang":"zh"}`,
		`{"summary":"订单七号已经发货了","fields":{"id":7,"note":"fragile"}}`,
		`{"fields":{"id":7},"summary":"订单七号已经发货了"}`,
		`{"fields":{"id":7},"summary":"订单七号已…"}`,
		`{}`,
	} {
		assert.Equal(t, want, string(Trim([]byte(doc), utf8.RuneCountInString(want))))
	}
}

func TestAKeyThatCanNeverFitDoesNotCostTheHistory(t *testing.T) {
	doc := `{"blob":"` + strings.Repeat("x", 100) + `","history":[1,2]}`
	assert.Equal(t, `{"history":[1,2]}`, string(Trim([]byte(doc), 50)))
}

func TestCondensed(t *testing.T) {
	doc := []byte(`{"history":[1],"summary":"old","fields":{"id":12345678901234567890}}`)
	assert.Equal(t, `{"summary":"<new>","fields":{"id":12345678901234567890}}`, string(Condensed(doc, "<new>")))
}

const exactNumber = "12345678901234567890.000000000000000001"

// contexts are indented or not, with keys that repeat and values of any shape.
func contexts() *rapid.Generator[json.RawMessage] {
	return rapid.Custom(func(t *rapid.T) json.RawMessage {
		var value func(depth int) string
		members := func(depth int, keyed bool) string {
			parts := make([]string, rapid.IntRange(0, 5).Draw(t, "members"))
			for i := range parts {
				if parts[i] = value(depth + 1); keyed {
					keys := []string{`"summary"`, `"fields"`, `"history"`, `"a.b"`, `"键\""`}
					parts[i] = rapid.SampledFrom(keys).Draw(t, "key") + ": " + parts[i]
				}
			}
			return strings.Join(parts, ",\n ")
		}
		value = func(depth int) string {
			switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
			case kind == 0 && depth < 3:
				return "{" + members(depth, true) + "}"
			case kind == 1 && depth < 3:
				return "[" + members(depth, false) + "]"
			case kind == 2:
				return rapid.SampledFrom([]string{exactNumber, "null", "true"}).Draw(t, "literal")
			default:
				pieces := rapid.SampledFrom([]string{"a", " ", "订", "😀", `\"`, `\\`, `\n`, `\u8ba2`, `\ud83d\ude00`})
				return `"` + strings.Join(rapid.SliceOfN(pieces, 0, 40).Draw(t, "text"), "") + `"`
			}
		}
		return json.RawMessage("{" + members(0, true) + "}")
	})
}

func TestTrimmedContextIsValidAndWithinQuota(t *testing.T) {
	unescape := strings.NewReplacer(`\u8ba2`, "订", `\ud83d\ude00`, "😀")
	rapid.Check(t, func(t *rapid.T) {
		doc := contexts().Draw(t, "context")
		for quota := 2; quota < len(doc)+5; quota += 1 + quota/20 {
			trimmed := Trim(doc, quota)
			var compact bytes.Buffer
			require.NoError(t, json.Compact(&compact, trimmed), "%s", trimmed)
			require.True(t, utf8.Valid(trimmed) && gjson.ParseBytes(trimmed).IsObject())
			require.LessOrEqual(t, utf8.RuneCountInString(unescape.Replace(compact.String())), quota)
			require.True(t, Fits(trimmed, quota))
			rest := unescape.Replace(strings.ReplaceAll(string(trimmed), exactNumber, ""))
			require.NotContains(t, rest, "1", "a number was rounded")
		}
	})
}

func BenchmarkLongHistory(b *testing.B) {
	doc := withHistory(make([]int, 200_000))
	proposed := withHistory(append(make([]int, 100_000), 1))
	for b.Loop() {
		Trim(Merge(State{Doc: doc}, proposed, "agent").Doc, 4000)
	}
}
