package main

import (
	"context"
	"errors"
	"math"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/agent-reach/agent-reach/shared/app/serve"
)

// minThreads is the least GOMAXPROCS. It keeps a small machine's cores busy while a thread waits for the disk.
const minThreads = 4

// defaultDrain ends within the 30 seconds that Kubernetes and ECS allow before they kill a process.
const defaultDrain = 25 * time.Second

// signalEcho is the time within which a repeated signal is the same one. A wrapper such as timeout(1) signals both its
// child and the child's process group.
const signalEcho = 50 * time.Millisecond

func serveCommand(a *app) *cobra.Command {
	var options serve.Options
	var drain time.Duration
	var workerMiB int
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a router on this machine",
		Long: `Run a router on this machine, with all its state in one folder.

REACH_ADMIN_KEY is its first admin key. Without one the router asks for no key,
and listens on loopback only.

REACH_ALLOWED_ARNS lists the Lambda functions and SQS queues that agents and
reply_to may name. They are called with this machine's AWS credentials.

A ${NAME} in the addresses and header values of --config is filled in from the
environment.

At Ctrl-C or SIGTERM it takes no more work, and lets open calls finish. A second
signal cuts them short.`,
		Example: `  reach serve --config reach.yaml
  REACH_ADMIN_KEY=$(openssl rand -hex 24) reach serve --listen 0.0.0.0:8000`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case options.SyncBudget < 0:
				return usagef("--sync-budget must not be negative")
			case drain < 0:
				return usagef("--drain must not be negative")
			case options.Workers < 1:
				return usagef("--workers must be at least 1")
			case workerMiB < 1 || workerMiB > math.MaxInt>>22:
				return usagef("--worker-mib must be from 1 to %d", math.MaxInt>>22)
			}
			options.WorkerBytes = workerMiB << 20
			options.Getenv = a.getenv
			options.AdminKey = strings.TrimSpace(a.getenv("REACH_ADMIN_KEY"))
			options.AllowedARNs = strings.Fields(strings.ReplaceAll(a.getenv("REACH_ALLOWED_ARNS"), ",", " "))
			if a.getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < minThreads {
				runtime.GOMAXPROCS(minThreads)
			}
			if a.getenv("GOMEMLIMIT") == "" && a.getenv("GOGC") == "" {
				running, stop := context.WithCancel(context.Background())
				defer stop()
				go serve.KeepMemoryModest(running)
			}
			log := serve.NewBatchedWriter(a.stderr)
			defer log.Flush()
			options.Log = serve.NewLogger(log, isTerminal(a.stderr) && !a.json)
			impatient, stopListening := untilSecondSignal()
			defer stopListening()
			server, err := serve.Start(cmd.Context(), options)
			if err != nil {
				return err
			}
			<-cmd.Context().Done()
			draining, cancel := context.WithTimeoutCause(impatient, drain, errors.New("--drain has run out"))
			defer cancel()
			server.Drain(draining)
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
	flags.DurationVar(&drain, "drain", defaultDrain, "how long open calls to agents may take to finish at a stop")
	flags.IntVar(&options.Workers, "workers", serve.DefaultWorkers,
		"the most queued calls and notices under way at once; one agent gets up to a third")
	flags.IntVar(&workerMiB, "worker-mib", serve.DefaultWorkerBytes>>20,
		"the most MiB of tasks that those workers hold; one agent gets up to a third")
	return cmd
}

// untilSecondSignal gives a context that ends at the second Ctrl-C or SIGTERM. A third ends the process at once.
func untilSecondSignal() (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		var first time.Time
		for ctx.Err() == nil {
			select {
			case <-signals:
				if first.IsZero() {
					first = time.Now()
				} else if time.Since(first) > signalEcho {
					cancel(errors.New("a second signal came"))
				}
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
