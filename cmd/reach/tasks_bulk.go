package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// bulkAction retries or cancels all the tasks that pass a filter.
type bulkAction struct {
	verb   string
	call   func(*client.Client, context.Context, protocol.BulkRequest) (protocol.BulkResult, error)
	layout func(p *display.Printer, result protocol.BulkResult, dryRun bool)

	filter      protocol.TaskFilter
	dryRun, yes bool
}

func (b *bulkAction) addFlags(cmd *cobra.Command) {
	addTaskFilterFlags(cmd, &b.filter)
	cmd.Flags().BoolVar(&b.dryRun, "dry-run", false, "count the tasks that pass the filter, and change none")
	cmd.Flags().BoolVarP(&b.yes, "yes", "y", false, "do not ask before acting on the tasks that pass the filter")
}

// check refuses a command line that could act on more than was meant.
func (b *bulkAction) check(cmd *cobra.Command, names []string) error {
	// A shell variable that is not set would otherwise drop its part of the filter.
	for _, name := range []string{"agent", "from", "msg-id", "conversation", "error-code"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return usagef("--%s is empty", name)
		}
	}
	filtered := b.filter != protocol.TaskFilter{}
	switch {
	case len(names) > 0 && (filtered || b.dryRun):
		return usagef("name tasks, or give a filter; --dry-run goes with a filter")
	case len(names) == 0 && !filtered && !b.dryRun:
		return usagef("an argument is missing: name a task to %s, or give a filter such as --agent or --since", b.verb)
	default:
		return nil
	}
}

func (b *bulkAction) run(ctx context.Context, a *app) error {
	layout := func(p *display.Printer, result protocol.BulkResult) { b.layout(p, result, b.dryRun) }
	if !b.dryRun && !b.yes {
		exists, err := b.endAtNewestTask(ctx, a)
		if err != nil || !exists {
			return show(a, protocol.BulkResult{}, err, layout)
		}
	}
	if b.dryRun || !b.yes {
		found, err := b.allPages(ctx, a, true)
		if err != nil {
			return err
		}
		if b.dryRun || found.Matched == 0 {
			return show(a, found, nil, layout)
		}
		question := fmt.Sprintf("This will %s %s. Go on?", b.verb, display.Count(found.Matched, "task"))
		if err := a.askToGoOn(ctx, question); err != nil {
			return err
		}
	}
	done, err := b.allPages(ctx, a, false)
	if err == nil || done.Matched > 0 {
		_ = show(a, done, nil, layout) // It fails only with the error that it is given.
	}
	switch {
	case err != nil:
		return fmt.Errorf("%w; run the command again to %s the rest", err, b.verb)
	case len(done.Refused) > 0:
		return fmt.Errorf("could not %s %s", b.verb, display.Count(len(done.Refused), "task"))
	default:
		return nil
	}
}

// endAtNewestTask ends the filter just after its newest task, so that a yes takes none that came after the count. This
// machine's clock may be wrong, so the time is the router's. It reports false if no task passes the filter.
func (b *bulkAction) endAtNewestTask(ctx context.Context, a *app) (exists bool, _ error) {
	for newest, err := range a.client().FindTasks(ctx, b.filter) {
		if err != nil {
			return false, err
		}
		b.filter.Until = newest.CreatedAt.Add(time.Nanosecond)
		return true, nil
	}
	return false, nil
}

// allPages adds up the answers of every page. After an error it gives the sum so far.
func (b *bulkAction) allPages(ctx context.Context, a *app, dryRun bool) (sum protocol.BulkResult, _ error) {
	router := a.client()
	request := protocol.BulkRequest{Filter: b.filter, DryRun: dryRun}
	for {
		page, err := b.call(router, ctx, request)
		if err != nil {
			return sum, err
		}
		sum.Matched += page.Matched
		sum.Started += page.Started
		sum.Children += page.Children
		sum.Refused = append(sum.Refused, page.Refused...)
		if page.FailedAgain > 0 {
			sum.FailedAgain += page.FailedAgain
			sum.FailedAgainSince = page.FailedAgainSince // Each page is older than the one before.
		}
		if request.Cursor = page.Next; page.Next == "" {
			return sum, nil
		}
	}
}

// askToGoOn returns an error unless the user answers yes.
func (a *app) askToGoOn(ctx context.Context, question string) error {
	a.notes.Prompt(question + " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // Input that has ended says no.
		answers <- strings.ToLower(strings.Trim(line, "\uFEFF \t\r\n"))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if !isTerminal(a.stdin) {
			a.notes.Blank() // No echo has ended the line.
		}
		if answer == "y" || answer == "yes" {
			return nil
		}
		return advisedError{errors.New("nothing was changed"), "Answer y, or add --yes."}
	}
}
