package enduser_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/core/enduser"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

func FuzzNoCallerCanClaimGroupsOrAnIssuer(f *testing.F) {
	f.Add("on_behalf_of", `{"id":"ann","groups":["hr"],"issuer":"x"}`)
	f.Add("On_Behalf_Of", `{"ID":"ann","Groups":["hr"]}`)
	f.Add("on_behalf_of", `{"id":"ann","id":"bob","\u0069ssuer":"x","groupſ":["hr"]}`)
	f.Add("on_behalf_of", `{"id":1,"Id":"bob"}`)
	f.Fuzz(func(t *testing.T, name, value string) {
		sent, err := protocol.ParseEnvelope(fmt.Appendf(nil, `{"payload":1,%s:%s}`, jsontext.Raw(name), value))
		if err != nil {
			return
		}
		passed := enduser.Unverified(sent)
		require.Equal(t, enduser.Stated(passed), asAnAgentReads(passed))
		require.Zero(t, asAnAgentReads(enduser.Inherited(sent, protocol.User{})))
		user := protocol.User{ID: "eve", Issuer: "https://id.test"}
		require.Equal(t, user, asAnAgentReads(enduser.Verified(sent, user)))
	})
}

// asAnAgentReads decodes as Go does, which ignores letter case and takes the last of two members.
func asAnAgentReads(e protocol.Envelope) protocol.User {
	var read struct {
		User protocol.User `json:"on_behalf_of"`
	}
	_ = json.Unmarshal(jsontext.Raw(e), &read) // It goes on past a member of another type.
	return read.User
}
