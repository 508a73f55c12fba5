package intents

import (
	"context"
	"errors"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// Every record has a fixed key and is overwritten, so no crash or race leaves one behind.
var headKey = store.Key{Partition: "semantic", Sort: "head"}

// head is the small record that says what the two large ones hold.
type head struct {
	Model slot `json:"model,omitzero"`
	Index slot `json:"index,omitzero"`
}

// slot describes a large record. A trainer claims the slot, writes the record and settles the
// slot. A crash in between leaves the claim open, which makes the next trainer do the work.
type slot struct {
	// Digest and Version are those of the record when the slot was last settled.
	Digest  string `json:"digest,omitempty"`
	Version int64  `json:"version,omitempty"`
	// Claim numbers the claims. While Open, the newest one is making Wanted.
	Claim  int64  `json:"claim,omitempty"`
	Open   bool   `json:"open,omitempty"`
	Wanted string `json:"wanted,omitempty"`
}

func (s slot) holds(digest string) bool { return !s.Open && s.Digest == digest }

// artifact is a large record and its slot in the head.
type artifact struct {
	key  store.Key
	slot func(*head) *slot
}

var (
	modelArtifact = artifact{store.Key{Partition: "semantic", Sort: "model"}, func(h *head) *slot { return &h.Model }}
	indexArtifact = artifact{store.Key{Partition: "semantic", Sort: "index"}, func(h *head) *slot { return &h.Index }}
)

// storedModel is the built-in model. Without examples it is empty.
type storedModel struct {
	Digest string `json:"digest,omitempty"`
	Model  []byte `json:"model,omitempty"`
}

// publish stores what build makes, unless the record holds digest already. Of concurrent trainers,
// those with the same digest share a claim; otherwise the last to claim wins and the others give way.
func (a artifact) publish(ctx context.Context, s store.Store, digest string, build func() (any, error)) error {
	h, _, err := store.Update(ctx, s, headKey, func(h *head) error {
		current := a.slot(h)
		if current.holds(digest) || current.Open && current.Wanted == digest {
			return store.ErrUnchanged
		}
		current.Claim, current.Open, current.Wanted = current.Claim+1, true, digest
		return nil
	})
	claimed := *a.slot(&h)
	if err != nil || !claimed.Open {
		return err
	}
	value, err := build()
	if err != nil {
		return err
	}
	version, err := a.write(ctx, s, claimed, value)
	if errors.Is(err, errOvertaken) {
		return nil
	}
	if err != nil {
		return err
	}
	_, _, err = store.Update(ctx, s, headKey, func(h *head) error {
		if *a.slot(h) != claimed {
			return store.ErrUnchanged
		}
		*a.slot(h) = slot{Digest: digest, Version: version, Claim: claimed.Claim}
		return nil
	})
	return err
}

var errOvertaken = errors.New("another trainer has taken over")

// write only ever replaces a version that existed while the claim stood, so a slow trainer cannot
// overwrite the work of a later one.
func (a artifact) write(ctx context.Context, s store.Store, claimed slot, value any) (version int64, err error) {
	record := store.Record{Key: a.key, Version: claimed.Version}
	if record.Data, err = store.Encode(value); err != nil {
		return 0, err
	}
	for {
		err := s.Put(ctx, record)
		conflict, lost := errors.AsType[*store.Conflict](err)
		if !lost {
			return record.Version + 1, err
		}
		h, _, err := store.Load[head](ctx, s, headKey)
		if err != nil {
			return 0, err
		}
		if *a.slot(&h) != claimed {
			return 0, errOvertaken
		}
		record.Version = conflict.Current.Version
	}
}
