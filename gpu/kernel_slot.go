//go:build gpu

package gpu

import (
	"context"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/buffer"
)

// slot is the state of one problem.
type slot struct {
	arithmetic backend.Arithmetic
	points     *points
	rows       []int32
	cache      cache

	// On the device, by position:
	memory   cuda.Memory // that holds them all
	gradient cuda.Pointer
	list     cuda.Pointer // of the rows
	places   cuda.Pointer // in a line of the cache
	shifts   []cuda.Pointer
}

func (l *lane) Load(ctx context.Context, requests []*backend.Load) error {
	return l.call(ctx, func() {
		s := l.stream
		for _, r := range requests {
			slot, n := &l.slots[r.Slot], len(r.Rows)
			p, err := l.gram.pointsFor(ctx, r.Arithmetic.Precision, r.Rows)
			if err == nil {
				err = l.layOut(slot, n, len(r.Shifts))
			}
			s.Fail(err)
			if err != nil {
				return
			}
			kept := slot.arithmetic == r.Arithmetic && slot.cache.shrink(slot.rows, r.Rows)
			slot.arithmetic, slot.points, slot.rows = r.Arithmetic, p, buffer.Resize(slot.rows, n)
			copyOnThreads(l.gram.device.pool, slot.rows, r.Rows)
			if !kept {
				l.resetCache(slot)
			}

			store(l, slot.gradient, r.Gradient)
			store(l, slot.list, r.Rows)
			store(l, slot.places, slot.cache.places)
			for queue, shifts := range r.Shifts {
				store(l, slot.shifts[queue], shifts)
			}
		}
		l.finish(false)
	})
}

// store queues a copy of values to the device.
func store[T any](l *lane, to cuda.Pointer, values []T) {
	if len(values) > 0 {
		host, address := cuda.Reserve[T](&l.stream.Inbox, len(values))
		copyOnThreads(l.gram.device.pool, host, values)
		move[T](l, source.Move{To: to, From: address}, len(values))
	}
}

// layOut places the arrays of a slot. Its memory has room for somewhat larger problems to come.
func (l *lane) layOut(s *slot, rows, queues int) (err error) {
	if size := cuda.SizeOf[float64](rows) + cuda.SizeOf[int32](rows*(2+queues)); size > s.memory.Size {
		l.stream.Retire(s.memory)
		s.memory, err = l.gram.device.cuda.Allocate(size + size/4)
		if err != nil {
			return err
		}
	}
	s.gradient = s.memory.Address
	s.list = cuda.Advance[float64](s.gradient, rows)
	s.places = cuda.Advance[int32](s.list, rows)
	s.shifts = s.shifts[:0]
	for queue := range queues {
		s.shifts = append(s.shifts, cuda.Advance[float32](s.places, (1+queue)*rows))
	}
	return nil
}
