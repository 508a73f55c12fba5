//go:build browser

package console_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

// answerLate passes calls on at once, and keeps their answers until the network is restored.
func (n *network) answerLate(calls string) {
	n.set(calls, func(w http.ResponseWriter, r *http.Request, site http.Handler, restored <-chan struct{}) {
		answer := httptest.NewRecorder()
		site.ServeHTTP(answer, r)
		<-restored
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
}

// goAwayAfter passes such a call on. Then a gateway answers it, and all others, in the router's place.
func (n *network) goAwayAfter(calls string) {
	n.set(calls, func(w http.ResponseWriter, r *http.Request, site http.Handler, _ <-chan struct{}) {
		site.ServeHTTP(httptest.NewRecorder(), r)
		n.fail("", http.StatusBadGateway)
		http.Error(w, proxyPage, http.StatusGatewayTimeout)
	})
}

func TestANameInUseIsNotOverwrittenWithoutAWord(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		s.whileCustomersAsk()
		b.open("rule")
		b.enter("name", " order_words ")
		b.press(kb.Enter)
		b.see(".review", "“order_words” already exists", "Replace the existing rule")
		b.seeNo("button", "Save")

		b.enter("name", "returns")
		b.see(".review", "Review it again")
		b.seeNo(".review button")
		b.press(kb.Enter)
		b.see("button", "Save")
		s.colleaguePuts("returns", "orders")
		theirs := s.configVersion()
		b.click("button", "Save")
		b.see(".review", "“returns” already exists", fmt.Sprint("Someone stored version ", theirs))
		require.Equal(t, "orders", s.targetOf("returns"))
		b.click("button", "Replace the existing rule")
		b.see("#toasts", storedAs(theirs+1))
		require.Equal(t, "role:refunds", s.targetOf("returns"))

		b.open("rule?name=nobody_home")
		b.replaceInYAML("name: nobody_home", "name: order_words")
		b.ctrlEnter()
		b.see(".review", "INVALID_CONFIG", "order_words")
		b.seeNo(".review button")
	})
}

func TestADoubleClickDoesNotPassTheReviewOfAConflict(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		n := s.throughNetwork(b)
		b.retarget("order_words", "orders", "planner")
		s.colleaguePuts("order_words", "stock")
		b.doubleClick("button", "Save")
		b.see(".review", "Someone stored version")

		// The second half of a double click is dropped even if it lands right on the new button.
		s.colleaguePuts("order_words", "slow")
		at := b.click("button", "Save")
		b.see(".review .removed", "target: slow")
		b.clickAt(at, 2)
		b.see(".review:focus")
		require.Equal(t, "slow", s.targetOf("order_words"))

		b.press(kb.Tab + kb.Enter)
		b.see("tr", "order_words", "planner")
		require.Equal(t, 3, n.count(saves))
		require.Equal(t, "planner", s.targetOf("order_words"))
	})
}

func TestAChangeWhoseAnswerIsLostIsFoundInTheHistory(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populateWithTopics()
		s.say("ada", "", "sing a song")
		s.whileCustomersAsk()
		n, before := s.throughNetwork(b), s.configVersion()

		b.retarget("to_orders", "orders", "planner")
		n.goAwayAfter(saves)
		b.click("button", "Save")
		b.see(".review", "not yet known whether this was stored")
		n.await(historyRead, 1)
		s.colleaguePuts("meanwhile", "orders")
		n.restore()
		b.see("#toasts", storedAs(before+1))
		b.see("h1", "Rules")

		n.dropAnswer(saves)
		b.open("rule?name=meanwhile")
		b.click("button", "Delete…")
		b.click("button", "Delete the rule")
		b.see("#toasts", storedAs(before+3))

		b.click("main a", "History")
		b.click("button", fmt.Sprint("Roll back to ", before))
		b.click("button", "Restore version")
		b.see("#toasts", storedAs(before+4))

		b.open("unrouted")
		b.click("td button", "Teach")
		b.press("songs" + kb.Enter)
		b.click("button", "Add the example")
		b.see("#toasts", storedAs(before+5))
		b.seeNo("[name=phrase]")
		require.Equal(t, before+5, s.configVersion())
		require.Equal(t, 4, n.count(saves))
	})
}

func TestASaveThatWasNotStoredClaimsNoVersion(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		n, before := s.throughNetwork(b), s.configVersion()
		b.retarget("order_words", "orders", "planner")
		n.fail(saves, http.StatusBadGateway)
		s.colleaguePuts("order_words", "stock")
		b.click("button", "Save")
		b.see(".review", fmt.Sprint("Someone stored version ", before+1), "yours is not stored")
		b.seeNo("#toasts", "Stored")

		b.click("button", "Save")
		b.see(".review", "was not stored", fmt.Sprint("still at version ", before+1))
		require.Equal(t, "stock", s.targetOf("order_words"))

		// A gateway gives up on a request, which reaches the router later.
		arrive := make(chan func(), 1)
		n.set(saves, func(w http.ResponseWriter, r *http.Request, site http.Handler, _ <-chan struct{}) {
			body, _ := io.ReadAll(r.Body)
			late := r.Clone(t.Context())
			late.Body = io.NopCloser(bytes.NewReader(body))
			arrive <- func() { site.ServeHTTP(httptest.NewRecorder(), late) }
			http.Error(w, proxyPage, http.StatusGatewayTimeout)
		})
		b.click("button", "Save")
		b.see(".review", "was not stored", "504")
		(<-arrive)()
		b.see("#toasts", storedAs(before+2), "after all")
		b.see("h1", "Rules")
		require.Equal(t, before+2, s.configVersion())
	})
}

func TestALateAnswerLeavesTheReaderWhereTheyAre(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		n, before := s.throughNetwork(b), s.configVersion()
		b.retarget("order_words", "orders", "planner")
		n.answerLate(saves)
		b.click("button", "Save")
		n.await(saves, 1)
		newer := b.replaceInYAML("priority: 10", "priority: 11")
		n.restore()
		b.see("#toasts", storedAs(before+1))
		b.see("[name=yaml]:focus")
		require.Equal(t, newer, b.value("yaml"))

		n.hold(reviews)
		b.ctrlEnter()
		b.click("#bar input[type=search]")
		n.restore()
		b.see(".review .added", "priority: 11")
		b.seeNo(".review", "Someone stored")
		b.see("#bar input:focus")

		n.hold(saves)
		b.click("button", "Save")
		b.click("#bar a", "Agents")
		b.see("h1", "Agents")
		n.restore()
		b.see("#toasts", storedAs(before+2))
		b.see("h1", "Agents")

		b.retarget("order_words", "planner", "slow")
		b.seeNo(".draft")
		n.hold(saves)
		b.click("button", "Save")
		b.click("#bar a", "Agents")
		b.see("h1", "Agents")
		s.colleaguePuts("first", "orders")
		n.restore()
		b.see("#toasts", "was not stored")
		b.open("rule?name=order_words")
		require.Contains(t, b.value("yaml"), "target: slow")
	})
}
