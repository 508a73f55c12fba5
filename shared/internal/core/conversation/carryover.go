package conversation

import (
	"maps"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func (c *Conversation) carryOver(t *task.Task, answeredAt time.Time, settings config.Settings) {
	turn := sharedctx.Answered{
		State: t.Context, Brought: t.Request.Context, Carried: t.Carried,
		Sender: t.Request.Sender, Agent: t.Latest.Sender, At: answeredAt,
	}
	c.Carryover = c.Carryover.After(turn, boundsOf(settings.ContextQuota).carriedCharacters)
	if !settings.Memory {
		c.EraseText()
	}
}

// CatchUp adds what agents wrote while a task waited to the task's context, under the context that the follow-up has
// brought.
func (c *Conversation) CatchUp(t *task.Task, followUp protocol.Envelope) {
	i := slices.IndexFunc(c.Questions, func(q Question) bool { return q.TaskID == t.ID })
	if i < 0 {
		return
	}
	state, newer := c.Carryover.CatchUp(t.Context, followUp.Sender, c.Questions[i].AskedAt)
	if len(newer) == 0 {
		return
	}
	carried := sharedctx.Authors{}
	maps.Copy(carried, t.Carried)
	maps.Copy(carried, newer)
	t.Context, t.Carried = sharedctx.Merge(state, followUp.Context, followUp.Sender), carried
}
