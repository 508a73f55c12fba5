//go:build browser

package console_test

import (
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const retries = `POST .*/retry`

// broken adds an agent that fails at once until the site is mended, and gives the tasks of some requests to it.
func (s *site) broken(requests int) (ids []string) {
	s.agent("ledger", func(protocol.Envelope) protocol.Envelope {
		if s.mended.Load() {
			return payload(`{"answer":"mended"}`)
		}
		return (&protocol.Error{Code: "LOCKED", Message: "the ledger is locked"}).Envelope()
	})
	for range requests {
		ids = append(ids, s.ask("ledger", "book it").TaskID)
	}
	return ids
}

func (s *site) task(id string) protocol.Task {
	task, err := s.Task(s.t.Context(), id)
	require.NoError(s.t, err)
	return task
}

// enterTwice presses Enter, waits for what that brings up, and presses it again. The presses carry their own times,
// a tenth of a second apart, however slow the machine is.
func (b tab) enterTwice(between func()) {
	b.t.Helper()
	first := time.Now()
	for i, at := range []time.Time{first, first.Add(100 * time.Millisecond)} {
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
			Type: "keyDown", Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13,
			Timestamp: input.TimeSinceEpoch(float64(at.UnixMilli()) / 1000),
		})
		require.NoError(b.t, err)
		if i == 0 {
			between()
		}
	}
}

func TestADoubleClickRetriesOnce(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		ids := s.broken(3)
		n := s.throughNetwork(b)
		b.hurry()

		// The answer is there before the second click. The retry is a new row, which would push the others down.
		at := b.click(rowOf(ids[0])+" button", "Retry")
		b.see(rowOf(ids[0]), "Retried")
		b.see(news, "1 new task")
		b.clickAt(at, 2)
		require.Equal(t, ids[0], b.rowAt(at))

		n.hold(retries)
		at = b.doubleClick(rowOf(ids[1])+" button", "Retry")
		n.await(retries, 2)
		b.click(rowOf(ids[1])+" button", "Retry") // An impatient third.
		n.restore()
		b.see(rowOf(ids[1]), "Retried")
		require.Equal(t, ids[1], b.rowAt(at))
		require.Equal(t, 2, n.count(retries))
		require.Empty(t, s.task(ids[2]).RetriedAs)

		// Someone else is first, while the pointer holds the button in its place.
		b.hover(rowOf(ids[2])+" button", "Retry")
		theirs, err := s.Retry(t.Context(), ids[2])
		require.NoError(t, err)
		b.see(rowOf(ids[2]) + ".outdated")
		b.click(rowOf(ids[2])+" button", "Retry")
		b.see("#toasts", "already retried")
		b.click(rowOf(ids[2])+" a", "ledger")
		b.see(selectedHop, "Retried as", theirs.TaskID)
		b.seeNo(selectedHop+" button", "Retry")
	})
}

func TestADoubleClickSparesTheNextDeadLetter(t *testing.T) {
	// A letter that failed again would be back in its place at once.
	seed := func(t *testing.T, db store.Store) {
		keepLetters(t, db, letterForOrders("requests"), letterForOrders("priority"))
	}
	onBothHosts(t, seed, func(t *testing.T, s *site, b tab) {
		s.populate()
		n := s.throughNetwork(b)
		b.open("dead-letters")
		at := b.click("article button", "Redrive")
		first := b.rowAt(at)
		b.see("article:first-child", "Redriven")
		b.clickAt(at, 2)
		require.Equal(t, first, b.rowAt(at))

		// Even a button that has come to stand in the same place does not take the second click.
		b.hurry()
		for deadline := time.Now().Add(patience); b.rowAt(at) == first; time.Sleep(pollInterval) {
			require.True(t, time.Now().Before(deadline), "the redriven letter stayed")
			b.press(".") // This shows what has been loaded by now.
		}
		b.see("article:first-child button", "Redrive")
		b.clickAt(at, 2)
		b.click("#bar a", "Tasks")
		b.see("h1", "Tasks")
		require.Equal(t, 1, n.count(`POST .*/redrive`))
	})
}

