package signin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/agent-reach/agent-reach/shared/internal/core/openid"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Options says how to begin the code flow at each issuer.
func (s *Service) Options(ctx context.Context) (protocol.SignInOptions, error) {
	issuers, err := s.Issuers(ctx)
	if err != nil {
		return protocol.SignInOptions{}, err
	}
	options := make([]protocol.SignInOption, len(issuers))
	var lookups sync.WaitGroup // Issuers that hang must not add their timeouts up.
	for i, issuer := range issuers {
		lookups.Go(func() {
			options[i] = protocol.SignInOption{
				Name: issuer.Name, Issuer: issuer.Issuer, ClientID: issuer.ClientID, Scopes: issuer.Scopes,
				AuthorizationEndpoint: s.endpointsOf(ctx, issuer).Authorization,
			}
		})
	}
	lookups.Wait()
	return protocol.SignInOptions{Issuers: options}, nil
}

// Redeem trades a code or a refresh token for a token that Authenticate accepts. It keeps neither. The caller is the
// network address of whoever asks: one whose redemptions keep failing gets RATE_LIMITED.
func (s *Service) Redeem(ctx context.Context, caller string, request protocol.TokenRequest) (protocol.Session, error) {
	if err := checkRequest(request); err != nil {
		return protocol.Session{}, err
	}
	issuer, err := s.issuerNamed(ctx, request.Issuer)
	if err != nil {
		return protocol.Session{}, err
	}
	limit := s.providerOf(issuer).redemptions
	if err := limit.turns.Acquire(ctx, 1); err != nil {
		return protocol.Session{}, err
	}
	defer limit.turns.Release(1)
	if err := limit.take(caller, s.Now()); err != nil {
		return protocol.Session{}, err
	}
	session, err := s.redeem(ctx, issuer, request)
	if err != nil {
		s.logRefusal(ctx, err)
		return protocol.Session{}, err
	}
	limit.giveBack(caller, s.Now())
	return session, nil
}

// issuerNamed prefers the newest config, since a code that is spent under an old one cannot be used again.
func (s *Service) issuerNamed(ctx context.Context, name string) (protocol.Issuer, error) {
	issuers, err := s.Issuers(ctx)
	if err != nil {
		return protocol.Issuer{}, err
	}
	if newest, ok := s.newestConfig(ctx); ok {
		issuers = issuersOf(newest)
	}
	named := slices.IndexFunc(issuers, func(issuer protocol.Issuer) bool { return issuer.Name == name })
	if named < 0 {
		return protocol.Issuer{}, protocol.Errorf(protocol.CodeInvalidParams,
			"there is no issuer named %.128q; GET /auth/issuers lists them", name)
	}
	return issuers[named], nil
}

// checkRequest insists on a verifier. That protects only a code that was asked for with a PKCE challenge, as those of
// the console and of reach login are: an issuer may ignore the verifier of any other.
func checkRequest(r protocol.TokenRequest) error {
	withCode := r.Code != "" && r.CodeVerifier != "" && r.RedirectURI != "" && r.RefreshToken == ""
	withRefreshToken := r.Code == "" && r.RefreshToken != ""
	if !withCode && !withRefreshToken {
		return protocol.Errorf(protocol.CodeInvalidParams,
			"send either code, code_verifier and redirect_uri, or refresh_token")
	}
	return nil
}

func (s *Service) redeem(
	ctx context.Context, issuer protocol.Issuer, request protocol.TokenRequest,
) (protocol.Session, error) {
	endpoints := s.endpointsOf(ctx, issuer)
	if endpoints.Token == "" {
		return protocol.Session{}, unreachable(issuer, "or it has no token endpoint")
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	grant, err := s.Client.Redeem(call, endpoints, issuer, request)
	if protocol.CodeOf(err) == protocol.CodeUnauthenticated {
		return protocol.Session{}, err
	}
	if err != nil {
		s.Log.WarnContext(ctx, "cannot reach an issuer's token endpoint", "issuer", issuer.Name, "error", err)
		return protocol.Session{}, unreachable(issuer, "so the sign-in is not complete")
	}
	return s.sessionOf(ctx, grant)
}

// candidate is one of a grant's tokens, with whom it names or why it is refused.
type candidate struct {
	token   string
	who     identity
	refusal error
}

// worth ranks a token with groups first, then one without, and then a refusal that may pass.
func (c candidate) worth() int {
	refusal, _ := errors.AsType[*protocol.Error](c.refusal)
	switch {
	case c.refusal == nil && len(c.who.user.Groups) > 0:
		return 3
	case c.refusal == nil:
		return 2
	case refusal == nil || refusal.Retryable:
		return 1
	default:
		return 0
	}
}

func (s *Service) candidateOf(ctx context.Context, token string) candidate {
	who, refusal := s.verify(ctx, token, anyone)
	return candidate{token, who, refusal}
}

// sessionOf chooses between a grant's tokens. Issuers differ in which has the audience, and in which has the groups.
func (s *Service) sessionOf(ctx context.Context, grant openid.Grant) (protocol.Session, error) {
	id := s.candidateOf(ctx, cmp.Or(grant.IDToken, grant.AccessToken)) // A refresh may give no ID token.
	access := s.candidateOf(ctx, grant.AccessToken)
	if id.refusal == nil && access.refusal == nil && id.who.user.ID != access.who.user.ID {
		// Someone with two senders could approve their own request.
		return protocol.Session{}, protocol.Errorf(protocol.CodeUnauthenticated,
			"issuer %q gives one person two subjects (sub), in the ID token and in the access token; "+
				"have it give the same in both, or set audience to the client's id", id.who.issuer.Name)
	}
	best := id
	if access.worth() > id.worth() {
		best = access
	}
	if best.refusal != nil {
		return protocol.Session{}, best.refusal
	}
	if err := best.who.checkRole(); err != nil {
		return protocol.Session{}, err
	}
	return protocol.Session{Token: best.token, ExpiresAt: best.who.expires, RefreshToken: grant.RefreshToken}, nil
}
