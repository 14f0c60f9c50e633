// Package parallel shares a fixed number of threads among nested loops.
package parallel

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// linger is how long a thread polls for more work before it sleeps. Training alternates loops of a
// millisecond with serial steps as short, and a sleeping processor can take as long again to return.
const linger = 2 * time.Millisecond

// Pool lends idle threads to loops. The goroutine that starts a loop always works on it too, so a
// loop never waits for a thread.
type Pool struct {
	threads          int
	helpers, holders atomic.Int32

	lock  sync.Mutex
	loops []*loop      // with ranges that nobody has taken
	open  atomic.Int32 // len(loops)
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
func (p *Pool) Hold() { p.holders.Add(1) }

// Release undoes Hold.
func (p *Pool) Release() { p.holders.Add(-1) }

// room returns how many helpers there may be. With no holder, a loop's caller still takes a thread.
func (p *Pool) room() int32 { return int32(p.threads) - max(1, p.holders.Load()) }

// For calls work(from, to) on consecutive ranges of up to grain numbers that cover [0, n). It stops
// early if the context is cancelled or a range panics, and returns the context's error or a *PanicError.
// The caller takes the first range, so what that one uses stays in its cache from loop to loop.
func (p *Pool) For(ctx context.Context, n, grain int, work func(from, to int)) error {
	if n <= grain {
		return Guard(func() error {
			if n > 0 && ctx.Err() == nil {
				work(0, n)
			}
			return ctx.Err()
		})
	}
	l := &loop{ctx: ctx, n: n, grain: grain, work: work, done: make(chan struct{})}
	ranges := (n + grain - 1) / grain
	l.unfinished.Store(int64(ranges))
	l.next.Store(1)
	p.edit(func() { p.loops = append(p.loops, l) })
	for wanted := min(int64(ranges-1), int64(p.room()-p.helpers.Load())); wanted > 0; wanted-- {
		p.helpers.Add(1)
		go p.help()
	}
	p.drain(l, 0)
	if !poll(func() bool { return l.unfinished.Load() == 0 }) {
		<-l.done
	}
	if failure := l.failure.Load(); failure != nil {
		return *failure
	}
	return ctx.Err()
}

// Do is For for work that is too short to need cancelling. Like a plain loop, it passes a panic on to
// its caller, whose Guard makes an error of it.
func (p *Pool) Do(n, grain int, work func(from, to int)) {
	if 0 < n && n <= grain {
		work(0, n)
	} else if err := p.For(context.Background(), n, grain, work); err != nil {
		panic(err)
	}
}

// Map is Do for work that has a result. It returns those of the ranges in order.
func Map[R any](p *Pool, n, grain int, work func(from, to int) R) []R {
	results := make([]R, (n+grain-1)/grain)
	p.Do(n, grain, func(from, to int) { results[from/grain] = work(from, to) })
	return results
}

type loop struct {
	ctx        context.Context
	n, grain   int
	work       func(from, to int)
	next       atomic.Int64 // the first range that nobody has taken
	unfinished atomic.Int64
	done       chan struct{}
	failure    atomic.Pointer[error] // the first panic
}

// run works on the range that starts at from, unless the loop has stopped.
func (l *loop) run(from int) {
	if l.ctx.Err() != nil || l.failure.Load() != nil {
		return
	}
	err := Guard(func() error {
		l.work(from, min(l.n, from+l.grain))
		return nil
	})
	if err != nil {
		l.failure.CompareAndSwap(nil, new(err))
	}
}

func (p *Pool) edit(change func()) {
	p.lock.Lock()
	defer p.lock.Unlock()
	change()
	p.open.Store(int32(len(p.loops)))
}

// take returns the start of the first range that nobody has taken, which may lie past the end.
func (l *loop) take() int { return (int(l.next.Add(1)) - 1) * l.grain }

// drain works on the range at from, and then on more until all are taken.
func (p *Pool) drain(l *loop, from int) {
	for ; from < l.n; from = l.take() {
		if from+l.grain >= l.n {
			p.edit(func() { p.loops = slices.DeleteFunc(p.loops, func(other *loop) bool { return other == l }) })
		}
		l.run(from)
		if l.unfinished.Add(-1) == 0 {
			close(l.done)
		}
	}
}

// help works on the oldest open loop, for as long as loops keep coming and the pool has room.
func (p *Pool) help() {
	defer p.helpers.Add(-1)
	for p.helpers.Load() <= p.room() && poll(func() bool { return p.open.Load() > 0 }) {
		var oldest *loop
		p.edit(func() {
			if len(p.loops) > 0 {
				oldest = p.loops[0]
			}
		})
		if oldest != nil {
			p.drain(oldest, oldest.take())
		}
	}
}

// Disperse is for the start of each of so many goroutines that follow a loop. They all queue on the thread that
// started them, where the threads that linger would not look. This moves one to the queue that they do look at.
func Disperse(goroutines int) {
	if goroutines > 1 { // A lone one is best left on its thread.
		runtime.Gosched()
	}
}

// poll waits for a condition without sleeping, and reports whether it came within linger.
func poll(ready func() bool) bool {
	for start := time.Now(); time.Since(start) < linger; runtime.Gosched() {
		for range 1 << 14 {
			if ready() {
				return true
			}
		}
	}
	return false
}
