package task

import (
	"slices"
	"time"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Outbox holds the messages that a task has yet to send. An entry is stored in the same write as the transition that
// causes it, and the task stays due until the outbox is empty, so a crash loses none.
type Outbox struct {
	Entries []OutboxEntry `json:"owed,omitempty"`
	SendAt  time.Time     `json:"owed_at,omitzero"`
	// Sending says that a worker has claimed the entries, and that SendAt is the end of its lease.
	Sending bool `json:"paying,omitempty"`
	// HeldUntil holds notices back while a waiting caller may still get the answer in its response.
	HeldUntil time.Time `json:"waiter_until,omitzero"`
	// NoticeCount and PushCount number the messages to the sender and to the hooks.
	NoticeCount int    `json:"said,omitempty"`
	PushCount   int    `json:"pushes,omitempty"`
	Hooks       []Hook `json:"hooks,omitempty"`
}

// OutboxEntry is one message that waits to be sent.
type OutboxEntry struct {
	Kind EntryKind `json:"kind"`
	// To is the agent or the child task to cancel, or the hook or address to tell. For CancelChildren it is the
	// last child that has been dealt with.
	To     string `json:"to,omitempty"`
	Number int    `json:"number,omitempty"`
	// Progress is what a notice says. The notice of the outcome has none, since the task holds the outcome.
	Progress *protocol.Envelope `json:"word,omitempty"`
	Tries    int                `json:"tries,omitempty"`
}

// EntryKind says what an outbox entry sends.
type EntryKind string

// The kinds of outbox entry.
const (
	Notice      EntryKind = "notice"
	Push        EntryKind = "push"
	CancelAgent EntryKind = "cancel_agent"
	CancelChild EntryKind = "cancel_child"
	// CancelChildren passes a cancel on to all the children, a page at a time.
	CancelChildren EntryKind = "cancel_children"
	// Remember adds the task's answer to its conversation, after that has failed once.
	Remember EntryKind = "remember"
	// AskApprovers tells a policy's notify address of the numbered approval, and AuditDecision logs its decision.
	AskApprovers  EntryKind = "ask_approvers"
	AuditDecision EntryKind = "audit_decision"
)

// A sender that is away while progress pours in loses the oldest progress, never the outcome.
const (
	maxProgressEntries = 100
	maxProgressBytes   = 2 << 20
)

// firstRetry is the wait after an entry's first failure. It doubles with each further one.
const firstRetry = time.Second

// LastTry reports whether the entry is given up if it fails now. Twelve tries span half an hour, and six half a
// minute. Progress that its receiver refuses outright gets only six, since later progress waits behind it.
func (e OutboxEntry) LastTry(temporary bool) bool {
	if e.Kind == Push || e.Kind == AskApprovers || e.Kind == AuditDecision ||
		e.Kind == Notice && (temporary || e.Progress == nil) {
		return e.Tries+1 >= 12
	}
	return e.Tries+1 >= 6
}

func (e OutboxEntry) is(other OutboxEntry) bool {
	return e.Kind == other.Kind && e.To == other.To && e.Number == other.Number
}

// awaited reports whether the entry is the notice of the outcome or of a question, which the sender must act on.
func (e OutboxEntry) awaited() bool {
	if e.Progress == nil {
		return e.Kind == Notice
	}
	return Report{Envelope: *e.Progress}.Status() == protocol.TaskInputRequired
}

// Superseded reports whether the entry is progress that the outcome or a question follows among the entries.
func (e OutboxEntry) Superseded(entries []OutboxEntry) bool {
	return e.Progress != nil && e.Number < newestAwaited(entries)
}

// newestAwaited gives the number of the newest awaited notice, or zero.
func newestAwaited(entries []OutboxEntry) int {
	for _, entry := range slices.Backward(entries) {
		if entry.awaited() {
			return entry.Number
		}
	}
	return 0
}

// Late reports whether the entry is progress that did not get through in its turn.
func (e OutboxEntry) Late() bool { return e.Progress != nil && e.Tries > 0 }

// urgent reports whether the entry need not wait behind another receiver's failures.
func (e OutboxEntry) urgent() bool { return e.Kind != Notice && e.Tries == 0 }

func (o *Outbox) addToOutbox(entry OutboxEntry, now time.Time) {
	if len(o.Entries) == 0 || entry.urgent() && !o.Sending {
		o.SendAt = now
	}
	o.Entries = append(o.Entries, entry)
}

// announce tells the hooks, and the sender if it takes notices, of progress or, given nil, of the outcome.
func (o *Outbox) announce(progress *protocol.Envelope, notifySender bool, now time.Time) {
	o.NoticeCount++
	o.pushToHooks(now)
	if !notifySender {
		return
	}
	if progress != nil {
		progress = new(*progress)
		progress.Timestamp = now
	}
	notice := OutboxEntry{Kind: Notice, Number: o.NoticeCount, Progress: progress}
	o.addToOutbox(notice, now)
	if notice.awaited() && !o.Sending {
		o.SendAt = now // It does not wait out the backoff of other entries.
	}
	count, size := 0, 0
	for i, entry := range slices.Backward(o.Entries) {
		if entry.Progress == nil {
			continue
		}
		count++
		size += Size(entry.Progress)
		if count > maxProgressEntries || count > 1 && size > maxProgressBytes {
			o.Entries = slices.Delete(o.Entries, i, i+1)
		}
	}
}

// OutboxDueAt is when the entries are next to be sent, or zero if there are none.
func (o *Outbox) OutboxDueAt() time.Time {
	switch {
	case len(o.Entries) == 0:
		return time.Time{}
	case slices.ContainsFunc(o.Entries, func(e OutboxEntry) bool { return e.Kind != Notice }):
		return o.SendAt
	case o.HeldUntil.After(o.SendAt):
		return o.HeldUntil
	default:
		return o.SendAt
	}
}

// ClaimOutbox leases the entries that are due to one worker, so that notices go out once and in order.
func (t *Task) ClaimOutbox(within time.Duration, now time.Time) []OutboxEntry {
	if !Reached(t.OutboxDueAt(), now) {
		return nil
	}
	t.Sending, t.SendAt = true, now.Add(within+leaseMargin)
	t.RequeuedUntil = time.Time{}
	t.dropStaleProgress()
	var internal, urgent, others []OutboxEntry
	for _, entry := range t.Entries {
		switch {
		case slices.Contains([]EntryKind{CancelChild, CancelChildren, Remember, AuditDecision}, entry.Kind):
			internal = append(internal, entry) // These need only the store, so no slow receiver goes before them.
		case entry.urgent():
			urgent = append(urgent, entry)
		case entry.Kind != Notice || !now.Before(t.HeldUntil):
			others = append(others, entry)
		}
	}
	return slices.Concat(internal, urgent, others)
}

// dropStaleProgress clears the way for the outcome or a question to a sender that has fallen behind. Of the progress
// before it, only the newest stays. A sender that takes its notices loses none.
func (o *Outbox) dropStaleProgress() {
	if !slices.ContainsFunc(o.Entries, OutboxEntry.Late) {
		return
	}
	awaited, newest := newestAwaited(o.Entries), 0
	for i, entry := range o.Entries {
		if entry.Progress != nil && entry.Number < awaited {
			newest, o.Entries[i].Tries = entry.Number, max(entry.Tries, 1)
		}
	}
	o.remove(func(e OutboxEntry) bool { return e.Progress != nil && e.Number < newest })
}

// ResumeCancelling notes that a cancel has reached the children up to the one with this id.
func (o *Outbox) ResumeCancelling(after string) {
	for i, entry := range o.Entries {
		if entry.Kind == CancelChildren && entry.To < after {
			o.Entries[i] = OutboxEntry{Kind: CancelChildren, To: after}
		}
	}
}

// Settle removes the entries that were sent or given up, and plans another try of those that failed.
func (o *Outbox) Settle(done, failed []OutboxEntry, jitter float64, now time.Time) {
	o.Sending, o.SendAt = false, now
	o.remove(func(e OutboxEntry) bool { return slices.ContainsFunc(done, e.is) })
	for i, entry := range o.Entries {
		if slices.ContainsFunc(failed, entry.is) {
			o.Entries[i].Tries++
			o.SendAt = now.Add(Backoff(firstRetry, o.Entries[i].Tries, jitter))
		}
	}
	if slices.ContainsFunc(o.Entries, func(e OutboxEntry) bool { return e.Tries == 0 && e.awaited() }) {
		o.SendAt = Earliest(o.SendAt, now.Add(firstRetry))
	}
	if slices.ContainsFunc(o.Entries, OutboxEntry.urgent) {
		o.SendAt = now
	}
}

func (o *Outbox) remove(unwanted func(OutboxEntry) bool) {
	o.Entries = slices.DeleteFunc(o.Entries, unwanted)
	if len(o.Entries) == 0 {
		o.SendAt = time.Time{}
	}
}

// NoteCancelNotTaken tells those who read the history that an agent may still be at work. The entry has no agent of its
// own, since after the outcome that marks a late result.
func (t *Task) NoteCancelNotTaken(agent string, now time.Time) {
	t.record(now, "", "agent "+agent+" did not take the cancel, which became a dead letter", nil)
}

// HoldNotices notes that a caller waits for the answer, so that it does not also get it as a notice.
func (t *Task) HoldNotices(until time.Time) {
	if t.Notify && t.Request.ReplyTo == "" {
		t.HeldUntil = until.Add(leaseMargin)
	}
}

// ReleaseNotices notes that the waiting caller has gone. If it got the answer, the notices are dropped.
func (o *Outbox) ReleaseNotices(answered bool) bool {
	if o.HeldUntil.IsZero() {
		return false
	}
	o.HeldUntil = time.Time{}
	o.remove(func(e OutboxEntry) bool { return answered && e.Kind == Notice })
	return true
}

// Hook is an A2A push notification config: a URL that is sent the whole task whenever that changes.
type Hook struct {
	ID  string `json:"id"`
	URL string `json:"url"`
	// Token and Credentials are the subscriber's secrets. Scheme is the HTTP scheme of Credentials.
	Token       string `json:"token,omitempty"`
	Scheme      string `json:"scheme,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	// Legacy asks for the shape of A2A 0.3.
	Legacy bool `json:"legacy,omitempty"`
}

const maxHooks = 10

// HookIndex is the position in Hooks of the hook with the given id, or -1.
func (o *Outbox) HookIndex(id string) int {
	return slices.IndexFunc(o.Hooks, func(h Hook) bool { return h.ID == id })
}

// SetHook adds or replaces a hook, and reports whether that changed anything. If the task has already made
// progress, the hook gets a push at once.
func (t *Task) SetHook(hook Hook, now time.Time) (bool, error) {
	i := t.HookIndex(hook.ID)
	switch {
	case i >= 0 && t.Hooks[i] == hook:
		return false, nil
	case i >= 0:
		t.Hooks[i] = hook
	case len(t.Hooks) >= maxHooks:
		return false, protocol.Errorf(protocol.CodeTooLarge,
			"task %s has reached the limit of %d push notification configs", t.ID, maxHooks)
	default:
		t.Hooks = append(t.Hooks, hook)
	}
	if t.NoticeCount > 0 {
		t.addPush(hook.ID, now)
	}
	return true, nil
}

// RemoveHook reports whether the hook was there. A push that waits for it is dropped when its turn comes.
func (o *Outbox) RemoveHook(id string) bool {
	i := o.HookIndex(id)
	if i >= 0 {
		o.Hooks = slices.Delete(o.Hooks, i, i+1)
	}
	return i >= 0
}

func (o *Outbox) pushToHooks(now time.Time) {
	for _, hook := range o.Hooks {
		o.addPush(hook.ID, now)
	}
}

// addPush keeps one entry for each hook, since a push shows the task as it stands when it is sent. The entry gets a
// new number, so that an older push that is still on its way does not settle it.
func (o *Outbox) addPush(hook string, now time.Time) {
	o.PushCount++
	entry := OutboxEntry{Kind: Push, To: hook, Number: o.PushCount}
	i := slices.IndexFunc(o.Entries, func(e OutboxEntry) bool { return e.Kind == Push && e.To == hook })
	if i >= 0 {
		o.Entries[i] = entry
	} else {
		o.addToOutbox(entry, now)
	}
}
