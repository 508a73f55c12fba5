package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/shared/app/configfile"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// checkReport is the result of `reach check`. Warnings are probably mistakes, and notes say what was left unchecked.
type checkReport struct {
	Valid    bool            `json:"valid"`
	Error    *protocol.Error `json:"error,omitempty"`
	Warnings []string        `json:"warnings"`
	Notes    []string        `json:"notes"`
}

func checkCommand(a *app) *cobra.Command {
	var strict, requireEnv bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a config file, without a router",
		Long: `Read a YAML or JSON config as a router would, and show its fault or its warnings.

A ${NAME} that is not set here is only noted, so the check needs no secrets. So is
a target that the file does not declare, since its agent may register.
"reach apply --dry-run" checks both, and whether the router may call each address.`,
		Example: `  reach check reach.yaml
  reach check reach.yaml --strict --json`,
		Args: arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return a.check(args[0], strict, requireEnv) },
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail if there is a warning")
	cmd.Flags().BoolVar(&requireEnv, "require-env", false, "fail if a ${NAME} is not set")
	return cmd
}

func (a *app) check(path string, strict, requireEnv bool) error {
	document, err := readInput(path, a.stdin, protocol.MaxConfigBytes)
	if err != nil {
		return err
	}
	findings, err := configfile.Check(document, a.getenv)
	if err == nil && requireEnv && findings.Unset != "" {
		_, err = configfile.Fill(document, a.getenv) // It gives the error that `reach apply` would.
	}
	report := newCheckReport(findings, err)
	if a.json {
		a.out.JSON(report)
	} else {
		report.write(a.out, inputName(path))
	}
	switch {
	case err != nil:
		return advisedError{fmt.Errorf("%s: %w", inputName(path), err), ""}
	case strict && len(report.Warnings) > 0:
		return fmt.Errorf("%s has %s, and --strict allows none",
			inputName(path), display.Count(len(report.Warnings), "warning"))
	default:
		return nil
	}
}

func newCheckReport(findings configfile.Findings, err error) checkReport {
	report := checkReport{Valid: err == nil, Warnings: append([]string{}, findings.Warnings...), Notes: []string{}}
	report.Error, _ = errors.AsType[*protocol.Error](err)
	if findings.Unset != "" && err == nil {
		report.Notes = append(report.Notes, "not set here, so their values are not checked: "+findings.Unset)
	}
	if findings.Undeclared != "" {
		report.Notes = append(
			report.Notes,
			"the file declares no agent for these, so one must register: "+findings.Undeclared,
		)
	}
	return report
}

func (r checkReport) write(p *display.Printer, name string) {
	for _, warning := range r.Warnings {
		p.Linef("Warning: %s", warning)
	}
	for _, note := range r.Notes {
		p.Linef("Note: %s", note)
	}
	switch {
	case !r.Valid:
	case len(r.Warnings) == 0:
		p.Linef("%s is valid.", name)
	default:
		p.Linef("%s is valid, with %s.", name, display.Count(len(r.Warnings), "warning"))
	}
}
