package match

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func from[T any](t require.TestingT, text string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func indexOf(t require.TestingT, rules string) *Index {
	x, err := NewIndex(from[[]protocol.Rule](t, rules))
	require.NoError(t, err)
	return x
}

func matching(x *Index, e protocol.Envelope) (names []string) {
	for rule := range x.Matching(&e) {
		names = append(names, rule.Name)
	}
	return names
}

func TestLanguage(t *testing.T) {
	e := protocol.Envelope{
		Sender: "web", Labels: map[string]string{"tier": "1", "app.version": "1.10"},
		Context:  []byte(`{"fields":{"lang":"zh"}}`),
		Metadata: protocol.Metadata{Intent: "refund", Notes: map[string]json.RawMessage{"channel": []byte(`"chat"`)}},
		Payload: []byte(`{"id":9007199254740993,"amount":5.0e2,"price":"19.90","tags":["vip","new"],
			"gone":null,"paid":true,"items":[{"sku":"A-1"}],"a*":1,
			"notes":{"secret":["ＲＥＦＵＮＤ for STRASSE, \u6295诉 ｶﾞｽ cafe\u0301","ab","cd"]}}`),
	}
	for match, want := range map[string]bool{
		`{}`: true, `{"sender":["app","web"]}`: true, `{"sender":"Web"}`: false,
		`{"msg_type":"Query"}`: true, `{"msg_type":"event"}`: false,
		`{"intent":"refund"}`: true, `{"intent":{"exists":false}}`: false,
		`{"labels":{"tier":1}}`: true, `{"labels.app.version":1.10}`: true, `{"labels.tier":{"lt":2}}`: true,
		`{"payload.id":9007199254740993}`: true, `{"payload.id":9007199254740992}`: false,
		`{"payload.id":{"gt":9007199254740992}}`: true,
		`{"payload.amount":500}`:                 true, `{"payload.amount":{"gte":500,"lt":500.01}}`: true,
		`{"payload.amount":{"gt":500}}`: false,
		`{"payload.price":{"gt":19}}`:   true, `{"payload.tags":{"gt":0}}`: false,
		`{"payload.amount":{"lt":1e999999999}}`: true,
		`{"payload.tags":"vip"}`:                true, `{"payload.tags":{"not":"vip"}}`: false,
		`{"payload.items.0.sku":{"regex":"^A-"}}`: true,
		`{"payload.gone":null}`:                   true, `{"payload.gone":"null"}`: false,
		`{"payload.gone":{"exists":true}}`: true, `{"payload.paid":true}`: true,
		`{"payload.absent":{"not":1}}`: true, `{"payload.absent":null}`: false,
		`{"payload.a*":1}`: true, `{"payload.am*":500}`: false,
		`{"context.fields.lang":"zh"}`: true, `{"metadata.channel":"chat"}`: true, `{"metadata.intent":"refund"}`: true,
		`{"payload.keywords":"Refund"}`: true, `{"payload.keywords":["x9","投诉"]}`: true,
		`{"payload.keywords":"straße"}`: true,
		`{"payload.keywords":"ガス"}`:     true, `{"payload.keywords":"CAFÉ"}`: true,
		`{"payload.keywords":"secret"}`: false, `{"payload.keywords":"bc"}`: false,
		`{"payload.keywords":{"not":"refund"}}`: false,
		`{"sender":"web","labels":{"tier":2}}`:  false,
	} {
		require.Equal(t, want, len(matching(indexOf(t, `[{"name":"r","match":`+match+`}]`), e)) == 1, match)
	}
}

func TestKeywordsMatchInEitherChineseScript(t *testing.T) {
	spellings := []string{"登录账号", "登錄賬號", "登錄帳號", "登录帐号"}
	for _, keyword := range spellings {
		x := indexOf(t, `[{"name":"r","match":{"payload.keywords":"`+keyword+`"}}]`)
		for _, text := range spellings {
			e := protocol.Envelope{Payload: []byte(`{"question":"App無法` + text + `！"}`)}
			require.Len(t, matching(x, e), 1, "%s in %s", keyword, text)
		}
		require.Empty(t, matching(x, protocol.Envelope{Payload: []byte(`{"question":"註銷賬號"}`)}))
	}
}

func TestFaultsNameTheRuleAndKey(t *testing.T) {
	for match, want := range map[string]string{
		`{"receiver":"a"}`:               `"receiver": a rule can match`,
		`{"labels":{"a":{"regex":"("}}}`: `"labels.a": error parsing regexp`,
		`{"labels":"a"}`:                 "names and values",
		`{"payload.a":{"gte":"x"}}`:      "gte takes a number",
		`{"payload":{"amount":1}}`:       "dotted key",
		`{"payload..a":1}`:               "path is empty",
		`{"payload.a":[]}`:               "empty list",
		`{"payload.a":{}}`:               "condition is empty",
		`{"payload.keywords":[" "]}`:     "empty keyword",
		`{"sender":null}`:                "no value",
		`{"msg_type":"ask"}`:             "not one of request",
	} {
		_, err := NewIndex(from[[]protocol.Rule](t, `[{"name":"bad","enabled":false,"match":`+match+`}]`))
		require.ErrorContains(t, err, `rule "bad"`)
		require.ErrorContains(t, err, want)
	}
}

func TestMisses(t *testing.T) {
	x := indexOf(t, `[{"name":"a","match":{"labels":{"tier":["gold"]}}},{"name":"b","match":{"payload.n":{"gt":5}}},
		{"name":"c"},{"name":"d","match":{"payload.keywords":"x"}},
		{"name":"aa","enabled":false,"match":{"sender":"z"}}]`)
	e := &protocol.Envelope{Payload: []byte(`{"n":3}`)}
	require.Equal(t, []protocol.Considered{
		{Stage: protocol.StageRule, Rule: "a", Reason: `labels.tier is missing, and the rule needs one of ["gold"]`},
		{Stage: protocol.StageRule, Rule: "b", Reason: `payload.n is 3, and the rule needs {"gt":5}`},
	}, x.Misses(e, &protocol.Rule{Name: "c"}, 10))
	require.Len(t, x.Misses(e, nil, 10), 3)
	require.Len(t, x.Misses(e, nil, 1), 1)
}

func TestShadowedBy(t *testing.T) {
	for _, c := range []struct {
		first, second string
		want          bool
	}{
		{`"match":{}`, `{"sender":"a"}`, true},
		{`"match":{"labels":{"t":["a","b"]}}`, `{"labels.t":"b","sender":"x"}`, true},
		{`"match":{"labels":{"t":"a"}}`, `{"labels.t":["a","b"]}`, false},
		{`"match":{"payload.keywords":"fund"}`, `{"payload.keywords":["REFUND","funding"]}`, true},
		{`"match":{"payload.keywords":"发票"}`, `{"payload.keywords":"開發票"}`, true},
		{`"match":{"payload.n":{"gte":5}}`, `{"payload.n":{"gt":5,"lt":9}}`, true},
		{`"match":{"payload.n":{"gt":5}}`, `{"payload.n":{"gte":5}}`, false},
		{`"match":{"sender":{"regex":"^w"}}`, `{"sender":"web"}`, true},
		{`"fallthrough":true`, `{}`, false},
		{`"enabled":false`, `{}`, false},
		{`"action":{"type":"preprocess"}`, `{}`, false},
		{`"match":{"labels.t":"a"}},{"name":"ab","action":{"type":"preprocess"}`, `{"labels.t":"a"}`, false},
	} {
		shadowed := indexOf(t, `[{"name":"a",`+c.first+`},{"name":"b","match":`+c.second+`}]`).ShadowedBy()
		require.Equal(t, c.want, len(shadowed["b"]) == 1, "%s ahead of %s", c.first, c.second)
	}
}

var benchmarkMatches = []struct{ name, match string }{
	{"label", `{"labels":{"capability":"c%d"},"msg_type":"request"}`},
	{"payload", `{"payload.shop":%d}`},
	{"field", `{"payload.f%d":{"gte":1}}`},
	{"keyword", `{"payload.keywords":["order%[1]dx","%[1]d号订单"]}`},
	{"range", `{"payload.shop":{"gte":%[1]d,"lte":%[1]d}}`},
}

func manyRules(b *testing.B, match string, n int) []protocol.Rule {
	rules := make([]protocol.Rule, n)
	for i := range rules {
		rules[i] = protocol.Rule{Name: fmt.Sprint("r", i), Match: from[protocol.Match](b, fmt.Sprintf(match, i))}
	}
	return rules
}

func BenchmarkMatching(b *testing.B) {
	for _, c := range benchmarkMatches {
		for _, n := range []int{10, 10_000} {
			b.Run(fmt.Sprint(c.name, "/", n), func(b *testing.B) {
				x, err := NewIndex(manyRules(b, c.match, n))
				require.NoError(b, err)
				e := &protocol.Envelope{
					Labels: map[string]string{"capability": fmt.Sprint("c", n-1)},
					Payload: fmt.Appendf(nil, `{"shop":%d,"f%[1]d":2,"question":"%s ORDER%[1]dX"}`,
						n-1, strings.Repeat("Where is my order today? ", 40)),
				}
				require.Len(b, matching(x, *e), 1)
				b.ReportAllocs()
				for b.Loop() {
					for range x.Matching(e) {
						break
					}
				}
			})
		}
	}
}

func BenchmarkTenThousandRules(b *testing.B) {
	for _, c := range benchmarkMatches {
		rules := manyRules(b, c.match, 10_000)
		x, err := NewIndex(rules)
		require.NoError(b, err)
		b.Run("NewIndex/"+c.name, func(b *testing.B) {
			for b.Loop() {
				_, _ = NewIndex(rules)
			}
		})
		b.Run("ShadowedBy/"+c.name, func(b *testing.B) {
			for b.Loop() {
				x.ShadowedBy()
			}
		})
	}
}
