// Package memory says how much memory the process has at hand, and refuses work that needs more. Go cannot
// recover from a failed allocation, so the refusal must come first.
//
// The package may run a collection. It changes neither the collector's settings nor any limit.
package memory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

const (
	unlimited   = math.MaxInt64 / 2
	heapObjects = "/memory/classes/heap/objects:bytes" // garbage included
	mappedBytes = "/memory/classes/total:bytes"

	// residentShare leaves a part of the machine's or the cgroup's memory for all that is not the heap.
	residentShare = 0.9
	// mappedShare allows for the heap's holes. They count against an rlimit, since Go never unmaps them.
	mappedShare = 0.75
	// mappedMargin is kept below an rlimit for small objects and new threads.
	mappedMargin = 16 << 20
	// watchPeriod is short enough that many threads fill only a few megabytes in it.
	watchPeriod = 5 * time.Millisecond
)

// Error reports work that does not fit in memory.
type Error struct {
	Need  int64 // the least that the heap would have to hold
	Limit int64 // the most that it may hold
}

func (e *Error) Error() string {
	return fmt.Sprintf("not enough memory: at least %s is needed, and %s is at hand",
		humanize.Bytes(uint64(e.Need)), humanize.Bytes(uint64(e.Limit)))
}

// Exceeded reports whether err wraps an *Error.
func Exceeded(err error) bool {
	_, found := errors.AsType[*Error](err)
	return found
}

// residentLimit is the smaller of the machine's and the cgroup's memory. Finding it takes as long as
// training a small model, so that is done once.
var residentLimit = sync.OnceValue(func() int64 {
	limit := uint64(unlimited)
	for _, find := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := find(); err == nil {
			limit = min(limit, bytes)
		}
	}
	return int64(residentShare * float64(limit))
})

// Limit returns the most that the heap may hold, by the machine's memory, the cgroup's limit and the rlimits.
func Limit() int64 { return min(residentLimit(), int64(mappedShare*float64(mappable()))) }

// Metric returns one of the figures of package runtime/metrics.
func Metric(name string) int64 {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64())
}

// held returns the size of the heap. If that is above the given one, it first collects the garbage.
func held(collectAbove int64) int64 {
	if bytes := Metric(heapObjects); bytes <= collectAbove {
		return bytes
	}
	runtime.GC()
	return Metric(heapObjects)
}

// Spare returns what would be left after taking so many more bytes, or an *Error if they do not fit.
func Spare(need int64) (int64, error) {
	limit := Limit()
	// Garbage that is collected now leaves room for a large block, so that the heap need not grow.
	total := held(limit/2-need) + need
	if total > limit {
		return 0, &Error{Need: total, Limit: limit}
	}
	return limit - total, nil
}

// Check returns an *Error if so many more bytes do not fit. For a small need it seldom runs a collection.
func Check(need int64) error {
	if limit := Limit(); need < limit/32 && Metric(heapObjects)+need <= limit {
		return nil
	}
	_, err := Spare(need)
	return err
}

// allocating keeps two blocks from counting on the same room below an rlimit.
var allocating sync.Mutex

// Allocate calls allocate, which takes one block of so many bytes, or returns an *Error if that may not fit.
func Allocate(bytes int64, allocate func()) error {
	if err := Check(bytes); err != nil {
		return err
	}
	if mappable() < unlimited {
		allocating.Lock()
		defer allocating.Unlock()
		// No hole in the heap may be large enough, so there must be room to map the whole block.
		if need, limit := Metric(mappedBytes)+bytes+mappedMargin, mappable(); need > limit {
			return &Error{Need: need, Limit: limit}
		}
	}
	allocate()
	return nil
}

// Watch calls work, whose need is not known beforehand. If the heap outgrows the limit, it cancels work's
// context, and returns an *Error in place of work's own.
func Watch(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		ticks := time.Tick(watchPeriod)
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-ticks:
				if err := Check(0); err != nil {
					cancel(err)
				}
			}
		}
	}()
	err := work(ctx)
	if cause := context.Cause(ctx); err != nil && Exceeded(cause) {
		return cause
	}
	return err
}
