// Package registry knows who is who: agents and their liveness, keys, and the credentials of both.
// Agent ids and key names are one namespace, so one record, the identity, holds either or both.
package registry

import (
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	agentCacheTime      = 5 * time.Second
	credentialCacheTime = 30 * time.Second
	// refreshTimeout keeps a store that hangs from holding up a request that the cache could serve.
	refreshTimeout = 2 * time.Second
	smallCacheSize = 10_000
)

// Registry is safe for concurrent use.
type Registry struct {
	store store.Store
	now   func() time.Time

	mu    sync.RWMutex
	known map[string]*entry
	// absent remembers ids that nobody has registered. Senders make those up, so it is bounded.
	absent *lru.Cache[string, *entry]
	index  *index
	// listed is the last reading of all agents; listing lets one caller at a time make the next.
	listed  reading
	listing chan struct{}
	ticks   atomic.Uint64

	principals *lru.Cache[string, cachedPrincipal]
	seed       atomic.Pointer[[]byte]
}

// New makes a Registry with empty caches.
func New(s store.Store, now func() time.Time) *Registry {
	absent, _ := lru.New[string, *entry](smallCacheSize) // fails only for a size below one
	principals, _ := lru.New[string, cachedPrincipal](smallCacheSize)
	return &Registry{store: s, now: now, known: map[string]*entry{}, absent: absent, principals: principals, listing: make(chan struct{}, 1)}
}

// identity is what is stored under a name. It outlives the agent, so the name stays with its owner.
type identity struct {
	// Owner is the key that first registered the id.
	Owner string                 `json:"owner,omitempty"`
	Agent *protocol.Registration `json:"agent,omitempty"`
	// ClaimedAt is when a key took the id that no admin had meant it to have.
	ClaimedAt time.Time `json:"claimed_at,omitzero"`
	// Over is the digest of the config entry that Agent replaced. If that entry changes, it wins again.
	Over string `json:"over,omitempty"`
	// Scope is the owner's, and binds the agent's token when it registers again.
	Scope   task.Scope `json:"scope,omitzero"`
	Tokens  generation `json:"tokens,omitzero"`
	Secrets generation `json:"secrets,omitzero"`

	Key  *protocol.Key `json:"key,omitempty"`
	Keys generation    `json:"keys,omitzero"`
}

// generation numbers a name's credentials. Raising it retires all that were issued before.
type generation struct {
	Number     int       `json:"number"`
	GraceUntil time.Time `json:"grace_until,omitzero"`
}

func (g generation) admits(number int, now time.Time) bool {
	return number == g.Number || number == g.Number-1 && now.Before(g.GraceUntil)
}

func (g generation) next(graceUntil time.Time) generation {
	return generation{Number: g.Number + 1, GraceUntil: graceUntil}
}

const (
	identities = "identities"
	pulses     = "pulses"
)

func identityKey(name string) store.Key { return store.Key{Partition: identities, Sort: name} }
func pulseKey(id string) store.Key      { return store.Key{Partition: pulses, Sort: id} }
