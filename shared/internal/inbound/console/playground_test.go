//go:build browser

package console_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/cdproto/browser"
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
