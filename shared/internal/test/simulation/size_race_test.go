//go:build race

package simulation

// The race detector makes the simulation ten times slower, so it gets a short run with a seed of its own.
const defaultTasksPerSeed = 1500

var defaultSeeds = []uint64{5}
