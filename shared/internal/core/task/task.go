// Package task is the state machine that every request runs through. It is pure: its methods take values and a
// time, and change only the Task. The services store the result on condition that nobody else wrote first.
package task

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Phase is what the router is waiting for. It goes back and forth, as retries and hand-offs do.
// The Status that callers see only goes forward.
type Phase string

// The phases, each with what it waits for. A deadline or a cancel ends any of them.
const (
	Deciding  Phase = "deciding"  // a routing decision, after a hand-off or preprocessing
	Ready     Phase = "ready"     // a worker that claims the next attempt, from WakeAt on
	Parked    Phase = "parked"    // an agent that comes online or a free permit; checked again at WakeAt
	Held      Phase = "held"      // a person's approval
	Calling   Phase = "calling"   // the reply to a call that a worker holds open; its lease ends at WakeAt
	Handed    Phase = "handed"    // an event from an agent that was handed the message; it times out at WakeAt
	Working   Phase = "working"   // an event from an agent that accepted; polled at WakeAt, if that is set
	Asking    Phase = "asking"    // the sender's follow-up; its agent is polled at WakeAt, if that is set
	Gathering Phase = "gathering" // the branches of a fan-out; checked again at WakeAt
	Done      Phase = "done"      // nothing, once its outbox is empty
)

// Task is the stored record of one request. Its JSON names are a released format, and never change.
type Task struct {
	ID     string              `json:"id"`
	Status protocol.TaskStatus `json:"status"`
	Phase  Phase               `json:"phase"`
	// Request is the envelope as it was admitted. Steps hold what changed on the way.
	Request protocol.Envelope `json:"request"`
	Context sharedctx.State   `json:"context,omitzero"`
	Terms
	Outbox
	Parenthood
	Membership
	Spending

	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	WakeAt     time.Time `json:"wake_at,omitzero"`
	// RequeuedUntil keeps the sweep from queueing the task again while its last job is on the way.
	RequeuedUntil time.Time `json:"nudged_until,omitzero"`
	// CallUntil is the lease of a call that is still open while its agent reports by events.
	CallUntil time.Time `json:"call_until,omitzero"`
	// Queued leaves the calls to queue consumers, even if a caller is waiting.
	Queued bool `json:"queued,omitempty"`
	Place

	Steps    Steps    `json:"legs,omitempty"`
	Attempts Attempts `json:"attempts,omitempty"`
	// AttemptsSpent counts the failed attempts of the current step that were the agent's fault.
	AttemptsSpent int       `json:"spent,omitempty"`
	Custody       Custody   `json:"custody,omitzero"`
	Approvals     Approvals `json:"approvals,omitempty"`
	// GivenTo lists every agent that was ever given the task.
	GivenTo []string `json:"given,omitempty"`
	// Remote is what the adapter needs to find the work again at the current agent.
	Remote string `json:"remote,omitempty"`
	Mirror Mirror `json:"mirror,omitzero"`

	// Latest is the agent's newest message: its acceptance, question or result.
	Latest *protocol.Envelope `json:"latest,omitempty"`
	// Doubtful is an answer below min_confidence, kept in case the fallback fails.
	Doubtful *protocol.Envelope `json:"doubtful,omitempty"`
	Error    *protocol.Error    `json:"error,omitempty"`
	// AgentsError says that the agent, not the router, wrote Error's code.
	AgentsError bool                    `json:"agents_error,omitempty"`
	History     []protocol.HistoryEntry `json:"history"`
	// HistoryDropped counts the entries that a full History has lost.
	HistoryDropped int `json:"history_dropped,omitempty"`
	// SeenReports holds digests of recent reports, so that duplicates are recognized.
	SeenReports []string `json:"heard,omitempty"`
	// RetriedAs is the task that runs this one again. It is not stored: a reader that needs it looks for RetryID.
	RetriedAs string `json:"-"`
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
	// Branch says that the task is one branch of its parent's fan-out.
	Branch bool `json:"branch,omitempty"`
	// Notify says that the sender may have an address for notices.
	Notify bool `json:"notify,omitempty"`
	// Path lists the agents that were handling the chain when the task began.
	Path        []string `json:"path,omitempty"`
	Scope       Scope    `json:"scope,omitzero"`
	RetryOf     string   `json:"retry_of,omitempty"`
	XRayTraceID string   `json:"xray,omitempty"`
	// Sides are the agents of traffic splits that had answered the task's conversation, the newest first.
	Sides []string `json:"sides,omitempty"`
	// BulkRetry says that the task was started as one of many retries.
	BulkRetry bool `json:"bulk_retry,omitempty"`
	// Span is the task's own, under which its calls go.
	Span SpanIDs `json:"span,omitzero"`
	// SubmittedBy lists those who have sent or retried in the chain under another's name, and so may not approve.
	SubmittedBy []string `json:"submitted_by,omitempty"`
	// PayerIssuer is the end user's issuer once the proof of that has lapsed. Only bills and budgets go by it.
	PayerIssuer string `json:"payer_issuer,omitempty"`
	// VerifiedUser is the end user whom a token has named. Groups in Request alone prove nothing.
	VerifiedUser protocol.User `json:"verified_user,omitzero"`
	// SenderAsOf keeps a task that goes on with earlier work, such as a retry, in the Account that had that work.
	SenderAsOf time.Time `json:"sender_as_of,omitzero"`
}

