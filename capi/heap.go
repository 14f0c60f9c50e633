package capi

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"gputrain/internal/frontend/job"
	"gputrain/internal/memory"
)

const (
	idleTime      = time.Second // Calls that follow each other more closely reuse the heap.
	keptHeapBytes = 128 << 20
)

// heap gives the memory of finished calls back to the system. A command exits instead. Left alone, Go would
// hold a training's caches for minutes, while the caller may need the room.
var heap idleHeap

type idleHeap struct {
	start sync.Once
	timer *time.Timer
	calls atomic.Int64 // in progress
}

// during runs a call.
func (h *idleHeap) during(run func()) {
	h.start.Do(func() {
		job.PaceCollector()
		h.timer = time.AfterFunc(idleTime, h.release)
	})
	h.calls.Add(1)
	run()
	h.calls.Add(-1)
	h.timer.Reset(idleTime)
}

func (h *idleHeap) release() {
	held := memory.Metric("/memory/classes/heap/objects:bytes") + memory.Metric("/memory/classes/heap/free:bytes")
	if h.calls.Load() == 0 && held > keptHeapBytes {
		debug.FreeOSMemory()
	}
}
