package router

import (
	"context"
	"fmt"
	"reflect"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Configure makes a new version of the config. A dry run replays recent requests instead.
func (r *Router) Configure(ctx context.Context, change configs.Change) (protocol.Applied, error) {
	old, err := r.Configs.Fresh(ctx)
	if err != nil {
		return protocol.Applied{}, err
	}
	applied, cfg, err := r.Configs.Apply(ctx, change)
	switch {
	case err != nil:
	case change.DryRun:
		err = r.replay(ctx, old, cfg, &applied)
	default:
		r.adopt(ctx, old, cfg, &applied)
	}
	return applied, err
}

// ConfigureFromFile makes a new version unless the file is as it was when last applied.
func (r *Router) ConfigureFromFile(ctx context.Context, src []byte, author string) (protocol.Applied, error) {
	applied, _, err := r.Configs.ApplyFile(ctx, src, author)
	if err != nil {
		return applied, err
	}
	cfg, err := r.Configs.Fresh(ctx)
	if err == nil {
		r.train(ctx, cfg, protocol.MaxExamples)
	}
	return applied, err
}

// adopt teaches the classifier a new config's examples, and wakes the tasks that wait for its agents.
func (r *Router) adopt(ctx context.Context, old, cfg *config.Snapshot, applied *protocol.Applied) {
	// Past this many, the sweep finds the waiting tasks sooner than a message for each agent would.
	const mostWoken = 20
	changed := changedAgents(old.Config, cfg.Config)
	if !r.train(ctx, cfg, examplesTrainedAtOnce) && (len(changed) > 0 || !reflect.DeepEqual(old.Config.Intents, cfg.Config.Intents)) {
		applied.Warnings = append(applied.Warnings, "the classifier has yet to learn these examples; the next sweep teaches it")
	}
	for _, agent := range changed[:min(len(changed), mostWoken)] {
		r.Wake(ctx, agent.ID)
	}
}

func changedAgents(old, next protocol.Config) []*protocol.Registration {
	before := make(map[string]*protocol.Registration, len(old.Agents))
	for i := range old.Agents {
		before[old.Agents[i].ID] = &old.Agents[i]
	}
	var changed []*protocol.Registration
	for i := range next.Agents {
		if agent := &next.Agents[i]; !reflect.DeepEqual(before[agent.ID], agent) {
			changed = append(changed, agent)
		}
	}
	return changed
}

// vet refuses addresses that the router may not call, and fills in what declared agents publish.
// An agent that is merely down does not hold up a change.
func (r *Router) vet(ctx context.Context, old protocol.Config, next *protocol.Config) (warnings []string, _ error) {
	if service := next.Router.Embeddings; service != nil && service.Endpoint != "" {
		if err := r.agents.Check(protocol.Registration{Format: protocol.FormatPlain, Endpoint: service.Endpoint, Headers: service.Headers}); err != nil {
			return nil, about("router.embeddings", err)
		}
	}
	for _, agent := range changedAgents(old, *next) {
		if err := r.agents.Check(*agent); err != nil {
			return nil, about("agent "+agent.ID, err)
		}
		described, err := r.inspect(ctx, *agent)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("agent %s is declared without its card's skills: %v", agent.ID, err))
			continue
		}
		*agent = described
	}
	return warnings, nil
}

func about(subject string, err error) error {
	refusal := refusalIn(err)
	if refusal == nil {
		return err
	}
	code := refusal.Code
	if code == protocol.CodeInvalidParams {
		code = protocol.CodeInvalidConfig
	}
	return protocol.Errorf(code, "%s: %s", subject, refusal.Message)
}
