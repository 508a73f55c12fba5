package task

import (
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Hook is an A2A push notification config: a URL that is sent the whole task whenever that changes.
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

// HookIndex is the position in Hooks of the hook with the given id, or -1.
func (o *Outbox) HookIndex(id string) int {
	return slices.IndexFunc(o.Hooks, func(h Hook) bool { return h.ID == id })
}

// SetHook adds or replaces a hook, and reports whether that changed anything. If the task has already made
// progress, the hook gets a push at once.
func (t *Task) SetHook(hook Hook, now time.Time) (bool, error) {
	i := t.HookIndex(hook.ID)
	switch {
	case i >= 0 && t.Hooks[i] == hook:
		return false, nil
	case i >= 0:
		t.Hooks[i] = hook
	case len(t.Hooks) >= maxHooks:
		return false, protocol.Errorf(protocol.CodeTooLarge,
			"task %s has reached the limit of %d push notification configs", t.ID, maxHooks)
	default:
		t.Hooks = append(t.Hooks, hook)
	}
	if t.NoticeCount > 0 {
		t.addPush(hook.ID, now)
	}
	return true, nil
}

// RemoveHook reports whether the hook was there. A push that waits for it is dropped when its turn comes.
func (o *Outbox) RemoveHook(id string) bool {
	i := o.HookIndex(id)
	if i >= 0 {
		o.Hooks = slices.Delete(o.Hooks, i, i+1)
	}
	return i >= 0
}

// addPush keeps one entry for each hook, since a push shows the task as it stands when it is sent. The entry gets a
// new number, so that an older push that is still on its way does not settle it.
func (o *Outbox) addPush(hook string, now time.Time) {
	o.PushCount++
	entry := OutboxEntry{Kind: Push, To: hook, Number: o.PushCount}
	i := slices.IndexFunc(o.Entries, func(e OutboxEntry) bool { return e.Kind == Push && e.To == hook })
	if i >= 0 {
		o.Entries[i] = entry
	} else {
		o.add(entry, now)
	}
}
