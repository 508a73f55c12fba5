//go:build browser

package console_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// clickTimed makes a single click that carries its own time, however slow the machine is.
func (b tab) clickTimed(at point, when time.Time) {
	b.t.Helper()
	click := input.DispatchMouseEventParams{
		X: at.X, Y: at.Y, Button: "left", ClickCount: 1,
		Timestamp: input.TimeSinceEpoch(float64(when.UnixMilli()) / 1000),
	}
	click.Type = "mousePressed"
	b.mouse(click)
	click.Type = "mouseReleased"
	b.mouse(click)
}

func TestASecondTryCountsAlthoughARefreshHasRedrawnItsButton(t *testing.T) {
	s := newSite(t, "", nil)
	s.populate()
	older, id := s.start(), s.broken(1)[0]
	b := s.visit("")
	n := s.throughNetwork(b)
	b.see(rowOf(older), "accepted")

	n.fail(retries, http.StatusForbidden)
	at := b.hover(rowOf(id)+" button", "Retry")
	b.clickTimed(at, time.Now().Add(-time.Second))
	b.see("#toasts", "HTTP 403")
	n.restore()

	until[bool](b, `() => (document.querySelector("tbody").id = "before", true)`)
	justBeforeTheRefresh := time.Now()
	_, err := s.Cancel(t.Context(), older)
	require.NoError(t, err)
	b.hurry()
	b.see(rowOf(older), "cancelled")
	b.press(".")
	b.seeNo("#before")
	b.clickTimed(at, justBeforeTheRefresh)
	b.see(rowOf(id), "Retried")
}

func TestNewsIsToldDuringASelectionAndStaysUnderThePointer(t *testing.T) {
	s := newSite(t, "", nil)
	id := s.broken(1)[0]
	b := s.visit("")
	b.hurry()

	b.doubleClick(rowOf(id) + " code") // As one does to copy the id.
	b.focus(rowOf(id)+" button", "Retry")
	b.press(kb.Enter)
	b.see(news, "1 new task")

	// Were the note to go, the click that is meant for it would land on the row below.
	at := b.hover(".freshness button", "Show")
	until[bool](b, `() => (getSelection().empty(), document.activeElement.blur(), true)`)
	newest := s.ask("ledger", "again").TaskID
	b.see(news, "2 new tasks")
	b.clickAt(at, 1)
	b.see(rowOf(newest))
}

func TestABulkRetryAsksAgainWhenMoreMatchAndLeadsToThoseThatFailAgain(t *testing.T) {
	s := newSite(t, "", nil)
	s.populate()
	late, failed := s.start(), s.broken(1)[0]
	b := s.visit("")
	b.open("tasks?root=true")
	b.click("button", "Retry all that match")
	b.see("dialog", "1 task to retry")

	_, err := s.Cancel(t.Context(), late)
	require.NoError(t, err)
	b.click("dialog button", "Retry 1 task")
	b.see("dialog", "More tasks match", "2 tasks to retry")
	require.Empty(t, s.task(failed).RetriedAs)
	b.click("dialog button", "Retry 2 tasks")
	b.see("dialog", "Retried 2 of 2 tasks")

	b.press(kb.Escape)
	b.lookAway()
	b.hurry()
	retry := s.task(failed).RetriedAs
	b.see(rowOf(retry), "failed")
	b.click("button", "Retry all that match")
	b.see("dialog", "nothing to retry", "1 task that an earlier retry started")
	b.click("dialog a", "to retry them")
	b.seeNo(rowOf(failed))
	b.click("button", "Retry all that match")
	b.click("dialog button", "Retry 1 task")
	b.see("dialog", "Retried 1 of 1 task")
	require.NotEmpty(t, s.task(retry).RetriedAs)
}

