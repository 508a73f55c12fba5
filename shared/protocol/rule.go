package protocol

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// RolePrefix turns a capability into a receiver or target.
const RolePrefix = "role:"

// Rule says what to do with the requests that it matches. Rules are tried by falling priority, then by name.
type Rule struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Match       Match  `json:"match,omitempty"`
	// Target and Fallback are short for a forward Action. The router stores the long form.
	Target   Target   `json:"target,omitzero"`
	Fallback []Target `json:"fallback,omitempty"`
	Action   Action   `json:"action,omitzero"`
	Priority int      `json:"priority,omitempty"`
	// Enabled is true when nil.
	Enabled *bool `json:"enabled,omitempty"`
	// Fallthrough lets lower rules take a request when none of this rule's agents is up.
	Fallthrough bool `json:"fallthrough,omitempty"`
	// Pinned stops auto_disable from disabling the rule.
	Pinned bool `json:"pinned,omitempty"`
}

// Match maps "labels", "sender", "msg_type", "intent" or a dotted path in payload, metadata or
// context to a value, a list of values, or an object of gt, gte, lt, lte, regex, exists and not.
type Match map[string]json.RawMessage

// ActionType says what a rule does.
type ActionType string

// The action types.
const (
	ActionForward    ActionType = "forward"
	ActionPreprocess ActionType = "preprocess"
	ActionFanout     ActionType = "fanout"
	ActionReject     ActionType = "reject"
)

// Action is what a rule does with a request.
type Action struct {
	Type   ActionType `json:"type,omitempty"`
	Target Target     `json:"target,omitzero"`
	// Fallback is tried in order when Target is down, or answers below MinConfidence.
	Fallback      []Target `json:"fallback,omitempty"`
	Strategy      Strategy `json:"strategy,omitempty"`
	Set           Set      `json:"set,omitzero"`
	MinConfidence float64  `json:"min_confidence,omitempty"`
	// Targets, Wait and Aggregator belong to a fan-out.
	Targets    []Target `json:"targets,omitempty"`
	Wait       Wait     `json:"wait,omitzero"`
	Aggregator Target   `json:"aggregator,omitzero"`
	// Message is what a rejected sender reads.
	Message string `json:"message,omitempty"`
}

// Set changes a request before it is delivered.
type Set struct {
	Priority Priority          `json:"priority,omitempty"`
	Intent   string            `json:"intent,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	// AllowTools can only take tools away.
	AllowTools *bool `json:"allow_tools,omitempty"`
	// Timeout can only bring the deadline closer.
	Timeout Seconds `json:"timeout,omitempty"`
}

// Wait is how many answers a fan-out needs. It reads "all" (zero), "first" or a number.
type Wait int

// UnmarshalJSON reads "all", "first" or a positive number.
func (w *Wait) UnmarshalJSON(data []byte) error {
	word := strings.ToLower(strings.Trim(string(data), `" `))
	switch word {
	case "all", "null":
		*w = 0
	case "first":
		*w = 1
	default:
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 {
			return errors.New("wait must be all, first or a positive number")
		}
		*w = Wait(n)
	}
	return nil
}

// Target names agents in one of three ways: "id", "role:<capability>" or {"labels": {…}}.
type Target struct {
	Agent  string
	Role   string
	Labels map[string]string
}

// ParseTarget reads an agent id or "role:<capability>".
func ParseTarget(name string) Target {
	if role, ok := strings.CutPrefix(name, RolePrefix); ok {
		return Target{Role: strings.TrimSpace(role)}
	}
	return Target{Agent: name}
}

// IsZero reports whether t names nothing.
func (t Target) IsZero() bool { return t.Agent == "" && t.Role == "" && len(t.Labels) == 0 }

func (t Target) String() string {
	if t.Role != "" {
		return RolePrefix + t.Role
	}
	if len(t.Labels) == 0 {
		return t.Agent
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		pairs = append(pairs, key+"="+t.Labels[key])
	}
	return "labels{" + strings.Join(pairs, ",") + "}"
}

type labelTarget struct {
	Labels map[string]string `json:"labels"`
}

// MarshalJSON writes a string, or an object for labels.
func (t Target) MarshalJSON() ([]byte, error) {
	if len(t.Labels) > 0 {
		return json.Marshal(labelTarget{t.Labels})
	}
	return json.Marshal(t.String())
}

// UnmarshalJSON reads a string, or an object of labels.
func (t *Target) UnmarshalJSON(data []byte) error {
	var name string
	if json.Unmarshal(data, &name) == nil {
		*t = ParseTarget(strings.TrimSpace(name))
		return nil
	}
	var object labelTarget
	if json.Unmarshal(data, &object) != nil || len(object.Labels) == 0 {
		return errors.New(`a target is an agent id, "role:<capability>" or {labels: {…}}`)
	}
	*t = Target{Labels: object.Labels}
	return nil
}
