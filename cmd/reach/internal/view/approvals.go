package view

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// A list shows this much of each payload, so that one large request does not bury the others.
const (
	briefLines = 12
	briefWidth = 100
)

// ApprovalInBrief writes a waiting task as an entry of a list. It says so if it leaves out any of the payload.
func ApprovalInBrief(p *display.Printer, task protocol.Task, now time.Time) {
	approvalHead(p, task, now)
	if task.Request == nil {
		return
	}
	var payload bytes.Buffer
	_ = json.Indent(&payload, task.Request.Payload, "", indent) // It was read as JSON.
	lines := strings.Split(payload.String(), "\n")
	isCut := len(lines) > briefLines
	for _, line := range lines[:min(len(lines), briefLines)] {
		isCut = isCut || display.Width(line) > briefWidth
		p.Linef("%s│ %s", indent, display.Clip(line, briefWidth))
	}
	if isCut {
		p.Linef("%sThis is only part of the payload. Read it all with `reach approvals show %s`.", indent, task.TaskID)
	}
}

// Approval writes a waiting task with all that its agent would get.
func Approval(p *display.Printer, task protocol.Task, now time.Time) {
	request := task.Request
	if request == nil {
		approvalHead(p, task, now)
		return
	}
	approvalHead(p, task, now,
		row{"Deadline", display.Time(task.Deadline)},
		row{"Trace", task.TraceID},
		row{"Parent", task.ParentTaskID},
		row{"Intent", request.Intent},
		row{"Labels", joinPairs(request.Labels)},
	)
	titledJSON(p, "Payload", request.Payload)
	if len(request.Context) > 0 {
		titledJSON(p, "Context", request.Context)
	}
	others := maps.Clone(request.Extra)
	delete(others, "on_behalf_of")
	delete(others, "stream")
	if len(others) > 0 {
		titledJSON(p, "Other fields", others)
	}
}

func approvalHead(p *display.Printer, task protocol.Task, now time.Time, more ...row) {
	var approval protocol.Approval
	if task.Approval != nil {
		approval = *task.Approval
	}
	p.Linef("%s asks to call %s", task.Sender, approval.Agent)
	waiting := display.Span(now.Sub(approval.RequestedAt)) + ", with " + display.Span(task.Deadline.Sub(now)) + " left"
	fields := slices.Concat([]row{
		{"Begun by", task.RootSender},
		{"For", userLabel(task.OnBehalfOf)},
		{"Policy", approval.Policy + nonZero(": %s", approval.Message)},
		{"In doubt", approval.Doubt},
		{"Approvers", approvers(approval)},
		{"Waiting", waiting},
		{"Task", task.TaskID},
	}, more)
	for _, field := range fields {
		field[0] = indent + field[0]
	}
	p.Fields(fields...)
}

// Decided writes what became of a task that has just been approved or denied.
func Decided(p *display.Printer, task protocol.Task) {
	switch {
	case task.Approval == nil:
		p.Linef("Decided %s.", task.TaskID)
	case task.Approval.State == protocol.ApprovalDenied:
		p.Linef("Denied %s. It does not go to %s, and %s is told why.", task.TaskID, task.Approval.Agent, task.Sender)
	case task.Approval.Pending():
		p.Linef("Approved %s. It now waits for another approval, under policy %s.", task.TaskID, task.Approval.Policy)
	default:
		p.Linef("Approved %s. It goes on to %s.", task.TaskID, task.Approval.Agent)
	}
}

// Held tells a sender what its request waits for.
func Held(p *display.Printer, approval protocol.Approval) {
	p.Linef("Waiting for approval: policy %s holds the call to %s.", approval.Policy, approval.Agent)
	for _, remark := range []string{approval.Message, approval.Doubt} {
		if remark != "" {
			p.Linef("%s%s", indent, remark)
		}
	}
	p.Linef("%sAsk %s.", indent, approvers(approval))
}

// Decision says in one line how an approval stands.
func Decision(approval protocol.Approval) string {
	policy := "policy " + approval.Policy
	switch approval.State {
	case protocol.ApprovalPending:
		return "waiting for " + approvers(approval) + " (" + policy + ")"
	case protocol.ApprovalExpired:
		return "nobody decided before the task ended (" + policy + ")"
	default:
		took := display.Duration(approval.DecidedAt.Sub(approval.RequestedAt))
		decided := string(approval.State) + " by " + approval.DecidedBy + " after " + took
		return decided + " (" + policy + ")" + nonZero(": %s", approval.Reason)
	}
}

func approvers(approval protocol.Approval) string {
	return nonZero("%s or ", commas(approval.Approvers)) + "an admin"
}

// userLabel starts with how far the user can be believed, so that no id can pass itself off as verified.
func userLabel(user *protocol.User) string {
	switch {
	case user == nil:
		return ""
	case user.Issuer == "":
		return "stated user " + user.ID
	default:
		return "verified user " + user.ID + " of " + user.Issuer + nonZero(", in %s", commas(user.Groups))
	}
}
