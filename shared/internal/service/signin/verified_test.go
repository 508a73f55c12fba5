package signin_test

import (
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// knownToken gives a token that the instance has accepted, and would now answer for from memory.
func (f *fixture) knownToken(life time.Duration) string {
	token := f.issuer.TokenWith("ada", jwt.MapClaims{"exp": f.now().Add(life).Unix(), "groups": []string{"staff"}})
	require.True(f.t, f.accepts(token))
	require.True(f.t, f.accepts(token))
	return token
}

func TestAKnownTokenStopsWhenItExpires(t *testing.T) {
	f := start(t)
	f.clock = f.clock.Truncate(time.Second)
	token := f.knownToken(time.Minute)
	f.advance(time.Minute - time.Nanosecond)
	assert.True(t, f.accepts(token))
	f.advance(time.Nanosecond)
	assert.Contains(t, f.refusal(token).Message, "expired")
}

func TestAKnownTokenIsNotValidBeforeItsStartOnceTheClockIsSetBack(t *testing.T) {
	f := start(t)
	token := f.issuer.TokenWith("ada", jwt.MapClaims{"nbf": f.now().Unix()})
	require.True(t, f.accepts(token))
	f.advance(-time.Minute)
	assert.False(t, f.accepts(token))
}

func TestAKnownTokenStopsWithItsKey(t *testing.T) {
	f := start(t)
	token := f.knownToken(time.Hour)
	f.issuer.Rotate()
	f.advance(5 * time.Minute)
	assert.False(t, f.accepts(token), "the keys were due to be fetched")

	token = f.knownToken(time.Hour)
	f.issuer.Rotate()
	require.True(t, f.accepts(f.issuer.Token("bob")))
	assert.False(t, f.accepts(token), "another token has brought the new keys")
}

func TestAKnownTokenStopsWhenItsIssuerHasBeenAwayForAWeek(t *testing.T) {
	const week = 7 * 24 * time.Hour
	f := start(t)
	token := f.knownToken(2 * week)
	f.issuer.SetAway(true)
	f.advance(week - time.Second)
	require.True(t, f.accepts(token))
	f.advance(time.Second)
	assert.False(t, f.accepts(token))
}

func TestAKnownTokenFollowsTheConfig(t *testing.T) {
	f := start(t)
	token := f.knownToken(time.Hour)

	f.configure(func(i *protocol.Issuer) { i.Roles = map[string]protocol.Role{"staff": protocol.RoleViewer} })
	by, err := f.Authenticate(t.Context(), token)
	require.NoError(t, err)
	assert.Equal(t, protocol.RoleViewer, by.Role)

	f.configure(func(i *protocol.Issuer) { i.Audience, i.ClientID = "another", "another" })
	assert.Equal(t, protocol.CodeUnauthenticated, f.refusal(token).Code)
}

func TestATokenThatIsKnownAsAnEndUsersStillNeedsARole(t *testing.T) {
	f := start(t)
	f.configure(func(i *protocol.Issuer) { i.DefaultRole = "" })
	token := f.issuer.Token("ada")
	_, err := f.User(t.Context(), token)
	require.NoError(t, err)
	assert.Equal(t, protocol.CodeForbidden, f.refusal(token).Code)
}

func TestAKnownTokenVouchesForNoOther(t *testing.T) {
	f := start(t)
	known, other := strings.Split(f.knownToken(time.Hour), "."), strings.Split(f.issuer.Token("bob"), ".")
	assert.False(t, f.accepts(known[0]+"."+known[1]+"."+other[2]))
	assert.False(t, f.accepts(known[0]+"."+other[1]+"."+known[2]))
}

func TestRequestsWithOneTokenShareNoGroups(t *testing.T) {
	f := start(t)
	token := f.issuer.Token("ada", "staff")
	for range 3 {
		user, err := f.User(t.Context(), token)
		require.NoError(t, err)
		require.Equal(t, []string{"staff"}, user.Groups)
		user.Groups[0] = "changed"
	}
}
