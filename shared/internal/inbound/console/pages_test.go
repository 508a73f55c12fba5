//go:build browser

package console_test

import (
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/internal/service/configs"
	"github.com/agent-reach/agent-reach/shared/internal/service/deadletter"
	"github.com/agent-reach/agent-reach/shared/internal/service/governance"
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
				"https://console.aws.amazon.com/cloudwatch/home?region=eu-west-1#xray:traces/"+reply.TraceID,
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

func elevenDaysOfTraffic(t *testing.T, db store.Store) {
	day := time.Now().AddDate(0, 0, -12)
	now, log := func() time.Time { return day }, slog.New(slog.DiscardHandler)
	_, _, err := configs.New(db, now, log).ApplyFile(t.Context(), []byte(config), "file")
	require.NoError(t, err)
	counter := governance.NewCounter(db, now, log)
	for range 12 {
		day = day.AddDate(0, 0, 1)
		counter.Record(t.Context(), []string{"order_words"}, 20*time.Millisecond)
		require.NoError(t, counter.Flush(t.Context()))
	}
}

func TestRulesShowHitsAndMarks(t *testing.T) {
	onBothHosts(t, elevenDaysOfTraffic, func(_ *testing.T, _ *site, b tab) {
		b.click("#bar a", "Rules")
		b.see("tbody tr:first-child", "order_words", "100%", "20 ms")
		b.see(`.sparkline[aria-label*="1, 1, 1, 1, 1, 1, 1, 1, 1, 1"]`)
		b.see("tr", "order_words_again", "shadowed by order_words")
		b.see("tr", "nobody_home", "dead", "no live target")
		b.enter("filter", "GHOST")
		b.press(kb.Enter)
		b.seeNo("tr", "order_words")
		b.see("tr", "nobody_home")
	})
}

func TestARuleIsReviewedSavedAndRolledBack(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		s.ask("", "my order "+markup)
		target := func() string {
			rule, err := s.Rule(t.Context(), "order_words")
			require.NoError(t, err)
			return rule.Action.Target.String()
		}

		b.click("#bar a", "Rules")
		b.click("td a", "order_words")
		edited := strings.Replace(b.value("yaml"), "target: orders", "target: planner", 1)
		b.enter("yaml", strings.Replace(edited, "priority", "priorty", 1))
		b.click("button", "Review")
		b.see(".review", "INVALID_CONFIG", "priorty")
		require.Equal(t, "priorty: 10", until[string](b, `() => getSelection().toString() || null`))

		b.enter("yaml", edited)
		b.click("#bar a", "Agents")
		b.see("h1", "Agents")
		b.open("rule?name=order_words")
		require.Equal(t, edited, b.value("yaml"), "the draft is kept")

		b.click("button", "Review")
		b.see(".review .added", "target: planner")
		b.see(".review", "1 of 1 recent request would go elsewhere", "my order "+markup)
		require.Equal(t, "orders", target())
		b.click("button", "Save")
		b.see("#toasts", "version 2")
		require.Equal(t, "planner", target())

		b.click("main a", "History")
		b.see(`[aria-label="Version 2"]`, "current", "put rule order_words")
		b.click("button", "Roll back to 1")
		b.see(".review .added", "target: orders")
		b.click("button", "Restore version 1")
		b.see(`[aria-label="Version 3"]`, "current")
		require.Equal(t, "orders", target())
	})
}

func TestARuleIsAddedAndDeleted(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		b.click("#bar a", "Rules")
		b.click("a", "Write the first rule")
		b.enter("name", "refund_questions")
		b.press(kb.Enter, chromedp.ModifierCtrl)
		b.click("button", "Save")
		b.click("td a", "refund_questions")
		b.see("h1", "refund_questions")
		b.click("main a", "History")
		b.click("button", "Roll back to 0")
		b.see(".review .removed", "refund_questions")

		b.open("rule?name=refund_questions")
		b.click("button", "Delete…")
		b.see(".review .removed", "refund_questions")
		b.click("button", "Delete the rule")
		b.see("h2", "No rules yet")
		_, err := s.Rule(t.Context(), "refund_questions")
		require.Equal(t, protocol.CodeNotFound, protocol.CodeOf(err))
	})
}

