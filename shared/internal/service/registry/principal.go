package registry

import (
	"context"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Names that no key or agent may take.
const (
	AdminName     = "admin"
	AnonymousName = "anonymous"
)

// Principal is whoever a credential speaks for.
type Principal struct {
	Name  string
	Role  protocol.Role
	Scope task.Scope
	// RateLimit is in requests a minute, or zero.
	RateLimit int
	// Credential is the digest of the key or token, if the router issued it.
	Credential string
	// token is true for an agent's token, which was issued in the given generation.
	token      bool
	generation int
	// since is when the name became this principal's, if others may have sent under it before.
	since time.Time
}

// Anonymous is the caller of a router that asks for no key. It may do anything.
var Anonymous = Principal{Name: AnonymousName, Role: protocol.RoleAdmin}

// Admin reports whether the principal may do and see everything.
func (p Principal) Admin() bool { return p.Role == protocol.RoleAdmin }

// Controls reports whether the principal may cancel or retry a task: it is its sender, or an admin.
func (p Principal) Controls(t *task.Task) bool {
	return p.Admin() || p.Name == t.Request.Sender && !t.CreatedAt.Before(p.since)
}

// Sees reports whether the principal controls a task, or was given it.
func (p Principal) Sees(t *task.Task) bool { return p.Controls(t) || slices.Contains(t.Given, p.Name) }

// Reach limits the agents that the principal may see and send to. An agent key's scope limits what it
// may register instead.
func (p Principal) Reach() task.Scope {
	if p.Role != protocol.RoleClient {
		return task.Scope{}
	}
	return p.Scope
}

// Sender is the name under which the principal sends an envelope that claims the given one.
func (p Principal) Sender(claimed string) (string, error) {
	switch {
	case claimed == "" || claimed == p.Name:
		return p.Name, nil
	case p.Admin():
		return claimed, nil
	default:
		return "", protocol.Errorf(protocol.CodeForbidden, "this credential speaks for %q, not for sender %q", p.Name, claimed)
	}
}

func (p Principal) mayRegister(cfg *config.Snapshot, who *identity, agent *protocol.Registration) error {
	forbidden := func(format string, args ...any) error {
		return protocol.Errorf(protocol.CodeForbidden, format, args...)
	}
	scope := p.Scope
	if p.token {
		scope = who.Scope
	}
	_, declared := cfg.Agents[agent.ID]
	own, named := p.Name == agent.ID, slices.Contains(scope.IDs, agent.ID)
	switch {
	case p.Role == protocol.RoleClient:
		return forbidden("a client key cannot register agents")
	case who.Key != nil && who.Key.Role != protocol.RoleAgent:
		return protocol.Errorf(protocol.CodeConflict, "%q is the name of a key; agent ids and key names share one namespace", agent.ID)
	case p.Admin():
		return nil
	case p.token && !own:
		return forbidden("this token speaks for agent %q alone", p.Name)
	case !own && (who.Key != nil || who.Owner != "" && who.Owner != p.Name):
		return forbidden("the id %q belongs to another key", agent.ID)
	case !own && !named && who.Owner == "" && (who.Keys.Number > 0 || isProducer(cfg, agent.ID)):
		// Whoever took the name could read what was sent under it.
		return forbidden("%q is the name of a revoked key or a queue producer; register it with a key named after it or limited to that id", agent.ID)
	case !own && !named && len(scope.IDs) > 0:
		return forbidden("this key may register only the ids %q", scope.IDs)
	case !own && !named && declared && who.Owner == "":
		return forbidden("agent %q is declared in the config; register it with a key named after it or limited to that id", agent.ID)
	}
	for _, capability := range agent.Capabilities {
		if len(scope.Capabilities) > 0 && !slices.Contains(scope.Capabilities, capability) {
			return forbidden("this key may not register the capability %q", capability)
		}
	}
	return nil
}

func isProducer(cfg *config.Snapshot, name string) bool {
	for _, senders := range cfg.Config.Router.Producers {
		if slices.Contains(senders, name) {
			return true
		}
	}
	return false
}

// authorize checks that the principal is the agent, its owner or an admin.
func (r *Registry) authorize(ctx context.Context, by Principal, id string) error {
	if by.Admin() || by.Role == protocol.RoleAgent && by.Name == id {
		return nil
	}
	if by.Role == protocol.RoleAgent && !by.token {
		if who, _, err := store.Load[identity](ctx, r.store, identityKey(id)); err != nil || who.Owner == by.Name {
			return err
		}
	}
	return protocol.Errorf(protocol.CodeForbidden, "this credential does not speak for agent %q", id)
}
