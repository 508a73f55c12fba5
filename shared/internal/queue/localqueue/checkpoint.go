package localqueue

import "errors"

// Checkpoint makes dir a copy of the queue, and then calls copyStore to copy the store that its messages are about.
//
// That order loses no work. A message that was deleted before the first copy has left its effect in the second. A lazy
// message that is sent between the two is missing, as it may be after a crash. The sender of any other message counts
// on it, so such a send waits until both copies are made.
func (q *Queue) Checkpoint(dir string, copyStore func() error) error {
	q.checkpointing.Lock()
	defer q.checkpointing.Unlock()
	if err := q.copyJournal(dir); err != nil {
		return err
	}
	return copyStore()
}

func (q *Queue) copyJournal(dir string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return errClosed
	case q.journal.db == nil:
		return errors.New("a queue in memory has no files to copy")
	}
	return q.withoutLock(func() error { return q.journal.db.Checkpoint(dir) })
}
