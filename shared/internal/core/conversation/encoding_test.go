package conversation

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

var anyText = rapid.Custom(func(t *rapid.T) string {
	odd := []string{`"`, `\`, "\n", "\b", "\x00", "\x7f", "<&>", "\u2028", "\u2029", "\xff", "退", "😀", `{"task":`, "a"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(odd), 0, 3).Draw(t, "parts"), "")
})

var anyTarget = rapid.SampledFrom([]protocol.Target{
	{Agent: "a"}, {Role: "r&d"}, {Role: "订单 "}, {Labels: map[string]string{"region": "eu"}},
})

// fill sets every field of a struct, so a new one is tested as soon as it is declared.
func fill(t *rapid.T, value reflect.Value) {
	switch {
	case value.Type() == reflect.TypeFor[time.Time]():
		zone := rapid.SampledFrom([]*time.Location{time.UTC, time.FixedZone("", 8*3600)}).Draw(t, "zone")
		value.Set(reflect.ValueOf(time.Unix(0, rapid.Int64().Draw(t, "time")).In(zone)))
	case value.Type() == reflect.TypeFor[[]protocol.Target]():
		value.Set(reflect.ValueOf(rapid.SliceOfN(anyTarget, 0, 2).Draw(t, "targets")))
	case value.Kind() == reflect.Struct:
		for _, field := range value.Fields() {
			fill(t, field)
		}
	case value.Kind() == reflect.String:
		value.SetString(anyText.Draw(t, "text"))
	case value.Kind() == reflect.Bool:
		value.SetBool(rapid.Bool().Draw(t, "flag"))
	default:
		value.SetInt(rapid.Int64().Draw(t, "number"))
	}
}

func listOf[T any](t *rapid.T) []T {
	list := make([]T, rapid.IntRange(0, 3).Draw(t, "length"))
	for i := range list {
		fill(t, reflect.ValueOf(&list[i]).Elem())
	}
	return list
}

func TestARecordIsWrittenAndReadAsEncodingJSONDoesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := Conversation{
			Exchanges: listOf[Exchange](t),
			Questions: listOf[Question](t),
			Sessions:  map[string]Session{},
		}
		for _, session := range listOf[Session](t) {
			c.Sessions[anyText.Draw(t, "agent")] = session
		}
		data, err := c.AppendJSON(nil)
		require.NoError(t, err)
		require.Equal(t, string(jsontext.Raw(&c)), string(data))

		var want Conversation
		require.NoError(t, json.Unmarshal(data, &want))
		got, ok := DecodeUsual(data)
		require.Equal(t, len(c.Exchanges) > 0, ok)
		if ok {
			require.Equal(t, want, got)
		}
	})
}

func TestAHistoryIsWrittenAsEncodingJSONDoesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history := listOf[message](t)
		require.Equal(t, string(jsontext.Raw(history)), string(encodeHistory(history)))
	})
}

func TestAnUnusualRecordIsLeftToEncodingJSON(t *testing.T) {
	c := Conversation{Exchanges: []Exchange{{Agent: "a", Text: `say "hi"`, Answer: "hi"}}, Issuer: "i"}
	usual := string(jsontext.Raw(&c))
	for _, change := range [][2]string{
		{`"hi"}`, `"hi","mood":"glad"}`}, {`"agent":"a"`, `"agent": "a"`}, {`"agent":"a"`, `"agent":null`},
		{`say`, `\ud83d\ude00`}, {`"version":0`, `"version":0.5`}, {`0001-01-01`, `yesterday`}, {`],`, `]`},
		{`"issuer":"i"`, `"issuer":1`}, {`"issuer":"i"`, `"exchanges":[]`},
	} {
		_, ok := DecodeUsual([]byte(strings.Replace(usual, change[0], change[1], 1)))
		assert.False(t, ok, change[1])
	}
	for end := range len(usual) {
		_, ok := DecodeUsual([]byte(usual[:end]))
		assert.False(t, ok, usual[:end])
	}
}
