//go:build browser

package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestAKeyShowsOnlyWhatItMaySee(t *testing.T) {
	s := newSite(t, "the-first-admin-key", nil)
	s.populate()
	s.ask("orders", "someone else's")
	key, err := s.CreateKey(t.Context(), protocol.Key{Name: "webshop", Role: protocol.RoleClient})
	require.NoError(t, err)

	b := newTab(t, s.url+"/console/#/agents")
	b.enter("key", "a guess")
	b.press(kb.Enter)
	b.see("[role=alert]", "does not know that key")
	b.press(key.Key + kb.Enter)
	b.see("tr", "orders", "online")
	b.seeNo("#bar a", "Rules")
	b.open("rules")
	b.see("h2", "This page is not for the role client")
	b.open("tasks")
	b.see("h2", "No tasks yet")

	b.click("button", "Sign out webshop")
	b.see("h1", "Sign in")
	b.seeNo("[role=alert]")
}

func TestEmptyAndErrorStatesSayWhatToDo(t *testing.T) {
	s := newSite(t, "", nil)
	b := s.visit("")
	for place, nextStep := range map[string]string{
		"tasks": "reach send", "agents": "POST /register", "rules": "Write the first rule", "history": "Write a rule",
		"dead-letters": "failed tasks", "playground": "Type a question", "constructor": "Go to the tasks",
		"unrouted": "router.memory", "conversation?id=none": "See the tasks",
		"approvals": "effect: approve", "usage": "turns tokens into cost", "audit": "decisions on tasks",
	} {
		b.open(place)
		b.see(".state, .first-agent", nextStep)
	}

	b.open("tasks")
	b.see("h2", "No tasks yet")
	require.NoError(t, s.server.Close())
	b.hurry()
	b.see("[role=alert]", "did not answer", "Check that it is running", "Try again")
	b.see("h2", "No tasks yet")
}

func TestThemeFollowsTheSystemUntilSwitched(t *testing.T) {
	b := newSite(t, "", nil).visit("")
	dark := func() bool {
		return until[bool](b, `() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)[0]) < 128`)
	}
	for _, scheme := range []string{"light", "dark"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		require.NoError(t, err)
		require.Equal(t, scheme == "dark", dark())
	}
	b.click("button", "Theme")
	b.do(chromedp.Reload())
	b.see("h1", "Tasks")
	require.False(t, dark())
}

// cutOff lists the ids, links, buttons and fields that stick out of the window, or are clipped by a box around them.
// The graph of calls is meant to be scrolled.
const cutOff = `() => [...document.querySelectorAll("code, a, button, input, .label > *")]
	.filter((e) => e.checkVisibility() && !e.closest(".graph") && e.getClientRects().length > 0)
	.filter((e) => {
		const box = e.getBoundingClientRect(), frame = (e.closest(".card") ?? document.body).getBoundingClientRect();
		const overflows = !e.matches("input") && e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 0;
		return overflows || box.left < frame.left - 1 || box.right > Math.min(frame.right, innerWidth) + 1;
	})
	.map((e) => e.outerHTML.slice(0, 120))`

func TestNothingIsCutOffOnAPhone(t *testing.T) {
	const longName = "the_agent_that_reconciles_invoices_for_the_northern_region"
	d := desk{site: newSite(t, "the-first-admin-key", twoDeadLetters)}
	d.populate()
	d.configure(config + "policies: [{name: big, match: {payload.amount: {gt: 500}}, effect: approve}]")
	d.agent(longName, func(protocol.Envelope) protocol.Envelope {
		return (&protocol.Error{Code: "THE_LEDGER_IS_LOCKED_FOR_THE_NIGHT", Message: "later"}).Envelope()
	})
	d.shopKey = d.newKey("webshop", protocol.RoleClient)
	d.hold(`{"amount":600}`)
	reply, failed := d.ask("planner", markup), d.ask(longName, "now")
	d.say("ada", "", strings.Repeat("long", 100))
	b := d.visit(d.newKey("the_operator_who_is_on_call_tonight", protocol.RoleAdmin))
	b.do(chromedp.EmulateViewport(phoneWidth, 700))
	for place, words := range map[string]string{
		"tasks": "OUT_OF_STOCK", "tasks?agent=" + longName: "LEDGER", "agents": "Who calls whom",
		"trace?id=" + reply.TraceID: "Why here", "trace?id=" + failed.TraceID: "Why here",
		"rules": "order_words", "config": "Review", "history": "Version 1", "playground": "From a shell",
		"dead-letters": "Redrive", "approvals": "Approve", "audit": "key.create", "usage": "No usage",
		"unrouted": "longlong", "conversation?id=" + reply.CorrelationID: "planned", "health": "dead letters",
	} {
		b.open(place)
		b.see("main", words)
		assert.LessOrEqual(t, b.width(), phoneWidth, place)
		assert.Empty(t, until[[]string](b, cutOff), place)
	}
}
