//go:build browser

package console_test

import (
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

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

const (
	route = `[aria-label=Route]`
	sends = `POST .*/stream`
)

func TestPlaygroundShowsTheConversationThatRoutesIt(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populateWithTopics()
		s.whileCustomersAsk()
		b.askInPlayground("I want a refund")
		b.click("button", "Reply to it")
		id := b.value("conversation")
		b.see(outcome+" code", id)
		b.press("thanks")
		b.see(route, "Goes to cashier", "conversation")

		b.click("label", "Edit as JSON")
		b.see("[name=conversation]")
		b.see("[aria-label=curl]", id)
		b.click("a", "Show the conversation")
		b.see(".turn", "I want a refund")
		b.open("playground")
		require.Equal(t, id, b.value("conversation"))
		b.click("button", "New conversation")
		b.see(route, "Goes nowhere")
		require.Empty(t, b.value("conversation"))

		b.enter("envelope", `{"correlation_id": "`+id+`", "payload": {"question": "thanks", "n": 1.10}}`)
		b.see(route, "Goes to cashier")
		require.Equal(t, id, b.value("conversation"))
		b.click("button", "New conversation")
		b.see(route, "Goes nowhere")
		require.Contains(t, b.value("envelope"), "1.10")

		// The explanation follows what changes without a key being pressed: a send, and a colleague's edit.
		b.enter("envelope", `{"correlation_id": "own", "receiver": "asker", "payload": {}}`)
		b.see(route, "Goes to asker")
		b.ctrlEnter()
		b.see(route, "followup")
		b.enter("envelope", `{"correlation_id": "other", "payload": {"question": "thanks"}}`)
		b.see(route, "Goes nowhere")
		s.configure("router: {default_target: orders}")
		b.skip(time.Minute)
		b.see(route, "Goes to orders")
	})
}

func TestAFollowUpInJSONContinuesTheWaitingTask(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		b.do(chromedp.EmulateViewport(phoneWidth, 700))
		b.open("playground")
		b.click("label", "Edit as JSON")
		b.enter("envelope", `{"msg_id": "first", "receiver": "asker", "payload": {"question": "find it"}}`)
		b.ctrlEnter()
		b.see(outcome, "input_required", "The next question that you send answers it")
		b.see("[name=envelope]:focus")
		require.LessOrEqual(t, b.width(), phoneWidth)
		require.Less(t, until[float64](b, `() => document.querySelector(".outcome .code").getBoundingClientRect().top`),
			700.0, "the agent's question is in view")
		require.NotContains(t, b.value("envelope"), "msg_id")
		const traceLink = `() => document.querySelector(".outcome a[href*=trace]").hash`
		asked := until[string](b, traceLink)

		b.enter("envelope", `{"payload": {"number": 12345}}`)
		b.see(route, "followup")
		b.ctrlEnter()
		b.see(outcome, "succeeded", "found it")
		require.Equal(t, asked, until[string](b, traceLink))
	})
}

func TestPlaygroundSendsOnceAndKeepsNewerTyping(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populate()
		n := s.throughNetwork(b)
		b.open("playground")
		b.enter("question", "my order one")
		at := b.click("button", "Send")
		b.see(outcome, "succeeded", "one")
		b.clickAt(at, 2)

		b.enter("question", "my order two")
		b.doubleCtrlEnter(func() { b.see(outcome, "succeeded", "two") })

		b.enter("receiver", "asker")
		n.hold(sends)
		b.ctrlEnter()
		b.enter("question", "something")
		n.restore()
		b.see(outcome, "input_required", "Reply to it")
		b.press(" else")
		require.Equal(t, "something else", b.value("question"))
		require.Empty(t, b.value("conversation"))
		require.Equal(t, 3, n.count(sends))

		n.fail(sends, http.StatusGatewayTimeout)
		b.ctrlEnter()
		b.see(outcome, "The outcome is unknown")
	})
}

// doubleCtrlEnter presses Ctrl-Enter twice. Both presses have one time, however long the test waits between them.
func (b tab) doubleCtrlEnter(between func()) {
	b.t.Helper()
	press := input.DispatchKeyEventParams{
		Type: "rawKeyDown", Key: "Enter", WindowsVirtualKeyCode: 13, Modifiers: 2,
		Timestamp: input.TimeSinceEpoch(time.Now().UnixMilli()) / 1000,
	}
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, press)
	require.NoError(b.t, err)
	between()
	_, err = chromedp.Call(b.ctx, input.DispatchKeyEvent, press)
	require.NoError(b.t, err)
}
