package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/login"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	doctorTimeout = 15 * time.Second
	// staleSweep is five missed runs of a sweep that is due every minute.
	staleSweep = 5 * time.Minute
	// maxCounted is where GET /status stops counting dead letters and stalled tasks.
	maxCounted = 100
	maxNamed   = 10
)

type verdict string

const (
	passed  verdict = "ok"
	warned  verdict = "warn"
	failed  verdict = "fail"
	skipped verdict = "skip"
)

type check struct {
	Name    string  `json:"name"`
	Verdict verdict `json:"status"`
	Detail  string  `json:"detail"`
	Advice  string  `json:"advice,omitempty"`
}

func doctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Aliases: []string{"status"},
		Short:   "Check the router, your key, the agents, and whatever waits for attention",
		Long: "Check a router and say what to do about each finding. " +
			"It exits with 1 if a check fails; a warning does not.",
		Example: `  reach doctor
  reach doctor --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checks := a.runChecks(cmd.Context())
			if err := show(a, map[string][]check{"checks": checks}, cmd.Context().Err(), printChecks); err != nil {
				return err
			}
			var failures []string
			for _, c := range checks {
				if c.Verdict == failed {
					failures = append(failures, c.Name)
				}
			}
			if len(failures) > 0 {
				return fmt.Errorf("%s failed: %s", display.Count(len(failures), "check"), strings.Join(failures, ", "))
			}
			return nil
		},
	}
}

func printChecks(p *display.Printer, report map[string][]check) {
	const line = "%-4s  %-12s  %s"
	for _, c := range report["checks"] {
		p.Linef(line, c.Verdict, c.Name, c.Detail)
		if c.Advice != "" {
			p.Linef(line, "", "", c.Advice)
		}
	}
}

// runChecks checks the router. It stops at a failure that would make every later check fail too.
func (a *app) runChecks(ctx context.Context) []check {
	router := a.client(withTimeout(doctorTimeout), client.WithRetries(1))
	failedWith := func(name string, err error) check { return check{name, failed, err.Error(), a.advice(err)} }
	began := time.Now()
	if err := router.Health(ctx); err != nil {
		return []check{failedWith("router", err)}
	}
	checks := []check{{"router", passed, a.url() + " answered in " + display.Duration(time.Since(began)), ""}}

	status, err := router.Status(ctx)
	code := protocol.CodeOf(err)
	if code == protocol.CodeUnauthenticated || code == protocol.CodeForbidden || errors.Is(err, login.ErrEnded) {
		return append(checks, failedWith("key", err))
	}
	if err != nil {
		return append(checks, failedWith("status", err))
	}
	checks = append(checks, checkKey(status))

	agents, _, err := take(router.Agents(ctx, client.AgentFilter{}), 0)
	if err != nil {
		checks = append(checks, failedWith("agents", err))
	} else {
		checks = append(checks, checkAgents(agents))
	}
	now := time.Now()
	fromStatus := []check{
		checkRules(status), checkDeadLetters(status), checkSweep(status, now), checkStalledTasks(status),
	}
	for _, c := range fromStatus {
		if status.Role == protocol.RoleClient || status.Role == protocol.RoleAgent {
			c = check{c.Name, skipped, "needs an admin key, or that of a viewer, operator or deployer", ""}
		}
		checks = append(checks, c)
	}
	return append(checks, checkApprovals(ctx, router, now), checkKeyExpiry(ctx, router, now))
}

func checkKey(status protocol.Status) check {
	if status.Open {
		const advice = "To ask for keys, start it with REACH_ADMIN_KEY set."
		return check{"key", warned, "the router is open: anyone on its machine is an admin", advice}
	}
	return check{"key", passed, fmt.Sprintf("%q, with the role %s", status.Caller, status.Role), ""}
}

func checkAgents(agents []protocol.Agent) check {
	var down, failing, starting []string
	for _, agent := range agents {
		switch {
		case agent.Status == protocol.AgentRegistering:
			starting = append(starting, agent.ID)
		case agent.Status != protocol.AgentOnline:
			state := strings.TrimSpace(string(agent.Status) + " " + view.Trouble(agent))
			down = append(down, fmt.Sprintf("%s (%s)", agent.ID, state))
		case agent.Trouble != nil:
			failing = append(failing, fmt.Sprintf("%s (%s)", agent.ID, view.Trouble(agent)))
		}
	}
	const seeTasks = "`reach tasks --agent AGENT` shows what that has done to their tasks."
	switch {
	case len(agents) == 0:
		const advice = "An agent joins by POST /register, or under `agents` in the config."
		return check{"agents", warned, "there are none", advice}
	case len(down) > 0:
		detail := fmt.Sprintf("%d of %d down: %s", len(down), len(agents), joinFirstFew(down))
		if len(failing) > 0 {
			detail += "; online but failing: " + joinFirstFew(failing)
		}
		return check{"agents", failed, detail, seeTasks}
	case len(failing) > 0:
		detail := fmt.Sprintf("%d of %d online but failing: %s", len(failing), len(agents), joinFirstFew(failing))
		return check{"agents", warned, detail, seeTasks}
	case len(starting) > 0:
		const advice = "They get work after their first heartbeat."
		return check{"agents", warned, "not ready yet: " + joinFirstFew(starting), advice}
	default:
		return check{"agents", passed, fmt.Sprintf("%d online", len(agents)), ""}
	}
}

func checkRules(status protocol.Status) check {
	if len(status.StrandedRules) > 0 {
		const advice = "Start their agents or give them a fallback; `reach rules` shows the targets."
		return check{"rules", failed, "no live target: " + joinFirstFew(status.StrandedRules), advice}
	}
	return check{"rules", passed, fmt.Sprintf("none lacks a live target (config version %d)", status.ConfigVersion), ""}
}

func checkDeadLetters(status protocol.Status) check {
	const name, advice = "dead letters", "`reach dead-letters` gives the reasons; redrive or discard each."
	switch {
	case status.DeadLetters == 0:
		return check{name, passed, "none waiting", ""}
	case status.DeadLetters >= maxCounted:
		return check{name, failed, fmt.Sprintf("%d or more waiting", status.DeadLetters), advice}
	default:
		return check{name, failed, fmt.Sprintf("%d waiting", status.DeadLetters), advice}
	}
}

func checkStalledTasks(status protocol.Status) check {
	const advice = "Their agents accepted them and are gone. Start the agents, or end each with `reach tasks cancel`."
	stalled := status.StalledTasks
	switch {
	case len(stalled) == 0:
		return check{"tasks", passed, "none stalled", ""}
	case len(stalled) >= maxCounted:
		detail := fmt.Sprintf("%d or more stalled, such as %s", len(stalled), strings.Join(stalled[:maxNamed], ", "))
		return check{"tasks", failed, detail, advice}
	default:
		return check{"tasks", failed, fmt.Sprintf("%d stalled: %s", len(stalled), joinFirstFew(stalled)), advice}
	}
}

func checkSweep(status protocol.Status, now time.Time) check {
	const advice = "Without it, overdue tasks and silent agents go unnoticed. " +
		"Look at the router's log; on AWS, at the sweep function and its schedule."
	ran := "last ran " + display.Ago(status.LastSweep, now)
	if status.SweepFault != "" {
		ran = "last finished " + display.Ago(status.LastSweep, now) + "; the newest " + status.SweepFault
	}
	switch {
	case status.LastSweep.IsZero() && status.SweepFault != "":
		return check{"sweep", failed, "has never finished; the newest " + status.SweepFault, advice}
	case status.LastSweep.IsZero():
		return check{"sweep", warned, "has not run yet", "On a new router it runs within a minute or two."}
	case now.Sub(status.LastSweep) > staleSweep:
		return check{"sweep", failed, ran, advice}
	case status.SweepFault != "":
		return check{"sweep", warned, ran, advice}
	default:
		return check{"sweep", passed, ran, ""}
	}
}

// joinFirstFew lists the first names of a list that may be long, and counts the rest.
func joinFirstFew(names []string) string {
	if len(names) <= maxNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
}
