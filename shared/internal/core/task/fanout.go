package task

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// maxResultBytes leaves room beside a fan-out's results for the rest of a legal envelope.
const maxResultBytes = protocol.MaxEnvelopeBytes - 64<<10

// FanOut fixes the agents of the current step, so that a crash cannot change who is asked.
func (t *Task) FanOut(agents []string, now time.Time) {
	t.Steps[len(t.Steps)-1].Branches = agents
	t.advance(protocol.TaskSent)
	t.enter(Gathering, nextCheck(t.CreatedAt, now))
	t.record(now, "", "fanned out to "+strconv.Itoa(len(agents))+" agents", nil)
}

// BranchID is the id of the child task that asks one agent of the parent's current fan-out.
func BranchID(parent *Task, agent string) string {
	return branchID(parent.ID, len(parent.Steps), agent)
}

func branchID(parentID string, step int, agent string) string {
	return "t_" + Digest(parentID, "branch", strconv.Itoa(step), agent)
}

// Awaits reports whether the parent is gathering a fan-out of which the task with this id is a branch.
func Awaits(parent *Task, id string) bool {
	isIt := func(agent string) bool { return BranchID(parent, agent) == id }
	return parent.Phase == Gathering && slices.ContainsFunc(parent.Step().Branches, isIt)
}

// NoLongerNeededBy is the reason that a task is given when its parent cancels it.
func NoLongerNeededBy(parentID string) string {
	return "the parent task " + parentID + " no longer needs it"
}

// NewBranch makes the child task for one agent. It ends a little before its parent, which then still has time to
// answer with the other branches' results.
func NewBranch(parent *Task, agent string, now time.Time) *Task {
	request := parent.Message()
	request.TaskID = BranchID(parent, agent)
	request.MsgID = request.TaskID
	request.ParentTaskID, request.Receiver, request.ReplyTo = parent.ID, agent, ""
	early := func(deadline time.Time) time.Time {
		if deadline.IsZero() {
			return deadline
		}
		return deadline.Add(-min(deadline.Sub(now)/10, 5*time.Second))
	}
	branch := New(request, parent.Context, Terms{
		Deadline: early(parent.Deadline), ChainDeadline: early(parent.ChainDeadline), ChainInherited: true,
		Sync: parent.Sync, Branch: true, Path: request.Metadata.Path, Scope: parent.Scope,
		XRayTraceID: parent.XRayTraceID, SenderAsOf: parent.branchSenderAsOf(), VerifiedUser: parent.VerifiedUser,
		SubmittedBy: parent.SubmittedBy, PayerIssuer: parent.PayerIssuer, Sides: parent.Sides,
		Span: parent.Span.Child(request.TaskID),
	}, now)
	branch.Membership, branch.For = parent.Membership, parent.Initiator()
	decision := Decision{Stage: parent.Step().Stage, Rule: parent.Step().Rule, Note: "a branch of the fan-out"}
	decision.Action.Target = parent.Step().targetNamed(agent)
	branch.Route(decision, now)
	return branch
}

// targetNamed is the target of one of Branches. That is an agent, or a role or labels that had no agent online.
func (s Step) targetNamed(name string) protocol.Target {
	for _, target := range s.Action.Targets {
		if target.String() == name {
			return target
		}
	}
	return protocol.Target{Agent: name}
}

// Enough reports whether the step's fan-out can end, with this many branches succeeded and finished.
func (s Step) Enough(succeeded, finished int) bool {
	return finished == len(s.Branches) || s.Action.Wait > 0 && succeeded >= int(s.Action.Wait)
}

// BranchState is what a parent needs of a branch. It is far smaller than the branch, which holds a copy of the request.
type BranchState struct {
	ID     string
	Status protocol.TaskStatus
	Parked bool
	// Held says that the branch waits for approval.
	Held bool
	// Payload and Context are those of the outcome, once there is one.
	Payload, Context json.RawMessage
}

