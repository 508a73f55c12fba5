package serve

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"
)

const (
	// modestMemory leaves room for the program's code and for a burst under a cap of 512 MB.
	modestMemory = 288 << 20
	// pebbleMemory is what the store and the queue keep. With cgo, Go's collector does not count it.
	pebbleMemory = 112 << 20
	// leastGarbage may build up between collections. Go would collect a small heap dozens of times a second.
	leastGarbage = 48 << 20
	// smallestHeap is the size that Go's collector takes any smaller heap to have.
	smallestHeap = 4 << 20
	heapInterval = 100 * time.Millisecond
)

// KeepMemoryModest has the garbage collector work less while the process is small and harder once it is large, until
// ctx ends. By default Go lets garbage grow as large as the memory in use, which doubles the peak. A fixed limit would
// instead have a router that truly needs more spend its time collecting, so the limit follows the need. It applies to
// the whole process.
func KeepMemoryModest(ctx context.Context) {
	least := uint64(modestMemory)
	withCgo := debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, withCgo) {
		least -= pebbleMemory
	}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	ticker := time.NewTicker(heapInterval)
	defer ticker.Stop()
	for {
		metrics.Read(inUse)
		needed := inUse[0].Value.Uint64() + inUse[1].Value.Uint64()
		debug.SetMemoryLimit(int64(max(least, needed+needed/4)))
		debug.SetGCPercent(int(max(100, 100*leastGarbage/max(needed, smallestHeap))))
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
