package query_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const threeAgents = `
agents:
  - {id: a, endpoint: "http://a.test"}
  - {id: b, endpoint: "http://b.test"}
  - {id: c, endpoint: "http://c.test"}
`

// script gives each agent's replies, in order, as envelopes in JSON.
type script map[string][]string

func (s script) play(_ context.Context, call delivery.Call) (delivery.Reply, error) {
	var reply protocol.Envelope
	err := json.Unmarshal([]byte(s[call.Agent.ID][0]), &reply)
	s[call.Agent.ID] = s[call.Agent.ID][1:]
	return delivery.Reply{Envelope: &reply}, err
}

func hopsOf(t *testing.T, r *servicetest.Router, id string) []protocol.Hop {
	t.Helper()
	r.Drain()
	trace, err := r.Query.Trace(t.Context(), auth.Anonymous, r.Task(id).TraceID, true)
	require.NoError(t, err)
	return trace.Hops
}

// exchanges writes each of a task's hops as "agent: input -> output".
func exchanges(t *testing.T, r *servicetest.Router, id string) (lines []string) {
	t.Helper()
	for _, hop := range hopsOf(t, r, id) {
		output := "nothing"
		if hop.Result != nil {
			output = string(hop.Result.Payload)
		}
		if hop.TaskID == id {
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", hop.Agent, hop.Request.Payload, output))
		}
	}
	return lines
}

func TestEachHopShowsItsOwnInputAndOutput(t *testing.T) {
	const (
		toA      = `rules: [{name: all, target: a}]`
		doubting = `rules: [{name: all, action: {target: a, min_confidence: 0.5, fallback: [b]}}]`
		doubtful = `{"payload":{"confidence":0.1}}`
		done     = `{"payload":"done"}`
	)
	handOff := func(to, text string) string {
		return `{"msg_type":"request","receiver":"` + to + `","payload":"` + text + `"}`
	}
	for name, c := range map[string]struct {
		rules   string
		replies script
		want    []string
	}{
		"hand-offs": {
			toA, script{"a": {handOff("b", "for b")}, "b": {handOff("c", "for c")}, "c": {done}},
			[]string{`a: "hello" -> "for b"`, `b: "for b" -> "for c"`, `c: "for c" -> "done"`},
		},
		"a large hand-off": {
			toA, script{"a": {handOff("b", strings.Repeat("x", 5000))}, "b": {handOff("c", "for c")}, "c": {done}},
			[]string{
				`a: "hello" -> "(too large to keep)"`, `b: "(too large to keep)" -> "for c"`, `c: "for c" -> "done"`,
			},
		},
		"preprocessing": {
			`rules: [{name: tidy, priority: 2, action: {type: preprocess, target: a}}, {name: all, target: b}]`,
			script{"a": {`{"payload":"tidied"}`}, "b": {done}},
			[]string{`a: "hello" -> "tidied"`, `b: "tidied" -> "done"`},
		},
		"a fallback": {
			doubting, script{"a": {doubtful}, "b": {done}},
			[]string{`a: "hello" -> {"confidence":0.1}`, `b: "hello" -> "done"`},
		},
		"a fallback that fails": {
			doubting, script{"a": {doubtful}, "b": {`{"msg_type":"error","payload":{"error_code":"NO"}}`}},
			[]string{`a: "hello" -> {"confidence":0.1}`, `b: "hello" -> nothing`},
		},
	} {
		servicetest.Run(t, threeAgents+c.rules, func(t *testing.T, r *servicetest.Router) {
			r.OnCall = c.replies.play
			assert.Equal(t, c.want, exchanges(t, r, r.Submit(servicetest.Request(""))), name)
		})
	}
}

func TestAFanOutsHopShowsTheResultsThatItsAggregatorGot(t *testing.T) {
	const rules = `rules: [{name: all, action: {type: fanout, targets: [a, b], aggregator: c}}]`
	servicetest.Run(t, threeAgents+rules, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = script{"a": {`{"payload":"A"}`}, "b": {`{"payload":"B"}`}, "c": {`{"payload":"both"}`}}.play
		lines := exchanges(t, r, r.Submit(servicetest.Request("")))
		require.Len(t, lines, 2)
		assert.Equal(t, `: "hello" -> {"results":{"a":"A","b":"B"}}`, lines[0])
		assert.Regexp(t, `^c: \{"results":.* -> "both"$`, lines[1])
	})
}

func TestAHopBeforeAFollowUpShowsItsQuestion(t *testing.T) {
	const question = `{"status":"input_required","question":"Which?"}`
	servicetest.Run(t, threeAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = script{"a": {`{"payload":` + question + `}`, `{"payload":"done"}`}}.play
		id := r.Submit(servicetest.Request("a"))
		r.Drain()
		r.Submit(protocol.Envelope{TaskID: id, Payload: []byte(`"the red one"`)})
		assert.Equal(t, []string{`a: "hello" -> ` + question, `a: "the red one" -> "done"`}, exchanges(t, r, id))
	})
}

func TestEachHopShowsTheContextThatItsAgentGot(t *testing.T) {
	servicetest.Run(t, threeAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnCall = script{
			"a": {`{"msg_type":"request","receiver":"b","payload":1,"context":{"a":1}}`},
			"b": {`{"msg_type":"request","receiver":"c","payload":2}`},
			"c": {`{"payload":3,"context":{"c":3}}`},
		}.play
		request := servicetest.Request("a")
		request.Context = []byte(`{"sent":0}`)
		hops, calls := hopsOf(t, r, r.Submit(request)), r.Calls(delivery.Work)
		require.Len(t, hops, 3)
		for i, hop := range hops {
			assert.JSONEq(t, string(calls[i].Envelope.Context), string(hop.Request.Context), hop.Agent)
		}
	})
}
