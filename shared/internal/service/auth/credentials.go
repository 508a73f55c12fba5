package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// These start every key and token that the router issues, for secret scanners to find.
const (
	keyPrefix   = "reach_key_"
	tokenPrefix = "reach_token_"
)

// Issued reports whether a secret has the form of one that the router issues.
func Issued(secret string) bool {
	return strings.HasPrefix(secret, keyPrefix) || strings.HasPrefix(secret, tokenPrefix)
}

// credential is stored under the hash of a key or token. The secret itself is never stored.
type credential struct {
	Name       string `json:"name"`
	Token      bool   `json:"token,omitempty"`
	Generation int    `json:"generation"`
}

type cachedPrincipal struct {
	Principal
	until time.Time
	// ends is when a rotated credential's grace is over. It is zero for a current one.
	ends time.Time
	// expires is a key's expires_at. That never changes, so the cache can vouch for it while the store is away.
	expires time.Time
}

// keptUntil returns the principal with a new time in the cache, which never outlasts the credential itself.
func (c cachedPrincipal) keptUntil(until time.Time) cachedPrincipal {
	c.until = until
	if !c.ends.IsZero() && c.ends.Before(until) {
		c.until = c.ends
	}
	return c
}

// Digest is what is stored of a secret. A secret has 130 random bits, so a fast hash is enough.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func credentialKey(digest string) store.Key { return store.Key{Partition: "credential/" + digest} }

// IssueToken makes a token for an agent.
func (s *Service) IssueToken(ctx context.Context, agent string, generation int) (string, error) {
	return s.issue(ctx, credential{Name: agent, Token: true, Generation: generation})
}

func (s *Service) issue(ctx context.Context, c credential) (string, error) {
	prefix := keyPrefix
	if c.Token {
		prefix = tokenPrefix
	}
	secret := prefix + strings.ToLower(rand.Text()[:randomLength]) + nameHint(c.Name)
	if err := store.Save(ctx, s.store, store.Record{Key: credentialKey(Digest(secret))}, c); err != nil {
		return "", fmt.Errorf("store credential: %w", err)
	}
	return secret, nil
}

// Authenticate finds who a key or token speaks for. A revocation takes up to 30 seconds to reach other
// instances, and longer only while the store is away.
func (s *Service) Authenticate(ctx context.Context, secret string) (Principal, error) {
	return s.AuthenticateDigest(ctx, Digest(secret))
}

// AuthenticateDigest checks again a secret that was shown earlier, such as when a connection opened.
func (s *Service) AuthenticateDigest(ctx context.Context, digest string) (Principal, error) {
	found, err := s.findPrincipal(ctx, digest)
	if err != nil {
		return Principal{}, err
	}
	if task.Reached(found.expires, s.now()) {
		return Principal{}, protocol.Errorf(protocol.CodeUnauthenticated,
			"key %q has expired: it was valid until %s", found.Name, found.expires.Format(time.RFC3339))
	}
	return found.Principal, nil
}

func (s *Service) findPrincipal(ctx context.Context, digest string) (*cachedPrincipal, error) {
	cached, known := s.principals.Get(digest)
	if known && s.now().Before(cached.until) {
		return cached, nil
	}
	if known {
		// A caller that hangs up must not look like a store that is away, or it could keep a revoked key alive.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), refreshTimeout)
		defer cancel()
	}
	found, err := s.readPrincipal(ctx, credentialKey(digest))
	switch {
	case err == nil:
	case known && protocol.CodeOf(err) == "" && !task.Reached(cached.ends, s.now()): // The store is away.
		found = cached.keptUntil(s.now().Add(outageCacheTime))
	default:
		s.principals.Remove(digest)
		return nil, err
	}
	found.Credential = digest
	s.principals.Add(digest, &found)
	return &found, nil
}

// ErrUnknownCredential is the same for a wrong, revoked and retired credential.
var ErrUnknownCredential = protocol.Errorf(protocol.CodeUnauthenticated,
	"the key or token is unknown, revoked or rotated out")

func (s *Service) readPrincipal(ctx context.Context, key store.Key) (cachedPrincipal, error) {
	c, version, err := store.Load[credential](ctx, s.store, key)
	if err != nil {
		return cachedPrincipal{}, fmt.Errorf("read credential: %w", err)
	}
	if version == 0 {
		return cachedPrincipal{}, ErrUnknownCredential
	}
	who, _, err := store.Load[Identity](ctx, s.store, IdentityKey(c.Name))
	if err != nil {
		return cachedPrincipal{}, fmt.Errorf("read identity: %w", err)
	}
	now, current := s.now(), who.Tokens
	var found cachedPrincipal
	switch {
	case c.Token:
		found.Principal = Principal{
			Name: c.Name, Role: protocol.RoleAgent, token: true, generation: c.Generation, since: who.ClaimedAt,
		}
	case who.Key != nil:
		current, found.expires = who.Keys, who.Key.ExpiresAt
		found.Principal = Principal{
			Name: c.Name, Role: who.Key.Role, RateLimit: who.Key.RateLimit,
			Scope: task.Scope{IDs: who.Key.IDs, Capabilities: who.Key.Capabilities},
		}
	default:
		return cachedPrincipal{}, ErrUnknownCredential
	}
	if !current.admits(c.Generation, now) {
		return cachedPrincipal{}, ErrUnknownCredential
	}
	if c.Generation != current.Number {
		found.ends = current.GraceUntil
	}
	return found.keptUntil(now.Add(cacheTime)), nil
}

// Throttle counts a request against the principal's rate limit, across instances, by the minute.
// While the store is away nobody is limited.
func (s *Service) Throttle(ctx context.Context, p Principal) error {
	if p.RateLimit == 0 {
		return nil
	}
	now := s.now()
	minute := now.Truncate(time.Minute)
	key := store.Key{Partition: "rate/" + p.Name, Sort: strconv.FormatInt(minute.Unix(), 10)}
	counts, _ := s.store.Add(ctx, key, map[string]int64{"requests": 1}, minute.Add(time.Hour))
	if counts["requests"] <= int64(p.RateLimit) {
		return nil
	}
	refusal := protocol.Errorf(protocol.CodeRateLimited,
		"key %q is over its limit of %d requests a minute", p.Name, p.RateLimit)
	refusal.RetryAfter = minute.Add(time.Minute).Sub(now)
	return refusal
}
