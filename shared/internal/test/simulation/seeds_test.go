package simulation

import (
	"flag"
	"fmt"
	"testing"
)

var (
	onlySeed     = flag.Uint64("seed", 0, "run this seed alone (0 runs the fixed seeds)")
	tasksPerSeed = flag.Int("tasks", defaultTasksPerSeed, "how many tasks to simulate with each seed")
)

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
