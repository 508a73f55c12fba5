// Package task is the state machine that every request runs through. It is pure: its methods take
// values and a time, and change only the Task. The router stores the result conditionally.
package task

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Phase is what the router is waiting for. It goes back and forth, as retries and hand-offs do;
// the Status that callers see only goes forward.
type Phase string

// The phases, each with what ends it. A deadline or a cancel ends any of them.
const (
	Deciding  Phase = "deciding"  // a routing decision, after a hand-off or preprocessing
	Ready     Phase = "ready"     // a claim, from WakeAt on
	Parked    Phase = "parked"    // an agent coming up or a seat coming free; looked at again at WakeAt
	Calling   Phase = "calling"   // the reply to a call that a worker holds open; its lease ends at WakeAt
	Handed    Phase = "handed"    // an event from an agent that was handed the message; it times out at WakeAt
	Working   Phase = "working"   // an event from an agent that accepted; polled at WakeAt, if set
	Asking    Phase = "asking"    // the sender's follow-up
	Gathering Phase = "gathering" // the branches of a fan-out; looked at again at WakeAt
	Done      Phase = "done"      // nothing, once its debts are paid
)

// Task is the stored record of one request.
type Task struct {
	ID     string              `json:"id"`
	Status protocol.TaskStatus `json:"status"`
	Phase  Phase               `json:"phase"`
	// Request is the envelope as it was admitted. Legs hold what changed on the way.
	Request protocol.Envelope `json:"request"`
	Context sharedctx.State   `json:"context,omitzero"`
	Terms

	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	WakeAt     time.Time `json:"wake_at,omitzero"`
	// NudgedUntil keeps the sweep from queueing the task again while its last message is on the way.
	NudgedUntil time.Time `json:"nudged_until,omitzero"`
	// CallUntil is the lease of a call that is still open while its agent reports by events.
	CallUntil time.Time `json:"call_until,omitzero"`
	// Queued keeps a waiting caller from making the call itself.
	Queued bool `json:"queued,omitempty"`
	// Seat is the capped agent at which the task holds a seat or a place in line.
	Seat string `json:"seat,omitempty"`

	Legs     []Leg     `json:"legs,omitempty"`
	Attempts []Attempt `json:"attempts,omitempty"`
	// Spent counts the attempts on the present leg that the agent is to blame for.
	Spent int `json:"spent,omitempty"`
	// Given lists every agent that was ever given the task.
	Given []string `json:"given,omitempty"`
	// Remote is the adapter's handle on the work at the present agent.
	Remote   string   `json:"remote,omitempty"`
	Children []string `json:"children,omitempty"`

	// Latest is the agent's newest word: its acceptance, question or result.
	Latest *protocol.Envelope `json:"latest,omitempty"`
	// Doubtful is an answer below min_confidence, kept in case the fallback fails.
	Doubtful *protocol.Envelope `json:"doubtful,omitempty"`
	Error    *protocol.Error    `json:"error,omitempty"`
	// AgentsError says that the agent, not the router, wrote Error's code.
	AgentsError bool                    `json:"agents_error,omitempty"`
	History     []protocol.HistoryEntry `json:"history"`
	// Heard holds digests of recent reports, to know them when they come again.
	Heard []string `json:"heard,omitempty"`
	// Said counts the messages to the sender; it numbers their msg_ids.
	Said int `json:"said,omitempty"`

	Hooks []Hook `json:"hooks,omitempty"`
	// Pushes numbers the debts to hooks.
	Pushes int `json:"pushes,omitempty"`

	Owed   []Debt    `json:"owed,omitempty"`
	OwedAt time.Time `json:"owed_at,omitzero"`
	// Paying says that OwedAt is the end of a payer's lease.
	Paying bool `json:"paying,omitempty"`
	// WaiterUntil holds notices back while a caller may still get the answer inline.
	WaiterUntil time.Time `json:"waiter_until,omitzero"`
}

