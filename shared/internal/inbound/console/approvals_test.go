//go:build browser

package console_test

import (
	"encoding/json"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	policies = `
policies:
  - name: big_refunds
    match: {agent: orders, payload.amount: {gt: 500}}
    effect: approve
    approvers: [finance, webshop]
    message: "Check the receipt. ` + markup + `"
  - {name: no_stock, match: {agent: stock}, effect: deny, message: Ask the warehouse.}
`
	payloadBox = `[aria-label=Payload]`
)

// desk is a router on which a large amount for the agent named orders needs approval.
type desk struct {
	*site
	shopKey string
}

func newDesk(t *testing.T, yaml string) desk {
	s := newSite(t, "the-first-admin-key", nil)
	s.populate()
	s.configure(yaml)
	return desk{s, s.newKey("webshop", protocol.RoleClient)}
}

// hold has the shop ask for ada.
func (d desk) hold(text string) string { return d.holdFor("ada "+markup, d.shopKey, text) }

// holdFor sends a payload for a user, and waits until the task needs approval.
func (s *site) holdFor(user, credential, text string) string {
	request := payload(text).WithOnBehalfOf(protocol.User{ID: user})
	request.Receiver = "orders"
	receipt, err := client.New(s.url, credential).Submit(s.t.Context(), request)
	require.NoError(s.t, err)
	require.Eventually(s.t, func() bool {
		task, err := s.Task(s.t.Context(), receipt.TaskID)
		return err == nil && task.Approval != nil
	}, patience, pollInterval)
	return receipt.TaskID
}

func (s *site) approvalOf(taskID string) protocol.Approval {
	task, err := s.Task(s.t.Context(), taskID)
	require.NoError(s.t, err)
	return *task.Approval
}

func TestAnApproverReadsTheExactPayloadAndApproves(t *testing.T) {
	d := newDesk(t, policies)
	id := d.hold(`{"amount":9000,"account":12345678901234567890123,"fee":6e2,"to":"\u9000 a\u202eb",` +
		`"odd":["},\"",{},[]],"note":"` + markup + `","\u0061mount":5}`)
	b := d.visit(d.newKey("finance", protocol.RoleClient))

	b.click("#bar a", "Approvals")
	b.see(".held", "webshop → orders", "ada "+markup, "not verified", "big_refunds", "Check the receipt. "+markup,
		" left", "cannot tell whether it matches", `A key comes more than once: "amount"`)
	const shown = `{
  "amount": 9000,
  "account": 12345678901234567890123,
  "fee": 6e2,
  "to": "退 a\u202eb",
  "odd": [
    "},\"",
    {},
    []
  ],
  "note": "` + markup + `",
  "amount": 5
}`
	const textOf = `(selector) => document.querySelector(selector).textContent`
	require.Equal(t, shown, until[string](b, textOf, payloadBox+" pre"))
	b.click("summary", "as it is written")
	b.see("details", `"\u0061mount":5`)
	b.seeNo(noMarkup)

	b.click(".held a", id)
	b.see(".hop", "needs approval") // A client that approves may read the task, though not its trace.
	require.Equal(t, shown, until[string](b, textOf, "[aria-label=Input] pre"))
	b.seeNo(selectedHop+" button", "Cancel")
	b.click("a", "Review the call")
	b.do(chromedp.EmulateViewport(phoneWidth, 700))
	b.click("button", "Approve…")
	b.see("dialog [name=reason]:focus")
	require.LessOrEqual(t, b.width(), phoneWidth)
	b.press("the receipt is fine" + kb.Enter)
	b.click("main a", "See how it stands")
	b.see(selectedHop, "succeeded", "approved", "by finance", "the receipt is fine", "ada "+markup)
}

func TestADenialGivesItsReason(t *testing.T) {
	d := newDesk(t, policies)
	first, second := d.hold(`{"amount":600}`), d.hold(`{"amount":700}`)
	b := d.visit(d.key)
	b.see("tr", first, "needs approval", "for ada")

	b.open("approvals")
	b.click(".held:nth-of-type(2) button", "Deny…")
	b.see("dialog", `"amount": 700`)
	b.holdEnter() // It must not deny without the reason.
	b.enter("reason", "no receipt "+markup)
	b.click("dialog button", "Deny the call")
	b.see("#toasts", "Denied")
	b.lookAway()
	b.seeNo(".held", second)
	require.Equal(t, protocol.ApprovalPending, d.approvalOf(first).State)
	b.open("search?id=" + second)
	b.see(selectedHop, "FORBIDDEN", "denied", "no receipt "+markup)
	b.seeNo(noMarkup)
}

