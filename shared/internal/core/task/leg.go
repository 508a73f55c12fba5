package task

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Leg is one stretch of a task's way: a routing decision and the attempts that carry it out. Most
// tasks have one. Preprocessing, a hand-off, a follow-up, a fallback and an aggregator each add one.
type Leg struct {
	Decision
	StartedAt time.Time `json:"started_at,omitzero"`
	// Branches are the agents of a fan-out, once chosen.
	Branches []string `json:"branches,omitempty"`
}

// Decision says where a message goes, and why.
type Decision struct {
	Stage protocol.Stage `json:"stage,omitempty"`
	Rule  string         `json:"rule,omitempty"`
	// RulePriority lets routing go on below a preprocessing rule, even if that has since been removed.
	RulePriority int `json:"rule_priority,omitempty"`
	// Note adds to the reason what the other fields do not show.
	Note string `json:"note,omitempty"`
	// Action's Type is empty for a forward.
	Action  protocol.Action `json:"action,omitzero"`
	Changes Changes         `json:"changes,omitzero"`
}

// Targets lists the decision's target, then its fallbacks.
func (d Decision) Targets() []protocol.Target {
	return append([]protocol.Target{d.Action.Target}, d.Action.Fallback...)
}

// Changes are what a leg alters in the message of the leg before it.
type Changes struct {
	MsgID string `json:"msg_id,omitempty"`
	// Sender is set by a hand-off, which makes that agent an ancestor.
	Sender     string                     `json:"sender,omitempty"`
	Receiver   string                     `json:"receiver,omitempty"`
	Intent     string                     `json:"intent,omitempty"`
	Labels     map[string]string          `json:"labels,omitempty"`
	Priority   protocol.Priority          `json:"priority,omitempty"`
	NoTools    bool                       `json:"no_tools,omitempty"`
	Payload    json.RawMessage            `json:"payload,omitempty"`
	Classified protocol.IntentScore       `json:"classified,omitzero"`
	Extra      map[string]json.RawMessage `json:"extra,omitempty"`
	Notes      map[string]json.RawMessage `json:"notes,omitempty"`
}

// Apply alters message. It leaves the maps that message held untouched.
func (c Changes) Apply(message *protocol.Envelope) {
	if c.Sender != "" {
		// What the last sender wanted would send the work straight back to the agent that passed it on.
		message.Sender, message.Receiver, message.Intent = c.Sender, c.Receiver, ""
		message.Labels = maps.Clone(message.Labels)
		delete(message.Labels, CapabilityLabel)
		message.Metadata.Path = append(slices.Clip(message.Metadata.Path), c.Sender)
	}
	message.MsgID = cmp.Or(c.MsgID, message.MsgID)
	message.Intent = cmp.Or(c.Intent, message.Intent)
	message.Priority = cmp.Or(c.Priority, message.Priority)
	message.Labels = overlay(message.Labels, c.Labels)
	message.Extra = overlay(message.Extra, c.Extra)
	message.Metadata.Notes = overlay(message.Metadata.Notes, c.Notes)
	if c.NoTools {
		message.AllowTools = new(false)
	}
	if c.Payload != nil {
		message.Payload = c.Payload
	}
	if c.Classified.Intent != "" {
		message.Metadata.Intent, message.Metadata.IntentScore = c.Classified.Intent, c.Classified.Score
	}
}

// CapabilityLabel is the label that names what a request needs.
const CapabilityLabel = "capability"

func overlay[V any](base, top map[string]V) map[string]V {
	if len(top) == 0 {
		return base
	}
	merged := make(map[string]V, len(base)+len(top))
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}

func changesOf(e protocol.Envelope) Changes {
	return Changes{
		Intent: e.Intent, Labels: e.Labels, Priority: e.Priority, NoTools: !e.ToolsAllowed(),
		Payload: e.Payload, Extra: e.Extra, Notes: e.Metadata.Notes,
	}
}

// Leg is the present leg. It is the zero Leg before the first decision.
func (t *Task) Leg() Leg {
	if len(t.Legs) == 0 {
		return Leg{}
	}
	return t.Legs[len(t.Legs)-1]
}

// Message is the request as it stands now.
func (t *Task) Message() protocol.Envelope { return t.messageAfter(t.Legs) }