// Terms are set when a task is admitted.
type Terms struct {
	Deadline time.Time `json:"deadline"`
	// ChainDeadline bounds a synchronous request until an agent accepts it.
	ChainDeadline time.Time `json:"chain_deadline,omitzero"`
	// ChainInherited says that ChainDeadline is a waiting parent's, which nothing can extend.
	ChainInherited bool `json:"chain_inherited,omitempty"`
	// Sync says that the request came with a caller waiting.
	Sync bool `json:"sync,omitempty"`
	// Branch says that the task is one arm of its parent's fan-out.
	Branch bool `json:"branch,omitempty"`
	// Notify says that the sender may have somewhere to hear notices.
	Notify bool `json:"notify,omitempty"`
	// Path lists the agents that were handling the chain when the task began.
	Path        []string `json:"path,omitempty"`
	Scope       Scope    `json:"scope,omitzero"`
	RetryOf     string   `json:"retry_of,omitempty"`
	XRayTraceID string   `json:"xray,omitempty"`
}

// Scope limits the agents that a sender may reach. The zero Scope allows all.
type Scope struct {
	IDs          []string `json:"ids,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
}

// Allows reports whether the agent is named, or has a capability that is.
func (s Scope) Allows(agent *protocol.Registration) bool {
	return len(s.IDs)+len(s.Capabilities) == 0 || slices.Contains(s.IDs, agent.ID) ||
		slices.ContainsFunc(agent.Capabilities, func(c string) bool { return slices.Contains(s.Capabilities, c) })
}

// These bounds keep a record small however long its task runs.
const (
	maxHistory  = 100
	maxAttempts = 50
	maxHeard    = 200
	maxChildren = 1000
	maxLegs     = 100
	// heardAfterOutcome keeps a late duplicate from being taken for news of the next task.
	heardAfterOutcome = 8
	// maxKeptPayload is the largest payload that is kept only for people to read.
	maxKeptPayload = 4 << 10
)

// New makes a task that waits for its first routing decision.
func New(request protocol.Envelope, context sharedctx.State, terms Terms, now time.Time) *Task {
	t := &Task{
		ID: request.TaskID, Status: protocol.TaskPending, Phase: Deciding,
		Request: request, Context: context, Terms: terms, CreatedAt: now, WakeAt: now,
	}
	t.record(now, "", "", nil)
	return t
}

// Open reports whether the task still lacks its outcome.
func (t *Task) Open() bool { return t.Phase != Done }

// Adopt links a sub-request, so that a cancel reaches it. It reports whether the link is new.
func (t *Task) Adopt(child string) bool {
	if !t.Open() || slices.Contains(t.Children, child) {
		return false
	}
	t.Children = appendBounded(t.Children, child, maxChildren)
	return true
}

// advance moves the status forward, never back, and reports whether it moved.
func (t *Task) advance(to protocol.TaskStatus) bool {
	order := []protocol.TaskStatus{protocol.TaskPending, protocol.TaskSent, protocol.TaskAccepted, protocol.TaskRunning, protocol.TaskInputRequired}
	if slices.Index(order, to) <= slices.Index(order, t.Status) {
		return false
	}
	t.Status = to
	return true
}

func (t *Task) enter(phase Phase, wakeAt time.Time) {
	t.Phase, t.WakeAt, t.NudgedUntil, t.CallUntil = phase, wakeAt, time.Time{}, time.Time{}
}

// record adds to the history. When that is full the middle goes: the start and the outcome stay.
func (t *Task) record(now time.Time, agent, detail string, payload json.RawMessage) {
	if len(payload) > maxKeptPayload {
		payload = nil
	}
	if len(t.History) >= maxHistory {
		t.History = slices.Delete(t.History, maxHistory/10, maxHistory/10+1)
	}
	t.History = append(t.History, protocol.HistoryEntry{At: now, Status: t.Status, Agent: agent, Detail: detail, Payload: payload})
}

func appendBounded[T any](list []T, item T, limit int) []T {
	list = append(list, item)
	return list[max(0, len(list)-limit):]
}
