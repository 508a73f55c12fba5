//go:build browser

package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	topics = `
router: {retry_delay: 0}
intents:
  parcels: {examples: [where is my parcel, track my parcel, has my parcel shipped]}
  refunds: {examples: [I want a refund, refund my money, give me my money back]}
rules:
  - {name: to_orders, match: {labels.capability: parcels}, target: orders}
  - {name: to_cashier, match: {labels.capability: refunds}, target: cashier}
`
	memory = `[aria-label=Memory]`
)

// populateWithTopics adds two intents, each with an agent.
func (s *site) populateWithTopics() {
	s.populate()
	s.agent("cashier", func(protocol.Envelope) protocol.Envelope {
		return payload(fmt.Sprintf(`{"answer":%q}`, "paid "+markup))
	})
	s.configure(topics)
}

// say sends a turn of the conversation "chat/1?", and gives the reply or the error envelope.
func (s *site) say(sender, receiver, question string) protocol.Envelope {
	request := payload(fmt.Sprintf(`{"question":%q}`, question))
	request.Sender, request.Receiver, request.CorrelationID = sender, receiver, "chat/1?"
	reply, _ := s.Send(s.t.Context(), request)
	return reply
}

func (s *site) examplesOf(intent string) []string {
	cfg, err := s.Config(s.t.Context(), client.Current)
	require.NoError(s.t, err)
	return cfg.Intents[intent].Examples
}

func TestAnUnroutedPhraseIsReviewedAndTaught(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populateWithTopics()
		const hostile = "a poem about money " + markup
		s.say("ada", "", hostile)
		s.say("ada", "", hostile)
		s.say("ada", "", "sing a song")

		b.click("#bar a", "Unrouted")
		b.see("tbody tr:first-child", "sing a song")
		b.click("main a", "Most frequent")
		b.see("tbody tr:first-child", hostile, "refunds", "2")
		b.click("td button", "Teach")
		b.click(".teach button", "refunds")
		b.see(".review .added", markup)
		b.seeNo(noMarkup)
		require.NotContains(t, s.examplesOf("refunds"), hostile)

		b.click("button", "Add the example")
		b.seeNo("tr", "a poem")
		require.Contains(t, s.examplesOf("refunds"), hostile)

		b.click("td button", "Teach")
		b.see("[name=intent]:focus")
		b.press("songs/new?" + kb.Enter)
		b.see(".review", `no agent has the capability "songs/new?"`)
		b.enter("phrase", "sing me a song")
		b.seeNo("button", "Add the example")
	})
}

func TestAConversationShowsEachTurnsAgentAndWhy(t *testing.T) {
	onBothHosts(t, nil, func(_ *testing.T, s *site, b tab) {
		s.populateWithTopics()
		first := s.say(markup, "", "where is my parcel")
		s.say(markup, "", "thanks")
		s.say(markup, "", "I want a refund")
		s.say(markup, "stock", "in stock? "+markup)
		s.say(markup, "asker", "look it up")
		s.say(markup, "", "12345")

		b.open("trace?id=" + first.TraceID)
		b.click(".facts a", "chat/1?")
		b.see(memory, markup, "asker")
		b.see(".turn:nth-of-type(1)", "where is my parcel", "To orders, because", "parcels")
		b.see(".turn:nth-of-type(2)", "thanks", "To orders, because", "conversation")
		b.see(".turn:nth-of-type(3)", "I want a refund", "To cashier, because", "paid "+markup)
		b.see(".turn:nth-of-type(4)", "in stock? "+markup, "failed", "none left "+markup)
		b.see(".turn:nth-of-type(5)", "look it up", "the sender named the agent", "which number?")
		b.see(".turn:nth-of-type(6)", "12345", "followup", "found it")
		b.seeNo(".turn:nth-of-type(5) button")
		b.seeNo(noMarkup)

		b.click("button", "Forget")
		b.click("dialog button", "Forget the conversation")
		b.see(memory, "nothing")
		b.see(".turn:nth-of-type(3)", "I want a refund", "To cashier, because", "paid "+markup)
	})
}

func TestAMisroutedTurnIsTaught(t *testing.T) {
	onBothHosts(t, nil, func(t *testing.T, s *site, b tab) {
		s.populateWithTopics()
		s.say("ada", "", "where is my parcel")
		s.say("ada", "", "reimburse me")
		s.say("bob", "", "I want a refund")

		b.enter("id", "chat/1?")
		b.press(kb.Enter)
		b.click("main a", "ada")
		b.see(".turn:nth-of-type(2)", "reimburse me", "To orders")
		b.seeNo(".turn", "I want a refund")
		b.click(".turn:nth-of-type(2) button", "Teach")
		b.enter("intent", "refunds")
		b.press(kb.Enter)
		b.see(".review .added", "reimburse me")
		b.click("button", "Add the example")
		b.see("#toasts", "version 3")
		require.Equal(t, "cashier", s.say("ada", "", "reimburse me").Sender)
	})
}

func TestAClientSeesItsConversationButCannotTeach(t *testing.T) {
	s := newSite(t, "the-first-admin-key", nil)
	s.populateWithTopics()
	key, err := s.CreateKey(t.Context(), protocol.Key{Name: "webshop", Role: protocol.RoleClient})
	require.NoError(t, err)

	b := s.visit(key.Key)
	b.seeNo("#bar a", "Unrouted")
	b.open("playground")
	b.enter("question", "I want a refund")
	b.click("button", "Send")
	b.click("button", "Reply to it")
	b.press("thanks")
	b.see(`[aria-label=Route]`, "Goes to cashier", "conversation")
	b.click("button", "Send")
	b.click("a", "Open the conversation")
	b.see(memory, "webshop", "cashier")
	b.see(".turn:nth-of-type(2)", "thanks", "To cashier")
	b.seeNo("button", "Teach")
}

func TestEachEndUserHasAConversationOfTheirOwn(t *testing.T) {
	s := newSite(t, "", nil)
	s.populate()
	traces := map[string]string{}
	for _, user := range []string{"ada", "bob & co"} {
		request := payload(fmt.Sprintf(`{"question":"I am %s"}`, user)).WithOnBehalfOf(protocol.User{ID: user})
		request.Sender, request.Receiver, request.CorrelationID = "webshop", "orders", "chat/1?"
		reply, err := s.Send(t.Context(), request)
		require.NoError(t, err)
		traces[user] = reply.TraceID
	}
	s.say("webshop", "orders", "I am nobody")
	b := s.visit("")

	b.open("trace?id=" + traces["bob & co"])
	b.click(".facts a", "chat/1?")
	b.see(memory, "webshop", "bob & co", "2 messages")
	b.see(".turn:only-of-type", "I am bob & co")
	b.click("button", "Forget")
	b.click("dialog button", "Forget the conversation")
	b.see(memory, "nothing")

	b.open("search?id=chat%2F1%3F")
	b.click("main a", "webshop for ada")
	b.see(memory, "ada", "2 messages")
	b.open("conversation?id=chat%2F1%3F&sender=webshop")
	b.see(".turn:only-of-type", "I am nobody")
	b.see(memory, "2 messages")
}
