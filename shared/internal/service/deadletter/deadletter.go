// Package deadletter keeps the messages that the router could not process or deliver, with the
// reason, until an operator redrives or discards them.
package deadletter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Notices is the Source of a notice that its receiver would not take.
const Notices = "notices"

const previewBytes = 512

// Letter is a dead letter with what it takes to try it again as it first came.
type Letter struct {
	protocol.DeadLetter
	MessageID string `json:"message_id"`
	SenderID  string `json:"sender_id,omitempty"`
	// ReplyTo is where a notice was to go, if not to its receiver's endpoint.
	ReplyTo string `json:"reply_to,omitempty"`
	// Redriven hides the letter while it is being tried again.
	Redriven bool `json:"redriven,omitempty"`
}

// Box holds the dead letters.
type Box struct{ Store store.Store }

var listing = store.Listing{Index: store.IndexRecent, Name: "dead-letters"}

func key(id string) store.Key { return store.Key{Partition: "dead-letter/" + id} }

// Keep stores a letter. The same message kept again replaces itself.
func (b Box) Keep(ctx context.Context, letter Letter, now time.Time) error {
	letter.ID, letter.At, letter.Redriven = "d_"+task.Digest(letter.Source, letter.MessageID), now, false
	return b.put(ctx, letter, 0)
}

func (b Box) put(ctx context.Context, letter Letter, version int64) error {
	record := store.Record{Key: key(letter.ID), Version: version}
	if !letter.Redriven {
		record.Positions = []store.Position{{Listing: listing, Sort: store.TimeSort(letter.At) + letter.ID}}
	}
	for {
		err := store.Save(ctx, b.Store, record, letter)
		conflict, ok := errors.AsType[*store.Conflict](err)
		if !ok {
			return err
		}
		record.Version = conflict.Current.Version
	}
}

// Get reads a letter, or returns NOT_FOUND.
func (b Box) Get(ctx context.Context, id string) (Letter, error) {
	letter, version, err := store.Load[Letter](ctx, b.Store, key(id))
	if err == nil && version == 0 {
		err = protocol.Errorf(protocol.CodeNotFound, "no dead letter has the id %q", id)
	}
	return letter, err
}

// Hide takes a letter off the list while it is tried again, or puts it back.
func (b Box) Hide(ctx context.Context, letter Letter, hidden bool) error {
	letter.Redriven = hidden
	return b.put(ctx, letter, 1)
}

// Discard removes a letter for good, or returns NOT_FOUND.
func (b Box) Discard(ctx context.Context, id string) error {
	if _, err := b.Get(ctx, id); err != nil {
		return err
	}
	return b.Store.Delete(ctx, key(id))
}

// Count counts the letters that wait, up to limit.
func (b Box) Count(ctx context.Context, limit int) (int, error) {
	entries, err := b.Store.List(ctx, listing, store.Range{Limit: limit})
	return len(entries), err
}

// List gives a page of letters, newest first, their bodies cut short.
func (b Box) List(ctx context.Context, cursor string, limit int) (protocol.DeadLetterList, error) {
	list := protocol.DeadLetterList{DeadLetters: []protocol.DeadLetter{}}
	entries, err := b.Store.List(ctx, listing, store.Range{Below: cursor, Descending: true, Limit: limit + 1})
	if err != nil {
		return list, fmt.Errorf("list dead letters: %w", err)
	}
	if len(entries) > limit {
		entries, list.Next = entries[:limit], entries[limit-1].Sort
	}
	for _, entry := range entries {
		letter, version, err := store.Load[Letter](ctx, b.Store, entry.Key)
		if err != nil {
			return list, err
		}
		if version == 0 || letter.Redriven {
			continue
		}
		if len(letter.Body) > previewBytes {
			letter.Body = strings.ToValidUTF8(letter.Body[:previewBytes], "") + "…"
		}
		list.DeadLetters = append(list.DeadLetters, letter.DeadLetter)
	}
	return list, nil
}
