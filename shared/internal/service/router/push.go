package router

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/agent-reach/agent-reach/shared/internal/core/a2atask"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/outbound/delivery"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// pushTimeout leaves time in a round of paying for the debts behind a hook that hangs.
	pushTimeout = 10 * time.Second
	// maxHookBytes is what web servers commonly allow for a request's headers.
	maxHookBytes = 8 << 10
)

// CheckHook refuses a hook that the router may not, or could not, call.
func (r *Router) CheckHook(hook task.Hook) error {
	switch {
	case len(hook.ID) > protocol.MaxIDBytes || strings.ContainsFunc(hook.ID, func(c rune) bool { return !unicode.IsGraphic(c) || c == '/' }):
		return protocol.Errorf(protocol.CodeInvalidParams, "a push notification config's id must be printable text without a slash, of at most %d bytes", protocol.MaxIDBytes)
	case len(hook.URL)+len(hook.Token)+len(hook.Scheme)+len(hook.Credentials) > maxHookBytes:
		return protocol.Errorf(protocol.CodeTooLarge, "a push notification config is over the limit of %d bytes", maxHookBytes)
	}
	err := r.agents.Check(subscriber(hook))
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		refusal.Message = "the push notification config's " + refusal.Message
	}
	return err
}

// SetHook adds a hook to a task, or replaces the one with its id. Only the sender or an admin may.
func (r *Router) SetHook(ctx context.Context, by registry.Principal, id string, hook task.Hook) error {
	if err := r.CheckHook(hook); err != nil {
		return err
	}
	return r.changeOwn(ctx, by, id, func(t *task.Task) (bool, error) { return t.SetHook(hook, r.now()) })
}

// RemoveHook takes a hook off a task, if it is there.
func (r *Router) RemoveHook(ctx context.Context, by registry.Principal, id, hookID string) error {
	return r.changeOwn(ctx, by, id, func(t *task.Task) (bool, error) { return t.RemoveHook(hookID), nil })
}

func (r *Router) changeOwn(ctx context.Context, by registry.Principal, id string, transition func(*task.Task) (bool, error)) error {
	ctx = context.WithoutCancel(ctx)
	h, err := r.loadOwn(ctx, by, id)
	if err != nil {
		return err
	}
	if _, err = r.change(ctx, h, func() (bool, error) { return transition(h.Task) }); err == nil {
		r.schedule(ctx, h)
	}
	return err
}

// Hooks lists a task's hooks, without their secrets.
func (r *Router) Hooks(ctx context.Context, by registry.Principal, id string) ([]task.Hook, error) {
	h, err := r.loadOwn(ctx, by, id)
	if err != nil {
		return nil, err
	}
	hooks := make([]task.Hook, len(h.Hooks))
	for i, hook := range h.Hooks {
		hook.Token, hook.Credentials = "", ""
		hooks[i] = hook
	}
	return hooks, nil
}

// push shows a hook the task as it now stands.
func (r *Router) push(ctx context.Context, t *task.Task, debt task.Debt) error {
	hook, still := t.Hook(debt.To)
	if !still {
		return nil
	}
	cfg, err := r.Configs.Current(ctx)
	if err != nil {
		return err
	}
	// A sender that is an agent can verify the signature, as it can on a notice.
	sender, _, err := r.Registry.Lookup(ctx, cfg, t.Request.Sender, registry.Cached)
	if err != nil {
		return err
	}
	news, address := t.Receipt(), subscriber(hook)
	news.MsgType, news.MsgID = protocol.TypeEvent, t.ID+".push"+strconv.Itoa(debt.Number)
	news.Payload = a2atask.Notification(t.View(), hook.Legacy)
	address.ID, sender.Registration = t.Request.Sender, &address
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	_, err = r.exchange(ctx, cfg, sender, delivery.Call{Purpose: delivery.Push, Envelope: news}, "")
	return err
}

// subscriber dresses a hook as an agent, so that it gets an agent's address guard and redaction.
func subscriber(hook task.Hook) protocol.Registration {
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
