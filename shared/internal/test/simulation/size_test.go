//go:build !race

package simulation

const defaultTasksPerSeed = 2500

var defaultSeeds = []uint64{1, 2, 3, 4}
