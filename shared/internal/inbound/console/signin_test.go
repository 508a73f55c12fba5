//go:build browser

package console_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/test/oidctest"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	companyButton = "Sign in with " + oidctest.Name
	address       = `() => location.href`
	// storedEntries counts what the browser keeps for the console, in the tab and beyond it.
	storedEntries = `() => ({Tab: sessionStorage.length, Wider: localStorage.length + document.cookie.length})`
)

type stored struct{ Tab, Wider int }

// company is a router behind a /prod prefix that accepts the tokens of a real issuer.
type company struct {
	*site
	issuer *oidctest.Issuer
}

func newCompany(t *testing.T) company {
	c := company{newSite(t, "the-first-admin-key", nil), oidctest.Start(t)}
	c.url = behindStage(t, c.url)
	c.populate()
	c.trust(c.issuer.Config())
	return c
}

func (c company) trust(issuer protocol.Issuer) {
	auth, err := json.Marshal(protocol.AuthConfig{Issuers: []protocol.Issuer{issuer}})
	require.NoError(c.t, err)
	c.configure(policies + "auth: " + string(auth))
}

// arrive opens a page of the console, and signs in there as ada.
func (c company) arrive(place string, groups ...string) tab {
	b := newTab(c.t, c.url+"/console/#/"+place)
	c.issuer.NextUser("ada", groups...)
	b.click("button", companyButton)
	return b
}

// expire leaves the tab as an hour away from the desk would. It replaces the refresh token too, if one is given.
func (c company) expire(b tab, refreshToken string) {
	token := c.issuer.TokenWith("ada", jwt.MapClaims{"exp": time.Now().Add(-time.Hour).Unix()})
	until[bool](b, `(token, refresh) => {
		const entry = sessionStorage.key(0), session = JSON.parse(sessionStorage[entry]);
		sessionStorage[entry] = JSON.stringify({...session, token, refresh_token: refresh || session.refresh_token});
		return true;
	}`, token, refreshToken)
}

func TestACompanyAccountSignsInAndOut(t *testing.T) {
	c := newCompany(t)
	b := c.arrive("tasks?status=failed", "operator", "deployer")
	b.see("h2", "No task fits these filters")
	require.Equal(t, c.url+"/console/#/tasks?status=failed", until[string](b, address))
	require.Equal(t, stored{Tab: 1}, until[stored](b, storedEntries))

	b.do(chromedp.Reload())
	b.click("#bar a", "Rules")
	b.see("a", "New rule")
	b.see("#bar a", "Audit")

	b.click(`button[title*="user:corp:ada"]`, "Sign out")
	b.see("button", companyButton)
	require.Equal(t, stored{}, until[stored](b, storedEntries))
	b.enter("key", c.key)
	b.press(kb.Enter)
	b.see("button", "Sign out admin")
}

func TestAGroupApprovesWhatItsMemberDidNotAskFor(t *testing.T) {
	c := newCompany(t)
	theirs := c.holdFor("bob", c.issuer.Token("bob", "support"), `{"amount":600}`)
	own := c.holdFor("ada", c.newKey("webshop", protocol.RoleClient), `{"amount":700}`)

	b := c.arrive("approvals", "finance")
	b.see(".held", own, "someone else must decide")
	b.see(".held", theirs, "user:corp:bob", "support", "signed in at "+c.issuer.URL)
	b.click("button", "Approve…")
	b.click("dialog button", "Approve the call")
	b.see("#toasts", "Approved")
	b.lookAway()
	b.seeNo(".held", theirs)
	require.Equal(t, "user:corp:ada", c.approvalOf(theirs).DecidedBy)
}

func TestAnExpiredSessionIsRefreshedOrAsksAgain(t *testing.T) {
	c := newCompany(t)
	b := c.arrive("playground", "viewer")
	b.see("h1", "Playground")

	c.expire(b, "")
	c.issuer.SetAway(true)
	b.open("rules")
	b.see("[role=alert]", "Try again")
	c.issuer.SetAway(false)
	before := c.issuer.Requests()
	b.click("button", "Try again")
	b.see("h2", "No rules yet")
	require.Equal(t, 1, c.issuer.Requests()-before, "the page's three calls share one refresh")

	c.expire(b, "one that the issuer has revoked")
	b.open("agents")
	b.see("[role=alert]", "Your session with corp has ended")
	require.Equal(t, stored{}, until[stored](b, storedEntries))
	c.issuer.NextUser("ada", "viewer")
	b.click("button", companyButton)
	b.see("h1", "Agents")
}

func TestAnAccountWithoutARoleIsToldSo(t *testing.T) {
	c := newCompany(t)
	strict := c.issuer.Config()
	strict.DefaultRole = ""
	c.trust(strict)
	b := c.arrive("tasks", "visitors")
	b.see(".sign-in [role=alert]", "role")
	require.Equal(t, stored{}, until[stored](b, storedEntries))
}

func TestOnlyTheIssuersAnswerToThisTabIsBelieved(t *testing.T) {
	c := newCompany(t)
	b := newTab(t, c.url+"/console/?code=abc&state=abc")
	b.see("[role=alert]", "did not begin in this tab")
	require.Equal(t, c.url+"/console/", until[string](b, address))

	// The tab stays where it is, so that the test can answer in the issuer's place.
	const stay = `() => (navigation.onnavigate = (event) => {
		window.state = new URL(event.destination.url).searchParams.get("state");
		event.preventDefault();
	}, true)`
	for answer, words := range map[string]string{
		"code=abc&state=another":                                      "did not begin in this tab",
		"code=abc&iss=https://other.example&state=":                   "did not come from corp",
		"error=access_denied&error_description=" + markup + "&state=": "corp answered: " + markup,
	} {
		until[bool](b, stay)
		b.click("button", companyButton)
		state := until[string](b, `() => window.state`)
		b.do(chromedp.Navigate(c.url + "/console/?" + answer + state))
		b.see("[role=alert]", words)
		b.seeNo(noMarkup)
		require.Equal(t, stored{}, until[stored](b, storedEntries))
	}
}

func TestAKeyWorksWhileTheIssuerIsAway(t *testing.T) {
	c := newCompany(t)
	c.issuer.SetAway(true)
	b := newTab(t, c.url+"/")
	b.see(".sign-in", "cannot reach corp")
	b.enter("key", c.key)
	b.press(kb.Enter)
	b.see("h1", "Tasks")
}
