package task

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/enduser"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Step is one routing decision, which attempts then carry out. Most tasks have one step. Preprocessing, a hand-off,
// a follow-up, a fallback for a doubtful answer and an aggregator each add one.
type Step struct {
	Decision
	StartedAt time.Time `json:"started_at,omitzero"`
	// Branches are the agents of a fan-out, once chosen.
	Branches []string `json:"branches,omitempty"`
	// BranchHeld says that one of them has had to wait for approval.
	BranchHeld bool `json:"branch_held,omitempty"`
	Kept
}

// Decision says where a message goes, and why.
type Decision struct {
	Stage protocol.Stage `json:"stage,omitempty"`
	Rule  string         `json:"rule,omitempty"`
	// RulePriority lets routing go on below a preprocessing rule, even if that has since been removed.
	RulePriority int `json:"rule_priority,omitempty"`
	// Note is for people to read in a trace. No code may depend on its wording: see Reason.
	Note string `json:"note,omitempty"`
	// Action's Type is empty for a forward.
	Action  protocol.Action `json:"action,omitzero"`
	Changes Changes         `json:"changes,omitzero"`
}

// Targets lists the decision's target, then its fallbacks.
func (d Decision) Targets() []protocol.Target {
	return append([]protocol.Target{d.Action.Target}, d.Action.Fallback...)
}

// Steps are a task's steps, oldest first.
type Steps []Step

// Reason is why a step calls its agent.
type Reason int

// The reasons for a step.
const (
	ToServe      Reason = iota // The agent is to serve the request.
	ToPreprocess               // A rule has the request rewritten before routing goes on.
	ToAggregate                // The agent is to combine the results of a fan-out.
	ToFollowUp                 // The agent gets the answer to its question.
)

// Reason gives the reason for the last step. It follows from the steps themselves, so it is not stored.
func (s Steps) Reason() Reason {
	last := len(s) - 1
	switch {
	case last < 0:
		return ToServe
	case s[last].Action.Type == protocol.ActionPreprocess:
		return ToPreprocess
	case s[last].Stage == protocol.StageFollowUp:
		return ToFollowUp
	case last > 0 && len(s[last-1].Branches) > 0:
		return ToAggregate
	default:
		return ToServe
	}
}

// Preprocessed lists the rules that have preprocessed the message since its last hand-off, in order.
func (s Steps) Preprocessed() (rules []protocol.Rule) {
	for _, step := range s {
		if step.Changes.Sender != "" {
			rules = nil
		}
		if step.Action.Type == protocol.ActionPreprocess {
			rules = append(rules, protocol.Rule{Name: step.Rule, Priority: step.RulePriority})
		}
	}
	return rules
}

// Rules lists the rules that the task went through.
func (s Steps) Rules() (names []string) {
	for _, step := range s {
		if step.Rule != "" && !slices.Contains(names, step.Rule) {
			names = append(names, step.Rule)
		}
	}
	return names
}

// Message is the task's request as these steps have changed it.
func (s Steps) Message(t *Task) protocol.Envelope {
	message := t.Request
	message.Context = t.Context.Doc
	message.Metadata.Path = t.Path
	for _, step := range s {
		step.Changes.Apply(&message)
		message.Metadata.Rule = step.Rule
	}
	return message
}

// Message is the request as it stands now.
func (t *Task) Message() protocol.Envelope { return t.Steps.Message(t) }

// Step is the current step. It is the zero Step before the first decision.
func (t *Task) Step() Step {
	if len(t.Steps) == 0 {
		return Step{}
	}
	return t.Steps[len(t.Steps)-1]
}

func stepMsgID(taskID string, step int) string { return taskID + ".step" + strconv.Itoa(step) }

// Route starts the step that a routing decision asks for.
func (t *Task) Route(decision Decision, now time.Time) {
	if timeout := decision.Action.Set.Timeout; timeout > 0 {
		t.Deadline = Earliest(t.Deadline, now.Add(timeout.Duration()))
	}
	decision.Action.Set = protocol.Set{} // The rest of it is in Changes already.
	if decision.Action.Type == protocol.ActionForward {
		decision.Action.Type = ""
	}
	t.begin(decision, Ready, now)
}

