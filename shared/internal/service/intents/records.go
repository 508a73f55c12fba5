package intents

import (
	"context"
	"errors"

	"github.com/agent-reach/agent-reach/shared/internal/store"
)

// Every record has a fixed key and is overwritten in place, so a crash or a race leaves no unused record behind.
var headKey = store.Key{Partition: "semantic", Sort: "head"}

// head is a small record that says what the two large records, the model and the index, hold.
type head struct {
	Model slot `json:"model,omitzero"`
	Index slot `json:"index,omitzero"`
}

// slot is the state of a large record. A training run opens a claim on the slot, writes the record, and then closes
// the claim. If it crashes in between, the claim stays open and the next run does the work.
type slot struct {
	// Digest and Version are those of the record when a claim was last closed.
	Digest  string `json:"digest,omitempty"`
	Version int64  `json:"version,omitempty"`
	// Claim counts the claims. While Open is set, the newest claim is building the digest Wanted.
	Claim  int64  `json:"claim,omitempty"`
	Open   bool   `json:"open,omitempty"`
	Wanted string `json:"wanted,omitempty"`
}

func (s slot) holds(digest string) bool { return !s.Open && s.Digest == digest }

// artifact is a large record together with its slot in the head.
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
	// Corpus is the digest of its examples. Where it is missing, Digest is that too.
	Corpus string `json:"corpus,omitempty"`
	Model  []byte `json:"model,omitempty"`
}

// publish stores the result of build, unless the record already holds digest. Concurrent runs for the same digest
// share one claim. Among runs for different digests, the last to claim wins and the others stop without an error.
func (a artifact) publish(ctx context.Context, s store.Store, digest string, build func() (any, error)) error {
	h, _, err := store.Update(ctx, s, headKey, func(h *head) error {
		current := a.slot(h)
		if current.holds(digest) || current.Open && current.Wanted == digest {
			return store.ErrUnchanged
		}
		current.Claim++
		current.Open = true
		current.Wanted = digest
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
	if errors.Is(err, errClaimLost) {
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

var errClaimLost = errors.New("another trainer has taken over")

// write replaces only a version of the record that existed while the claim was valid, so that a slow run cannot
// overwrite the work of a later one.
func (a artifact) write(ctx context.Context, s store.Store, claimed slot, value any) (version int64, err error) {
	record := store.Record{Key: a.key, Version: claimed.Version}
	record.Data, err = store.Encode(value)
	if err != nil {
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
			return 0, errClaimLost
		}
		record.Version = conflict.Current.Version
	}
}
