package job

import (
	"os"
	"runtime"
	"runtime/debug"

	"gputrain/dataset"
	"gputrain/internal/memory"
)

const (
	leastGarbage = 32 << 20 // A short job is spared the collections at 4, 8 and 16 MB.
	garbageShare = 8        // A large heap may grow by one part in so many.
	// smallestHeap is the size that Go's collector takes any smaller heap for.
	smallestHeap = 4 << 20
)

// PaceCollector keeps the heap close to what is in use. Left alone, the collector would let it double. That
// suits a heap of pointers, but ours is mostly numbers, which cost nothing to collect.
// GOGC and GOMEMLIMIT, where they are set, are left in force.
func PaceCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(100 * leastGarbage / smallestHeap)
	}
	afterCollection(adjustPace)
}

// afterCollection has do called after the next collection.
func afterCollection(do func()) {
	runtime.AddCleanup(new(*byte), func(do func()) { do() }, do)
}

func adjustPace() {
	if os.Getenv("GOGC") == "" {
		live := max(smallestHeap, memory.Metric("/gc/heap/live:bytes"))
		// What holds pointers makes each collection dear, and so earns more room.
		garbage := max(leastGarbage, live/garbageShare) + memory.Metric("/gc/scan/heap:bytes")/2
		debug.SetGCPercent(int(100 * garbage / live))
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory.Limit())
	}
	afterCollection(adjustPace)
}

// releaseReadingBuffers hands back to the system what reading a large file took besides its rows.
func releaseReadingBuffers(data *dataset.Dataset) {
	const largeValues = 1 << 21
	if data.X.Stored() > largeValues {
		debug.FreeOSMemory()
	}
}
