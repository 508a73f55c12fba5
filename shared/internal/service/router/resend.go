package router

import (
	"context"
	"errors"
	"fmt"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// resume handles a msg_id that has been used: record is what lies under the task id that it gives.
func (a *admission) resume(ctx context.Context, cfg *config.Snapshot, record store.Record) (*handle, error) {
	earlier, err := store.Decode[stored](record)
	if err != nil {
		return nil, err
	}
	link := earlier.Alias
	if link == nil {
		link = &alias{To: earlier.Task.ID, Fingerprint: task.Fingerprint(earlier.Task.Request)}
	}
	if link.Fingerprint != task.Fingerprint(a.request) {
		return nil, protocol.Errorf(protocol.CodeConflict, "msg_id %q was used before, for task %s, with another payload or receiver", a.request.MsgID, link.To)
	}
	h := &handle{}
	if earlier.Task != nil {
		h.set(earlier.Task, record.Version)
		return h, nil
	}
	if h, err = a.load(ctx, link.To); err != nil || !link.FollowUp {
		return h, err
	}
	return h, a.followUp(ctx, cfg, h)
}

// attach leads the request to the open task that it follows up or repeats. The alias is written first,
// so that a resend finds the task whatever has become of it.
func (a *admission) attach(ctx context.Context, cfg *config.Snapshot, kin kin) (*handle, error) {
	h := kin.continues
	if kin.followUp && a.worker.inline() {
		if err := a.checkAsker(ctx, cfg, h.Agent()); err != nil {
			return nil, err
		}
	}
	record := store.Record{Key: taskKey(a.request.TaskID), Expires: h.Deadline.Add(cfg.Settings.TaskRetention)}
	err := store.Save(ctx, a.store, record, stored{Alias: &alias{To: h.ID, Fingerprint: task.Fingerprint(a.request), FollowUp: kin.followUp}})
	if conflict, used := errors.AsType[*store.Conflict](err); used {
		return a.resume(ctx, cfg, conflict.Current)
	}
	if err != nil {
		return nil, fmt.Errorf("write alias: %w", err)
	}
	if !kin.followUp {
		return h, nil
	}
	return h, a.followUp(ctx, cfg, h)
}

// checkAsker refuses a waiting caller's answer to an agent that is down, which would fail the whole task.
func (a *admission) checkAsker(ctx context.Context, cfg *config.Snapshot, id string) error {
	for _, fresh := range []registry.Freshness{registry.Cached, registry.Fresh} {
		if agent, _, err := a.Registry.Lookup(ctx, cfg, id, fresh); err != nil || agent.Online() {
			return err
		}
	}
	return protocol.Errorf(protocol.CodeAgentUnavailable, "agent %s, which asked, is not online; its task still waits for this answer", id)
}

func (a *admission) followUp(ctx context.Context, cfg *config.Snapshot, h *handle) error {
	_, err := a.change(ctx, h, func() (bool, error) {
		now := a.now()
		changed, err := h.FollowUp(a.request, a.chainDeadline(cfg, now), now)
		if changed && a.worker.inline() {
			h.Await(a.worker.until)
		}
		return changed, err
	})
	if protocol.CodeOf(err) != "" {
		// A refusal does not use up the msg_id.
		if err := a.store.Delete(ctx, taskKey(a.request.TaskID)); err != nil {
			return fmt.Errorf("remove alias: %w", err)
		}
	}
	return err
}