// FollowUp answers the agent's question with the sender's next request. It reports whether the task changed, which
// it does not for a msg_id that it has taken before.
func (t *Task) FollowUp(request protocol.Envelope, chainDeadline, now time.Time) (bool, error) {
	switch {
	case slices.ContainsFunc(t.Steps, func(step Step) bool { return step.Changes.MsgID == request.MsgID }):
		return false, nil
	case t.Phase != Asking:
		return false, protocol.Errorf(protocol.CodeConflict,
			"task %s is %s and no longer waits for input", t.ID, t.Status)
	case len(t.Steps) >= maxSteps:
		return false, protocol.Errorf(protocol.CodeTooLarge,
			"task %s has reached the limit of %d turns; cancel it and send a new request", t.ID, maxSteps)
	}
	decision := Decision{Stage: protocol.StageFollowUp, Changes: t.changesOf(request)}
	decision.Changes.MsgID = request.MsgID
	decision.Action.Target.Agent = t.Attempt().Agent
	if asked := t.Step(); asked.Action.Type == protocol.ActionPreprocess {
		decision.Action.Type = protocol.ActionPreprocess
		decision.Rule, decision.RulePriority = asked.Rule, asked.RulePriority
	}
	t.keepAnswer(t.Latest.Payload)
	t.mergeContext(request.Context, request.Sender)
	t.OwnHistory = t.OwnHistory || sharedctx.HasHistory(request.Context)
	t.Status, t.Latest, t.Queued = protocol.TaskRunning, nil, false
	t.Sync, t.ChainDeadline = !chainDeadline.IsZero(), chainDeadline
	remote := t.Remote
	t.begin(decision, Ready, now)
	t.Remote = remote // The agent goes on with the same work.
	t.record(now, "", "the sender followed up", request.Payload)
	return true, nil
}

func (t *Task) begin(decision Decision, phase Phase, now time.Time) {
	step := Step{Decision: decision}
	if len(t.Steps) > 0 {
		step.StartedAt = now
	}
	if decision.Changes.Payload != nil {
		t.dropReplacedParts(decision.Stage == protocol.StageFollowUp)
	}
	if decision.Stage != protocol.StageFollowUp {
		t.Mirror = Mirror{}
	}
	t.expireApproval() // An earlier agent's late hand-off can move a held task on.
	t.Steps = append(t.Steps, step)
	t.AttemptsSpent, t.Permit, t.Remote = 0, "", ""
	t.enter(phase, now)
}

// dropReplacedParts keeps the task small when a new message replaces the earlier ones. The sender's newest follow-up
// keeps its unknown fields, as the request does, since they go on to the next agent.
func (t *Task) dropReplacedParts(byFollowUp bool) {
	followed := byFollowUp
	for i := range slices.Backward(t.Steps) {
		changes := &t.Steps[i].Changes
		extra := changes.Extra
		changes.dropLargeParts()
		if t.Steps[i].Stage == protocol.StageFollowUp && !followed {
			changes.Extra, followed = extra, true
		}
	}
}

// Changes are what a step alters in the message of the step before it.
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
		// The last sender's intent and capability would route the work back to the agent that hands it on.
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

// changesOf gives what a follow-up or a hand-off alters. Neither can change the end user.
func (t *Task) changesOf(e protocol.Envelope) Changes {
	e = enduser.Inherited(e, t.EndUser())
	return Changes{
		Intent: e.Intent, Labels: e.Labels, Priority: e.Priority, NoTools: !e.ToolsAllowed(),
		Payload: e.Payload, Extra: e.Extra, Notes: e.Metadata.Notes,
	}
}

// Size estimates an envelope's size in bytes from the parts that its writer can make large.
func Size(e *protocol.Envelope) int {
	if e == nil {
		return 0
	}
	return len(e.Payload) + len(e.RawPayload) + len(e.Context) +
		mapSize(e.Extra) + mapSize(e.Metadata.Notes) + mapSize(e.Labels)
}

func mapSize[V string | json.RawMessage](members map[string]V) (size int) {
	for key, value := range members {
		size += len(key) + len(value) + len(`"":,`)
	}
	return size
}

// dropLargeParts drops the large parts of a message that a later one has replaced.
func (c *Changes) dropLargeParts() {
	c.Payload = keptOr(c.Payload, payloadTooLarge)
	if mapSize(c.Extra)+mapSize(c.Notes) > maxKeptPayload {
		c.Extra, c.Notes = nil, nil
	}
	if mapSize(c.Labels) > maxKeptPayload {
		c.Labels = nil
	}
}
