package main

import (
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/shared/app/serve"
)

// minThreads is the least GOMAXPROCS. It keeps a small machine's cores busy while a thread waits for the disk.
const minThreads = 4

func serveCommand(a *app) *cobra.Command {
	var options serve.Options
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a router on this machine",
		Long: `Run a router on this machine, with all its state in one folder.

REACH_ADMIN_KEY is its first admin key. Without one the router asks for no key,
and listens on loopback only.

REACH_ALLOWED_ARNS lists the Lambda functions and SQS queues that agents and
reply_to may name. They are called with this machine's AWS credentials.`,
		Example: `  reach serve --config reach.yaml
  REACH_ADMIN_KEY=$(openssl rand -hex 24) reach serve --listen 0.0.0.0:8000`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.SyncBudget < 0 {
				return usagef("--sync-budget must not be negative")
			}
			options.AdminKey = strings.TrimSpace(a.getenv("REACH_ADMIN_KEY"))
			options.AllowedARNs = strings.Fields(strings.ReplaceAll(a.getenv("REACH_ALLOWED_ARNS"), ",", " "))
			if a.getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < minThreads {
				runtime.GOMAXPROCS(minThreads)
			}
			log := serve.NewBatchedWriter(a.stderr)
			defer log.Flush()
			options.Log = serve.NewLogger(log, isTerminal(a.stderr) && !a.json)
			server, err := serve.Start(cmd.Context(), options)
			if err != nil {
				return err
			}
			<-cmd.Context().Done()
			return server.Close()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", "",
		"the `ADDR` to listen on (default: the config's server section, else 127.0.0.1:8000)")
	flags.StringVar(&options.DataDir, "data", ".reach", "the `DIR` that holds all state")
	flags.StringVar(&options.ConfigFile, "config", "",
		"a YAML or JSON `FILE`, stored as a new version when it has changed")
	flags.DurationVar(&options.SyncBudget, "sync-budget", 0,
		"how long POST /route waits before it answers 202 (default 2m; on AWS it is 27s)")
	return cmd
}
