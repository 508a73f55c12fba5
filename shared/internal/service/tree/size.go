package tree

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/internal/wait"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// rememberedFanOuts keeps a size record under 16 KB. With the default limit, no tree has more fan-outs.
	rememberedFanOuts = 1000
	// The pause after a lost race grows between these two, since many branches may fan out at once.
	firstPause, longestPause = 4 * time.Millisecond, 500 * time.Millisecond
)

// size is the stored count of the branches under one root. It leaves out those of the root's first step, which the
// root's own record shows. So a fan-out that leads to no other needs no such record.
type size struct {
	Branches int `json:"branches"`
	// FanOuts has digests of the newest fan-outs that were counted, so that a repeat is not counted again.
	FanOuts []string `json:"fan_outs"`
}

// place is where a task stands in its tree. It holds none of the ancestors, which may be large.
type place struct {
	rootID string
	// sizeKey and expires are those of the tree's size record, and firstBranches what that record leaves out.
	sizeKey       store.Key
	expires       time.Time
	firstBranches int
	// outermost is the highest fan-out that waits for the task through branches alone, and branch is the one of its own
	// that leads there. Both are empty if no fan-out waits for the task.
	outermost, branch string
}

func (s *Trees) placeOf(ctx context.Context, t *task.Task, retention time.Duration) (p place, _ error) {
	root, awaited := t, true
	for ancestor, err := range s.Ancestors(ctx, t) {
		if err != nil {
			return p, err
		}
		if awaited = awaited && task.Awaits(ancestor.Task, root.ID); awaited {
			p.outermost, p.branch = ancestor.ID, root.ID
		}
		root = ancestor.Task
	}
	p.rootID, p.firstBranches, p.expires = root.ID, len(root.Steps[0].Branches), s.keepUntil(root, retention)
	// The time tells the root from an earlier task with the same id.
	p.sizeKey = store.Key{Partition: "tree/" + root.ID, Sort: store.TimeSort(root.CreatedAt)}
	return p, nil
}

// Grow counts the branches that a task's current step is about to make. Past router.max_tree_tasks it returns
// TREE_TOO_LARGE, and fails with that code the outermost fan-out that waits for the task, which cancels the rest.
func (s *Trees) Grow(ctx context.Context, t *task.Task, branches int) error {
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return err
	}
	at, err := s.placeOf(ctx, t, cfg.Settings.TaskRetention)
	if err != nil {
		return err
	}
	limit := cfg.Settings.MaxTreeTasks
	fits := branches <= limit
	firstOfTree := at.rootID == t.ID && len(t.Steps) == 1
	if !firstOfTree && !t.Request.Metadata.Unrecorded {
		fanOut := task.Digest(t.ID, strconv.Itoa(len(t.Steps)), strconv.Itoa(branches))[:12]
		fits, err = s.count(ctx, at, fanOut, branches, limit)
	}
	if fits || err != nil {
		return err
	}
	tooLarge := protocol.Errorf(protocol.CodeTreeTooLarge,
		"with rule %s, the fan-outs under task %s would make more than the %d tasks of router.max_tree_tasks",
		t.Step().Rule, at.rootID, limit)
	if at.outermost != "" {
		// Hundreds of branches may find the tree full at the same moment, and one write does for them all.
		_, err, _ = s.failing.Do(at.outermost, func() (any, error) { return nil, s.failOutermost(ctx, at, tooLarge) })
	}
	return cmp.Or(err, error(tooLarge))
}

func (s *Trees) failOutermost(ctx context.Context, at place, cause *protocol.Error) error {
	outermost, err := s.Tasks.Load(ctx, at.outermost)
	if err != nil {
		return err
	}
	return s.Tasks.Apply(ctx, outermost, func(t *task.Task, now time.Time) bool {
		waits := task.Awaits(t, at.branch)
		if waits {
			t.Refuse(cause, now)
		}
		return waits
	})
}

// count adds a fan-out to its tree's size, once, and reports whether there was room for it.
func (s *Trees) count(ctx context.Context, at place, fanOut string, branches, limit int) (bool, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		stored, version, err := store.Load[size](ctx, s.Records, at.sizeKey)
		switch {
		case err != nil:
			return false, fmt.Errorf("read the size of tree %s: %w", at.rootID, err)
		case slices.Contains(stored.FanOuts, fanOut):
			return true, nil
		case at.firstBranches+stored.Branches+branches > limit:
			return false, nil
		}
		stored.Branches += branches
		stored.FanOuts = append(stored.FanOuts, fanOut)
		stored.FanOuts = stored.FanOuts[max(0, len(stored.FanOuts)-rememberedFanOuts):]
		err = store.Save(ctx, s.Records, store.Record{Key: at.sizeKey, Version: version, Expires: at.expires}, stored)
		if err == nil {
			return true, nil
		}
		if !store.IsConflict(err) || !wait.Sleep(ctx, rand.N(pause)) {
			return false, fmt.Errorf("write the size of tree %s: %w", at.rootID, err)
		}
	}
}
