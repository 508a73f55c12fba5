package simulation

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"testing"
)

var (
	defaultSeeds, defaultTasksPerSeed = defaultRun()

	onlySeed     = flag.Uint64("seed", 0, "run this seed alone (0 runs the fixed seeds)")
	tasksPerSeed = flag.Int("tasks", defaultTasksPerSeed, "how many tasks to simulate with each seed")
)

// defaultRun gives the fixed seeds, and the number of tasks for each. The race detector makes the
// simulation ten times slower, so it gets a short run with a seed of its own.
func defaultRun() ([]uint64, int) {
	build, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []uint64{5}, 1500
	}
	return []uint64{1, 2, 3, 4}, 2500
}

// seeds lists the seeds of this run. The defaults are fixed, so that every run has the same workloads.
func seeds() []uint64 {
	if *onlySeed != 0 {
		return []uint64{*onlySeed}
	}
	return defaultSeeds
}

// forEachSeed runs a subtest for each seed, so that a failure names its seed.
func forEachSeed(t *testing.T, test func(t *testing.T, seed uint64)) {
	for _, seed := range seeds() {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, seed) })
	}
}
