// Command reach runs an Agent-Reach router on this machine, and talks to one here or on AWS.
package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
)

// version is set by scripts/dist.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Getenv, os.Stdin, os.Stdout, os.Stderr))
}

// run is the whole program. It returns the exit code.
func run(ctx context.Context, args []string, env func(string) string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{getenv: env, stdin: stdin, stderr: stderr, out: display.New(stdout), notes: display.New(stderr)}
	a.outIsTerminal = isTerminal(stdout)
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	err = cmp.Or(err, a.out.Err())
	if err != nil {
		return a.fail(cmd, err)
	}
	return 0
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "reach",
		Short: "Route requests between AI agents",
		Long: `Agent-Reach routes requests between AI agents.

The commands work alike against a router on this machine and one on AWS. They
find it at --url or REACH_URL, and show it the key in REACH_KEY or, without one,
the session of reach login.`,
		Example: `  reach serve --config reach.yaml
  reach send "where is my parcel?"
  reach doctor`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmd.ValidateFlagGroups()
			a.started = err == nil
			return err
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.urlFlag, "url", "", "the router's `URL` (default REACH_URL, else "+defaultURL+")")
	flags.BoolVar(&a.json, "json", false, "print JSON, for scripts")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run a router:", demoCommand(a), serveCommand(a))
	group("Send and follow requests:",
		chatCommand(a), sendCommand(a), explainCommand(a), conversationCommand(a), tasksCommand(a), traceCommand(a))
	group("Change the routing:", configCommand(a), checkCommand(a), applyCommand(a), rollbackCommand(a),
		rulesCommand(a), evalCommand(a), unroutedCommand(a), teachCommand(a))
	group("Work as a team:", loginCommand(a), logoutCommand(a), approvalsCommand(a), usageCommand(a), auditCommand(a))
	group("Operate:",
		doctorCommand(a), agentsCommand(a), keysCommand(a), deadLettersCommand(a), exportCommand(a), importCommand(a))
	group("Back up and restore:", backupCommand(a), restoreCommand(a), restoreTableCommand(a))
	a.completeArguments(root)
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version, "(devel)")
	}
	return cmp.Or(version, "(devel)")
}
