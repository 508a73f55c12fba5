package agents

import (
	"bytes"
	"context"
	"sync"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// DescribeDeclared asks the servers that were down when the config declared them. It gives the entries that it can now
// fill in, by id, and stores nothing.
func (r *Registry) DescribeDeclared(ctx context.Context, cfg *config.Snapshot) map[string]protocol.Registration {
	filledIn := map[string]protocol.Registration{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, entry := range cfg.Config.Agents {
		if !isUndescribed(entry) {
			continue
		}
		asking.Go(func() {
			if described, ok := r.describeDeclared(ctx, cfg, entry); ok {
				mu.Lock()
				defer mu.Unlock()
				filledIn[entry.ID] = described
			}
		})
	}
	asking.Wait()
	return filledIn
}

// isUndescribed reports whether an entry lacks something that its server would have filled in.
func isUndescribed(entry protocol.Registration) bool {
	lacksSchemas := entry.Format == protocol.FormatMCP && len(entry.Schemas) == 0
	return config.DescribesItself(entry.Format) &&
		(len(entry.Capabilities) == 0 || entry.Description == "" || lacksSchemas)
}

func (r *Registry) describeDeclared(
	ctx context.Context, cfg *config.Snapshot, entry protocol.Registration,
) (described protocol.Registration, changed bool) {
	agent, err := r.Directory.Lookup(ctx, cfg, entry.ID, Fresh)
	// An agent that has registered itself since is left alone, because a changed entry would replace its registration.
	if err != nil || !agent.Declared || !agent.Online() {
		return entry, false
	}
	described, err = r.inspect(ctx, entry)
	if err != nil {
		r.Log.WarnContext(ctx, "a declared agent could not be described", "agent", entry.ID, "error", err)
		return entry, false
	}
	return described, !bytes.Equal(jsontext.Raw(described), jsontext.Raw(entry))
}
