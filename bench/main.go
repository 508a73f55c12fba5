// Command bench measures reach serve beside Caddy and nginx, on loopback. Run it through scripts/bench.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench holds one run's settings, its scratch folder and the agent that every scenario calls.
type bench struct {
	reach       string
	rounds      int
	round, soak time.Duration
	stored      int
	streams     int
	capMB       int
	// conversations is how many the scenario "turns" fills for each round.
	conversations int
	profile       bool
	// liteLLM is the path of that program, or empty to do without it.
	liteLLM string

	ctx   context.Context
	dir   string
	agent *agent
	// cleanups end what the present scenario started.
	cleanups []func()
}

var scenarios = []struct {
	name string
	run  func(*bench)
}{
	{"proxy", besideProxies}, {"latency", addedLatency}, {"rules", manyRules}, {"agents", manyAgents},
	{"queued", queued}, {"hang", hangingAgent}, {"stored", manyStoredTasks}, {"soak", soakTest}, {"limits", limits},
	{"backlog", largeBacklog}, {"readers", stalledReaders}, {"line", longLine}, {"overload", overloadedAgent},
	{"crowd", crowdAtOneAgent}, {"parents", crowdOfParents}, {"restart", restartAfterKill},
	{"first", firstPiece}, {"streams", openStreams}, {"turns", conversationTurns}, {"policies", policiesAndTokens},
	{"openai", openAIDoor},
}

func main() {
	b := &bench{}
	flag.StringVar(&b.reach, "reach", "reach", "the binary to measure")
	flag.IntVar(&b.rounds, "rounds", 3, "rounds of each measurement; the median counts")
	flag.DurationVar(&b.round, "round", 5*time.Second, "length of a round, in whole seconds")
	flag.DurationVar(&b.soak, "soak", 10*time.Minute, "length of the soak")
	flag.IntVar(&b.stored, "stored", 1_000_000, "tasks to store for the scenario of that name")
	flag.IntVar(&b.streams, "streams", 1000, "streams to hold open for the scenario of that name")
	flag.IntVar(&b.capMB, "cap", 512, "the cap on memory, in MB, for backlog, readers and restart")
	flag.IntVar(&b.conversations, "conversations", 4000, "conversations to fill for each round of turns")
	flag.BoolVar(&b.profile, "profile", false, "run the routers with Go's profiler, and print its addresses")
	flag.StringVar(&b.liteLLM, "litellm", "", "LiteLLM's program, to measure beside the router in openai")
	host := flag.String("host", "", "serve this folder, with Go's profiler beside it, and measure nothing")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b.ctx = ctx
	var err error
	if *host != "" {
		err = hostWithProfiler(ctx, *host, flag.Arg(0), flag.Arg(1))
	} else {
		err = b.run(flag.Args())
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(chosen []string) (err error) {
	var names []string
	for _, scenario := range scenarios {
		names = append(names, scenario.name)
	}
	if b.rounds < 1 || slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }) {
		return errors.New("choose at least one round, and scenarios from: " + strings.Join(names, " "))
	}
	fmt.Println("| What | Measured | Target | Holds |\n|---|---|---|---|")
	for _, scenario := range scenarios {
		if len(chosen) > 0 && !slices.Contains(chosen, scenario.name) {
			continue
		}
		if err := b.isolate(scenario.run); err != nil {
			return fmt.Errorf("%s: %w", scenario.name, err)
		}
	}
	return nil
}

// abort is the panic value with which check ends a scenario. No scenario can go on after a failed step.
type abort struct{ error }

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// isolate gives a scenario its own folder and agent, and ends every process that it started.
func (b *bench) isolate(scenario func(*bench)) (err error) {
	defer func() {
		for _, cleanup := range slices.Backward(b.cleanups) {
			cleanup()
		}
		b.cleanups = nil
		switch cause := recover().(type) {
		case nil:
		case abort:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	b.dir = must(os.MkdirTemp("", "reach-bench-"))
	b.cleanups = append(b.cleanups, func() { _ = os.RemoveAll(b.dir) })
	b.startAgent()
	scenario(b)
	return nil
}

func row(what, measured, target string, holds bool) {
	verdict := "yes"
	if !holds {
		verdict = "**no**"
	}
	fmt.Printf("| %s | %s | %s | %s |\n", what, measured, target, verdict)
}

func unjudgedRow(what, measured string) { fmt.Printf("| %s | %s | | |\n", what, measured) }