func (t *Task) messageAfter(legs []Leg) protocol.Envelope {
	message := t.Request
	message.Context, message.Metadata.Path = t.Context.Doc, t.Path
	for _, leg := range legs {
		leg.Changes.Apply(&message)
		message.Metadata.Rule = leg.Rule
	}
	return message
}

// Delivery is the envelope for an attempt.
func (t *Task) Delivery(attempt Attempt) protocol.Envelope {
	message := t.Message()
	message.Receiver, message.Metadata.Attempt = attempt.Agent, attempt.Number
	message.ReplyTo = "" // the router's business, and it may hold a secret
	if t.Leg().Action.Type == protocol.ActionPreprocess {
		message.MsgID = t.stepID(len(t.Legs)) // the same agent may get the request proper later
	}
	return message
}

func (t *Task) stepID(leg int) string { return t.ID + ".step" + strconv.Itoa(leg) }

// Route carries out a routing decision. It takes up the changes that asked for it.
func (t *Task) Route(decision Decision, now time.Time) {
	if timeout := decision.Action.Set.Timeout; timeout > 0 {
		t.Deadline = Earliest(t.Deadline, now.Add(timeout.Duration()))
	}
	decision.Action.Set = protocol.Set{} // already in Changes
	if decision.Action.Type == protocol.ActionForward {
		decision.Action.Type = ""
	}
	t.begin(decision, Ready, now)
}

// Preprocessed lists the rules that have preprocessed the message since its last hand-off, in order.
func (t *Task) Preprocessed() []protocol.Rule {
	var rules []protocol.Rule
	for _, leg := range t.Legs {
		if leg.Changes.Sender != "" {
			rules = nil
		}
		if leg.Action.Type == protocol.ActionPreprocess {
			rules = append(rules, protocol.Rule{Name: leg.Rule, Priority: leg.RulePriority})
		}
	}
	return rules
}

// Rules lists the rules that the task went through.
func (t *Task) Rules() []string {
	var names []string
	for _, leg := range t.Legs {
		if leg.Rule != "" && !slices.Contains(names, leg.Rule) {
			names = append(names, leg.Rule)
		}
	}
	return names
}

// FollowUp answers the agent's question with the sender's next request. It reports whether the task
// changed: one that has taken this msg_id before does not.
func (t *Task) FollowUp(request protocol.Envelope, chainDeadline, now time.Time) (bool, error) {
	if slices.ContainsFunc(t.Legs, func(leg Leg) bool { return leg.Changes.MsgID == request.MsgID }) {
		return false, nil
	}
	if t.Phase != Asking {
		return false, protocol.Errorf(protocol.CodeConflict, "task %s is %s and no longer waits for input", t.ID, t.Status)
	}
	if len(t.Legs) >= maxLegs {
		return false, protocol.Errorf(protocol.CodeTooLarge, "task %s has reached the limit of %d turns; cancel it and send a new request", t.ID, maxLegs)
	}
	asker, asked, remote := t.Attempt().Agent, t.Leg(), t.Remote
	decision := Decision{Stage: protocol.StageFollowUp, Changes: changesOf(request), Action: protocol.Action{Target: protocol.Target{Agent: asker}}}
	decision.Changes.MsgID = request.MsgID
	if asked.Action.Type == protocol.ActionPreprocess {
		decision.Action.Type, decision.Rule, decision.RulePriority = asked.Action.Type, asked.Rule, asked.RulePriority
	}
	t.Context = sharedctx.Merge(t.Context, request.Context, request.Sender)
	t.Status, t.Latest, t.Queued = protocol.TaskRunning, nil, false
	t.Sync, t.ChainDeadline = !chainDeadline.IsZero(), chainDeadline
	t.begin(decision, Ready, now)
	t.Remote = remote
	t.record(now, "", "the sender followed up", request.Payload)
	return true, nil
}

func (t *Task) begin(decision Decision, phase Phase, now time.Time) {
	leg := Leg{Decision: decision}
	if len(t.Legs) > 0 {
		leg.StartedAt = now
	}
	if decision.Changes.Payload != nil {
		for i := range t.Legs {
			t.Legs[i].Changes.shed()
		}
	}
	t.Legs = append(t.Legs, leg)
	t.Spent, t.Seat, t.Remote = 0, "", ""
	t.enter(phase, now)
}
