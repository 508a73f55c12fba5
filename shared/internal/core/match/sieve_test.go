package match

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// doubtfulPayload has the fields that the generator's rules read, in the shapes that agents read differently.
func (g generator) doubtfulPayload() json.RawMessage {
	value := func() string {
		return g.pick(g.value(), g.value(), g.value(), "null", "true", `"1 EUR"`, `"X"`, `"K"`, `"\u0078"`,
			"2.50000000000000000001", "["+g.value()+","+g.value()+"]", `{"c":`+g.value()+"}", `"{\"c\":1}"`)
	}
	name := func() string { return g.pick("a", "a", "A", "b", "B", "z") }
	object := fmt.Sprintf(`{%q:%s,%q:%s,"t":%q}`, name(), value(), name(), value(), g.text()+" "+g.text())
	return json.RawMessage(g.pick(object, object, object, "["+object+"]", fmt.Sprintf("%q", object)))
}

func TestTheSieveNeverRulesOutAPolicyThatMatches(t *testing.T) {
	ruledOut, matched := 0, 0
	for seed := range uint64(100) {
		g := generator{rand.New(rand.NewPCG(seed, 2))}
		policies := []*Strict{
			strictOf(t, fmt.Sprintf(`{"payload.words": %q}`, g.text())),
			strictOf(t, `{"payload.a": {"regex": "(?i)k|x"}}`), strictOf(t, `{"payload.a": {"regex": "1", "gt": 0}}`),
		}
		for _, rule := range g.rules() {
			policy, err := NewStrict(rule.Match)
			require.NoError(t, err)
			policies = append(policies, policy)
		}
		sieve := NewSieve(policies)
		for range 20 {
			e := g.envelope()
			e.Payload = g.doubtfulPayload()
			forms := []Forms{
				{}, {}, {Documents: []json.RawMessage{g.doubtfulPayload()}}, {Unnamed: gjson.Parse(g.value())},
			}[g.IntN(4)]
			sifting := sieve.Sift(&e, forms)
			for i, policy := range policies {
				out, matches := sifting.RulesOut(policy), policy.Test(&e, forms).Matches
				if out && matches {
					t.Fatalf("seed %d: policy %d was ruled out for %s", seed, i, e.Payload)
				}
				if out {
					ruledOut++
				} else if matches {
					matched++
				}
			}
			sifting.Close()
		}
	}
	assert.Greater(t, min(ruledOut, matched), 10_000, "both outcomes must be common")
}

func TestTheSieveRulesOutWhatPlainlyFails(t *testing.T) {
	e := protocol.Envelope{Sender: "shop", Payload: json.RawMessage(`{"amount": 20, "question": "Where is case 7?"}`)}
	for _, conditions := range []string{
		`{"sender": "other"}`, `{"payload.amount": {"gt": 500}}`, `{"payload.amount": {"not": {"lte": 500}}}`,
		`{"payload.missing": "x"}`, `{"payload.keywords": "salary"}`, `{"payload.words": "here"}`,
		`{"payload.question": {"regex": "(?i)case-\\d+"}}`,
	} {
		policy := strictOf(t, conditions)
		sifting := NewSieve([]*Strict{policy}).Sift(&e, Forms{})
		assert.True(t, sifting.RulesOut(policy), conditions)
		sifting.Close()
	}
}
