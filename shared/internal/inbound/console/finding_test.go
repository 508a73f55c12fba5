//go:build browser

package console_test

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

func TestTasksAreFoundByTimeErrorAndState(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		locked, open, planned := s.broken(1)[0], s.start(), s.ask("planner", "plan it").TaskID

		b.enter("error_code", "LOCKED")
		b.press(kb.Enter)
		b.see("tbody tr:only-child", locked)
		b.see("[name=error_code]:focus")
		b.click("a", "Clear the filters")
		b.see("tr", "planner → orders")
		b.click("label", "Roots only")
		b.seeNo("tr", "planner → orders")
		b.see(rowOf(planned))
		b.click("button", "Last 15 min")
		b.see("[name=since][value*=T]")
		b.click("label", "Still open")
		b.see("tbody tr:only-child", open)

		b.click("button", "Cancel all that match")
		b.click("dialog button", "Cancel 1 task")
		b.see("dialog", "Cancelled 1 of 1 task")
		require.Equal(t, protocol.TaskCancelled, s.task(open).Status)

		b.open("tasks?until=" + s.task(open).CreatedAt.UTC().Format(time.RFC3339Nano))
		b.see("tbody tr:only-child", locked)
	})
}

func TestRetryAllActsOnWhatWasCounted(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		counted := s.broken(3)
		n := s.throughNetwork(b)
		b.seeNo("button", "Retry all")
		b.skip(time.Hour) // The browser's clock is wrong.
		b.open("tasks?agent=ledger")
		b.doubleClick("button", "Retry all that match")
		b.see("dialog", "3 tasks to retry", "agent=ledger")
		later := s.ask("ledger", "after the count").TaskID
		require.Empty(t, s.task(counted[0]).RetriedAs)

		n.fail(retries, http.StatusBadGateway)
		b.click("dialog button", "Retry 3 tasks")
		b.see("dialog", "Retried 0 of 3 tasks", "HTTP 502")
		n.restore()
		s.mended.Store(true)
		b.doubleClick("dialog button", "Go on")
		b.see("dialog .notice.good", "Retried 3 of 3 tasks")
		for _, id := range counted {
			require.NotEmpty(t, s.task(id).RetriedAs)
		}
		require.Empty(t, s.task(later).RetriedAs)
	})
}

// The router ends a page only after hundreds of tasks or several seconds, so the test answers in its place.
func TestLongAnswersAreFollowedPageByPage(t *testing.T) {
	s := newSite(t, "", nil)
	s.broken(1)
	b := s.visit("")
	n := s.throughNetwork(b)
	const paged = retries + `|/dead-letters`
	n.set(paged, func(w http.ResponseWriter, r *http.Request, _ http.Handler, restored <-chan struct{}) {
		var request protocol.BulkRequest
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			_ = json.NewEncoder(w).Encode(protocol.DeadLetterList{DeadLetters: []protocol.DeadLetter{}, Next: "more"})
			return
		}
		page := protocol.BulkResult{Matched: 500, Started: 500, Next: "more"}
		if request.Cursor == "more" {
			refusal := protocol.BulkRefusal{TaskID: "t_1", Error: &protocol.Error{Message: "over its budget"}}
			page = protocol.BulkResult{Matched: 20, Started: 19, Refused: []protocol.BulkRefusal{refusal}}
		}
		if request.Cursor == "more" && !request.DryRun {
			<-restored
		}
		_ = json.NewEncoder(w).Encode(page)
	})
	b.open("dead-letters")
	b.see("h2", "There are more")
	b.see("main a", "Older")

	b.open("tasks?status=failed")
	b.click("button", "Retry all that match")
	b.click("dialog button", "Retry 520 tasks")
	b.see("dialog:has(progress)", "Retried 500 of 520 tasks")
	n.await(retries, 6) // Two counts and the action, of two pages each.
	n.restore()
	b.see("dialog", "Retried 519 of 520 tasks", "t_1: over its budget")
}

func TestSearchFindsAFollowUpAndAsksWhoseMessage(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		send := func(sender, msgID, taskID, text string) string {
			request := payload(text)
			request.Sender, request.Receiver, request.MsgID, request.TaskID = sender, "asker", msgID, taskID
			reply, err := s.Send(t.Context(), request)
			require.NoError(t, err)
			return reply.TaskID
		}
		shops, banks := send("shop", "m-1", "", `"my parcel"`), send("bank", "m-1", "", `"my card"`)
		send("shop", "m-2", shops, `"12345"`)

		b.open("search?id=m-1")
		b.see("h1", "Whose message?")
		b.see("tr", "bank", banks)
		b.click("td a", "shop")
		b.see(selectedHop, shops)

		b.open("search?id=m-2")
		b.see("[aria-label=Input]", "12345")
		b.see("[aria-label=Output]", "found it")

		// The earlier hop has its own input and output, and its own address.
		const entries = `() => history.length`
		before := until[int](b, entries)
		b.click(".hop:first-child")
		b.see("[aria-label=Input]", "my parcel")
		require.Equal(t, before, until[int](b, entries))
		b.do(chromedp.Reload())
		b.see("[aria-label=Input]", "my parcel")
		b.see("[aria-label=Output]", "which number?")
	})
}

func TestBackReturnsToThePlace(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		oldest := s.broken(8)[0]
		b.do(chromedp.EmulateViewport(1280, 500))
		b.open("tasks?status=failed")
		at := b.click(rowOf(oldest) + " a")
		b.see(selectedHop, oldest)
		newest := s.ask("ledger", "meanwhile").TaskID

		until[bool](b, `() => (history.back(), true)`)
		b.see(rowOf(newest))
		b.see(rowOf(oldest) + " a:focus")
		require.Equal(t, oldest, b.rowAt(at))
		require.Positive(t, until[float64](b, `() => scrollY`))
	})
}

func TestTheCommandsForAFirstAgentWork(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		b.see(".first-agent", s.url+"/register")
		const shown = `() => [...document.querySelectorAll(".first-agent pre")].map((e) => e.innerText)`
		commands := until[[]string](b, shown)
		require.Len(t, commands, 3)
		free, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		_, port, _ := net.SplitHostPort(free.Addr().String())
		require.NoError(t, free.Close())

		// Between the first command and the second, a reader takes longer than Python does to start.
		script := strings.Join([]string{
			commands[0], `trap "kill $!" EXIT`,
			`curl -s --retry 50 --retry-connrefused --retry-delay 1 http://127.0.0.1:9101 -d '' >/dev/null`,
			commands[1], commands[2],
		}, "\n")
		shell := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(script, "9101", port))
		shell.Env = append(os.Environ(), "REACH_KEY="+s.key, "no_proxy=127.0.0.1")
		output, err := shell.Output()
		require.NoError(t, err)
		require.Contains(t, string(output), "Hello!")
		b.hurry()
		b.see("tr", "hello", "succeeded")
	})
}
