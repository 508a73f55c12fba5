package deadletter

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// Redrive has a letter tried again. It leaves the list, and comes back if it fails again. For a letter that is being
// tried already, it does nothing.
func (b *Box) Redrive(ctx context.Context, id string) error {
	// The letter stays listed until its job is queued, or a crash in between would hide it for good.
	letter, version, err := b.update(ctx, id, func(l *Letter) bool {
		if l.Redriven {
			return false
		}
		l.Redriven, l.Unqueued = true, true
		return true
	})
	if err != nil || letter.hidden() {
		return err
	}
	if err := b.Jobs.Redrive(ctx, id); err != nil {
		return err
	}
	letter.Unqueued = false
	err = b.put(ctx, letter, version)
	// A conflict means that a job has the letter already. After any other failure the job still removes it.
	if err != nil && !store.IsConflict(err) {
		b.Log.WarnContext(ctx, "a redriven letter stays listed until it is handled", "id", id, "error", err)
	}
	return nil
}

// Claim gives a redriven letter to the job with the given message id, and reports whether that job has it. Redrives
// that race each queue a job, and only the first to claim may deliver. If it crashes, its message comes again.
func (b *Box) Claim(ctx context.Context, id, job string) (Letter, bool, error) {
	letter, _, err := b.update(ctx, id, func(l *Letter) bool {
		if !l.Redriven || l.ClaimedBy != "" {
			return false
		}
		l.ClaimedBy, l.Unqueued = job, false
		return true
	})
	return letter, err == nil && letter.Redriven && letter.ClaimedBy == job, err
}

// update stores a change to a letter if there is one, and gives the letter with its version. It never brings back a
// letter that has been discarded meanwhile.
func (b *Box) update(ctx context.Context, id string, change func(*Letter) bool) (Letter, int64, error) {
	for {
		letter, version, err := b.load(ctx, id)
		if err != nil || !change(&letter) {
			return letter, version, err
		}
		if err := b.put(ctx, letter, version); !store.IsConflict(err) {
			return letter, version + 1, err
		}
	}
}