// The task has gone on to a second policy, which the reader has not seen. Only the approval's number tells.
func TestALostRaceIsExplainedAndDecidesNothing(t *testing.T) {
	d := newDesk(t, policies+"  - {name: second_look, match: {agent: orders}, effect: approve}\n")
	id := d.hold(`{"amount":600}`)
	b := d.visit(d.key)
	b.open("approvals")
	b.click("button", "Approve…")
	b.see("dialog", "big_refunds")

	finance := client.New(d.url, d.newKey("finance", protocol.RoleClient))
	_, err := finance.Approve(t.Context(), id, protocol.Decision{})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return d.approvalOf(id).Number == 2 }, patience, pollInterval)
	b.click("dialog button", "Approve the call")
	b.see("dialog [role=alert]", "Your decision was not recorded", "second_look")
	b.seeNo("dialog button", "Approve the call")
	require.Equal(t, protocol.ApprovalPending, d.approvalOf(id).State)

	b.press(kb.Enter) // Back
	b.seeNo("dialog")
	b.see(".held", "approval 2 of this task", "second_look")
}

func TestAHeldSubRequestShowsItsChain(t *testing.T) {
	d := newDesk(t, policies)
	d.agent("clerk", func(protocol.Envelope) protocol.Envelope { return payload(`{"status":"accepted"}`) })
	last := protocol.Envelope{}
	for _, call := range [][2]string{{"webshop", "slow"}, {"slow", "clerk"}, {"clerk", "orders"}} {
		request := payload(`{"amount":600}`)
		request.Sender, request.Receiver, request.ParentTaskID = call[0], call[1], last.TaskID
		var err error
		last, err = d.Submit(t.Context(), request)
		require.NoError(t, err)
		require.Eventually(t, func() bool {
			task, err := d.Task(t.Context(), last.TaskID)
			return err == nil && (task.Status == protocol.TaskAccepted || task.Approval != nil)
		}, patience, pollInterval)
	}

	b := d.visit(d.key)
	b.open("trace?id=" + last.TraceID)
	b.see(".hop[aria-selected=true]", "orders", "needs approval")
	b.click("a", "Review the call")
	b.see(".held", "clerk → orders", "slow → clerk", "no end user")
}

func TestOnlyThoseWhoMayDecideGetButtons(t *testing.T) {
	d := newDesk(t, policies)
	d.hold(`{"amount":600}`)
	for key, why := range map[string]string{
		d.shopKey: "sent by or for you", d.newKey("on_call", protocol.RoleOperator): "not among its approvers",
	} {
		b := d.visit(key)
		b.open("approvals")
		b.see(".held", why)
		b.seeNo(".held button")
	}
}

func TestExplainAndADryRunShowPolicies(t *testing.T) {
	d := newDesk(t, config)
	request := protocol.Envelope{Sender: "shop", Receiver: "orders", Payload: json.RawMessage(`{"amount":600}`)}
	_, err := d.Send(t.Context(), request)
	require.NoError(t, err)
	b := d.visit(d.key)

	b.open("config")
	b.enter("yaml", b.value("yaml")+policies)
	b.click("button", "Review")
	b.see(".review", "meet another policy", "held for approval by policy big_refunds")
	b.click("button", "Save")
	b.see("h1", "Rules")

	b.open("playground")
	b.enter("receiver", "stock")
	b.enter("question", "anything")
	b.see("[aria-label=Route]", "Denied by a policy", "no_stock", "Ask the warehouse.")
	b.click("label", "Edit as JSON")
	b.enter("envelope", `{"receiver": "orders", "payload": {"amount": 600}}`)
	b.see("[aria-label=Route]", "Goes to orders, after approval", "big_refunds")
	b.click("button", "Send")
	b.see("[aria-label=Outcome]", "approval", "big_refunds")
}
