package main

import (
	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// changeFlags are the flags of the commands that change the config.
type changeFlags struct {
	cmd       *cobra.Command
	dryRun    bool
	ifVersion int64
}

func (f *changeFlags) addDryRun(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false,
		"store nothing; show the diff, and the recent requests that would go elsewhere")
}

func (f *changeFlags) addAll(cmd *cobra.Command) {
	f.addDryRun(cmd)
	cmd.Flags().Int64Var(&f.ifVersion, "if-version", 0, "refuse unless the config is still at version `N`")
}

func (f *changeFlags) options() (opts []client.WriteOption) {
	if f.cmd.Flags().Changed("if-version") {
		opts = append(opts, client.IfVersion(f.ifVersion))
	}
	if f.dryRun {
		opts = append(opts, client.DryRun())
	}
	return opts
}

// showChange is show for the router's answer to a change of the config.
func (a *app) showChange(applied protocol.Applied, err error, dryRun bool) error {
	if protocol.CodeOf(err) == protocol.CodeConflict {
		return advisedError{err, "Nothing was changed. `reach rules history` shows who changed what."}
	}
	layout := func(p *display.Printer, applied protocol.Applied) { view.Applied(p, applied, dryRun) }
	return show(a, applied, err, layout)
}
