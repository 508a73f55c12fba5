// Package routing decides where a message goes: the stages, in order, of which the first that
// matches wins. It is pure; what it needs to know of the world, it asks a World.
package routing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/core/config"
	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/match"
	"github.com/agent-reach/agent-reach/shared/internal/core/task"
	"github.com/agent-reach/agent-reach/shared/internal/core/topic"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// World answers a decision's questions, and is asked only those that the decision needs.
type World interface {
	// Count gives how many agents a target names, and how many of them are online.
	Count(target protocol.Target) (known, online int)
	Classify(turn topic.Turn) Classification
}

// Classification is a classifier's verdict. Intent is empty where it abstained.
type Classification struct {
	protocol.IntentScore
	Threshold float64
	Closest   []protocol.IntentScore
	// Note says what went wrong on the way, if a lesser classifier had to answer.
	Note string
	// Topic is set for a turn of an ongoing conversation.
	Topic topic.Verdict
}

// Question is a message in need of a decision.
type Question struct {
	Config       *config.Snapshot
	Message      protocol.Envelope
	Conversation Conversation
	// Preprocessed lists the rules that have had the message. Routing goes on below the last.
	Preprocessed []protocol.Rule
	// Explain asks for the steps that led to the decision.
	Explain bool
}

// Answer is a decision, or the refusal that takes its place.
type Answer struct {
	task.Decision
	Refusal        *protocol.Error
	Classification Classification
	Considered     []protocol.Considered
}

// Unrouted reports whether nothing fitted the message, so that it gets NO_ROUTE or the default target.
func (a Answer) Unrouted() bool {
	return a.Stage == protocol.StageDefault || a.Refusal != nil && a.Refusal.Code == protocol.CodeNoRoute
}

// missesShown bounds the rules that an explanation lists as not matching.
const missesShown = 20

type decider struct {
	Question
	Answer
	world World
}

// Decide runs the stages in order. A follow-up that names its task or its agent is recognized before it comes here.
func Decide(question Question, world World) Answer {
	d := &decider{Question: question, world: world}
	d.fillCapability()
	if !d.byQuestion() && !d.byReceiver() && !d.byRule(protocol.StageRule) &&
		!d.byCapability(protocol.StageCapability) && !d.byMeaning() && !d.byConversation() && !d.byDefault() {
		d.Refusal = d.noRoute()
	}
	if split := d.Config.Traffic.For(d.Action.Target, nil); split.Capability != "" {
		d.addNote("traffic." + split.Capability + " chooses the agent")
	}
	return d.Answer
}

// consider notes for an explanation what a stage found, and passes matched on.
func (d *decider) consider(stage protocol.Stage, rule string, matched bool, format string, args ...any) bool {
	if d.Explain {
		step := protocol.Considered{Stage: stage, Rule: rule, Matched: matched, Reason: fmt.Sprintf(format, args...)}
		d.Considered = append(d.Considered, step)
	}
	return matched
}

func (d *decider) forward(stage protocol.Stage, target protocol.Target) {
	d.Stage, d.Action = stage, protocol.Action{Type: protocol.ActionForward, Target: target}
}

func (d *decider) capability() string { return d.Message.Labels[task.CapabilityLabel] }

func (d *decider) setCapability(name string) {
	d.Changes.Labels = map[string]string{task.CapabilityLabel: name}
	d.Changes.Apply(&d.Message)
}

// fillCapability takes the intent for the capability, if the config teaches it or an agent offers it.
func (d *decider) fillCapability() {
	intent := d.Message.Intent
	if intent == "" || d.capability() != "" {
		return
	}
	if _, taught := d.Config.Config.Intents[intent]; taught {
		d.setCapability(intent)
	} else if known, _ := d.world.Count(protocol.Target{Role: intent}); known > 0 {
		d.setCapability(intent)
	}
}

