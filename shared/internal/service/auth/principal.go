package auth

import (
	"cmp"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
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
func (p Principal) Sees(t *task.Task) bool {
	return p.Controls(t) || slices.Contains(t.GivenTo, p.Name)
}

// Reach limits the agents that the principal may see and send to. An agent key's scope does not: it limits what the
// key may register.
func (p Principal) Reach() task.Scope {
	if p.Role != protocol.RoleClient {
		return task.Scope{}
	}
	return p.Scope
}

// Sender is the name under which the principal sends an envelope that claims the given one.
func (p Principal) Sender(claimed string) (string, error) {
	if claimed != "" && claimed != p.Name && !p.Admin() {
		return "", forbidden("this credential speaks for %q, not for sender %q", p.Name, claimed)
	}
	return cmp.Or(claimed, p.Name), nil
}

func forbidden(format string, args ...any) error {
	return protocol.Errorf(protocol.CodeForbidden, format, args...)
}
