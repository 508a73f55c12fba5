//go:build browser

package console_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/store"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	selectedHop = `[aria-label="Selected hop"]`
	noMarkup    = `main :is(script, img)`
)

func TestAgentsShowStateTrafficAndCalls(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		s.ask("planner", "plan it")
		beat := protocol.Heartbeat{ID: "slow", Status: protocol.HealthFault, Detail: "disk full " + markup, Load: 0.75}
		_, err := s.Heartbeat(t.Context(), beat)
		require.NoError(t, err)

		b.click("#bar a", "Agents")
		b.see("tbody tr:first-child", "faulted", "slow", "disk full "+markup, "0.75")
		b.see("tr", "stock", "online", "100%", "about "+markup)
		const hasEdge = `(want) => [...document.querySelectorAll(".edge title")]` +
			`.some((e) => e.textContent === want) || null`
		until[bool](b, hasEdge, "planner → stock: 4 calls, 4 errors")
		b.seeNo(noMarkup)
		b.click(".graph a", markup)
		b.see("tbody", markup+" → planner")
		b.seeNo("tbody", "planner → orders")
	})
}

func TestTasksAreFilteredCancelledAndRetried(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		failed := s.ask("stock", "anything")
		open, err := s.Submit(t.Context(), protocol.Envelope{Receiver: "slow", Payload: []byte(`{}`)})
		require.NoError(t, err)

		b.hurry()
		b.see("tr", open.TaskID, "accepted") // with no reload
		b.click("td button", "Cancel")
		b.click("dialog button", "Cancel the task")
		b.see("tr", open.TaskID, "cancelled")
		task, err := s.Task(t.Context(), open.TaskID)
		require.NoError(t, err)
		require.Equal(t, protocol.TaskCancelled, task.Status)

		b.click(".filters a", "failed")
		b.seeNo("tr", open.TaskID)
		b.see("tr", failed.TaskID, "OUT_OF_STOCK", markup)
		s.mended.Store(true)
		b.click("td button", "Retry")
		b.click("td a", "Retried")
		b.see(selectedHop, "succeeded", "mended", "Retry of", failed.TaskID)
	})
}

func TestSearchFindsEveryKindOfID(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		request := protocol.Envelope{
			Sender: "shop", Receiver: "orders", TraceID: "checkout/7?a=b#c 100%", CorrelationID: "chat 会话",
			MsgID: "message-1", Payload: []byte(`{}`),
		}
		reply, err := s.Send(t.Context(), request)
		require.NoError(t, err)
		for id, page := range map[string]string{
			reply.TaskID: "Trace", request.TraceID: "Trace", request.MsgID: "Trace",
			request.CorrelationID: "Conversation", "orders": "Tasks", "shop": "Tasks",
		} {
			b.open("dead-letters")
			b.see("h1", "Dead letters")
			b.press("/")
			b.see("#bar input:focus")
			b.enter("id", id)
			b.press(kb.Enter)
			b.see("h1", page)
			if page == "Conversation" {
				b.click(".turn a", "Trace")
			}
			b.see("main", reply.TaskID)
		}
		b.enter("id", "no such "+markup)
		b.press(kb.Enter)
		b.see("main h2", "Nothing has the id", markup)
	})
}

func TestTraceOpensOnTheFailedHop(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		reply := s.ask("planner", markup)

		b.open("trace?id=" + reply.TraceID)
		b.see(".heading", "3 hops", "1 failed")
		b.see(".hop[aria-selected=true]", "stock", "OUT_OF_STOCK", "Attempt 4")
		b.see(selectedHop, "none left "+markup, "the sender named the agent",
			`"question": "`+markup, "12345678901234567890123")
		b.seeNo(noMarkup)

		b.click(".hop", "planner")
		b.see(selectedHop, markup+" → planner", "planned")
		b.click("summary", "Whole envelope")
		b.see(selectedHop, `"protocol_version": "1.0"`)
		if s.key != "" {
			require.Equal(t,
				"https://console.aws.amazon.com/cloudwatch/home?region=us-east-1#xray:traces/"+reply.TraceID,
				until[string](b, `() => document.querySelector(".facts a[target]").href`))
		}

		b.click(".hop", "planner")
		b.press(kb.ArrowDown)
		b.see(selectedHop, "planner → orders")
		b.press(kb.End)
		b.see(selectedHop, "planner → stock")
		s.mended.Store(true)
		b.press(kb.Tab + kb.Enter) // Retry
		b.see(selectedHop, "succeeded", "mended")
	})
}

func twoDeadLetters(t *testing.T, db store.Store) {
	notJSON := protocol.DeadLetter{
		Source: "events", Reason: "not JSON: " + markup, Body: strings.Repeat("long ", 200) + "end " + markup,
	}
	keepLetters(t, db, letterForOrders("requests"), notJSON)
}

// letterForOrders is a dead letter that a redrive delivers.
func letterForOrders(source string) protocol.DeadLetter {
	const body = `{"sender":"billing","receiver":"orders","payload":{}}`
	return protocol.DeadLetter{Source: source, Reason: "the store was away", Body: body}
}

// keepLetters stores letters from different sources, the oldest first.
func keepLetters(t *testing.T, db store.Store, letters ...protocol.DeadLetter) {
	for i, letter := range letters {
		at := time.Now().Add(time.Duration(i) * time.Second)
		box := deadletter.Box{Store: db, Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return at }}
		require.NoError(t, box.Keep(t.Context(), deadletter.Letter{DeadLetter: letter, MessageID: letter.Source}))
	}
}

func TestDeadLettersAreReadDiscardedAndRedriven(t *testing.T) {
	onBothHosts(t, twoDeadLetters, func(_ *testing.T, s *site, b tab) {
		s.populate()
		b.click("#bar a", "Dead letters")
		b.see("article", "the store was away", "Going to orders")
		b.click("summary", "Message")
		b.see("article", "not JSON: "+markup, "end "+markup)
		b.seeNo(noMarkup)

		b.click("article button", "Discard")
		b.see("dialog")
		b.press(kb.Escape)
		b.seeNo("dialog")
		b.click("article button", "Discard")
		b.click("dialog button", "Discard the message")
		b.lookAway()
		b.seeNo("article", "not JSON")

		b.click("button", "Redrive")
		b.see("h2", "No dead letters")
		b.click("#bar a", "Tasks")
		b.see("tr", "billing → orders", "succeeded")
	})
}
