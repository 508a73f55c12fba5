// Package auth knows who is who: keys, agents' tokens and signing secrets, and what each of them may do.
// Agent ids and key names are one namespace, so one record, the Identity, holds either or both.
package auth

import (
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	cacheTime = 30 * time.Second
	cacheSize = 10_000
	// outageCacheTime is how much longer a cached principal serves after the store has failed to answer.
	outageCacheTime = 5 * time.Second
	// refreshTimeout keeps a store that hangs from holding up a request that the cache could serve.
	refreshTimeout = 2 * time.Second
)

// Service issues and checks credentials. It is safe for concurrent use.
type Service struct {
	store      store.Store
	now        func() time.Time
	principals *lru.Cache[string, cachedPrincipal]
	seed       atomic.Pointer[[]byte]
}

// New makes a Service with an empty cache.
func New(records store.Store, now func() time.Time) *Service {
	principals, _ := lru.New[string, cachedPrincipal](cacheSize) // It fails only for a size below one.
	return &Service{store: records, now: now, principals: principals}
}

// Identities is the partition that holds every Identity.
const Identities = "identities"

// IdentityKey is where a name's Identity is stored.
func IdentityKey(name string) store.Key { return store.Key{Partition: Identities, Sort: name} }

// Identity is what is stored under a name. It outlives the agent, so that the name stays with its owner.
type Identity struct {
	// Owner is the key that first registered the id.
	Owner string                 `json:"owner,omitempty"`
	Agent *protocol.Registration `json:"agent,omitempty"`
	// ClaimedAt is when a key took an id that no admin had assigned to it.
	ClaimedAt time.Time `json:"claimed_at,omitzero"`
	// Overrides is the digest of the config entry that Agent replaced. If that entry changes, it wins again.
	Overrides string `json:"over,omitempty"`
	// Scope is the owner's. It also limits the agent's token when that registers again.
	Scope   task.Scope `json:"scope,omitzero"`
	Tokens  Generation `json:"tokens,omitzero"`
	Secrets Generation `json:"secrets,omitzero"`

	Key  *protocol.Key `json:"key,omitempty"`
	Keys Generation    `json:"keys,omitzero"`
}

// Generation numbers a name's credentials. Raising it retires all that were issued before.
type Generation struct {
	Number     int       `json:"number"`
	GraceUntil time.Time `json:"grace_until,omitzero"`
}

func (g Generation) admits(number int, now time.Time) bool {
	return number == g.Number || number == g.Number-1 && now.Before(g.GraceUntil)
}

func (g Generation) next(graceUntil time.Time) Generation {
	return Generation{Number: g.Number + 1, GraceUntil: graceUntil}
}
