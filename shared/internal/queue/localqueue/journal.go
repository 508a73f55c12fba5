package localqueue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/agent-reach/agent-reach/shared/internal/queue"
	"github.com/agent-reach/agent-reach/shared/internal/store/pebbledir"
)

// format names the layout below. Content and state are stored apart, so that a delivery rewrites only the state.
//
//	s id -> state, as JSON
//	b id -> body
//	t id -> trace header
const format = "agent-reach queue 1"

const (
	spaceStates = "s"
	spaceBodies = "b"
	spaceTraces = "t"
)

// state is what must be known about a message after a restart. A message in flight is saved with a time in the past,
// so that it is visible at once after a restart.
type state struct {
	Queue     queue.Name `json:"queue"`
	VisibleAt time.Time  `json:"visible_at"`
	Receives  int        `json:"receives"`
}

// journal keeps messages on disk. The zero journal keeps nothing.
type journal struct{ db *pebbledir.DB }

func (j journal) add(m *message, lazy bool) error {
	return j.write(lazy, func(batch *pebble.Batch) error {
		return errors.Join(
			setState(batch, m.id, state{Queue: m.queue, VisibleAt: m.visibleAt}),
			batch.Set([]byte(spaceBodies+m.id), m.content.body, nil),
			batch.Set([]byte(spaceTraces+m.id), []byte(m.content.traceHeader), nil))
	})
}

// update does not wait for the disk. If the write is lost, the message is only delivered sooner.
func (j journal) update(id string, s state) error {
	return j.write(true, func(batch *pebble.Batch) error { return setState(batch, id, s) })
}

func (j journal) remove(id string, lazy bool) error {
	return j.write(lazy, func(batch *pebble.Batch) error {
		return errors.Join(
			batch.Delete([]byte(spaceStates+id), nil),
			batch.SingleDelete([]byte(spaceBodies+id), nil),
			batch.SingleDelete([]byte(spaceTraces+id), nil))
	})
}

func (j journal) write(lazy bool, fill func(*pebble.Batch) error) error {
	if j.db == nil {
		return nil
	}
	batch := j.db.NewBatch()
	defer batch.Close()
	if err := fill(batch); err != nil {
		return err
	}
	return j.db.Commit(batch, lazy)
}

func setState(batch *pebble.Batch, id string, s state) error {
	value, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return batch.Set([]byte(spaceStates+id), value, nil)
}

func (j journal) content(m *message) (content, error) {
	if m.content != nil {
		return content{m.content.traceHeader, bytes.Clone(m.content.body)}, nil
	}
	body, err := j.get(spaceBodies + m.id)
	if err != nil {
		return content{}, err
	}
	traceHeader, err := j.get(spaceTraces + m.id)
	return content{string(traceHeader), body}, err
}

func (j journal) get(key string) ([]byte, error) {
	value, closer, err := j.db.Get([]byte(key))
	if err != nil {
		return nil, fmt.Errorf("read queued message %s: %w", key, err)
	}
	defer closer.Close()
	return bytes.Clone(value), nil
}

// replay calls restore for every saved message. The content stays on disk.
func (j journal) replay(restore func(*message) error) (err error) {
	states := &pebble.IterOptions{LowerBound: []byte(spaceStates), UpperBound: []byte(spaceStates + "\xff")}
	iterator, err := j.db.NewIter(states)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, iterator.Close()) }()
	for iterator.First(); iterator.Valid(); iterator.Next() {
		var s state
		if err := json.Unmarshal(iterator.Value(), &s); err != nil {
			return err
		}
		id := string(iterator.Key()[len(spaceStates):])
		if err := restore(&message{id: id, queue: s.Queue, visibleAt: s.VisibleAt, receives: s.Receives}); err != nil {
			return err
		}
	}
	return nil
}

func (j journal) close() error {
	if j.db == nil {
		return nil
	}
	return j.db.Close()
}