func TestARepeatedPressPassesNoConfirmation(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		s.configure(policies)
		open, held := s.start(), s.holdFor("ada", s.newKey("webshop", protocol.RoleClient), `{"amount":600}`)
		n := s.throughNetwork(b)

		b.see(rowOf(open), "accepted")
		at := b.click(rowOf(open)+" button", "Cancel")
		// On some screen or other, the confirmation comes up right under the pointer.
		until[bool](b, `(at) => {
			const box = document.querySelector("dialog .danger").getBoundingClientRect();
			document.querySelector("dialog").style.translate = (at.X - box.x - 9) + "px " + (at.Y - box.y - 9) + "px";
			return true;
		}`, at)
		b.clickAt(at, 2)
		b.see("dialog", "Cancel this task?")
		b.press(kb.Escape)

		b.open("approvals")
		b.focus("button", "Approve…")
		b.enterTwice(func() { b.see("dialog [name=reason]:focus") })
		b.holdEnter()
		b.see("dialog [name=reason]:focus")
		require.Zero(t, n.count(`POST`))

		n.hold(`POST`)
		b.doubleClick("dialog button", "Approve the call")
		n.await(`POST`, 1)
		n.restore()
		b.see("#toasts", "Approved")
		require.Equal(t, 1, n.count(`POST`))
		require.Equal(t, protocol.ApprovalApproved, s.approvalOf(held).State)
	})
}

func TestAFailedChainIsRetriedFromItsRoot(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.broken(0)
		s.agent("clerk", func(request protocol.Envelope) protocol.Envelope {
			sub := payload(`{}`)
			sub.Sender, sub.Receiver, sub.ParentTaskID = "clerk", "ledger", request.TaskID
			if _, err := s.Send(t.Context(), sub); err != nil {
				return (&protocol.Error{Code: "NOT_BOOKED", Message: "the ledger failed"}).Envelope()
			}
			return payload(`{"answer":"booked"}`)
		})
		root := s.ask("clerk", "book it").TaskID
		s.mended.Store(true)

		b.open("tasks?status=failed")
		b.see("tr", "clerk → ledger", "sub-request")
		b.seeNo("tr", "clerk → ledger", "Retry")
		b.click("td a", "Open its chain")
		b.see(selectedHop, "clerk → ledger")
		b.click("button", "Retry the chain")
		b.lookAway()
		b.see(selectedHop, "Retry of", root, "booked")
		b.click(".hop", "LOCKED")
		b.see(selectedHop, "clerk → ledger", "Retried")
		b.seeNo("button", "Retry")
	})
}

func TestALostAnswerIsFoundOutOrSaidToBeUnknown(t *testing.T) {
	onBothHosts(t, nil, func(_ *testing.T, s *site, b tab) {
		ids := s.broken(2)
		n := s.throughNetwork(b)

		n.dropAnswer(retries)
		b.click(rowOf(ids[0])+" button", "Retry")
		b.see("#toasts", "runs again")
		b.seeNo("#toasts [role=alert]")

		n.dropAnswer("")
		b.click(rowOf(ids[1])+" button", "Retry")
		b.see("#toasts [role=alert]", "The outcome is unknown")
		n.restore()
		b.lookAway()
		b.hurry()
		b.see(rowOf(ids[1]), "Retried")
	})
}

func TestALateRetryLeavesTheReaderWhereTheyAre(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		ids := s.broken(1)
		n := s.throughNetwork(b)
		b.click("td a", "ledger")
		n.hold(retries)
		b.click(selectedHop+" button", "Retry")
		n.await(retries, 1)
		b.click("#bar a", "Agents")
		b.see("h1", "Agents")
		n.restore()
		b.see("#toasts", "runs again")
		require.Equal(t, "#/agents", until[string](b, `() => location.hash`))
		require.NotEmpty(t, s.task(ids[0]).RetriedAs)
	})
}
