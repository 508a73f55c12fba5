package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/login"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// usageError is a mistake in the command line that cobra cannot detect, such as a value out of range.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// advisedError carries its own advice, which replaces the general advice for its error code.
type advisedError struct {
	error
	advice string
}

func (e advisedError) Unwrap() error { return e.error }

// fail says what went wrong and what to do next, and returns the exit code.
func (a *app) fail(cmd *cobra.Command, err error) int {
	if cmd.Context() != nil && cmd.Context().Err() != nil && errors.Is(err, context.Canceled) {
		advice := "A task that had started goes on: see `reach tasks`."
		if left, ok := errors.AsType[leftStreamError](err); ok {
			advice = left.advice()
		}
		switch cmd.Name() {
		case "login", "backup", "restore":
			advice = "Nothing was saved."
		case "restore-table":
			advice = "Run it again to go on."
		}
		a.notes.Linef("Interrupted. %s", advice)
		return exitInterrupted
	}
	a.notes.Block("", "Error: "+err.Error())
	_, misused := errors.AsType[usageError](err)
	if misused || !a.started {
		a.notes.Linef("See `%s --help`.", cmd.CommandPath())
		return exitUsage
	}
	advice := a.advice(err)
	if advice != "" {
		a.notes.Linef("%s", advice)
	}
	return exitFailure
}

// advice returns what the user can do about an error, or "".
func (a *app) advice(err error) string {
	if advised, ok := errors.AsType[advisedError](err); ok {
		return advised.advice
	}
	if left, ok := errors.AsType[leftStreamError](err); ok {
		return left.advice()
	}
	if errors.Is(err, login.ErrEnded) {
		return fmt.Sprintf("Sign in again with `%s`.", a.commandLine("login"))
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return "Start a router with `reach serve`, or point --url or REACH_URL at yours."
	}
	failure, ok := errors.AsType[*protocol.Error](err)
	if !ok {
		return ""
	}
	switch failure.Code {
	case protocol.CodeUnauthenticated:
		if failure.Retryable { // The issuer is away, and the credential may be good.
			return "Try again in a moment."
		}
		return a.credentialAdvice()
	case protocol.CodeForbidden:
		if a.usesSession() {
			return "`reach doctor` shows who you are signed in as, and your role."
		}
		return "`reach doctor` shows whose key REACH_KEY is, and its role."
	case protocol.CodeBudgetExceeded:
		const advice = "An admin can see who spent what with `reach usage`."
		if failure.RetryAfter > 0 {
			return fmt.Sprintf("The budget starts afresh in %s. %s", display.Span(failure.RetryAfter), advice)
		}
		return advice
	case protocol.CodeNoRoute:
		return "`reach explain` shows what was considered, and `reach teach` adds an example. " +
			"--to names an agent outright."
	case protocol.CodeAgentNotFound, protocol.CodeAgentUnavailable:
		return "`reach agents` shows which agents there are, and which are up."
	case protocol.CodeTaskNotFound:
		return "`reach tasks` lists the tasks that this key may see."
	case protocol.CodeInvalidConfig:
		return "Nothing was changed."
	case protocol.CodeRateLimited, protocol.CodeBufferOverflow, protocol.CodeStoreUnavailable:
		if failure.RetryAfter > 0 {
			return fmt.Sprintf("Try again in %s.", failure.RetryAfter)
		}
		return "Try again in a moment."
	default:
		return ""
	}
}

// credentialAdvice is for a caller whom the router does not know.
func (a *app) credentialAdvice() string {
	var advice string
	switch {
	case a.usesSession():
		advice = fmt.Sprintf("The router does not take your session. Sign in again with `%s`.", a.commandLine("login"))
	case a.key() == "":
		advice = "Set REACH_KEY to the admin key, or to one made by `reach keys create`. Or sign in with `reach login`."
	default:
		advice = "REACH_KEY is not a key of this router: it may be mistyped, expired, revoked or rotated."
	}
	if a.userToken != "" {
		return "The user's token may have expired, or be for another router. If not: " + advice
	}
	return advice
}
