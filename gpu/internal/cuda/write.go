//go:build gpu

package cuda

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"gputrain/internal/parallel"
)

const (
	writePiece   = 2 << 20 // bytes
	writeStreams = 8       // One thread cannot fill pinned memory as fast as the bus empties it.
)

// OnStreams calls work from so many goroutines, each with a stream of its own. It returns the first
// failure of a stream, or a panic as an error. Either cancels the context of the others.
func (d *Device) OnStreams(ctx context.Context, count int, work func(ctx context.Context, s *Stream)) error {
	group, ctx := errgroup.WithContext(ctx)
	for range count {
		group.Go(func() error {
			return parallel.Guard(func() error {
				s := d.Stream()
				s.Fail(parallel.Guard(func() error { // The stream is released after a panic too.
					work(ctx, s)
					return nil
				}))
				return first(s.Release(), ctx.Err())
			})
		})
	}
	return group.Wait()
}

// InPieces uploads count items of about itemSize bytes through a little pinned memory. It calls queue,
// maybe concurrently, to put each range of items on a stream, and waits for them all.
func (d *Device) InPieces(ctx context.Context, count, itemSize int, queue func(s *Stream, from, to int)) error {
	step := max(1, min(writePiece, int(d.Memory/256))/itemSize)
	streams := min(writeStreams, runtime.GOMAXPROCS(0), (count+step-1)/step)
	var next atomic.Int64
	return d.OnStreams(ctx, streams, func(ctx context.Context, s *Stream) {
		for s.err == nil && ctx.Err() == nil {
			from := int(next.Add(int64(step))) - step
			if from >= count {
				return
			}
			queue(s, from, min(from+step, count))
			_ = s.Wait() // The stream keeps its failure.
		}
	})
}

// Write fills memory with count items of itemSize bytes. It calls fill, maybe concurrently, for the
// bytes of each run of items.
func (d *Device) Write(ctx context.Context, memory Memory, count, itemSize int, fill func(first int, items []byte)) error {
	return d.InPieces(ctx, count, itemSize, func(s *Stream, from, to int) {
		if memory.Host != nil {
			fill(from, memory.Host[from*itemSize:to*itemSize])
			return
		}
		items, _ := Reserve[byte](&s.Inbox, (to-from)*itemSize)
		fill(from, items)
		s.Inbox.copies(upload) // The piece goes to its own place, not to its mirror.
		s.add(upload(s, memory.Address+Pointer(from*itemSize), items))
	})
}
