// Package parallel shares a fixed number of threads among nested loops.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Pool lends idle threads to loops. The goroutine that starts a loop always works on it too, so a
// loop never waits for a thread.
type Pool struct {
	threads int
	busy    atomic.Int32 // borrowed helpers and holders
	holders atomic.Int32
}

// NewPool returns a pool of so many threads, or of one for each processor if threads is not positive.
func NewPool(threads int) *Pool {
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	return &Pool{threads: threads}
}

// Threads returns the size of the pool.
func (p *Pool) Threads() int { return p.threads }

// Hold counts a long-running goroutine against the pool, until it calls Release.
func (p *Pool) Hold() {
	p.holders.Add(1)
	p.busy.Add(1)
}

// Release undoes Hold.
func (p *Pool) Release() {
	p.busy.Add(-1)
	p.holders.Add(-1)
}

func (p *Pool) borrow() bool {
	limit := int32(p.threads)
	if p.holders.Load() == 0 { // The caller is working, but is not counted.
		limit--
	}
	if p.busy.Add(1) <= limit {
		return true
	}
	p.busy.Add(-1)
	return false
}

// For calls work(from, to) on consecutive ranges of up to grain numbers that cover [0, n). It stops
// early, and returns the context's error, if that is cancelled.
func (p *Pool) For(ctx context.Context, n, grain int, work func(from, to int)) error {
	if n <= grain {
		if n > 0 && ctx.Err() == nil {
			work(0, n)
		}
		return ctx.Err()
	}
	ranges := (n + grain - 1) / grain
	var next atomic.Int64
	var unfinished sync.WaitGroup // ranges, not helpers: one that wakes late delays nobody
	unfinished.Add(ranges)
	drain := func() {
		for r := int(next.Add(1)) - 1; r < ranges; r = int(next.Add(1)) - 1 {
			if ctx.Err() == nil {
				work(r*grain, min(n, (r+1)*grain))
			}
			unfinished.Done()
		}
	}
	for helpers := 0; helpers < ranges-1 && p.borrow(); helpers++ {
		go func() {
			defer p.busy.Add(-1)
			drain()
		}()
	}
	drain()
	unfinished.Wait()
	return ctx.Err()
}