func TestTheMarkInTheBarLeadsToAStalledTask(t *testing.T) {
	s := newSite(t, "", nil)
	s.configure(`registry: {heartbeat_interval: 0.1, heartbeat_timeout: 0.3}`)
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"payload":{"status":"accepted"}}`))
	}))
	defer agent.Close()
	_, err := s.Register(t.Context(), protocol.Registration{ID: "slow", Endpoint: agent.URL, Idempotent: new(false)})
	require.NoError(t, err)
	id := s.start()
	b := s.visit("")
	b.see(rowOf(id), "accepted")

	agent.Close()
	b.hurry()
	b.click(mark + `[title*="1 stalled task"]`)
	b.click("article a", id)
	b.see(selectedHop, id, "stalled")
}

// An ingress answers 404 while it has no router to pass a call to.
func TestAProxysRefusalIsTriedAgainAndTheMarkRecoversWithThePage(t *testing.T) {
	s := newSite(t, "", nil)
	b := s.visit("")
	n := s.throughNetwork(b)
	b.click("#bar label", "Live")
	n.fail("", http.StatusNotFound)
	b.open("audit")
	b.see("main [role=alert]", "HTTP 404", "proxy or gateway")
	b.see(mark, "Router away")

	s.configure(`rules: [{name: nobody_home, match: {sender: ghost}, target: gone}]`)
	n.restore()
	b.hurry()
	b.see("tbody tr")
	b.see(mark, "1 stranded rule")

	// The keyboard keeps its place when the notice goes.
	n.fail(`/audit`, http.StatusNotFound)
	b.click(".freshness button", "Refresh")
	b.focus(".outage button", "Try again")
	n.restore()
	b.see("main :focus", "anonymous")
	b.seeNo(".outage *")
}

func TestASaveThatRunsOutOfTimeIsFoundInTheHistory(t *testing.T) {
	s := newSite(t, "", nil)
	s.populate()
	b := s.visit("")
	n := s.throughNetwork(b)
	b.retarget("order_words", "orders", "planner")
	version := s.configVersion()

	// The test says when the time of the save is up.
	until[bool](b, `() => {
		const limit = new AbortController(), timeout = AbortSignal.timeout;
		AbortSignal.timeout = (ms) => (ms === 30000 ? limit.signal : timeout(ms));
		window.timeIsUp = () => limit.abort();
		return true;
	}`)
	n.answerLate(`PUT /rules/order_words$`)
	b.click("button", "Save")
	b.see(".review", "Waiting for the router")
	require.Eventually(t, func() bool { return s.configVersion() > version }, patience, pollInterval)
	until[bool](b, `() => (timeIsUp(), true)`)
	b.see("#toasts", storedAs(version+1), "as the history shows")
	b.see("h1", "Rules")
	require.Equal(t, "planner", s.targetOf("order_words"))
}

func TestAClickCountsAfterTypingAlthoughTheMouseHasNotMoved(t *testing.T) {
	s := newSite(t, "", nil)
	s.broken(1)
	b := s.visit("")
	b.open("tasks?agent=lodger")
	at := b.click("button", "Retry all that match")
	b.see("dialog", "nothing to retry")
	b.press(kb.Escape)
	b.seeNo("dialog")

	b.enter("agent", "ledger")
	justBeforeTheNewPage := time.Now()
	b.press(kb.Enter)
	b.see("tr", "ledger")
	b.clickTimed(at, justBeforeTheNewPage)
	b.see("dialog", "1 task to retry")
}

func TestTheKeyboardStaysInTheReviewAfterARollback(t *testing.T) {
	s := newSite(t, "", nil)
	s.configure(config)
	b := s.visit("")
	b.open("history")
	b.click("button", "Roll back to 0")
	b.see(".review:focus", "Restore version 0")
	b.press(kb.Tab + kb.Enter)
	b.see(".review:focus", "Choose a version")
}

func TestAgentsAreListedWhileTheirReportFails(t *testing.T) {
	s := newSite(t, "", nil)
	s.broken(1)
	b := s.visit("")
	n := s.throughNetwork(b)
	n.fail(`/reports/agents`, http.StatusGatewayTimeout)
	b.open("agents")
	b.see(rowOf("ledger"), "online")
	b.see(".notice", "error rates", "could not be loaded")

	n.restore()
	b.skip(time.Minute)
	b.see("th", "Error rate")
	b.seeNo(".notice", "could not be loaded")
}
