package auth_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/internal/store/memstore"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// fixture is a store with a clock, which a test can take away.
type fixture struct {
	store.Store
	t      *testing.T
	now    time.Time
	away   bool
	config *config.Snapshot
	auth   *auth.Service
}

func setup(t *testing.T) *fixture {
	cfg, err := config.Compile(protocol.Config{
		Agents: []protocol.Registration{{ID: "declared"}},
		Router: protocol.RouterConfig{Producers: map[string][]string{"AROASHOP": {"producer"}}},
	})
	require.NoError(t, err)
	f := &fixture{t: t, now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), config: cfg}
	f.Store = memstore.New(f.clock)
	f.auth = f.anotherInstance()
	return f
}

func (f *fixture) clock() time.Time { return f.now }

func (f *fixture) advance(d time.Duration) { f.now = f.now.Add(d) }

func (f *fixture) anotherInstance() *auth.Service { return auth.New(f, f.clock) }

func (f *fixture) Get(ctx context.Context, key store.Key) (store.Record, error) {
	if f.away {
		return store.Record{}, assert.AnError
	}
	return f.Store.Get(ctx, key)
}

// createKey gives the new key's secret and who it speaks for.
func (f *fixture) createKey(key protocol.Key) (string, auth.Principal) {
	f.t.Helper()
	key, err := f.auth.CreateKey(f.t.Context(), f.config, key)
	require.NoError(f.t, err)
	by, err := f.auth.Authenticate(f.t.Context(), key.Key)
	require.NoError(f.t, err)
	return key.Key, by
}

// admits reports whether an instance accepts a secret. Any failure but a refusal fails the test.
func (f *fixture) admits(instance *auth.Service, secret string) bool {
	f.t.Helper()
	_, err := instance.Authenticate(f.t.Context(), secret)
	if err != nil {
		require.Equal(f.t, protocol.CodeUnauthenticated, protocol.CodeOf(err))
	}
	return err == nil
}

func (f *fixture) register(by auth.Principal, id string, capabilities ...string) (auth.Grant, error) {
	agent := protocol.Registration{ID: id, Capabilities: capabilities}
	return f.auth.RegisterAgent(f.t.Context(), f.config, by, agent, "")
}

// tokenFor registers an agent, and gives its new token and who that speaks for.
func (f *fixture) tokenFor(by auth.Principal, id string) (string, auth.Principal) {
	f.t.Helper()
	grant, err := f.register(by, id)
	require.NoError(f.t, err)
	token, err := f.auth.IssueToken(f.t.Context(), id, grant.TokenGeneration)
	require.NoError(f.t, err)
	agent, err := f.auth.Authenticate(f.t.Context(), token)
	require.NoError(f.t, err)
	return token, agent
}

var shop = protocol.Key{Name: "shop", Role: protocol.RoleClient}

func TestARevokedKeyEndsHereAtOnceAndElsewhereWithinThirtySeconds(t *testing.T) {
	f := setup(t)
	secret, _ := f.createKey(shop)
	elsewhere := f.anotherInstance()
	require.True(t, f.admits(elsewhere, secret))

	require.NoError(t, f.auth.RevokeKey(t.Context(), "shop"))
	assert.False(t, f.admits(f.auth, secret))
	f.advance(30 * time.Second)
	assert.False(t, f.admits(elsewhere, secret))

	f.createKey(shop)
	assert.False(t, f.admits(f.auth, secret), "a new key of the same name does not revive it")
}

func TestARotatedKeyEndsWithItsGraceThoughItIsCached(t *testing.T) {
	f := setup(t)
	old, _ := f.createKey(shop)
	rotated, err := f.auth.RotateKey(t.Context(), "shop", 10*time.Second)
	require.NoError(t, err)

	f.advance(9 * time.Second)
	assert.True(t, f.admits(f.auth, old))
	f.advance(time.Second)
	assert.False(t, f.admits(f.auth, old))
	assert.True(t, f.admits(f.auth, rotated.Key))
}

func TestWhileTheStoreIsAwayAKnownKeyServesAndAnotherIsNotCalledWrong(t *testing.T) {
	f := setup(t)
	secret, _ := f.createKey(shop)
	f.away = true
	f.advance(time.Hour)

	assert.True(t, f.admits(f.auth, secret))
	_, err := f.anotherInstance().Authenticate(t.Context(), secret)
	assert.ErrorIs(t, err, assert.AnError)
}

