//go:build browser

package console_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// news is the live region that tells of what is held back.
const news = ".freshness [role=status]"

func rowOf(id string) string { return fmt.Sprintf("[data-row=%q]", id) }

// flow keeps sending requests to an agent, until the test ends.
func (s *site) flow(receiver string) {
	var sending sync.WaitGroup
	sending.Go(func() {
		for ctx := s.t.Context(); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			request := protocol.Envelope{Sender: "traffic", Receiver: receiver, Payload: []byte(`{}`)}
			_, _ = s.Send(context.WithoutCancel(ctx), request)
		}
	})
	s.t.Cleanup(sending.Wait)
}

// start makes a task that stays open.
func (s *site) start() string {
	receipt, err := s.Submit(s.t.Context(), protocol.Envelope{Receiver: "slow", Payload: []byte(`{}`)})
	require.NoError(s.t, err)
	return receipt.TaskID
}

func TestNothingMovesUnderThePointer(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		pointed, open := s.ask("orders", "one").TaskID, s.start()
		b.hurry()
		b.see(rowOf(open), "accepted")
		at := b.hover(rowOf(pointed) + " a")

		s.ask("orders", "two")
		newest := s.ask("orders", "three").TaskID
		_, err := s.Cancel(t.Context(), open)
		require.NoError(t, err)
		b.see(news, "2 new tasks")
		b.see(".freshness", "as of", "Show")
		b.see(rowOf(open), "cancelled") // A row may change where it stands.
		require.Equal(t, pointed, b.rowAt(at))
		b.click(".freshness button", "Show")
		b.see("tbody tr:first-child", newest)

		// A click is lost if its link is replaced between the press and the release.
		at = b.hover(rowOf(pointed) + " a")
		b.mouse(input.DispatchMouseEventParams{Type: "mousePressed", X: at.X, Y: at.Y, Button: "left", ClickCount: 1})
		s.flow("orders")
		b.see(news, "new task")
		b.mouse(input.DispatchMouseEventParams{Type: "mouseReleased", X: at.X, Y: at.Y, Button: "left", ClickCount: 1})
		b.see(selectedHop, pointed)
	})
}

func TestNothingMovesUnderAFingerOrBehindADialog(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		open := s.start()
		b.hurry()
		b.see(rowOf(open), "accepted")
		b.click("td button", "Cancel")
		second := s.ask("orders", "two").TaskID
		b.see(news, "1 new task")
		b.seeNo(rowOf(second))
		b.press(kb.Escape)
		b.see("td button:focus", "Cancel")
		b.lookAway()
		b.see(rowOf(second))

		for _, event := range []input.DispatchTouchEventParams{
			{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: 2, Y: 200}}},
			{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}},
		} {
			_, err := chromedp.Call(b.ctx, input.DispatchTouchEvent, event)
			require.NoError(t, err)
		}
		third := s.ask("orders", "three").TaskID
		b.see(news, "1 new task")
		b.seeNo(rowOf(third))
	})
}

func TestTheKeyboardWorksWithLiveOn(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		open := s.start()
		b.hurry()
		b.see(rowOf(open), "accepted")
		b.enter("sender", "half a na")
		b.see(rowOf(s.ask("orders", "one").TaskID))
		b.press("me")
		require.Equal(t, "half a name", b.value("sender"))

		b.focus(rowOf(open) + " a")
		b.press(kb.Tab)
		b.see("button:focus", "Cancel")
		newest := s.ask("orders", "two").TaskID
		b.see(news, "1 new task")
		b.press(".")
		b.see(rowOf(newest))
		b.see(rowOf(open)+" button:focus", "Cancel")

		// Cancel gives way to Retry, which must not inherit the Enter that was meant for Cancel.
		_, err := s.Cancel(t.Context(), open)
		require.NoError(t, err)
		b.see(news, "There are changes")
		b.see(rowOf(open)+".outdated button:focus", "Cancel")
		b.press(".")
		b.see(rowOf(open)+":focus", "Retry")
		b.press(kb.Tab + kb.Enter)
		b.see(selectedHop, open)
	})
}

func TestARefreshKeepsScrollingAndOpenDetails(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		long := protocol.Registration{ID: "wordy", Endpoint: "http://127.0.0.1:1"}
		for i := range 40 {
			long.Capabilities = append(long.Capabilities, fmt.Sprintf("skill_%d", i))
		}
		_, err := s.Register(t.Context(), long)
		require.NoError(t, err)
		b.do(chromedp.EmulateViewport(1280, 500))
		b.open("agents?sort=name")
		b.click(rowOf("wordy") + " summary")
		const scrolling = `() => [scrollY, document.querySelector("details[open] pre").scrollTop]`
		until[bool](b, `() => (document.querySelector("details[open] pre").scrollTop = 120, scrollTo(0, 300), true)`)
		b.lookAway()

		_, err = s.Heartbeat(t.Context(), protocol.Heartbeat{ID: "wordy", Load: 0.42})
		require.NoError(t, err)
		b.hurry()
		b.see(rowOf("wordy"), "0.42")
		require.Equal(t, []int{300, 120}, until[[]int](b, scrolling))
	})
}
