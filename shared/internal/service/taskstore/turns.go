package taskstore

import (
	"context"
	"slices"

	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// newestTurns are read whatever their entries say, because entries may be stale.
	newestTurns = 3
	// RelatedReads bounds the records that are read to answer one question about a conversation.
	RelatedReads = 8
)

// Turns reads the sender's tasks that a request could continue: the one with namedID, if any, and then the newest of
// the conversation.
func (s *Store) Turns(ctx context.Context, all Entries, request protocol.Envelope, namedID string) ([]*Handle, error) {
	read := func(newest int) ([]*Handle, error) {
		ownID, seen := OwnIDDigest(request), 0
		entries := all.First(newest+RelatedReads, func(e Entry) bool {
			if e.Sender != request.Sender || e.Branch {
				return false
			}
			seen++
			return seen <= newest || e.Asking || ownID != "" && e.OwnID == ownID
		})
		if namedID != "" {
			entries = slices.Insert(entries, 0, Entry{ID: namedID})
		}
		turns, err := s.LoadAll(ctx, entries)
		return slices.DeleteFunc(turns, func(t *Handle) bool { return t.Request.Sender != request.Sender || t.Branch }), err
	}
	turns, err := read(newestTurns)
	answered := slices.ContainsFunc(turns, func(t *Handle) bool { return t.Status == protocol.TaskSucceeded })
	if err != nil || answered || len(turns) < newestTurns {
		return turns, err
	}
	return read(RelatedReads) // The last answer lies further back.
}

// LastAnswer gives the agent that last answered in a conversation, and the context as it left it.
func LastAnswer(turns []*Handle, correlationID string) (agent string, shared sharedctx.State) {
	for _, t := range turns {
		byAnAgent := t.Status == protocol.TaskSucceeded && t.Latest.Sender != task.RouterName
		if byAnAgent && t.Request.CorrelationID == correlationID {
			return t.Agent(), t.Context
		}
	}
	return "", sharedctx.State{}
}
