package configs

import (
	"context"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// A body's key is known only from its entry. So a copy of the newest body is kept under a fixed key, which a new
// instance can read at the same time as the entry. The copy counts only if it names that entry.
var copyKey = store.Key{Partition: "config-copy"}

// maxCopyBytes keeps the copy within what DynamoDB holds itself. A larger one would need a call to S3.
const maxCopyBytes = 60 << 10

type bodyCopy struct {
	ID   string `json:"id"`
	Body body   `json:"body"`
}

// FirstReads are the records that Prefetch gets by key.
func FirstReads() []store.Key { return []store.Key{copyKey} }

// Prefetch fills the cache of a new instance.
func (s *Store) Prefetch(ctx context.Context) error {
	_, err := s.refreshWith(ctx, loadTimeout, s.readCopyOrBody)
	return err
}

func (s *Store) readCopyOrBody(ctx context.Context, e entry) (body, error) {
	kept, _, err := store.Load[bodyCopy](ctx, s.store, copyKey)
	if err != nil || kept.ID != e.ID {
		return s.readBody(ctx, e)
	}
	kept.Body.Config.Version = e.Version
	return kept.Body, nil
}

// keepCopy follows a commit. If it fails, new instances only make one more read.
func (s *Store) keepCopy(ctx context.Context, e entry, b body) {
	next := bodyCopy{ID: e.ID, Body: b}
	var err error
	if len(jsontext.Raw(next)) > maxCopyBytes {
		err = s.store.Delete(ctx, copyKey)
	} else {
		_, _, err = store.Update(ctx, s.store, copyKey, func(kept *bodyCopy) error {
			*kept = next
			return nil
		})
	}
	if err != nil {
		s.log.WarnContext(ctx, "the config's copy for new instances is out of date", "error", err)
	}
}
