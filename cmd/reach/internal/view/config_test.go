package view_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestRulesMarksWhatNeedsAttention(t *testing.T) {
	var out strings.Builder
	view.Rules(display.New(&out), protocol.RuleReport{Requests: 10, Rules: []protocol.RuleStats{
		{Name: "old", Dead: true, ShadowedBy: []string{"all"}},
		{Name: "all", Hits: 5, HitRate: 0.5, MeanLatencyMS: 12},
	}}, []protocol.Rule{
		{Name: "all", Priority: 2, Action: protocol.Action{
			Type: protocol.ActionFanout, Targets: []protocol.Target{{Agent: "a"}, {Role: "b"}},
		}},
		{Name: "old", Enabled: new(false), Action: protocol.Action{Type: protocol.ActionReject}},
	})
	assert.Equal(t, `RULE  PRIORITY  ACTION            HITS  HIT RATE  LATENCY  NOTES
all   2         fanout a, role:b  5     50.0%     12ms
old   0         reject            0     0.0%               disabled; dead; shadowed by all

Rules are tried from the top. Hit rates are of 10 requests.
`, out.String())
}

func TestALongReplayIsCutShortButCountedWhole(t *testing.T) {
	var out strings.Builder
	replay := &protocol.Replay{Replayed: 500, Changed: make([]protocol.Reroute, 23)}
	view.Applied(display.New(&out), protocol.Applied{Replay: replay}, true)
	assert.Contains(t, out.String(), "These 23 of 500 recent requests would go elsewhere")
	assert.Contains(t, out.String(), "and 3 more")
}

func TestRefusedRequestsHaveATableOfTheirOwn(t *testing.T) {
	var out strings.Builder
	view.Applied(display.New(&out), protocol.Applied{Version: 3, Replay: &protocol.Replay{
		Replayed: 9, Changed: []protocol.Reroute{
			{TaskID: "t_1", From: "old", To: "new", Text: "hello"},
			{From: "NO_ROUTE", To: "new", ToRule: "jokes", Text: "a joke"},
		},
	}}, true)
	assert.Equal(t, `These 2 of 9 recent requests would go elsewhere:
TASK  NOW  WOULD BE  TEXT
t_1   old  new       hello

Refused so far, and replayed by their text alone:
NOW       WOULD BE     TEXT
NO_ROUTE  new (jokes)  a joke

Dry run: nothing was stored. The config is still at version 3.
`, out.String())
}
