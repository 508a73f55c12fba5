//go:build browser

package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	secret = "s3cr3t"
	// holdsSecret looks through the browser's storage, and the page with its fields.
	holdsSecret = `() => JSON.stringify([sessionStorage, localStorage, document.body.textContent,
		[...document.querySelectorAll("input, textarea")].map((field) => field.value)]).includes("` + secret + `")`
)

// draftFields names a field of each form that keeps a draft, by its place.
var draftFields = map[string]string{
	"config": "yaml", "rule": "name", "rule?name=order_words": "yaml", "playground": "question", "unrouted": "phrase",
}

// typeEverywhere leaves a draft in each form. The router must have an unrouted phrase.
func (b tab) typeEverywhere(text string) {
	b.t.Helper()
	for place, field := range draftFields {
		b.open(place)
		if place == "unrouted" {
			b.click("td button", "Teach")
		}
		b.enter(field, text)
	}
}

func TestDraftsSurviveAReloadAndCanBeDiscarded(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		s.say("ada", "", "sing a song")
		began := s.configVersion()
		b.typeEverywhere(secret + markup)
		b.retarget("nobody_home", "gone", "orders")
		s.colleaguePuts("nobody_home", "stock")

		b.do(chromedp.Reload())
		b.see(".draft", fmt.Sprintf("based on version %d, and the config is now at version %d", began, began+1))
		b.click("button", "Review")
		b.see(".review", "Someone stored version", "target: stock")

		_, err := s.DeleteRule(t.Context(), "nobody_home")
		require.NoError(t, err)
		b.do(chromedp.Reload())
		b.see("main", "This rule has been deleted")
		require.Contains(t, b.value("yaml"), "target: orders")
		b.click("button", "Discard changes")
		b.see("h1", "Rules")

		for place, field := range draftFields {
			b.open(place)
			b.see(".draft", "Restored your unsaved draft")
			require.Equal(t, secret+markup, b.value(field), place)
			b.click("button", "Discard the draft")
			b.seeNo(".draft")
		}
		require.False(t, until[bool](b, holdsSecret))
	})
}

func TestADraftIsOnlyForThePersonWhoTypedIt(t *testing.T) {
	s := newSite(t, "the-first-admin-key", nil)
	s.populate()
	s.say("ada", "", "sing a song")
	b := s.visit(s.newKey("ada", protocol.RoleAdmin))
	// expire ends the sign-in as a token's expiry does, with no word from the reader.
	expire := func() {
		until[bool](b, `() => {
			const entry = Object.keys(sessionStorage).find((key) => key.startsWith("reach-session"));
			sessionStorage[entry] = JSON.stringify({token: "expired"});
			return true;
		}`)
		b.open("agents")
		b.see("h1", "Sign in")
	}
	signInWith := func(key, name string) {
		b.enter("key", key)
		b.press(kb.Enter)
		b.see("button", "Sign out "+name)
	}
	bob := s.newKey("bob", protocol.RoleAdmin)

	b.typeEverywhere(secret)
	b.open("tasks")
	b.enter("id", secret)
	expire()
	signInWith(bob, "bob")
	for place := range draftFields {
		b.open(place)
		b.settle()
		require.False(t, until[bool](b, holdsSecret), place)
	}

	b.open("config")
	b.enter("yaml", secret)
	expire()
	signInWith(bob, "bob")
	b.open("config")
	require.Equal(t, secret, b.value("yaml"))

	// A company account's sign-in loads the page anew.
	expire()
	b.do(chromedp.Reload())
	signInWith(s.key, "admin")
	require.False(t, until[bool](b, holdsSecret))

	b.askInPlayground("my order " + secret)
	b.see(outcome, "succeeded", secret)
	b.click("button", "Sign out")
	b.see("h1", "Sign in")
	require.False(t, until[bool](b, holdsSecret))
	require.Equal(t, stored{}, until[stored](b, storedEntries))
}

func TestADraftThatFindsNoRoomIsStillKeptAndSaved(t *testing.T) {
	s := newSite(t, "the-first-admin-key", nil)
	s.populate()
	b := s.visit(s.key)
	until[bool](b, `() => {
		for (let size = 1 << 22, n = 0; size > 0; n++) {
			try { sessionStorage.setItem(n, "x".repeat(size)); } catch { size >>= 1; }
		}
		return true;
	}`)
	b.retarget("order_words", "orders", "planner")
	b.see("form", "a reload would lose it")
	b.click("main a", "History")
	b.see("h1", "History")
	b.open("rule?name=order_words")
	b.click("button", "Review")
	b.click("button", "Save")
	b.see("#toasts", storedAs(2))
	require.Equal(t, "planner", s.targetOf("order_words"))
}
