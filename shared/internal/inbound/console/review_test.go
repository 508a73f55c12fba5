//go:build browser

package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

func TestASecretAloneIsSavedAndRolledBack(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		endpoint := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(endpoint.Close)
		withSecret := func(value string) string {
			return fmt.Sprintf("agents: [{id: model, endpoint: %q, headers: {X-Key: %s}}]", endpoint.URL, value)
		}
		const notice = "This changes 1 secret: agent model: header X-Key"
		s.configure(withSecret("first"))
		n, before := s.throughNetwork(b), s.configVersion()
		b.open("config")
		b.enter("yaml", withSecret(secret))
		b.ctrlEnter()
		b.see(".review", notice)
		b.seeNo(".review", secret)

		// The colleague's version has the same author and the same diff, and is not ours.
		s.configure(withSecret("theirs"))
		n.fail(saves, http.StatusGatewayTimeout)
		b.click("button", "Save")
		b.see(".review", "yours is not stored")
		n.dropAnswer(saves)
		b.click("button", "Save")
		b.see("#toasts", storedAs(before+2))
		require.False(t, until[bool](b, holdsSecret))

		n.restore()
		b.click("main a", "History")
		b.click("button", fmt.Sprint("Roll back to ", before))
		b.see(".review", notice)
		b.click("button", "Restore version")
		b.see("#toasts", storedAs(before+3))
	})
}

func TestAReviewShowsMistypedTargetsAndRefusedRequests(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		s.say("ada", "", "a refund, please "+markup)
		s.whileCustomersAsk()
		b.do(chromedp.EmulateViewport(phoneWidth, 700))
		b.open("rule")
		b.enter("name", strings.Repeat("refunds_", 8))
		b.replaceInYAML("role:refunds", "Orders")
		b.ctrlEnter()
		b.see(".review .warnings", "Orders", "orders")
		require.True(t, until[bool](b, `() => {
			const warnings = document.querySelector(".warnings").getBoundingClientRect();
			const save = document.querySelector(".review button").getBoundingClientRect();
			return warnings.top >= 0 && warnings.top < innerHeight && warnings.bottom <= save.top;
		}`), "the warnings are in view, above the button")

		b.replaceInYAML("Orders", "orders")
		b.ctrlEnter()
		b.see(".review", "includes 1 that the router refused before")
		b.see(".review tr", "a refund, please "+markup, "NO_ROUTE", "orders")
		b.seeNo(".review tr a")
		require.LessOrEqual(t, b.width(), phoneWidth)
	})
}

func TestTheRulesPageFiltersByWhatItShowsAndListsSplits(t *testing.T) {
	onBothHosts(t, nil, func(_ *testing.T, s *site, b tab) {
		s.populate()
		s.configure(config + "traffic: {refunds: {orders: 19, planner: 1, stock: 0}}")
		b.click("#bar a", "Rules")
		b.see("[aria-label=Traffic] tr", "refunds", "orders", "95%")
		b.see("[aria-label=Traffic] tr", "stock", "0%")
		for _, hidden := range []string{"priority", "stranded", "hit_rate"} {
			b.enter("filter", hidden)
			b.press(kb.Enter)
			b.see(".state", "Nothing matches", hidden)
		}
		b.enter("filter", "no live target")
		b.press(kb.Enter)
		b.see("tbody tr:only-child", "nobody_home")
	})
}

func TestARollbackIsMadeByKeyboardWhileTheHistoryGrows(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		wanted := s.configVersion()
		s.colleaguePuts("order_words", "stock")
		b.open("history")
		button := fmt.Sprint("Roll back to ", wanted)
		b.see("button", button)
		b.press(strings.Repeat(kb.Tab, 5)) // Past the three tabs and the newest version's diff.
		b.see("button:focus", button)

		s.colleaguePuts("meanwhile", "orders")
		b.skip(time.Minute)
		b.see("main", "1 new version")
		b.see("button:focus", button)
		b.press(kb.Enter)
		b.see(".review:focus .removed", "meanwhile")
		b.press(kb.Tab + kb.Enter)
		b.see("#toasts", storedAs(wanted+3))
		require.Equal(t, "orders", s.targetOf("order_words"))
	})
}
