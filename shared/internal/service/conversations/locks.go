package conversations

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// writeLocks makes one instance's writers of a conversation take turns. Nothing rests on it, since every write is
// conditional. Without it, most of many racing turns would lose again and again, and some would wait for seconds.
type writeLocks struct {
	mu    sync.Mutex
	inUse map[string]*writeLock
}

type writeLock struct {
	*semaphore.Weighted
	users int
}

// holding runs write while it holds the lock with the given name.
func (l *writeLocks) holding(ctx context.Context, name string, write func() error) error {
	lock := l.join(name)
	defer l.leave(name, lock)
	if err := lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer lock.Release(1)
	return write()
}

func (l *writeLocks) join(name string) *writeLock {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inUse == nil {
		l.inUse = map[string]*writeLock{}
	}
	if l.inUse[name] == nil {
		l.inUse[name] = &writeLock{Weighted: semaphore.NewWeighted(1)}
	}
	l.inUse[name].users++
	return l.inUse[name]
}

func (l *writeLocks) leave(name string, lock *writeLock) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lock.users--
	if lock.users == 0 {
		delete(l.inUse, name)
	}
}
