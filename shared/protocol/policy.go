package protocol

// Policy binds every call to an agent, however the request came and however the agent was chosen.
type Policy struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Match takes what a rule's does, and also "agent", "tool" and "on_behalf_of.id", ".groups" and ".issuer".
	Match  Match  `json:"match,omitempty"`
	Effect Effect `json:"effect"`
	// Message is what a denied sender, or an approver, reads.
	Message string `json:"message,omitempty"`
	// Approvers are the names of keys and the groups that may decide. Admins always may.
	Approvers []string `json:"approvers,omitempty"`
	// Notify is a URL or SQS queue URL that hears of each task that waits for approval.
	Notify string `json:"notify,omitempty"`
}

// Effect is what a policy does to a call that it matches.
type Effect string

// The effects. Any deny wins.
const (
	EffectDeny    Effect = "deny"
	EffectApprove Effect = "approve"
)

// PolicyMatch is a policy that applies to a call, as POST /explain shows it.
type PolicyMatch struct {
	Policy string `json:"policy"`
	Effect Effect `json:"effect"`
	Agent  string `json:"agent"`
	// Doubt says why the policy could not tell whether it matches, in which case it applies.
	Doubt string `json:"doubt,omitempty"`
}
