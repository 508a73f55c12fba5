package protocol

import "time"

// Approval is a person's decision on one call: one payload, to one agent, under one policy.
type Approval struct {
	// Number counts a task's approvals, from 1.
	Number int           `json:"number"`
	Policy string        `json:"policy"`
	State  ApprovalState `json:"state"`
	Agent  string        `json:"agent"`
	// Message is the policy's. Doubt says why it could not tell whether it matches.
	Message     string    `json:"message,omitempty"`
	Doubt       string    `json:"doubt,omitempty"`
	Approvers   []string  `json:"approvers,omitempty"`
	RequestedAt time.Time `json:"requested_at"`
	DecidedBy   string    `json:"decided_by,omitempty"`
	DecidedAt   time.Time `json:"decided_at,omitzero"`
	Reason      string    `json:"reason,omitempty"`
}

// Pending reports whether the approval waits for a decision. It is false for nil, which a task without one has.
func (a *Approval) Pending() bool { return a != nil && a.State == ApprovalPending }

// ApprovalState says how an approval stands.
type ApprovalState string

// The states of an approval. Only ApprovalPending ever changes.
const (
	ApprovalPending  ApprovalState = "pending"
	ApprovalApproved ApprovalState = "approved"
	ApprovalDenied   ApprovalState = "denied"
	// ApprovalExpired says that the task ended or moved on before anyone decided.
	ApprovalExpired ApprovalState = "expired"
)

// Decision is the optional body of POST /tasks/{id}/approve and POST /tasks/{id}/deny.
type Decision struct {
	Reason string `json:"reason,omitempty"`
	// Number, if set, is that of the approval that was read. If the task waits for another by now, nothing is decided.
	Number int `json:"number,omitempty"`
}
