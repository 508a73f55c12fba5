package main

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	// completionTimeout is short, because the user's shell is blocked until the completion ends.
	completionTimeout = 2 * time.Second
	maxCompletions    = 200
)

// completeArguments sets up shell completion for cmd and its subcommands. It offers the router's ids where
// a command takes an id, and file names only where it takes a file.
func (a *app) completeArguments(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		a.completeArguments(child)
	}
	_, argument, _ := strings.Cut(strings.TrimSuffix(cmd.Use, "..."), " ")
	switch {
	case argument == "FILE" || cmd.HasSubCommands():
	case argument == "AGENT":
		describe := func(agent protocol.Agent) (string, string) { return agent.ID, string(agent.Status) }
		cmd.ValidArgsFunction = completion(a, (*client.Client).Agents, describe)
	case strings.Trim(argument, "[.]") == "TASK" || cmd.Name() == "trace":
		describe := func(task protocol.Task) (string, string) { return task.TaskID, string(task.Status) }
		cmd.ValidArgsFunction = completion(a, (*client.Client).Tasks, describe)
	default:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
}

// completion offers the ids of an unfiltered listing.
func completion[T, Filter any](
	a *app, list func(*client.Client, context.Context, Filter) iter.Seq2[T, error], describe func(T) (id, note string),
) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var all Filter
		router := a.client(client.WithRetries(0))
		items, _, _ := take(list(router, ctx, all), maxCompletions) // running the command will report a failure
		for _, item := range items {
			id, note := describe(item)
			if strings.HasPrefix(id, typed) && display.Verbatim(id+note) {
				offers = append(offers, cobra.CompletionWithDesc(id, note))
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
