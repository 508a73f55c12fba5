package configs_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const noDefault = `agents: [{id: new, endpoint: "http://new.test"}]`

func asking(text string) protocol.Envelope {
	return protocol.Envelope{Payload: []byte(strconv.Quote(text))}
}

func refuse(t *testing.T, r *servicetest.Router, texts ...string) {
	t.Helper()
	for _, text := range texts {
		_, err := r.Intake.Route(t.Context(), auth.Anonymous, asking(text))
		require.Equal(t, protocol.CodeNoRoute, protocol.CodeOf(err))
	}
}

func addJokesRule(dryRun bool) configs.Change {
	jokes := protocol.Rule{
		Name: "jokes", Match: protocol.Match{"payload.keywords": []byte(`["joke"]`)},
		Target: protocol.Target{Agent: "new"},
	}
	return configs.Change{DryRun: dryRun, Edit: func(cfg *protocol.Config) error {
		cfg.Rules = []protocol.Rule{jokes}
		return nil
	}}
}

func TestADryRunShowsRefusedRequestsThatWouldNowBeRouted(t *testing.T) {
	servicetest.Run(t, noDefault, func(t *testing.T, r *servicetest.Router) {
		refuse(t, r, "tell me a joke", "tell me a joke", "sing a song")
		routed := protocol.Reroute{Text: "tell me a joke", From: "NO_ROUTE", To: "new", ToRule: "jokes"}
		change := addJokesRule(true)
		assert.Equal(t, &protocol.Replay{Replayed: 2, Changed: []protocol.Reroute{routed}}, apply(t, r, change).Replay)

		change.By, routed.Text = &auth.Principal{Name: "ci", Role: protocol.RoleDeployer}, ""
		assert.Equal(t, []protocol.Reroute{routed}, apply(t, r, change).Replay.Changed, "a deployer sees no text")

		apply(t, r, addJokesRule(false))
		assert.Equal(t, &protocol.Replay{Replayed: 1, Changed: []protocol.Reroute{}}, apply(t, r, change).Replay)
	})
}

func TestARequestThatWasRefusedOnAQueueIsReplayedOnceAsItsTask(t *testing.T) {
	servicetest.Run(t, noDefault, func(t *testing.T, r *servicetest.Router) {
		require.NoError(t, r.Intake.SubmitQueued(t.Context(), auth.Anonymous, asking("A  joke"), "q1"))
		replay := apply(t, r, addJokesRule(true)).Replay
		assert.Equal(t, 1, replay.Replayed)
		require.Len(t, replay.Changed, 1)
		change := replay.Changed[0]
		assert.Equal(t, []string{"NO_ROUTE", "new"}, []string{change.From, change.To})
		assert.Equal(t, protocol.CodeNoRoute, r.Task(change.TaskID).Error.Code)
	})
}
