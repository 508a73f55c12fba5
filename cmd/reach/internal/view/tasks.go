package view

import (
	"cmp"
	"strconv"
	"time"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Tasks writes a table of tasks.
func Tasks(p *display.Printer, tasks []protocol.Task) {
	var rows []row
	for _, task := range tasks {
		rows = append(rows, row{
			task.TaskID, statusLabel(task), task.Sender, task.Receiver, routeLabel(task.Stage, task.Rule),
			display.Ago(task.CreatedAt, time.Now()), taskDuration(task), errorCode(task), task.RetriedAs,
		})
	}
	p.Table(row{"TASK", "STATUS", "SENDER", "RECEIVER", "ROUTE", "CREATED", "TOOK", "ERROR", "RETRIED AS"}, rows)
}

// statusLabel is a task's status, with the mark of one that is stalled or waits for approval.
func statusLabel(task protocol.Task) string {
	switch {
	case task.Stalled:
		return string(task.Status) + " (stalled)"
	case task.Approval.Pending():
		return string(task.Status) + " (approval)"
	default:
		return string(task.Status)
	}
}

// TaskChange writes one line about a task that is new or has moved on.
func TaskChange(p *display.Printer, task protocol.Task) {
	at := task.CreatedAt
	if len(task.History) > 0 {
		at = task.History[len(task.History)-1].At
	}
	p.Linef("%s  %s  %-14s  %s → %s  %s  %s", display.Time(at), task.TaskID, statusLabel(task),
		task.Sender, cmp.Or(task.Receiver, "router"), taskDuration(task), errorCode(task))
}

// Task writes a task with its history, attempts, request and result.
func Task(p *display.Printer, task protocol.Task) {
	deadline := task.Deadline
	if task.Status.Terminal() {
		deadline = time.Time{}
	}
	var approval string
	if task.Approval != nil {
		approval = Decision(*task.Approval)
	}
	p.Fields(
		row{"Task", task.TaskID},
		row{"Status", statusLabel(task)},
		row{"Error", errorText(task.Error)},
		row{"Approval", approval},
		row{"Sender", task.Sender},
		row{"For", userLabel(task.OnBehalfOf)},
		row{"Receiver", task.Receiver},
		row{"Route", routeLabel(task.Stage, task.Rule)},
		row{"Intent", task.Intent},
		row{"Conversation", task.CorrelationID},
		row{"Trace", task.TraceID},
		row{"Parent", task.ParentTaskID},
		row{"Retry of", task.RetryOf},
		row{"Retried as", task.RetriedAs},
		row{"Created", display.Time(task.CreatedAt)},
		row{"Deadline", display.Time(deadline)},
		row{"Took", taskDuration(task)},
		row{"Usage", UsageLine(task.Usage)},
	)
	var history, attempts []row
	for _, entry := range task.History {
		history = append(history, row{
			"+" + display.Duration(entry.At.Sub(task.CreatedAt)), string(entry.Status), entry.Agent,
			entry.Detail, display.Clip(string(entry.Payload), noteWidth),
		})
	}
	section(p, row{"AT", "STATUS", "AGENT", "DETAIL", "REPORT"}, history)
	for _, attempt := range task.Attempts {
		attempts = append(attempts, row{
			strconv.Itoa(attempt.Number), attempt.Agent, attemptDuration(attempt), UsageLine(attempt.Usage),
			errorText(attempt.Error),
		})
	}
	section(p, row{"ATTEMPT", "AGENT", "TOOK", "USAGE", "ERROR"}, attempts)
	if task.Request != nil {
		titledJSON(p, "Request", task.Request.Payload)
	}
	if task.Result != nil {
		titledJSON(p, "Result", task.Result.Payload)
	}
}

func taskDuration(task protocol.Task) string {
	if task.FinishedAt.IsZero() {
		return ""
	}
	return display.Duration(task.FinishedAt.Sub(task.CreatedAt))
}

func errorCode(task protocol.Task) string {
	if task.Error == nil {
		return ""
	}
	return string(task.Error.Code)
}

// DeadLetters writes a table of dead letters.
func DeadLetters(p *display.Printer, letters []protocol.DeadLetter) {
	var rows []row
	for _, letter := range letters {
		age := display.Ago(letter.At, time.Now())
		to, reason := display.Clip(letter.Destination, noteWidth), display.Clip(letter.Reason, noteWidth)
		rows = append(rows, row{letter.ID, letter.Source, to, age, letter.TaskID, reason})
	}
	p.Table(row{"ID", "SOURCE", "TO", "WHEN", "TASK", "REASON"}, rows)
}

// DeadLetter writes one dead letter with its body.
func DeadLetter(p *display.Printer, letter protocol.DeadLetter) {
	p.Fields(
		row{"Dead letter", letter.ID},
		row{"Source", letter.Source},
		row{"To", letter.Destination},
		row{"When", display.Time(letter.At)},
		row{"Task", letter.TaskID},
		row{"Reason", letter.Reason},
	)
	p.Blank()
	p.Block(indent, letter.Body)
}

// Progress writes one line about a step of a task that is being followed.
func Progress(p *display.Printer, entry protocol.HistoryEntry) {
	p.Linef("%s  %-9s %s%s%s", display.Time(entry.At), entry.Status, entry.Agent,
		nonZero("  %s", entry.Detail), nonZero("  %s", display.Clip(string(entry.Payload), noteWidth)))
}
