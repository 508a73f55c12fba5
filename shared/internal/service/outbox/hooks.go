package outbox

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2atask"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/agents"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/taskstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// pushTimeout leaves time in a round for the entries behind a hook that hangs.
	pushTimeout = 10 * time.Second
	// maxHookBytes is what web servers commonly allow for a request's headers.
	maxHookBytes = 8 << 10
)

// CheckHook refuses a hook that the router may not, or could not, call.
func (o *Outbox) CheckHook(hook task.Hook) error {
	unfit := func(c rune) bool { return !unicode.IsGraphic(c) || c == '/' }
	switch {
	case len(hook.ID) > protocol.MaxIDBytes || strings.ContainsFunc(hook.ID, unfit):
		return protocol.Errorf(protocol.CodeInvalidParams,
			"a push notification config's id must be printable text without a slash, of at most %d bytes",
			protocol.MaxIDBytes)
	case len(hook.URL)+len(hook.Token)+len(hook.Scheme)+len(hook.Credentials) > maxHookBytes:
		return protocol.Errorf(protocol.CodeTooLarge,
			"a push notification config is over the limit of %d bytes", maxHookBytes)
	}
	err := o.Addresses.Check(asAgent(hook))
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		refusal.Message = "the push notification config's " + refusal.Message
	}
	return err
}

// SetHook adds a hook to a task, or replaces the one with its id. Only the sender or an admin may.
func (o *Outbox) SetHook(ctx context.Context, by auth.Principal, taskID string, hook task.Hook) error {
	if err := o.CheckHook(hook); err != nil {
		return err
	}
	var refusal error
	err := o.changeOwn(ctx, by, taskID, func(t *task.Task, now time.Time) (changed bool) {
		changed, refusal = t.SetHook(hook, now)
		return changed
	})
	return cmp.Or(err, refusal)
}

// RemoveHook takes a hook off a task, if it is there.
func (o *Outbox) RemoveHook(ctx context.Context, by auth.Principal, taskID, hookID string) error {
	return o.changeOwn(ctx, by, taskID, func(t *task.Task, _ time.Time) bool { return t.RemoveHook(hookID) })
}

func (o *Outbox) changeOwn(ctx context.Context, by auth.Principal, id string, transition taskstore.Transition) error {
	ctx = context.WithoutCancel(ctx)
	t, err := o.Tasks.LoadOwn(ctx, by, id)
	if err != nil {
		return err
	}
	return o.Tasks.Apply(ctx, t, transition)
}

// Hooks lists a task's hooks, without their secrets.
func (o *Outbox) Hooks(ctx context.Context, by auth.Principal, taskID string) ([]task.Hook, error) {
	t, err := o.Tasks.LoadOwn(ctx, by, taskID)
	if err != nil {
		return nil, err
	}
	for i := range t.Hooks {
		t.Hooks[i].Token, t.Hooks[i].Credentials = "", ""
	}
	return t.Hooks, nil
}

// push sends a hook the task as it now stands.
func (o *Outbox) push(ctx context.Context, t *task.Task, entry task.OutboxEntry) error {
	i := t.HookIndex(entry.To)
	if i < 0 {
		return nil // The hook has been removed.
	}
	sender, err := o.Agents.Get(ctx, t.Request.Sender, agents.Cached)
	if err != nil {
		return err
	}
	address := asAgent(t.Hooks[i])
	address.ID = t.Request.Sender // A sender that is an agent can verify the signature, as it can on a notice.
	sender.Registration = &address
	event := task.ReceiptOf(t)
	event.MsgType = protocol.TypeEvent
	event.MsgID = t.ID + ".push" + strconv.Itoa(entry.Number)
	event.Payload = a2atask.Notification(t, t.Hooks[i].Legacy)
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	_, err = o.Client.Call(ctx, agents.Call{Agent: sender, Purpose: delivery.Push, Envelope: event})
	return err
}

// asAgent describes a hook as an agent, so that it gets an agent's address guard and redaction.
func asAgent(hook task.Hook) protocol.Registration {
	headers := map[string]string{}
	if hook.Token != "" {
		// The official SDKs disagree on the name.
		headers["X-A2A-Notification-Token"], headers["A2A-Notification-Token"] = hook.Token, hook.Token
	}
	if hook.Credentials != "" {
		headers["Authorization"] = hook.Scheme + " " + hook.Credentials
	}
	return protocol.Registration{Endpoint: hook.URL, Format: protocol.FormatJSON, Headers: headers}
}
