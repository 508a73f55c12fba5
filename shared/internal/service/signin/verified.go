package signin

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"
	"weak"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
)

// maxVerified is how many tokens an instance remembers. Each takes about 1 KB, and more with many groups. Only a token
// whose signature holds gets in.
const maxVerified = 4096

// tokenDigest stands for a token, which is not kept.
type tokenDigest [sha256.Size]byte

// verified is the outcome of checking a token, with all that it rests on. A user sends one token with many requests,
// and checking its signature costs more than routing one.
type verified struct {
	who  identity
	keys *published
	// checked is by the wall clock. If that is set back, the token may not be valid yet.
	checked time.Time
	// config is weak, so that a token which is never sent again does not keep an old config in memory.
	config weak.Pointer[config.Snapshot]
}

func (s *Service) verifiedTokens() *lru.Cache[tokenDigest, verified] {
	s.makeVerified.Do(func() {
		s.verified, _ = lru.New[tokenDigest, verified](maxVerified) // It fails only for a size below one.
	})
	return s.verified
}

// recall gives whom a token names, if checking it again would say the same: it has not expired, the config is the
// same, and so are the issuer's keys, which are not due to be fetched again.
func (s *Service) recall(ctx context.Context, digest tokenDigest) (identity, bool) {
	known, found := s.verifiedTokens().Get(digest)
	now := s.Now()
	if !found || now.Before(known.checked) || !now.Before(known.who.expires) {
		return identity{}, false
	}
	cfg, err := s.Configs.Current(ctx)
	if err != nil || cfg != known.config.Value() {
		return identity{}, false
	}
	sameKeys := func(keys *published) bool { return keys == known.keys && keys.isRecent(now) }
	if !s.providerOf(known.who.issuer).serves(sameKeys, now) {
		return identity{}, false
	}
	return known.who.unshared(), true
}

func (s *Service) remember(digest tokenDigest, who identity, keys *published, cfg *config.Snapshot) {
	known := verified{who: who.unshared(), keys: keys, checked: s.Now().UTC(), config: weak.Make(cfg)}
	s.verifiedTokens().Add(digest, known)
}

// unshared gives a copy whose user one request may change without changing another's.
func (who identity) unshared() identity {
	who.user.Groups = slices.Clone(who.user.Groups)
	return who
}