func (d *decider) byReceiver() bool {
	if d.Message.Receiver == "" || d.Message.Receiver == task.RouterName {
		return d.consider(protocol.StageDirect, "", false, "no receiver is named")
	}
	target := protocol.ParseTarget(d.Message.Receiver)
	if target.Role != "" {
		d.forward(protocol.StageRole, target)
		return d.consider(d.Stage, "", true, "the receiver is %s", target)
	}
	d.forward(protocol.StageDirect, target)
	if known, _ := d.world.Count(target); known == 0 {
		d.Refusal = protocol.Errorf(protocol.CodeAgentNotFound,
			"receiver %q is not registered or declared in the config", target.Agent)
	}
	return d.consider(d.Stage, "", true, "the receiver is %s", target)
}

func (d *decider) byRule(stage protocol.Stage) bool {
	var chosen *protocol.Rule
	var passedOver []*protocol.Rule
	for rule := range d.Config.Rules.Matching(&d.Message) {
		if d.behind(stage, rule) {
			continue
		}
		if !rule.Fallthrough || CanServe(rule.Action, d.world) {
			chosen = rule
			break
		}
		passedOver = append(passedOver, rule)
	}
	if d.Explain {
		for _, miss := range d.Config.Rules.Misses(&d.Message, chosen, missesShown) {
			d.consider(stage, miss.Rule, false, "%s", miss.Reason)
		}
	}
	for _, rule := range passedOver {
		d.consider(stage, rule.Name, false, "it matches, but none of its agents is up and it has fallthrough")
	}
	switch {
	case chosen == nil && passedOver == nil:
		return d.consider(stage, "", false, "no rule matches")
	case chosen == nil:
		chosen = passedOver[0] // No lower rule helps, so the request waits or fails under the first.
	case passedOver != nil:
		d.addNote("rule " + passedOver[0].Name + " had no agent up and fell through")
	}
	d.follow(stage, chosen)
	return d.consider(stage, chosen.Name, true, "all its conditions hold")
}

// behind reports whether preprocessing has already taken the message past a rule. After a classification every rule
// gets another look, apart from those that preprocessed.
func (d *decider) behind(stage protocol.Stage, rule *protocol.Rule) bool {
	if len(d.Preprocessed) == 0 {
		return false
	}
	return slices.ContainsFunc(d.Preprocessed, func(done protocol.Rule) bool { return done.Name == rule.Name }) ||
		stage == protocol.StageRule && match.Compare(rule, &d.Preprocessed[len(d.Preprocessed)-1]) < 0
}

// HasRuleFor reports whether a rule would take a message once it is classified as an intent, which need not be taught
// or offered.
func HasRuleFor(cfg *config.Snapshot, message protocol.Envelope, intent string) bool {
	changes := task.Changes{Labels: map[string]string{task.CapabilityLabel: intent}}
	changes.Classified.Intent = intent
	changes.Apply(&message)
	for range cfg.Rules.Matching(&message) {
		return true
	}
	return false
}

// CanServe reports whether an action needs no agent, or has one that is online.
func CanServe(action protocol.Action, world World) bool {
	if action.Type == protocol.ActionReject {
		return true
	}
	targets := slices.Concat([]protocol.Target{action.Target}, action.Fallback, action.Targets)
	return slices.ContainsFunc(slices.DeleteFunc(targets, protocol.Target.IsZero), func(target protocol.Target) bool {
		_, online := world.Count(target)
		return online > 0
	})
}

func (d *decider) follow(stage protocol.Stage, rule *protocol.Rule) {
	d.Stage, d.Rule, d.Action = stage, rule.Name, rule.Action
	switch rule.Action.Type {
	case protocol.ActionReject:
		d.Refusal = protocol.Errorf(protocol.CodeForbidden, "rule %s rejects this request", rule.Name)
		if rule.Action.Message != "" {
			d.Refusal.Message += ": " + rule.Action.Message
		}
	case protocol.ActionPreprocess:
		d.RulePriority = rule.Priority
	default:
	}
	set := rule.Action.Set
	d.Changes.Priority, d.Changes.Intent = set.Priority, set.Intent
	d.Changes.NoTools = set.AllowTools != nil && !*set.AllowTools
	if d.Changes.Labels == nil {
		d.Changes.Labels = set.Labels
	} else {
		maps.Copy(d.Changes.Labels, set.Labels)
	}
}

