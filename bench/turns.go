package main

import (
	_ "embed"
	"fmt"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// rememberedTurns is how many turns, each with its answer, a conversation has before it is measured.
	rememberedTurns = 10
	// sampled is how many tasks and conversations are checked after a round.
	sampled = 100
)

//go:embed turns.lua
var turnsScript string

// plainTurnsScript has wrk read the plain router's answers too, so that both sides pay for that.
const plainTurnsScript = "function response() end\n"

func conversationTurns(b *bench) {
	if b.conversations < sampled {
		check(fmt.Errorf("choose at least %d conversations", sampled))
	}
	agent := b.startCheapAgent()
	turns, plain := turnsAndPlainTraffic(b.conversations)
	longest := 0
	// Each round has new routers, or the conversations would grow far past ten turns.
	m := b.medians(func() float64 {
		s := b.startHelpDesk(agent)
		defer s.stop()
		b.fillConversations(s, turns.bodies)
		rate := b.send(s, turns, connections).rate()
		b.checkRoutedByMeaning(s)
		longest = max(longest, b.checkHistory(s))
		// Four in five of those last turns were on another topic. A router that never left one must not pass.
		if opened := b.checkRoutedByMeaning(s); opened < sampled/3 {
			check(fmt.Errorf("only %d of %d openers changed the topic", opened, sampled))
		}
		return rate
	}, func() float64 {
		s := b.startPlainRouter(agent)
		defer s.stop()
		b.send(s, plain, connections) // The other router has been warmed up too.
		return b.send(s, plain, connections).rate()
	})
	const what = "A turn that is routed by meaning, with %d to %d turns of memory, against a plain `/route`"
	ratioRow(fmt.Sprintf(what, rememberedTurns, longest), m[0], m[1], 0.6)
}

// turnsAndPlainTraffic gives the turns in the order that turns.lua needs, and plain requests of the same sizes.
func turnsAndPlainTraffic(conversations int) (turns, plain traffic) {
	turns = traffic{path: "/route", lua: fmt.Sprintf("local conversations = %d\n%s", conversations, turnsScript)}
	plain = traffic{path: "/route", lua: plainTurnsScript}
	turns.bodies = make([]string, conversations*rememberedTurns)
	for conversation := range conversations {
		for turn, sentence := range dialogue(rememberedTurns) {
			body := turnBody(conversation, sentence)
			turns.bodies[turn*conversations+conversation] = body
			plain.bodies = append(plain.bodies, bodyOf(len(body), questionStart, questionEnd))
		}
	}
	return turns, plain
}

// turnBody numbers the conversations from 1, as Lua does.
func turnBody(conversation int, sentence string) string {
	return fmt.Sprintf(`{"correlation_id":"chat-%d","payload":{"question":%q}}`, conversation+1, sentence)
}

// startHelpDesk starts a router with no rules, and an agent for each intent.
func (b *bench) startHelpDesk(agent upstream) server {
	s := b.serve(intentsConfig(), agent)
	b.registerTopics(s, "")
	return b.withKey(s)
}

func (b *bench) registerTopics(s server, path string) {
	for _, t := range topics {
		b.register(s, protocol.Registration{ID: t.intent + "_desk", Capabilities: []string{t.intent}, Endpoint: path})
	}
}

func (b *bench) fillConversations(s server, turns []string) {
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	defer web.CloseIdleConnections()
	senders, ctx := errgroup.WithContext(b.ctx)
	senders.SetLimit(connections)
	for conversation := range b.conversations {
		senders.Go(func() error {
			for turn := conversation; turn < len(turns); turn += b.conversations {
				if _, err := post(ctx, web, s, "/route", turns[turn]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(senders.Wait())
	time.Sleep(time.Second) // lets the compactions end
}

// checkRoutedByMeaning requires that the text decided each of the newest turns, as a new topic or as the same one.
// It counts the new topics.
func (b *bench) checkRoutedByMeaning(s server) (opened int) {
	seen := 0
	for task, err := range s.admin().Tasks(b.ctx, client.TaskFilter{}) {
		check(err)
		if task.Stage != protocol.StageSemantic && task.Stage != protocol.StageConversation {
			check(fmt.Errorf("task %s was routed by the stage %q, not by meaning", task.TaskID, task.Stage))
		}
		if task.Stage == protocol.StageSemantic {
			opened++
		}
		seen++
		if seen == sampled {
			break
		}
	}
	return opened
}

// checkHistory opens a random topic in some conversations, with an agent that counts what it gets. It gives the most
// turns that any of them had.
func (b *bench) checkHistory(s server) (longest int) {
	b.registerTopics(s.before(b.agent.upstream()), "/history")
	for i := range sampled {
		opener := turnBody(i*b.conversations/sampled, dialogue(1)[0])
		answer := must(post(b.ctx, http.DefaultClient, s, "/route", opener))
		got := int(gjson.GetBytes(answer, "payload.messages").Int()) / 2
		if got < rememberedTurns {
			check(fmt.Errorf("an agent got %d turns of history, not %d: %s", got, rememberedTurns, answer))
		}
		longest = max(longest, got)
	}
	return longest
}
