package configs_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/service"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/test/servicetest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const twoAgents = `
agents: [{id: old, endpoint: "http://old.test"}, {id: new, endpoint: "http://new.test"}]
router: {default_target: old}`

func switchToNew() configs.Change {
	return configs.Change{Edit: func(cfg *protocol.Config) error {
		cfg.Router.DefaultTarget = protocol.Target{Agent: "new"}
		return nil
	}}
}

func apply(t *testing.T, r *servicetest.Router, change configs.Change) protocol.Applied {
	t.Helper()
	applied, err := r.ConfigEditor.Apply(t.Context(), change)
	require.NoError(t, err)
	return applied
}

func explain(t *testing.T, r *servicetest.Router, text string) protocol.Explanation {
	t.Helper()
	request := protocol.Envelope{Payload: []byte(strconv.Quote(text))}
	explanation, err := r.Intake.Explain(t.Context(), auth.Anonymous, request)
	require.NoError(t, err)
	return explanation
}

func TestARollbackWithAStaleVersionIsAConflictWhateverItWouldRestore(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		apply(t, r, switchToNew())
		rollBack := func(to, ifVersion int64) protocol.Code {
			change := r.Configs.Rollback(t.Context(), to, "test")
			change.IfVersion = &ifVersion
			_, err := r.ConfigEditor.Apply(t.Context(), change)
			return protocol.CodeOf(err)
		}

		for _, to := range []int64{1, 0, 99} {
			assert.Equal(t, protocol.CodeConflict, rollBack(to, 1), "to version %d", to)
		}
		assert.Equal(t, protocol.CodeInvalidParams, rollBack(0, 2))
		assert.Equal(t, protocol.CodeNotFound, rollBack(99, 2))
		assert.Equal(t, "new", explain(t, r, "hello").Target)

		assert.Empty(t, rollBack(1, 2))
		assert.Equal(t, "old", explain(t, r, "hello").Target)
	})
}

func TestARollbackWhoseVersionGoesStaleDuringItsWriteIsAConflict(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.OnPut = func(_ store.Record, write func() error) error {
			r.OnPut = nil
			_, err := service.New(r.Options).ConfigEditor.Apply(t.Context(), switchToNew())
			require.NoError(t, err)
			return write()
		}
		change := r.Configs.Rollback(t.Context(), 1, "test")
		change.IfVersion = new(int64(1))

		_, err := r.ConfigEditor.Apply(t.Context(), change)
		assert.Equal(t, protocol.CodeConflict, protocol.CodeOf(err))
		assert.Equal(t, "new", explain(t, r, "hello").Target)
	})
}

func TestADryRunShowsWhatWouldMoveAndChangesNothing(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		moved := r.Submit(servicetest.Request(""))
		r.Submit(servicetest.Request("old"))
		r.OnPut = func(store.Record, func() error) error { return assert.AnError }
		change := switchToNew()
		change.DryRun = true

		reroute := protocol.Reroute{TaskID: moved, Text: "hello", From: "old", To: "new"}
		assert.Equal(t, &protocol.Replay{Replayed: 2, Changed: []protocol.Reroute{reroute}}, apply(t, r, change).Replay)
		assert.Equal(t, "old", explain(t, r, "hello").Target)
	})
}

func TestAChangeWakesTheTasksThatAChangedAgentCanNowServe(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		id := r.Submit(servicetest.Request("role:quote"))
		r.Drain()
		apply(t, r, switchToNew())
		assert.Empty(t, r.Take(), "no agent has changed")

		apply(t, r, configs.Change{Edit: func(cfg *protocol.Config) error {
			cfg.Agents[0].Capabilities = []string{"quote"}
			return nil
		}})
		r.Drain()
		assert.Equal(t, protocol.TaskSucceeded, r.Task(id).Status)
	})
}

func TestAFewNewExamplesAreLearnedBeforeTheChangeReturns(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		require.Empty(t, explain(t, r, "I want my money back").Intent)
		apply(t, r, configs.Change{Edit: func(cfg *protocol.Config) error {
			cfg.Intents = map[string]protocol.Intent{
				"refund":  {Examples: []string{"I want my money back", "please refund my order"}},
				"weather": {Examples: []string{"will it rain tomorrow", "how warm is it outside"}},
			}
			return nil
		}})

		assert.Equal(t, "refund", explain(t, r, "I want my money back").Intent)
	})
}

// strictFormats is a network policy that allows no address.
type strictFormats struct{ agents.Formats }

func (strictFormats) Check(protocol.Registration) error {
	return protocol.Errorf(protocol.CodeEndpointForbidden, "the policy forbids it")
}

func TestThePolicyOnAddressesRefusesOnlyAChangeThatBringsANewOne(t *testing.T) {
	servicetest.Run(t, twoAgents, func(t *testing.T, r *servicetest.Router) {
		r.Options.Agents = strictFormats{}
		r.Services = service.New(r.Options)

		_, err := r.ConfigEditor.Apply(t.Context(), configs.Change{Edit: func(cfg *protocol.Config) error {
			cfg.Agents[0].Endpoint = "http://moved.test"
			return nil
		}})
		assert.Equal(t, protocol.CodeEndpointForbidden, protocol.CodeOf(err))
		assert.ErrorContains(t, err, "agent old")

		assert.EqualValues(t, 2, apply(t, r, switchToNew()).Version)
	})
}
