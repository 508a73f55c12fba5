package task

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/tidwall/sjson"

	"github.com/agent-reach/agent-reach/shared/internal/core/jsontext"
	"github.com/agent-reach/agent-reach/shared/internal/core/sharedctx"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// FanOut fixes the agents of the present leg, so that a crash cannot change who is asked.
func (t *Task) FanOut(agents []string, now time.Time) {
	t.Legs[len(t.Legs)-1].Branches = agents
	t.advance(protocol.TaskSent)
	t.enter(Gathering, now.Add(t.patience(now)))
	t.record(now, "", "fanned out to "+strconv.Itoa(len(agents))+" agents", nil)
}

// BranchID is the id of the child task that asks one agent of the present fan-out.
func (t *Task) BranchID(agent string) string {
	return "t_" + Digest(t.ID, "branch", strconv.Itoa(len(t.Legs)), agent)
}

// NewBranch makes the child task for one agent. It ends a little before its parent, which then still
// has time to answer with the others' results.
func (t *Task) NewBranch(agent string, now time.Time) *Task {
	request, leg := t.Message(), t.Leg()
	id := t.BranchID(agent)
	request.TaskID, request.MsgID, request.ParentTaskID, request.Receiver, request.ReplyTo = id, id, t.ID, agent, ""
	early := func(deadline time.Time) time.Time {
		if deadline.IsZero() {
			return deadline
		}
		return deadline.Add(-min(deadline.Sub(now)/10, 5*time.Second))
	}
	branch := New(request, t.Context, Terms{
		Deadline: early(t.Deadline), ChainDeadline: early(t.ChainDeadline), ChainInherited: true, Sync: t.Sync, Branch: true,
		Path: request.Metadata.Path, Scope: t.Scope, XRayTraceID: t.XRayTraceID,
	}, now)
	branch.Route(Decision{Stage: leg.Stage, Rule: leg.Rule, Note: "a branch of the fan-out", Action: protocol.Action{Target: protocol.ParseTarget(agent)}}, now)
	return branch
}

// Enough reports whether the fan-out can end, with this many branches succeeded and finished.
func (t *Task) Enough(succeeded, finished int) bool {
	leg := t.Leg()
	return finished == len(leg.Branches) || leg.Action.Wait > 0 && succeeded >= int(leg.Action.Wait)
}

// Gather ends the fan-out if its branches, in the order of Leg.Branches, allow. It reports whether
// the task changed.
func (t *Task) Gather(branches []*Task, now time.Time) bool {
	leg := t.Leg()
	results, succeeded := map[string]json.RawMessage{}, 0
	// Shared out evenly, so that the whole stays a legal envelope.
	room, size := (protocol.MaxEnvelopeBytes-64<<10)/len(branches), 0
	for i, branch := range branches {
		if branch.Open() {
			continue
		}
		results[leg.Branches[i]] = branch.Answer().Payload
		size += len(results[leg.Branches[i]])
		if branch.Status == protocol.TaskSucceeded {
			succeeded++
		}
	}
	if expired := !now.Before(t.Expiry()); !t.Enough(succeeded, len(results)) && !expired {
		if now.Before(t.WakeAt) {
			return false
		}
		t.enter(Gathering, now.Add(t.patience(now)))
		return true
	}
	for i, branch := range branches {
		agent := leg.Branches[i]
		switch {
		case branch.Open():
			t.owe(Debt{Kind: CancelChild, To: branch.ID}, now)
			if leg.Action.Wait == 0 {
				results[agent] = protocol.Errorf(protocol.CodeTaskExpired, "no answer in time").Envelope().Payload
			}
		case size > room*len(branches) && len(results[agent]) > room:
			results[agent] = protocol.Errorf(protocol.CodeTooLarge, "the results together pass 1 MiB; read this one in task %s", branch.ID).Envelope().Payload
		default:
			t.Context = sharedctx.Merge(t.Context, branch.Context.Doc, agent)
		}
	}
	t.enter(Ready, now) // the branches are settled
	t.conclude(jsontext.Raw(results), succeeded, now)
	return true
}

func (t *Task) conclude(results json.RawMessage, succeeded int, now time.Time) {
	leg := t.Leg()
	payload, _ := sjson.SetRawBytes([]byte("{}"), "results", results) // a fixed path into an object
	word := &protocol.Envelope{Sender: RouterName, MsgType: protocol.TypeResponse, Payload: payload}
	switch needed := max(int(leg.Action.Wait), 1); {
	case succeeded < needed:
		t.Refuse(protocol.Errorf(protocol.CodeExecutionFailed, "%d of the fan-out's %d agents succeeded and it needs %d; payload.results has each outcome",
			succeeded, len(leg.Branches), needed), now)
		t.Latest = word
	case leg.Action.Aggregator.IsZero():
		t.succeed(word, now)
	default:
		payload, _ = sjson.SetRawBytes(payload, "request", t.Message().Payload)
		t.begin(Decision{
			Stage: leg.Stage, Rule: leg.Rule, Note: AggregatorNote, Action: protocol.Action{Target: leg.Action.Aggregator, Strategy: leg.Action.Strategy},
			Changes: Changes{MsgID: t.stepID(len(t.Legs) + 1), Payload: payload},
		}, Ready, now)
	}
}

// AggregatorNote marks the leg that takes a fan-out's results to its aggregator.
const AggregatorNote = "the aggregator of the fan-out"

// dismissBranches cancels a fan-out that is cut short.
func (t *Task) dismissBranches(now time.Time) {
	if t.Phase != Gathering {
		return
	}
	for _, agent := range t.Leg().Branches {
		t.owe(Debt{Kind: CancelChild, To: t.BranchID(agent)}, now)
	}
}
