package auth_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agent-reach/agent-reach/shared/internal/service/auth"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// randomEnd is where the random part of a key ends.
const randomEnd = len("reach_key_") + 26

func TestAKeySaysWhichIdentityToReadAhead(t *testing.T) {
	f := setup(t)
	for _, name := range []string{"shop", "Ops.Team@eu", "订单"} {
		secret, _ := f.createKey(protocol.Key{Name: name, Role: protocol.RoleClient})
		assert.Regexp(t, `^reach_key_[a-z2-7]+$`, secret)
		assert.Contains(t, auth.FirstReads(secret), auth.IdentityKey(name))
	}

	long, _ := f.createKey(protocol.Key{Name: strings.Repeat("n", 41), Role: protocol.RoleClient})
	assert.Len(t, long, randomEnd)
	for _, secret := range []string{long, "reach_key_", long + "!?", long + strings.Repeat("a", 2000)} {
		assert.Len(t, auth.FirstReads(secret), 2, "the seed and the credential")
	}
}

func TestTheNameInAKeyProvesNothing(t *testing.T) {
	f := setup(t)
	client, _ := f.createKey(shop)
	admin, _ := f.createKey(protocol.Key{Name: "ops", Role: protocol.RoleAdmin})

	assert.False(t, f.admits(f.auth, client[:randomEnd]+admin[randomEnd:]))
	assert.False(t, f.admits(f.auth, client[:randomEnd]))
}
