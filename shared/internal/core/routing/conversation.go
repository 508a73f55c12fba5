package routing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Conversation is what came before a message. It is zero for a first turn.
type Conversation struct {
	// Agent is the last to answer, and Intent is the current topic. Fallback stands in while the agent is down.
	Agent, Intent string
	Fallback      []protocol.Target
	// MainCapability is the agent's. It is taken for the topic if the agent was not chosen by an intent.
	MainCapability string
	Earlier        []topic.Exchange
	// Sticky keeps a turn with the agent unless it opens another topic. Without it, the agent gets only a text that
	// reads as no intent.
	Sticky bool
	// Asked says that the agent waits for input. AskedUnder is the capability that the sender had named for that work.
	Asked      bool
	AskedUnder string
}

func (c Conversation) holdsOn() bool { return c.Sticky && c.Agent != "" }

func (c Conversation) topic() string { return cmp.Or(c.Intent, c.MainCapability) }

func (c Conversation) turn(text string) topic.Turn {
	return topic.Turn{Text: text, Ongoing: c.holdsOn(), Intent: c.topic(), Earlier: c.Earlier, Asked: c.Asked}
}

// byQuestion gives the message to the agent that waits for input, unless it plainly opens another topic.
func (d *decider) byQuestion() bool {
	const stage = protocol.StageFollowUp
	conversation := d.Conversation
	if !conversation.Asked {
		return false
	}
	if opens, why := d.opensAnotherTopic(); opens {
		return d.consider(stage, "", false, "%s waits for input, but %s", conversation.Agent, why)
	}
	d.forward(stage, protocol.Target{Agent: conversation.Agent})
	return d.consider(stage, "", true, "%s waits for input, and the turn opens no other topic", conversation.Agent)
}

func (d *decider) opensAnotherTopic() (opens bool, why string) {
	if named := d.capability(); named != "" {
		return named != d.Conversation.topic() && named != d.Conversation.AskedUnder, "the turn asks for " + named
	}
	text := jsontext.Question(d.Message.Payload)
	if strings.TrimSpace(text) == "" {
		return false, ""
	}
	if topic.Dismisses(text) {
		if rule := d.ruleForPayload(); rule != nil {
			return true, "the turn drops the question, and rule " + rule.Name + " matches what it says"
		}
	}
	verdict := d.world.Classify(d.Conversation.turn(text)).Topic
	return !verdict.Stays(), verdict.Reason
}

// ruleForPayload finds a rule that routes the message because of its payload. One that matches whatever the payload
// says, or that only preprocesses, is no sign of a topic.
func (d *decider) ruleForPayload() *protocol.Rule {
	empty := d.Message
	empty.Payload = nil
	regardless := slices.Collect(d.Config.Rules.Matching(&empty))
	for rule := range d.Config.Rules.Matching(&d.Message) {
		if rule.Action.Type != protocol.ActionPreprocess && !slices.Contains(regardless, rule) {
			return rule
		}
	}
	return nil
}

// byTopic decides a turn of a conversation that holds on to its agent, once the text has been classified.
func (d *decider) byTopic() bool {
	const stage = protocol.StageSemantic
	verdict := d.Classification.Topic
	if !verdict.Stays() {
		d.addNote(verdict.Reason)
		d.consider(stage, "", true, "the turn leaves %s: %s", d.Conversation.Agent, verdict.Reason)
		d.Classification.IntentScore = verdict.Opens
		served := d.byIntent()
		if !served {
			d.addNote("no rule or agent serves that topic")
		}
		return served
	}
	d.consider(stage, "", false, "the turn stays: %s", verdict.Reason)
	found := d.Classification.Intent
	intentCounts := found != "" && (found == d.Conversation.topic() || d.rejectsIntent())
	if !intentCounts {
		d.keepIntent()
	} else if d.byIntentOfAStayingTurn() {
		return true
	}
	d.addNote(verdict.Reason)
	return d.byConversation()
}

// rejectsIntent reports whether a rule refuses what the text reads as. Staying must be no way around such a rule.
func (d *decider) rejectsIntent() bool {
	trial := decider{Question: d.Question, world: d.world}
	trial.Explain, trial.Classification = false, d.Classification
	trial.acceptIntent()
	return trial.byRule(protocol.StageSemantic) && trial.Refusal != nil
}

// keepIntent gives a turn the conversation's intent, in place of what its text alone reads as.
func (d *decider) keepIntent() {
	d.Classification.IntentScore = protocol.IntentScore{Intent: d.Conversation.Intent}
	if capability := cmp.Or(d.capability(), d.Conversation.Intent); capability != "" {
		d.setCapability(capability)
	}
}

// byIntentOfAStayingTurn lets the rules for the text's intent have their say. The intent's other agents get the turn
// only if the conversation's cannot.
func (d *decider) byIntentOfAStayingTurn() bool {
	d.acceptIntent()
	if d.byRule(protocol.StageSemantic) {
		return true
	}
	return !CanServe(d.stay(), d.world) && d.byCapability(protocol.StageSemantic)
}

func (d *decider) stay() protocol.Action {
	current := d.Conversation
	return protocol.Action{
		Type: protocol.ActionForward, Target: protocol.Target{Agent: current.Agent}, Fallback: current.Fallback,
	}
}

func (d *decider) byConversation() bool {
	const stage = protocol.StageConversation
	if d.Conversation.Agent == "" {
		return d.consider(stage, "", false, "no agent has answered this sender in this conversation")
	}
	d.Stage, d.Action = stage, d.stay()
	return d.consider(stage, "", true, "%s last answered this conversation", d.Conversation.Agent)
}
