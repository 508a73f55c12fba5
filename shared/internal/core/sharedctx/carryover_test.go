package sharedctx_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
)

// turn plays a turn that begins from a carryover, in which an agent proposes a context.
func turn(from sharedctx.Carryover, brought, agent, proposed string) sharedctx.Answered {
	state, carried := from.Start([]byte(brought), "ann")
	return sharedctx.Answered{
		State:   sharedctx.Merge(state, []byte(proposed), agent),
		Brought: []byte(brought), Carried: carried, Sender: "ann", Agent: agent,
	}
}

func TestASlowTurnDoesNotBringBackWhatAQuickOneChanged(t *testing.T) {
	var c sharedctx.Carryover
	c = c.After(turn(c, "", "care", `{"summary": "old", "fields": {"order": 7}}`), 4000)
	slow := turn(c, "", "other", `{"fields": {"desk": "vip"}}`)
	quick := turn(c, "", "care", `{"summary": "new", "fields": {"order": 8}}`)

	c = c.After(quick, 4000).After(slow, 4000)

	assert.JSONEq(t, `{"summary": "new", "fields": {"desk": "vip", "order": 8}}`, string(c.Doc))
}

func TestAKeyThatTheSenderBringsBackStaysItsAgents(t *testing.T) {
	var c sharedctx.Carryover
	c = c.After(turn(c, "", "care", `{"step": 1, "mood": "calm"}`), 4000)

	next := turn(c, `{"step": 1.0, "mood": "changed"}`, "care", `{"step": 2, "mood": "angry"}`)

	assert.JSONEq(t, `{"step": 2, "mood": "changed"}`, string(next.Doc))
}

func TestOnlyWhatWasCarriedIsWithheld(t *testing.T) {
	var c sharedctx.Carryover
	c = c.After(turn(c, "", "care", `{"summary": "a summary that is too long", "fields": {"a": 1, "b": 2}}`), 50)

	state, carried := c.Start([]byte(`{"fields": {"a": 1}}`), "ann")

	assert.JSONEq(t, `{"fields": {"a": 1}}`, string(carried.Withhold(state.Doc, "")))
	assert.JSONEq(t, string(state.Doc), string(carried.Withhold(state.Doc, "care")))
}

func TestAnOldAnswerThatIsAddedAgainReplacesNothingNewer(t *testing.T) {
	var c sharedctx.Carryover
	old, recent := turn(c, "", "care", `{"summary": "old"}`), turn(c, "", "other", `{"summary": "new"}`)
	old.At, recent.At = time.Unix(1, 0), time.Unix(2, 0)

	c = c.After(old, 4000).After(recent, 4000).After(old, 4000)

	assert.JSONEq(t, `{"summary": "new"}`, string(c.Doc))
}

func TestCatchingUpLeavesTheSendersKeys(t *testing.T) {
	var c sharedctx.Carryover
	waiting := turn(c, `{"user": "ann", "fields": "none"}`, "care", `{"summary": "old"}`)
	meanwhile := turn(c, "", "other", `{"summary": "new", "fields": {"desk": "vip"}}`)
	meanwhile.At = time.Unix(2, 0)

	state, _ := c.After(meanwhile, 4000).CatchUp(waiting.State, "ann", time.Unix(1, 0))

	assert.JSONEq(t, `{"user": "ann", "fields": "none", "summary": "new"}`, string(state.Doc))
}
