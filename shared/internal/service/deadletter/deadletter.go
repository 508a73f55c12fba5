// Package deadletter keeps the messages that the router could not process or deliver, with the
// reason, until an operator redrives or discards them.
package deadletter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/service/jobs"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// The sources of what the router sent, and its receiver would not take. Any other source is a queue.
const (
	Notices = "notices"
	Cancels = "cancels"
)

const (
	previewBytes = 512
	maxCounted   = 100
	// maxPassedOver bounds the stale entries of the listing that one page reads past.
	maxPassedOver = 500
)

// Letter is a dead letter with what it takes to try it again as it first came.
type Letter struct {
	protocol.DeadLetter
	MessageID string `json:"message_id"`
	SenderID  string `json:"sender_id,omitempty"`
	// ReplyTo is where a notice was to go, if not to its receiver's endpoint.
	ReplyTo string `json:"reply_to,omitempty"`
	// Remote is what the adapter needs to find the work that a cancel is about.
	Remote string `json:"remote,omitempty"`
	// Redriven says that the letter is to be tried again.
	Redriven bool `json:"redriven,omitempty"`
	// Unqueued says that the job which tries it again may not be in the queue.
	Unqueued bool `json:"unqueued,omitempty"`
	// ClaimedBy is the message id of the job that is trying it again.
	ClaimedBy string `json:"claimed_by,omitempty"`
}

// Outgoing reports whether the letter is a message of the router's own, rather than one from a queue.
func (l Letter) Outgoing() bool { return l.Source == Notices || l.Source == Cancels }

// hidden reports whether a job has the letter in hand, so that it needs no operator.
func (l Letter) hidden() bool { return l.Redriven && !l.Unqueued }

// Box holds the dead letters.
type Box struct {
	Store  store.Store
	Queues queue.Queue
	Jobs   interface {
		Redrive(ctx context.Context, id string) error
	}
	Log *slog.Logger
	Now func() time.Time
}

// LetterOf makes a letter of a queue message.
func LetterOf(message queue.Received, reason string) Letter {
	job, _ := jobs.Parse(message.Body)
	return Letter{MessageID: message.ID, SenderID: message.SenderID, DeadLetter: protocol.DeadLetter{
		Source: string(message.Queue), Reason: reason, TaskID: job.Task, Body: string(message.Body),
	}}
}

var listing = store.Listing{Index: store.IndexRecent, Name: "dead-letters"}

func key(id string) store.Key { return store.Key{Partition: "dead-letter/" + id} }

// Keep stores a letter. The same message kept again replaces itself.
func (b *Box) Keep(ctx context.Context, letter Letter) error {
	letter.ID = "d_" + task.Digest(letter.Source, letter.MessageID)
	letter.At = b.Now()
	letter.Redriven, letter.Unqueued, letter.ClaimedBy = false, false, ""
	if err := b.overwrite(ctx, letter); err != nil {
		return fmt.Errorf("keep dead letter: %w", err)
	}
	b.Log.WarnContext(ctx, "dead letter",
		"source", letter.Source, "message_id", letter.MessageID, "task_id", letter.TaskID)
	return nil
}

// put stores a letter in place of the given version, or returns *store.Conflict.
func (b *Box) put(ctx context.Context, letter Letter, version int64) error {
	record := store.Record{Key: key(letter.ID), Version: version}
	if !letter.hidden() {
		record.Positions = []store.Position{{Listing: listing, Sort: store.TimeSort(letter.At) + letter.ID}}
	}
	return store.Save(ctx, b.Store, record, letter)
}

// overwrite replaces whatever is stored.
func (b *Box) overwrite(ctx context.Context, letter Letter) error {
	for version := int64(0); ; {
		err := b.put(ctx, letter, version)
		conflict, ok := errors.AsType[*store.Conflict](err)
		if !ok {
			return err
		}
		version = conflict.Current.Version
	}
}

// Get reads a letter, or returns NOT_FOUND.
func (b *Box) Get(ctx context.Context, id string) (Letter, error) {
	letter, _, err := b.load(ctx, id)
	letter.Destination = letter.destination()
	return letter, err
}

func (b *Box) load(ctx context.Context, id string) (Letter, int64, error) {
	letter, version, err := store.Load[Letter](ctx, b.Store, key(id))
	if err == nil && version == 0 {
		err = protocol.Errorf(protocol.CodeNotFound, "no dead letter has the id %q", id)
	}
	return letter, version, err
}

// Collect moves what the queues have given up on into the box, where it can be listed. It gives the Count.
func (b *Box) Collect(ctx context.Context) (int, error) {
	const batch, visibility = 10, time.Minute
	reason := fmt.Sprintf("it was received %d times without being handled: the store was away, or the consumer crashed",
		queue.MaxReceives)
	for _, name := range queue.Names {
		for more := true; more; {
			messages, err := b.Queues.Receive(ctx, name.Dead(), batch, visibility, 0)
			if err != nil {
				return 0, fmt.Errorf("read %s: %w", name.Dead(), err)
			}
			for _, message := range messages {
				letter := LetterOf(message, reason)
				letter.Source = string(name)
				if err := b.Keep(ctx, letter); err != nil {
					return 0, err
				}
				if err := b.Queues.Delete(ctx, message); err != nil {
					return 0, fmt.Errorf("delete from %s: %w", name.Dead(), err)
				}
			}
			more = len(messages) > 0
		}
	}
	return b.Count(ctx)
}

// Discard removes a letter for good, or returns NOT_FOUND.
func (b *Box) Discard(ctx context.Context, id string) error {
	if _, err := b.Get(ctx, id); err != nil {
		return err
	}
	return b.Store.Delete(ctx, key(id))
}

// Count counts the letters that wait, up to 100.
func (b *Box) Count(ctx context.Context) (int, error) {
	entries, err := b.Store.List(ctx, listing, store.Range{Limit: maxCounted})
	return len(entries), err
}

// List gives a page of letters, newest first, their bodies cut short. The listing may still name letters that have
// been redriven or discarded, so it reads on until the page is full.
func (b *Box) List(ctx context.Context, cursor string, limit int) (protocol.DeadLetterList, error) {
	list := protocol.DeadLetterList{DeadLetters: []protocol.DeadLetter{}}
	within := store.Range{Below: cursor, Descending: true, Limit: limit + maxPassedOver}
	entries, err := b.Store.List(ctx, listing, within)
	if err != nil {
		return list, fmt.Errorf("list dead letters: %w", err)
	}
	for i, entry := range entries {
		letter, version, err := store.Load[Letter](ctx, b.Store, entry.Key)
		switch {
		case err != nil:
			return list, err
		case version == 0 || letter.hidden():
		case len(list.DeadLetters) == limit:
			list.Next = entries[i-1].Sort
			return list, nil
		default:
			list.DeadLetters = append(list.DeadLetters, letter.preview())
		}
	}
	if len(entries) == within.Limit {
		list.Next = entries[len(entries)-1].Sort
	}
	return list, nil
}

// preview is the letter as a list shows it.
func (l Letter) preview() protocol.DeadLetter {
	l.Destination = l.destination()
	if len(l.Body) > previewBytes {
		l.Body = strings.ToValidUTF8(l.Body[:previewBytes], "") + "…"
	}
	return l.DeadLetter
}