// Scope limits the agents that a sender may reach. The zero Scope allows all.
type Scope struct {
	IDs          []string `json:"ids,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
}

// Allows reports whether the scope names the agent or one of its capabilities.
func (s Scope) Allows(agent *protocol.Registration) bool {
	return len(s.IDs)+len(s.Capabilities) == 0 || slices.Contains(s.IDs, agent.ID) ||
		slices.ContainsFunc(agent.Capabilities, func(c string) bool { return slices.Contains(s.Capabilities, c) })
}

// These bounds keep a record small however long its task runs.
const (
	maxHistory     = 100
	maxAttempts    = 50
	maxSeenReports = 200
	maxSteps       = 100
	// keptHistoryHead entries stay at the start of a full history.
	keptHistoryHead = maxHistory / 10
	// seenAfterOutcome digests are kept, so that a late duplicate is not taken for a report on the next task.
	seenAfterOutcome = 8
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

// Answered reports whether a waiting caller can stop waiting: there is an outcome, a question, a wait for
// approval, or the acceptance of an agent that will report later.
func (t *Task) Answered() bool {
	accepted := t.Phase == Working && t.WakeAt.IsZero() && !t.Branch
	return t.Phase == Done || t.Phase == Asking || t.AwaitsPerson() || accepted
}

// Agent is the agent that has or last had the task. Before any attempt, it is the task's target.
func (t *Task) Agent() string {
	if t.Status == protocol.TaskSucceeded && t.Latest.Sender != RouterName {
		return t.Latest.Sender
	}
	if t.Phase == Held {
		return t.Approvals.Newest().Agent
	}
	return cmp.Or(t.Attempt().Agent, t.Step().Action.Target.String(), t.Request.Receiver)
}

var statusOrder = []protocol.TaskStatus{
	protocol.TaskPending, protocol.TaskSent, protocol.TaskAccepted, protocol.TaskRunning, protocol.TaskInputRequired,
}

// advance moves the status forward, never back, and reports whether it moved.
func (t *Task) advance(to protocol.TaskStatus) bool {
	if slices.Index(statusOrder, to) <= slices.Index(statusOrder, t.Status) {
		return false
	}
	t.Status = to
	return true
}

func (t *Task) enter(phase Phase, wakeAt time.Time) {
	// The services' clock has no finer steps, so a job that came on time would otherwise find nothing due.
	t.Phase, t.WakeAt = phase, wakeAt.Truncate(time.Microsecond)
	t.RequeuedUntil, t.CallUntil = time.Time{}, time.Time{}
}

// record adds to the history. A full history loses its middle, so that the start and the outcome stay.
func (t *Task) record(now time.Time, agent, detail string, payload json.RawMessage) {
	if len(payload) > maxKeptPayload {
		payload = nil
	}
	if len(t.History) >= maxHistory {
		t.History = slices.Delete(t.History, keptHistoryHead, keptHistoryHead+1)
		t.HistoryDropped++
	}
	entry := protocol.HistoryEntry{At: now, Status: t.Status, Agent: agent, Detail: detail, Payload: payload}
	t.History = append(t.History, entry)
}

func appendBounded[T any](list []T, item T, limit int) []T {
	list = append(list, item)
	return list[max(0, len(list)-limit):]
}