func TestAnIDCanBeRegisteredOnlyByThoseWhoMayHaveIt(t *testing.T) {
	f := setup(t)
	_, team := f.createKey(protocol.Key{Name: "team", Role: protocol.RoleAgent})
	_, rival := f.createKey(protocol.Key{Name: "rival", Role: protocol.RoleAgent})
	_, limited := f.createKey(protocol.Key{Name: "limited", Role: protocol.RoleAgent, IDs: []string{"declared"}})
	_, client := f.createKey(shop)
	f.createKey(protocol.Key{Name: "revoked", Role: protocol.RoleClient})
	require.NoError(t, f.auth.RevokeKey(t.Context(), "revoked"))
	_, token := f.tokenFor(team, "owned")
	f.tokenFor(team, "removed")
	require.NoError(t, f.auth.RemoveAgent(t.Context(), "removed"))

	const allowed, forbidden = protocol.Code(""), protocol.CodeForbidden
	for _, c := range []struct {
		by   auth.Principal
		id   string
		want protocol.Code
	}{
		{client, "free", forbidden},
		{token, "free", forbidden},
		{limited, "free", forbidden},
		{rival, "owned", forbidden},
		{rival, "removed", forbidden},
		{rival, "team", forbidden},
		{rival, "revoked", forbidden},
		{rival, "producer", forbidden},
		{rival, "declared", forbidden},
		{auth.Anonymous, "shop", protocol.CodeConflict},
		{rival, "free", allowed},
		{token, "owned", allowed},
		{auth.Anonymous, "owned", allowed},
		{team, "owned", allowed},
		{team, "removed", allowed},
		{limited, "declared", allowed},
	} {
		_, err := f.register(c.by, c.id)
		assert.Equal(t, c.want, protocol.CodeOf(err), "%s registers %s", c.by.Name, c.id)
	}
}

func TestATokenIsHeldToTheCapabilitiesOfTheKeyThatRegisteredItsAgent(t *testing.T) {
	f := setup(t)
	_, team := f.createKey(protocol.Key{Name: "team", Role: protocol.RoleAgent, Capabilities: []string{"quote"}})
	_, token := f.tokenFor(team, "worker")

	_, err := f.register(token, "worker", "quote")
	require.NoError(t, err)
	_, err = f.register(token, "worker", "quote", "refund")
	assert.Equal(t, protocol.CodeForbidden, protocol.CodeOf(err))
}

func TestATokenThatIsBeingRotatedOutCannotGetALastingOne(t *testing.T) {
	f := setup(t)
	_, old := f.tokenFor(auth.Anonymous, "worker")
	_, err := f.auth.RotateAgent(t.Context(), f.config, auth.Anonymous, "worker", time.Minute)
	require.NoError(t, err)

	_, err = f.auth.RotateAgent(t.Context(), f.config, old, "worker", time.Minute)
	assert.Equal(t, protocol.CodeForbidden, protocol.CodeOf(err))

	gotByRegistering, _ := f.tokenFor(old, "worker")
	f.advance(time.Minute)
	assert.False(t, f.admits(f.auth, gotByRegistering))
}

func TestAnAgentDoesNotControlWhatWasSentUnderItsNameBeforeItTookIt(t *testing.T) {
	f := setup(t)
	sentNow := func() *task.Task { return &task.Task{Request: protocol.Envelope{Sender: "worker"}, CreatedAt: f.now} }
	earlier := sentNow()
	f.advance(time.Second)
	_, team := f.createKey(protocol.Key{Name: "team", Role: protocol.RoleAgent})
	_, agent := f.tokenFor(team, "worker")

	assert.False(t, agent.Sees(earlier))
	assert.True(t, agent.Controls(sentNow()))
}

func TestARateLimitIsSharedByInstancesAndStartsAgainEachMinute(t *testing.T) {
	f := setup(t)
	_, by := f.createKey(protocol.Key{Name: "shop", Role: protocol.RoleClient, RateLimit: 2})
	require.NoError(t, f.auth.Throttle(t.Context(), by))
	require.NoError(t, f.anotherInstance().Throttle(t.Context(), by))

	f.advance(59 * time.Second)
	assert.Equal(t, protocol.CodeRateLimited, protocol.CodeOf(f.auth.Throttle(t.Context(), by)))
	f.advance(time.Second)
	assert.NoError(t, f.auth.Throttle(t.Context(), by))
}

func TestInstancesAgreeOnAnAgentsSigningSecretAndNoOtherAgentOrRouterHasIt(t *testing.T) {
	secretsOf := func(instance *auth.Service, agent string) []string {
		secrets, err := instance.SigningSecrets(t.Context(), agent, auth.Generation{})
		require.NoError(t, err)
		return secrets
	}
	f := setup(t)
	secrets := secretsOf(f.auth, "worker")

	assert.Equal(t, secrets, secretsOf(f.anotherInstance(), "worker"))
	assert.NotEqual(t, secrets, secretsOf(f.auth, "other"))
	assert.NotEqual(t, secrets, secretsOf(setup(t).auth, "worker"))
}