func TestSavingOverSomeoneElsesChangeNeedsASecondLook(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		b.open("config")
		b.enter("yaml", b.value("yaml")+"intents: {greeting: {examples: [hello]}}\n")
		b.click("button", "Review")
		b.see(".review .added", "greeting")
		theirs := protocol.Rule{Name: "from_a_colleague", Target: protocol.ParseTarget("orders")}
		_, err := s.PutRule(t.Context(), theirs)
		require.NoError(t, err)

		b.click("button", "Save")
		b.see(".review", "Someone stored version 2")
		b.see(".review .removed", "from_a_colleague")
		cfg, err := s.Config(t.Context(), client.Current)
		require.NoError(t, err)
		require.EqualValues(t, 2, cfg.Version)
		b.click("button", "Discard changes")
		b.see("td a", "from_a_colleague")
	})
}

func TestPlaygroundExplainsSendsAndCopies(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		b.click("#bar a", "Playground")
		b.enter("question", "write a poem")
		b.see(`[aria-label=Route]`, "Goes nowhere", "NO_ROUTE")

		const question = "where's my order? $(echo no) `echo no` 订单 " + markup
		b.enter("question", question)
		b.see(`[aria-label=Route]`, "Goes to orders", "rule order_words matched")
		b.click("button", "Send")
		b.see(`[aria-label=Outcome]`, "succeeded", question)
		b.seeNo(noMarkup)

		_, err := chromedp.CallBrowser(b.ctx, browser.SetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: "clipboard-read"},
			Setting:    browser.PermissionSettingGranted,
		})
		require.NoError(t, err)
		b.click("button", "Copy as curl")
		b.see("#toasts", "Copied")
		copied := until[string](b, `() => navigator.clipboard.readText()`)
		require.NotContains(t, copied, "the-first-admin-key")
		shell := exec.CommandContext(t.Context(), "sh", "-c", copied)
		shell.Env = append(os.Environ(), "REACH_KEY="+s.key, "no_proxy=127.0.0.1")
		output, err := shell.Output()
		require.NoError(t, err)
		reply, err := protocol.ParseEnvelope(output)
		require.NoError(t, err)
		require.JSONEq(t, `{"question":"`+question+`"}`, string(reply.Payload))

		b.click("a", "Open the trace")
		b.see(selectedHop, "rule order_words matched")
	})
}

func TestPlaygroundAnswersAnAgentsQuestionAndSendsJSON(t *testing.T) {
	onBothHosts(t, nil, func(_ *testing.T, s *site, b tab) {
		s.populate()
		b.open("playground")
		b.enter("receiver", "asker")
		b.enter("question", "find my parcel")
		b.press(kb.Enter, chromedp.ModifierCtrl)
		b.see(`[aria-label=Outcome]`, "input_required", "which number?")
		b.press("12345")
		b.see(`[aria-label=Route]`, "followup")
		b.press(kb.Enter, chromedp.ModifierCtrl)
		b.see(`[aria-label=Outcome]`, "succeeded", "found it")

		b.click("label", "Edit as JSON")
		b.enter("envelope", `{"receiver": "orders", "payload": `)
		b.see(`[aria-label=Route]`, "INVALID_ENVELOPE")
		b.enter("envelope", `{"receiver": "orders", "payload": [9007199254740993, 1.10]}`)
		b.click("button", "Send")
		b.see(`[aria-label=Outcome]`, "9007199254740993", "1.10")
	})
}

func twoDeadLetters(t *testing.T, db store.Store) {
	for i, letter := range []protocol.DeadLetter{
		{Source: "requests", Reason: "the store was away",
			Body: `{"sender":"billing","receiver":"orders","payload":{}}`},
		{Source: "events", Reason: "not JSON: " + markup, Body: strings.Repeat("long ", 200) + "end " + markup},
	} {
		at := time.Now().Add(time.Duration(i) * time.Second)
		box := deadletter.Box{Store: db, Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return at }}
		require.NoError(t, box.Keep(t.Context(), deadletter.Letter{DeadLetter: letter, MessageID: letter.Source}))
	}
}

func TestDeadLettersAreReadDiscardedAndRedriven(t *testing.T) {
	onBothHosts(t, twoDeadLetters, func(_ *testing.T, s *site, b tab) {
		s.populate()
		b.click("#bar a", "Dead letters")
		b.click("summary", "Message")
		b.see("article", "not JSON: "+markup, "end "+markup)
		b.seeNo(noMarkup)

		b.click("article button", "Discard")
		b.see("dialog")
		b.press(kb.Escape)
		b.seeNo("dialog")
		b.click("article button", "Discard")
		b.click("dialog button", "Discard the message")
		b.seeNo("article", "not JSON")

		b.click("button", "Redrive")
		b.see("h2", "No dead letters")
		b.click("#bar a", "Tasks")
		b.see("tr", "billing → orders", "succeeded")
	})
}
