package signin

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/agent-reach/agent-reach/shared/internal/core/openid"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// keyLife is how long a key goes on working after its issuer has withdrawn it.
	keyLife = 5 * time.Minute
	// maxKeyAge is how long keys go on working while their issuer cannot confirm them.
	maxKeyAge = 7 * 24 * time.Hour
	// retryAfter is the pause before known keys are fetched again from an issuer that was away.
	retryAfter = 30 * time.Second
	// Anyone can send a token with an unknown key, so fetches are rationed. The burst lets a rotation work at once.
	fetchEvery, fetchBurst = 5 * time.Second, 4
	// callTimeout bounds each call to an issuer.
	callTimeout = 5 * time.Second
)

// provider is what one instance keeps about an issuer. Requests refresh it, since nothing else may run.
type provider struct {
	known       atomic.Pointer[published]
	updating    singleflight.Group
	fetches     *rate.Limiter
	redemptions *redemptionLimit
}

// published is what an issuer has published. It is never changed once it is in a provider.
type published struct {
	endpoints openid.Endpoints
	keys      openid.Keys
	// fetched is when the issuer gave these keys, and due is when to ask again.
	fetched, due time.Time
	// away says that the last fetch failed.
	away bool
}

func (p *published) isRecent(now time.Time) bool { return now.Sub(p.fetched) < maxKeyAge }

// need reports whether what an issuer has published is enough for a request.
type need func(*published) bool

func (s *Service) providerOf(issuer protocol.Issuer) *provider {
	cached, found := s.providers.Load(issuer.Issuer)
	if !found {
		p := &provider{fetches: rate.NewLimiter(rate.Every(fetchEvery), fetchBurst), redemptions: newRedemptionLimit()}
		p.known.Store(&published{})
		cached, _ = s.providers.LoadOrStore(issuer.Issuer, p)
	}
	return cached.(*provider)
}

// serves reports whether the cache meets a need, and is not due.
func (p *provider) serves(met need, now time.Time) bool {
	known := p.known.Load()
	return now.Before(known.due) && met(known)
}

// checkSignature gives the keys of which one has signed the token.
func (s *Service) checkSignature(ctx context.Context, issuer protocol.Issuer, token openid.Token) (*published, error) {
	signed := func(known *published) bool { return known.isRecent(s.Now()) && token.SignedBy(known.keys) }
	p := s.providerOf(issuer)
	if known := p.known.Load(); s.Now().Before(known.due) && signed(known) {
		return known, nil
	}
	asked := s.update(ctx, issuer, signed)
	known := p.known.Load()
	switch {
	case signed(known):
		return known, nil
	case known.away:
		return nil, unreachable(issuer, "and has no recent key that fits the token's signature")
	case !asked:
		return nil, tryAgain("the token's signature fits no key that the router has from issuer %q so far", issuer.Name)
	default:
		return nil, invalid(errors.New("its signature fits none of the issuer's keys"))
	}
}

// endpointsOf gives no endpoints if the issuer is away and no instance has ever reached it.
func (s *Service) endpointsOf(ctx context.Context, issuer protocol.Issuer) openid.Endpoints {
	discovered := func(known *published) bool { return known.endpoints.Keys != "" }
	p := s.providerOf(issuer)
	if !p.serves(discovered, s.Now()) {
		s.update(ctx, issuer, discovered)
	}
	return p.known.Load().endpoints
}

// update refreshes the cache if the ration allows, or waits for the refresh that is under way. It reports whether this
// very call has asked the issuer.
func (s *Service) update(ctx context.Context, issuer protocol.Issuer, met need) (asked bool) {
	p := s.providerOf(issuer)
	_, _, _ = p.updating.Do("", func() (any, error) {
		if p.serves(met, s.Now()) {
			return nil, nil // Another request has just refreshed it.
		}
		asked = p.fetches.AllowN(s.Now(), 1)
		if !asked {
			return nil, nil
		}
		known := *p.known.Load()
		if known.away {
			// The issuer may hang again, so other requests go on with the known keys and do not wait.
			known.due = s.Now().Add(retryAfter)
			p.known.Store(&known)
		}
		// The refresh serves every request, so this one's cancellation must not end it.
		p.known.Store(s.refresh(context.WithoutCancel(ctx), issuer, known))
		return nil, nil
	})
	return asked
}

// refresh gives what the issuer publishes now or, if it is away, the newest keys that any instance has had from it.
func (s *Service) refresh(ctx context.Context, issuer protocol.Issuer, known published) *published {
	now := s.Now().UTC() // This drops the monotonic clock, which may stand still while a machine sleeps.
	// A fetch for an unknown key needs no new discovery.
	if known.away || !now.Before(known.due) {
		known.endpoints, known.due = s.discover(ctx, issuer, known.endpoints), now.Add(keyLife)
	}
	document, keys, err := s.fetchKeys(ctx, known.endpoints)
	if err == nil {
		known.keys, known.fetched, known.away = keys, now, false
		s.saveKeys(ctx, issuer, storedKeys{Document: document, Fetched: now, Endpoints: known.endpoints})
		return &known
	}
	s.Log.WarnContext(ctx, "cannot fetch an issuer's keys", "issuer", issuer.Name, "error", err)
	known.away, known.due = true, s.Now().Add(retryAfter)
	if stored := s.loadKeys(ctx, issuer); stored.fetched.After(known.fetched) {
		known.keys, known.fetched = stored.keys, stored.fetched
	}
	return &known
}

// discover falls back on the last endpoints, since an issuer may serve its keys while its discovery document is away.
func (s *Service) discover(ctx context.Context, issuer protocol.Issuer, last openid.Endpoints) openid.Endpoints {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	endpoints, err := s.Client.Discover(call, issuer.Issuer)
	if err == nil {
		return endpoints
	}
	s.Log.WarnContext(ctx, "cannot discover an issuer's endpoints", "issuer", issuer.Name, "error", err)
	if last.Keys != "" {
		return last
	}
	return s.loadKeys(ctx, issuer).endpoints
}

// fetchKeys also gives the key set as the issuer wrote it.
func (s *Service) fetchKeys(ctx context.Context, at openid.Endpoints) (document []byte, keys openid.Keys, err error) {
	if at.Keys == "" {
		return nil, nil, errors.New("its jwks_uri is not known")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	document, err = s.Client.Keys(ctx, at)
	if err != nil {
		return nil, nil, err
	}
	keys, err = openid.ParseKeys(document)
	if err != nil {
		return nil, nil, fmt.Errorf("read jwks_uri: %w", err)
	}
	return document, keys, nil
}
