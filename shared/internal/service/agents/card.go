package agents

import (
	"context"
	"encoding/json"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// cardTimeout keeps a server that hangs from holding up its card at the router.
const cardTimeout = 5 * time.Second

// SpeaksA2A reports whether an agent is an A2A server. It is false for one that cannot be looked up.
func (r *Registry) SpeaksA2A(ctx context.Context, id string) bool {
	agent, err := r.Directory.Get(ctx, id, Cached)
	if !agent.Exists() {
		agent, err = r.Directory.Get(ctx, id, Fresh) // It may just have registered at another instance.
	}
	return err == nil && agent.Exists() && agent.Format == protocol.FormatA2A
}

// Card gives an A2A server's own card. It is nil for any other agent, and while the card cannot be read.
func (r *Registry) Card(ctx context.Context, id string) json.RawMessage {
	agent, err := r.Directory.Get(ctx, id, Cached)
	if err != nil || !agent.Exists() || agent.Format != protocol.FormatA2A {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, cardTimeout)
	defer cancel()
	card, err := r.Formats.Card(ctx, *agent.Registration)
	if err != nil {
		r.Log.WarnContext(ctx, "an agent's card could not be read", "agent", id, "error", err)
	}
	return card
}