// StateOf gives a branch's state.
func StateOf(branch *Task) BranchState {
	state := BranchState{
		ID:     branch.ID,
		Status: branch.Status,
		Parked: branch.Phase == Parked,
		Held:   branch.AwaitsPerson(),
	}
	if !branch.Open() {
		state.Payload, state.Context = AnswerOf(branch).Payload, branch.Context.Doc
	}
	return state
}

// Gather ends the fan-out if enough branches have finished, and reports whether the task changed.
// The branches are in the order of Step.Branches.
func (t *Task) Gather(branches []BranchState, now time.Time) bool {
	step := t.Step()
	results := map[string]json.RawMessage{}
	succeeded, parked, size := 0, 0, 0
	for i, branch := range branches {
		if branch.Status.Terminal() {
			results[step.Branches[i]] = branch.Payload
			size += len(branch.Payload)
		}
		if branch.Status == protocol.TaskSucceeded {
			succeeded++
		}
		if branch.Parked {
			parked++
		}
	}
	// There is no use in waiting for agents to come back if even their answers would be too few.
	hopeless := len(results)+parked == len(branches) && succeeded+parked < int(step.Action.Wait)
	if !step.Enough(succeeded, len(results)) && !hopeless && now.Before(t.Expiry()) {
		return t.goOnGathering(branches, now)
	}
	share := maxResultBytes / len(branches)
	for i, branch := range branches {
		agent := step.Branches[i]
		switch {
		case !branch.Status.Terminal():
			t.addToOutbox(OutboxEntry{Kind: CancelChild, To: branch.ID}, now)
			if hopeless {
				results[agent] = protocol.Errorf(protocol.CodeAgentUnavailable,
					"no agent for %s was up and free", agent).Envelope().Payload
			} else if step.Action.Wait == 0 {
				results[agent] = protocol.Errorf(protocol.CodeTaskExpired, "no answer in time").Envelope().Payload
			}
		case size > share*len(branches) && len(results[agent]) > share:
			results[agent] = protocol.Errorf(protocol.CodeTooLarge,
				"the results together pass 1 MiB; read this one in task %s", branch.ID).Envelope().Payload
		default:
			t.mergeContext(branch.Context, agent)
		}
	}
	t.enter(Ready, now) // Leaving Gathering keeps finish from cancelling the branches again.
	t.concludeFanOut(jsontext.Raw(results), succeeded, now)
	return true
}

// goOnGathering plans the next look at the branches, and reports whether the task changed.
func (t *Task) goOnGathering(branches []BranchState, now time.Time) bool {
	anyHeld := slices.ContainsFunc(branches, func(b BranchState) bool { return b.Held })
	newlyHeld := anyHeld && t.NoteHeldBranch(now)
	if !newlyHeld && now.Before(t.WakeAt) {
		return false
	}
	t.enter(Gathering, nextCheck(t.CreatedAt, now))
	return true
}

// concludeFanOut makes the results the outcome, or takes them to the aggregator.
func (t *Task) concludeFanOut(results json.RawMessage, succeeded int, now time.Time) {
	step := t.Step()
	payload, _ := sjson.SetRawBytes([]byte("{}"), "results", results) // A fixed path cannot fail.
	answer := &protocol.Envelope{Sender: RouterName, MsgType: protocol.TypeResponse, Payload: payload}
	needed := max(int(step.Action.Wait), 1)
	switch {
	case succeeded < needed:
		t.Refuse(protocol.Errorf(protocol.CodeExecutionFailed,
			"%d of the fan-out's %d agents succeeded and it needs %d; payload.results has each outcome",
			succeeded, len(step.Branches), needed), now)
		t.Latest = answer
	case step.Action.Aggregator.IsZero():
		t.succeed(answer, now)
	default:
		payload, _ = sjson.SetRawBytes(payload, "request", t.Message().Payload)
		t.begin(Decision{
			Stage: step.Stage, Rule: step.Rule, Note: "the aggregator of the fan-out",
			Action:  protocol.Action{Target: step.Action.Aggregator, Strategy: step.Action.Strategy},
			Changes: Changes{MsgID: stepMsgID(t.ID, len(t.Steps)+1), Payload: payload},
		}, Ready, now)
	}
}
