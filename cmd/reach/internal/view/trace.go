package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Trace writes the call tree, with each hop's reason, attempts and, where it has them, envelopes. What the
// hops have consumed follows.
func Trace(p *display.Printer, trace protocol.Trace) {
	p.Linef("Trace %s", trace.TraceID)
	for i, branch := range branches(trace.Hops) {
		hop := trace.Hops[i]
		p.Linef("%s%s", branch.head, headline(hop))
		offset := display.Duration(hop.StartedAt.Sub(trace.Hops[0].StartedAt))
		p.Linef("%stask %s, started at +%s, queued %s", branch.body, hop.TaskID, offset, display.Millis(hop.QueuedMS))
		for _, note := range notes(hop) {
			p.Linef("%s%s", branch.body, note)
		}
		printEnvelope(p, branch.body, "request", hop.Request)
		printEnvelope(p, branch.body, "result", hop.Result)
	}
	if trace.Truncated {
		p.Linef("The trace has more tasks than are shown.")
	}
	TraceUsage(p, trace)
}

func printEnvelope(p *display.Printer, prefix, name string, envelope *protocol.Envelope) {
	if envelope != nil {
		p.Linef("%s%s:", prefix, name)
		p.NestedJSON(prefix+indent, envelope)
	}
}

// Route writes the call tree with one line for each hop.
func Route(p *display.Printer, trace protocol.Trace) {
	for i, branch := range branches(trace.Hops) {
		p.Linef("%s%s", branch.head, headline(trace.Hops[i]))
	}
}

func headline(hop protocol.Hop) string {
	ends := hop.Sender + " → " + cmp.Or(hop.Agent, "router")
	parts := []string{ends, string(hop.Status), display.Millis(hop.LatencyMS)}
	route := routeLabel(hop.Stage, hop.Rule)
	if route != "" {
		parts = append(parts, "by "+route+nonZero(", intent %s", hop.Intent))
	}
	for _, approval := range hop.Approvals {
		parts = append(parts, approvalMark(approval))
	}
	if len(hop.Attempts) > 1 {
		parts = append(parts, display.Count(len(hop.Attempts), "attempt"))
	}
	if hop.FirstPieceMS > 0 {
		parts = append(parts, "first piece after "+display.Millis(hop.FirstPieceMS))
	}
	return strings.Join(parts, "  ")
}

func approvalMark(approval protocol.Approval) string {
	switch approval.State {
	case protocol.ApprovalPending:
		return "waits for approval"
	case protocol.ApprovalExpired:
		return "never approved"
	default:
		return string(approval.State) + " by " + approval.DecidedBy
	}
}

func notes(hop protocol.Hop) []string {
	var lines []string
	if hop.Reason != "" {
		lines = append(lines, "why: "+hop.Reason)
	}
	for _, approval := range hop.Approvals {
		lines = append(lines, "approval: "+Decision(approval))
	}
	if len(hop.Attempts) > 1 || len(hop.Attempts) == 1 && hop.Attempts[0].Error != nil {
		for _, attempt := range hop.Attempts {
			lines = append(lines, fmt.Sprintf("attempt %d: %s  %s  %s",
				attempt.Number, attempt.Agent, attemptDuration(attempt), errorText(attempt.Error)))
		}
	}
	if hop.Error != nil {
		lines = append(lines, "error: "+hop.Error.Error())
	}
	if hop.RetryOf != "" {
		lines = append(lines, "retry of "+hop.RetryOf)
	}
	if hop.RetriedAs != "" {
		lines = append(lines, "retried as "+hop.RetriedAs)
	}
	if hop.XRayTraceID != "" && hop.Depth == 0 {
		lines = append(lines, "X-Ray: "+hop.XRayTraceID)
	}
	return lines
}

func attemptDuration(attempt protocol.Attempt) string {
	if attempt.EndedAt.IsZero() {
		return "open"
	}
	return display.Duration(attempt.EndedAt.Sub(attempt.StartedAt))
}

// branch holds the tree lines that are drawn before a hop: head for its first line, body for the others.
type branch struct{ head, body string }

func branches(hops []protocol.Hop) []branch {
	drawn := make([]branch, len(hops))
	var guides []string // what each ancestor adds to the lines below it
	for i, hop := range hops {
		guides = guides[:min(max(hop.Depth, 0), len(guides))]
		fork, guide := "└─ ", "   "
		if hasLaterSibling(hops[i+1:], hop.Depth) {
			fork, guide = "├─ ", "│  "
		}
		childGuide := "   "
		if i+1 < len(hops) && hops[i+1].Depth > hop.Depth {
			childGuide = "│  "
		}
		above := strings.Join(guides, "")
		drawn[i] = branch{head: above + fork, body: above + guide + childGuide}
		guides = append(guides, guide)
	}
	return drawn
}

func hasLaterSibling(later []protocol.Hop, depth int) bool {
	for _, hop := range later {
		if hop.Depth <= depth {
			return hop.Depth == depth
		}
	}
	return false
}
