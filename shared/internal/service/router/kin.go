package router

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// conversationWindow is how many of a conversation's newest tasks are searched.
	conversationWindow = 1000
	// kinReads bounds the records read for each question asked of a conversation.
	kinReads = 8
	// newestTurns are read whatever their notes say, because those may be stale.
	newestTurns = 3
)

// kin is what a request has to do with other tasks.
type kin struct {
	// continues is the open task that the request follows up, or else repeats under a new msg_id.
	continues *handle
	followUp  bool
	parent    *handle
	// lastAnswerer and earlierContext come from the sender's last answered turn.
	lastAnswerer   string
	earlierContext sharedctx.State
}

// findKin reads only what the ids that the sender gave could lead to: a bare request costs nothing.
func (a *admission) findKin(ctx context.Context, cfg *config.Snapshot) (k kin, err error) {
	if a.storeAway {
		return k, nil
	}
	var conversation []store.Entry
	if a.sent.CorrelationID != "" {
		if conversation, err = a.newest(ctx, inConversation(a.sent.CorrelationID)); err != nil {
			return k, err
		}
	}
	if a.retryOf == "" {
		turns, err := a.ownTurns(ctx, conversation)
		if err != nil {
			return k, err
		}
		if k = a.readTurns(turns); k.continues != nil {
			return k, nil
		}
	}
	k.parent, err = a.findParent(ctx, cfg, conversation)
	return k, err
}

func (r *Router) newest(ctx context.Context, listing store.Listing) ([]store.Entry, error) {
	entries, err := r.store.List(ctx, listing, store.Range{Descending: true, Limit: conversationWindow})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", listing.Index, err)
	}
	return entries, nil
}

// ownTurns reads the sender's tasks that the request could continue: one that it names, then the newest.
func (a *admission) ownTurns(ctx context.Context, conversation []store.Entry) ([]*handle, error) {
	turns, err := a.loadTurns(ctx, conversation, newestTurns)
	answered := slices.ContainsFunc(turns, func(h *handle) bool { return h.Status == protocol.TaskSucceeded })
	if err != nil || answered || len(turns) < newestTurns {
		return turns, err
	}
	return a.loadTurns(ctx, conversation, kinReads) // the last answer lies further back
}

func (a *admission) loadTurns(ctx context.Context, conversation []store.Entry, newest int) ([]*handle, error) {
	ownID, seen := ownIDOf(a.request), 0
	entries := pick(conversation, newest+kinReads, func(n note) bool {
		if n.sender != a.request.Sender || n.branch {
			return false
		}
		seen++
		return seen <= newest || n.asking || ownID != "" && n.ownID == ownID
	})
	if a.sent.TaskID != "" {
		entries = slices.Insert(entries, 0, store.Entry{Key: taskKey(a.sent.TaskID)})
	}
	turns, err := a.loadEach(ctx, entries)
	return slices.DeleteFunc(turns, func(h *handle) bool { return h.Request.Sender != a.request.Sender || h.Branch }), err
}

func (a *admission) readTurns(turns []*handle) (k kin) {
	ownID := task.OwnID(a.request.Payload)
	for _, turn := range turns {
		turnID := task.OwnID(turn.Request.Payload)
		same := ownID != "" && turnID == ownID && turn.Request.Receiver == a.request.Receiver && turn.Request.CorrelationID == a.request.CorrelationID
		switch {
		case turn.Open() && same && (turn.Phase != task.Asking || task.Fingerprint(turn.Request) == task.Fingerprint(a.request)):
			return kin{continues: turn}
		case turn.Phase == task.Asking && a.addresses(turn) && (ownID == "" || turnID == "" || ownID == turnID):
			if k.continues == nil {
				k.continues, k.followUp = turn, true
			}
		case turn.Status == protocol.TaskSucceeded && k.lastAnswerer == "" && turn.Latest.Sender != task.RouterName && turn.Request.CorrelationID == a.request.CorrelationID:
			k.lastAnswerer, k.earlierContext = turn.Agent(), turn.Context
		}
	}
	return k
}

// addresses reports whether the request names no receiver other than the task's.
func (a *admission) addresses(turn *handle) bool {
	return slices.Contains([]string{"", turn.Agent(), turn.Request.Receiver}, a.request.Receiver)
}

// findParent finds the task whose handling caused the request: the one that it names if the sender was
// given that, else one in its conversation or trace that the sender has in hand.
func (a *admission) findParent(ctx context.Context, cfg *config.Snapshot, conversation []store.Entry) (*handle, error) {
	sender := a.request.Sender
	if !a.senderMayBeAgent() {
		return nil, nil
	}
	// An agent that copies the envelope that it got names its parent in task_id.
	for _, id := range []string{a.sent.ParentTaskID, a.sent.TaskID} {
		if id == "" {
			continue
		}
		h, err := a.load(ctx, id)
		if err != nil && !missing(err) {
			return nil, err
		}
		if err == nil && slices.Contains(h.Given, sender) && (id == a.sent.ParentTaskID || h.WorkedOnBy(sender)) {
			return h, nil
		}
	}
	if parent, err := a.inHandOf(ctx, sender, conversation); parent != nil || err != nil {
		return parent, err
	}
	traceID := cmp.Or(a.sent.TraceID, a.w3cTraceID)
	if traceID == "" {
		return nil, nil
	}
	if _, isAgent, err := a.Registry.Lookup(ctx, cfg, sender, registry.Cached); !isAgent {
		return nil, err
	}
	trace, err := a.newest(ctx, inTrace(traceID))
	if err != nil {
		return nil, err
	}
	return a.inHandOf(ctx, sender, trace)
}

func (a *admission) inHandOf(ctx context.Context, agent string, entries []store.Entry) (*handle, error) {
	for _, entry := range workingOrNewest(entries, kinReads, func(n note) bool { return n.names(agent) && !n.asking }) {
		h, err := a.load(ctx, taskIDOf(entry))
		if err != nil && !missing(err) {
			return nil, err
		}
		if err == nil && h.WorkedOnBy(agent) && h.ID != a.request.TaskID {
			return h, nil
		}
	}
	return nil, nil
}