func (d *decider) byCapability(stage protocol.Stage) bool {
	name := d.capability()
	if name == "" {
		return d.consider(stage, "", false, "labels.capability is not set")
	}
	target := protocol.Target{Role: name}
	known, _ := d.world.Count(target)
	if known == 0 {
		return d.consider(stage, "", false, "no agent has the capability %s", name)
	}
	d.forward(stage, target)
	return d.consider(stage, "", true, "%d agent(s) have the capability %s", known, name)
}

func (d *decider) byMeaning() bool {
	const stage = protocol.StageSemantic
	if earlier := d.Message.Metadata; earlier.Intent != "" {
		d.Classification.IntentScore = protocol.IntentScore{Intent: earlier.Intent, Score: earlier.IntentScore}
		d.consider(stage, "", true, "metadata.intent already says %s", earlier.Intent)
		return d.byIntent()
	}
	text := jsontext.Question(d.Message.Payload)
	if strings.TrimSpace(text) == "" {
		return d.consider(stage, "", false, "the payload holds no text")
	}
	d.Classification = d.world.Classify(d.Conversation.turn(text))
	if note := d.Classification.Note; note != "" {
		d.addNote(note)
		d.consider(stage, "", false, "%s", note)
	}
	switch found := d.Classification; {
	case d.Conversation.holdsOn():
		return d.byTopic()
	case found.Intent == "":
		return d.consider(stage, "", false, "%s", d.abstention())
	default:
		d.consider(stage, "", true, "the text reads as %s (score %.2f)", found.Intent, found.Score)
		return d.byIntent()
	}
}

// byIntent tries the rules and the capabilities again, with the intent that has been found.
func (d *decider) byIntent() bool {
	d.acceptIntent()
	return d.byRule(protocol.StageSemantic) || d.byCapability(protocol.StageSemantic)
}

func (d *decider) acceptIntent() {
	d.Changes.Classified = d.Classification.IntentScore
	d.setCapability(d.Classification.Intent)
}

func (d *decider) abstention() string {
	if len(d.Classification.Closest) == 0 {
		return "no intent's examples are like this text"
	}
	var guesses []string
	for _, guess := range d.Classification.Closest {
		guesses = append(guesses, fmt.Sprintf("%s (%.2f)", guess.Intent, guess.Score))
	}
	return fmt.Sprintf("the closest intents, %s, are below the threshold of %.2f",
		strings.Join(guesses, ", "), d.Classification.Threshold)
}

func (d *decider) byDefault() bool {
	target := d.Config.Config.Router.DefaultTarget
	if target.IsZero() {
		return d.consider(protocol.StageDefault, "", false, "router.default_target is not set")
	}
	d.forward(protocol.StageDefault, target)
	return d.consider(d.Stage, "", true, "router.default_target is %s", target)
}

func (d *decider) noRoute() *protocol.Error {
	if needed := cmp.Or(d.Classification.Intent, d.capability()); needed != "" {
		return protocol.Errorf(protocol.CodeNoRoute,
			"the request needs %.128q, but no rule matches it and no agent has that capability; "+
				"register one, add a rule, or set router.default_target", needed)
	}
	return protocol.Errorf(protocol.CodeNoRoute,
		"no receiver, rule or capability fits, and %s; add phrases like it under "+
			"intents.<name>.examples in the config or to an agent's examples, or set router.default_target",
		d.abstention())
}

func (d *decider) addNote(note string) {
	if d.Note != "" && note != "" {
		d.Note += "; "
	}
	d.Note += note
}
