package task

import (
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Hook is a URL that is shown the whole task whenever there is news of it: an A2A push notification config.
type Hook struct {
	ID  string `json:"id"`
	URL string `json:"url"`
	// Token and Credentials are the subscriber's secrets. Scheme is the HTTP scheme of Credentials.
	Token       string `json:"token,omitempty"`
	Scheme      string `json:"scheme,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	// Legacy asks for the shape of A2A 0.3.
	Legacy bool `json:"legacy,omitempty"`
}

const maxHooks = 10

// Hook finds a hook by its id.
func (t *Task) Hook(id string) (Hook, bool) {
	if i := slices.IndexFunc(t.Hooks, func(h Hook) bool { return h.ID == id }); i >= 0 {
		return t.Hooks[i], true
	}
	return Hook{}, false
}

// SetHook adds or replaces a hook, and reports whether that changed anything. One that comes after
// some news is owed it at once.
func (t *Task) SetHook(hook Hook, now time.Time) (bool, error) {
	switch i := slices.IndexFunc(t.Hooks, func(h Hook) bool { return h.ID == hook.ID }); {
	case i >= 0 && t.Hooks[i] == hook:
		return false, nil
	case i >= 0:
		t.Hooks[i] = hook
	case len(t.Hooks) >= maxHooks:
		return false, protocol.Errorf(protocol.CodeTooLarge, "task %s has reached the limit of %d push notification configs", t.ID, maxHooks)
	default:
		t.Hooks = append(t.Hooks, hook)
	}
	if t.Said > 0 {
		t.owePush(hook.ID, now)
	}
	return true, nil
}

// RemoveHook reports whether the hook was there. What it was owed lapses when it comes to be paid.
func (t *Task) RemoveHook(id string) bool {
	before := len(t.Hooks)
	t.Hooks = slices.DeleteFunc(t.Hooks, func(h Hook) bool { return h.ID == id })
	return len(t.Hooks) < before
}

// owePush keeps one debt for a hook, since each push shows the task as it then stands. The new number
// keeps a push that is already on its way from settling it.
func (t *Task) owePush(hook string, now time.Time) {
	t.Pushes++
	debt := Debt{Kind: Push, To: hook, Number: t.Pushes}
	if i := slices.IndexFunc(t.Owed, func(d Debt) bool { return d.Kind == Push && d.To == hook }); i >= 0 {
		t.Owed[i] = debt
		return
	}
	t.owe(debt, now)
}
