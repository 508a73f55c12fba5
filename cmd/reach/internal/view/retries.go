package view

import (
	"time"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Retry says what came of asking for a retry.
func Retry(p *display.Printer, retry protocol.Task) {
	switch {
	case !retry.AlreadyStarted:
		p.Linef("Started again. Follow it with `reach tasks show --watch %s`.", retry.TaskID)
	case retry.RetriedAs != "":
		p.Linef("Started nothing: it was retried before as %s, and that as %s.", retry.TaskID, retry.RetriedAs)
	case retry.Error != nil:
		p.Linef("Started nothing: it was retried before, and ended with %s. To go on, run `reach tasks retry %s`.",
			retry.Error.Code, retry.TaskID)
	default:
		p.Linef("Started nothing: it was retried before as %s (%s).", retry.TaskID, statusLabel(retry))
	}
}

// Retried writes what a retry of many tasks has done, or would do.
func Retried(p *display.Printer, result protocol.BulkResult, dryRun bool) {
	bulkCounts(p, result, dryRun, "retry", "Retried")
	if result.Children > 0 {
		p.Linef("Left out %s below other tasks: a filter retries only roots.", display.Count(result.Children, "task"))
	}
	if result.FailedAgain > 0 {
		p.Linef("Left out %s that did not succeed when retried before. To retry again, use --since %s.",
			display.Count(result.FailedAgain, "task"), result.FailedAgainSince.UTC().Format(time.RFC3339Nano))
	}
}

// Cancelled writes what a cancel of many tasks has done, or would do.
func Cancelled(p *display.Printer, result protocol.BulkResult, dryRun bool) {
	bulkCounts(p, result, dryRun, "cancel", "Cancelled")
	if result.Children > 0 {
		p.Linef("The cancel also reaches %s below those.", display.Count(result.Children, "task"))
	}
}

func bulkCounts(p *display.Printer, result protocol.BulkResult, dryRun bool, verb, done string) {
	switch {
	case result.Matched == 0:
		p.Linef("No task is left to %s.", verb)
	case dryRun:
		p.Linef("Would %s %s.", verb, display.Count(result.Matched, "task"))
	case result.Started == result.Matched:
		p.Linef("%s %s.", done, display.Count(result.Started, "task"))
	default:
		p.Linef("%s %d of %s.", done, result.Started, display.Count(result.Matched, "task"))
	}
	var refused []row
	for _, refusal := range result.Refused {
		refused = append(refused, row{refusal.TaskID, errorText(refusal.Error)})
	}
	section(p, row{"REFUSED", "WHY"}, refused)
}
