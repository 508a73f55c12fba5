package sharedctx

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
)

func TestOnlyTheOwnerChangesAKey(t *testing.T) {
	start := Start([]byte(`{"id":12345678901234567890,"summary":"a","fields":{"order":"7"}}`), "user", State{})
	s := Merge(start, []byte(`{"id":1,"summary":"b","note":"x","fields":{"order":"8","carrier":"DHL"}}`), "orders")
	want := `{"id":12345678901234567890,"summary":"b","fields":{"order":"7","carrier":"DHL"},"note":"x"}`
	assert.Equal(t, want, string(s.Doc))
	assert.Len(t, start.Owners, 2, "the argument is left as it was")

	assert.Equal(t, s, Merge(s, []byte(`{"note":"y","fields":{"carrier":"UPS"}}`), "refunds"))
	assert.Equal(t, s, Merge(s, []byte(`{"summary":null,"history":null,"fields":"gone"}`), "refunds"))
	s = Merge(s, []byte(`{"note":"z","fields":{"carrier":"UPS"}}`), "orders")
	want = `{"id":12345678901234567890,"summary":"b","fields":{"order":"7","carrier":"UPS"},"note":"z"}`
	assert.Equal(t, want, string(s.Doc))
}

func TestPassingAContextOnKeepsItsOwners(t *testing.T) {
	earlier := Start([]byte(`{"a":{"x":1.0,"y":"订"},"b":9007199254740992,"fields":{"c":1,"d":1}}`), "user", State{})
	passedOn := `{"a": {"y": "\u8ba2", "x": 1}, "b": 9007199254740993, "fields": {"c": 1, "d": 2}, "e": 1}`
	s := Start([]byte(passedOn), "planner", earlier)
	assert.Equal(t, map[string]string{
		"/a": "user", "/b": "planner", "fields/c": "user", "fields/d": "planner", "/e": "planner",
	}, s.Owners)
}

func TestNoContextCostsNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		Trim(Merge(Start(nil, "user", State{}), nil, "agent").Doc, 10)
	}))
	assert.Zero(t, Merge(State{}, []byte(`{}`), "agent"))
	assert.JSONEq(t, `{"history":["hi"]}`, string(Merge(State{}, []byte(`{"history":["hi"]}`), "agent").Doc))
}

func TestHistory(t *testing.T) {
	for name, c := range map[string]struct{ have, proposed, want string }{
		"whole echo":             {`[1,2]`, `[1,2,3]`, `[1,2,3]`},
		"trimmed echo":           {`[1,2,3]`, `[3,4]`, `[1,2,3,4]`},
		"only new":               {`[1,2]`, `[3,4]`, `[1,2,3,4]`},
		"emptied":                {`[1,2]`, `[]`, `[1,2]`},
		"echo, then a repeat":    {`[1,2]`, `[1,2,2]`, `[1,2,2]`},
		"says an old one again":  {`[1,2,3]`, `[2]`, `[1,2,3,2]`},
		"after a sibling":        {`[1,2]`, `[1,3]`, `[1,2,3]`},
		"trimmed, after sibling": {`[1,2,3,4]`, `[2,3,5]`, `[1,2,3,4,5]`},
		"replayed after others":  {`[1,2,3,4]`, `[1,3]`, `[1,2,3,4]`},
		"re-encoded":             {`[{"a":"订","b":1.0}]`, `[{"b":1,"a":"\u8ba2"},2]`, `[{"a":"订","b":1.0},2]`},
		"a bare entry":           {`[1]`, `"done"`, `[1,"done"]`},
	} {
		start := Start([]byte(`{"history":`+c.have+`}`), "user", State{})
		s := Merge(start, []byte(`{"history":`+c.proposed+`}`), "agent")
		assert.Equal(t, `{"history":`+c.want+`}`, string(s.Doc), name)
	}
}

func withHistory(entries []int) json.RawMessage {
	return jsontext.Raw(map[string][]int{"history": entries})
}

func TestHistoryIsNeitherLostNorDoubled(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfNDistinct(rapid.Int(), 1, 20, rapid.ID).Draw(t, "entries")
		had := rapid.IntRange(0, len(all)).Draw(t, "had")
		echoFrom := rapid.IntRange(0, had).Draw(t, "echo from")
		s := Merge(Start(withHistory(all[:had]), "user", State{}), withHistory(all[echoFrom:]), "agent")
		require.Equal(t, withHistory(all), s.Doc)
	})
}

func TestMergingTwiceChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entries := rapid.SliceOfN(rapid.IntRange(0, 2), 0, 8)
		start := Start(withHistory(entries.Draw(t, "history")), "user", State{})
		proposals := []json.RawMessage{withHistory(entries.Draw(t, "proposed")), contexts().Draw(t, "context")}
		for _, proposed := range proposals {
			once := Merge(start, proposed, "agent")
			require.True(t, json.Valid(once.Doc), "%s", once.Doc)
			require.Equal(t, once, Merge(once, proposed, "agent"))
		}
	})
}

func TestEchoOfACutSummaryKeepsTheWholeOne(t *testing.T) {
	s := Start([]byte(`{"summary":"the customer asked about order 7 twice"}`), "user", State{})
	assert.Equal(t, s, Merge(s, Trim(s.Doc, 30), "agent"))
}
