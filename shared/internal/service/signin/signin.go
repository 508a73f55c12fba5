// Package signin turns the tokens of the config's OpenID Connect issuers into principals and end users.
package signin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/openid"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// Anyone can send a token that the cached config refuses, so reading the config for one is rationed. A flood that
	// uses the ration up also keeps the cache fresh.
	rereadEvery, rereadBurst = 500 * time.Millisecond, 20
	// rereadTimeout bounds what a store that hangs adds to a refusal.
	rereadTimeout = time.Second
)

// Client makes the calls to issuers.
type Client interface {
	Discover(ctx context.Context, issuer string) (openid.Endpoints, error)
	// Keys gives the issuer's JSON Web Key Set.
	Keys(ctx context.Context, at openid.Endpoints) ([]byte, error)
	// Redeem fails with a *protocol.Error if the issuer refuses, and with any other error if it is away.
	Redeem(context.Context, openid.Endpoints, protocol.Issuer, protocol.TokenRequest) (openid.Grant, error)
}

// Service checks tokens. It is safe for concurrent use, and never stores or logs a token.
type Service struct {
	Configs configs.Source
	Records store.Store
	Client  Client
	Log     *slog.Logger
	Now     func() time.Time

	// providers holds a *provider under the URL of each issuer that a config has listed.
	providers sync.Map
	// rereads and verified are made on first use.
	rereads      *rate.Limiter
	makeRereads  sync.Once
	verified     *lru.Cache[tokenDigest, verified]
	makeVerified sync.Once
}

// Issuers lists the config's issuers, with their defaults filled in.
func (s *Service) Issuers(ctx context.Context) ([]protocol.Issuer, error) {
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return nil, err
	}
	return issuersOf(cfg), nil
}

func issuersOf(cfg *config.Snapshot) []protocol.Issuer {
	issuers := slices.Clone(cfg.Config.Auth.Issuers)
	for i := range issuers {
		issuer := &issuers[i]
		issuer.GroupsClaim = cmp.Or(issuer.GroupsClaim, "groups")
		issuer.ClientID = cmp.Or(issuer.ClientID, issuer.Audience)
		if len(issuer.Scopes) == 0 {
			issuer.Scopes = []string{"openid"}
		}
	}
	return issuers
}

// newestConfig reads the config from the store. It reports false if the ration is used up or the store is away.
func (s *Service) newestConfig(ctx context.Context) (*config.Snapshot, bool) {
	s.makeRereads.Do(func() { s.rereads = rate.NewLimiter(rate.Every(rereadEvery), rereadBurst) })
	if !s.rereads.AllowN(s.Now(), 1) {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, rereadTimeout)
	defer cancel()
	cfg, err := s.Configs.Fresh(ctx)
	return cfg, err == nil
}

// Authenticate finds who a bearer token speaks for. A token that does not hold is UNAUTHENTICATED, and a valid one
// that maps to no role is FORBIDDEN.
func (s *Service) Authenticate(ctx context.Context, token string) (auth.Principal, error) {
	who, err := s.verify(ctx, token, identity.checkRole)
	s.logRefusal(ctx, err)
	if err != nil {
		return auth.Principal{}, err
	}
	return who.principal(), nil
}

// User finds the end user whom a token names. That needs no role.
func (s *Service) User(ctx context.Context, token string) (protocol.User, error) {
	who, err := s.verify(ctx, token, anyone)
	s.logRefusal(ctx, err)
	return who.user, err
}

func anyone(identity) error { return nil }

func (s *Service) logRefusal(ctx context.Context, err error) {
	if protocol.CodeOf(err) != "" {
		s.Log.WarnContext(ctx, "sign-in refused", "cause", err)
	}
}

// verify finds whom a token names, if admit lets them in. The cheap checks come first, so that a token which cannot
// hold causes no read of the store and no fetch of keys.
func (s *Service) verify(ctx context.Context, raw string, admit func(identity) error) (identity, error) {
	digest := tokenDigest(sha256.Sum256([]byte(raw)))
	if who, known := s.recall(ctx, digest); known && admit(who) == nil {
		return who, nil
	}
	token, err := openid.Parse(raw)
	if err != nil {
		return identity{}, invalid(err)
	}
	if err := token.Check(s.Now()); err != nil {
		return identity{}, invalid(err)
	}
	cfg, err := s.Configs.Current(ctx)
	if err != nil {
		return identity{}, err
	}
	if !admits(issuersOf(cfg), token, admit) {
		// Another instance may just have changed the config.
		if newest, ok := s.newestConfig(ctx); ok {
			cfg = newest
		}
	}
	issuer, err := issuerOf(token, issuersOf(cfg))
	if err != nil {
		return identity{}, invalid(err)
	}
	keys, err := s.checkSignature(ctx, issuer, token)
	if err != nil {
		return identity{}, err
	}
	who := identify(issuer, token)
	s.remember(digest, who, keys, cfg)
	return who, admit(who)
}

// admits reports whether the issuers would let a token in, if its signature held.
func admits(issuers []protocol.Issuer, token openid.Token, admit func(identity) error) bool {
	issuer, err := issuerOf(token, issuers)
	return err == nil && admit(identify(issuer, token)) == nil
}

// issuerOf finds the first of the config's entries with the token's issuer and one of its audiences. The entry's
// client id is an audience too, since an ID token names no other.
func issuerOf(token openid.Token, issuers []protocol.Issuer) (protocol.Issuer, error) {
	listed, audiences := false, token.Audiences()
	for _, issuer := range issuers {
		if issuer.Issuer != token.Issuer() {
			continue
		}
		if slices.Contains(audiences, issuer.Audience) || slices.Contains(audiences, issuer.ClientID) {
			return issuer, nil
		}
		listed = true
	}
	if listed {
		return protocol.Issuer{}, fmt.Errorf(
			"its audience %.200q is neither the audience nor the client_id in auth.issuers",
			strings.Join(audiences, ", "),
		)
	}
	return protocol.Issuer{}, fmt.Errorf("its issuer %.200q is not in the config's auth.issuers", token.Issuer())
}

func invalid(cause error) error {
	return protocol.Errorf(protocol.CodeUnauthenticated, "the token is refused: %v", cause)
}

// unreachable leaves the cause to the log, since it may tell of the router's network.
func unreachable(issuer protocol.Issuer, consequence string) error {
	return tryAgain("the router cannot reach issuer %q, %s", issuer.Name, consequence)
}

// tryAgain refuses what may hold later, so that a client keeps its session.
func tryAgain(format string, args ...any) error {
	refusal := protocol.Errorf(protocol.CodeUnauthenticated, format+"; try again", args...)
	refusal.Retryable = true
	return refusal
}
