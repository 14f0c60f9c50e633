//go:build gpu

package cuda

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	writePiece   = 2 << 20 // bytes
	writeStreams = 8       // One thread cannot fill pinned memory as fast as the bus empties it.
)

// Write fills memory with count items of itemSize bytes. It calls fill, maybe concurrently, for the
// bytes of each run of items, and passes them through a little pinned memory.
func (d *Device) Write(ctx context.Context, to Memory, count, itemSize int, fill func(first int, items []byte)) error {
	step := max(1, min(writePiece, int(d.Memory/256))/itemSize)
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(writeStreams, runtime.GOMAXPROCS(0), (count+step-1)/step) {
		group.Go(func() error {
			s := d.Stream()
			for s.err == nil && ctx.Err() == nil {
				from := int(next.Add(int64(step))) - step
				if from >= count {
					break
				}
				at, size := from*itemSize, min(step, count-from)*itemSize
				if to.Host != nil {
					fill(from, to.Host[at:at+size])
					continue
				}
				items, _ := Reserve[byte](&s.Inbox, size)
				fill(from, items)
				s.Inbox.copies(upload) // The piece goes to its own place, not to its mirror.
				s.add(upload(s, to.Address+Pointer(at), items))
				_ = s.Wait() // Release returns the failure.
			}
			return first(s.Release(), ctx.Err())
		})
	}
	return group.Wait()
}
