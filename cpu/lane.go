package cpu

import (
	"context"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/kernels"
)

type lane struct {
	*gram
	slots  []*slot
	failed bool // The slots may hold half-made values.
}

// slot holds one problem.
type slot struct {
	plan       backend.Plan
	cacheBytes int64
	gradient   []float64 // with capacity to the end of a vector
	shifts     [][]float32
	finders    []finder

	values  kernelValues // singles or doubles
	singles *slotKernel[float32]
	doubles *slotKernel[float64]
}

// kernelValues is the part of a slot that depends on its precision.
type kernelValues interface {
	load(ctx context.Context, kernel kernels.Kernel, rows []int32) error
	block(ctx context.Context, request *backend.Block) error
	update(ctx context.Context, positions []int32, steps []float64) error
	dropCache()
}

// inTurn serves requests one after another; each spreads over the idle threads by itself.
func inTurn[R any](ctx context.Context, l *lane, requests []R, serve func(R) error) error {
	l.failed = true // until the requests are served without an error or a panic
	for _, request := range requests {
		if err := serve(request); err != nil {
			return err
		}
	}
	l.failed = false
	return ctx.Err()
}

func (l *lane) Load(ctx context.Context, requests []*backend.Load) error {
	return inTurn(ctx, l, requests, func(r *backend.Load) error {
		s := l.slots[r.Slot]
		before := s.values
		if r.Arithmetic.Precision == backend.Double {
			s.doubles = reuse(s.doubles, l.doubles, s)
			s.values = s.doubles
		} else {
			s.singles = reuse(s.singles, l.singles, s)
			s.values = s.singles
		}
		if before != nil && before != s.values { // The slot has the budget of one cache.
			before.dropCache()
		}
		if err := s.values.load(ctx, r.Arithmetic.Kernel, r.Rows); err != nil {
			return err
		}
		s.gradient = buffer.Resize(s.gradient, buffer.RoundUp(len(r.Rows), backend.BlockAlignment))[:len(r.Rows)]
		copy(s.gradient, r.Gradient)
		s.shifts = buffer.Resize(s.shifts, len(r.Shifts))
		for queue, shifts := range r.Shifts {
			s.shifts[queue] = append(s.shifts[queue][:0], shifts...)
		}
		return nil
	})
}

func (l *lane) Select(ctx context.Context, requests []*backend.Selection) error {
	return inTurn(ctx, l, requests, func(r *backend.Selection) error { return l.selectTop(ctx, l.slots[r.Slot], r) })
}

func (l *lane) Block(ctx context.Context, requests []*backend.Block) error {
	return inTurn(ctx, l, requests, func(r *backend.Block) error { return l.slots[r.Slot].values.block(ctx, r) })
}

func (l *lane) Update(ctx context.Context, requests []*backend.Update) error {
	return inTurn(ctx, l, requests, func(r *backend.Update) error {
		if len(r.Positions) == 0 {
			return nil
		}
		s := l.slots[r.Slot]
		for queue, shifts := range r.Shifts {
			for k, position := range r.Positions {
				s.shifts[queue][position] = shifts[k]
			}
		}
		return s.values.update(ctx, r.Positions, r.Steps)
	})
}

func (l *lane) Read(ctx context.Context, requests []*backend.Read) error {
	return inTurn(ctx, l, requests, func(r *backend.Read) error {
		copy(r.Gradient, l.slots[r.Slot].gradient)
		return nil
	})
}

func (l *lane) Sum(ctx context.Context, requests []*backend.Sum) error {
	return inTurn(ctx, l, requests, func(r *backend.Sum) error {
		clear(r.Out)
		s := l.slots[0] // A sum names no slot. The CPU's plans have just one.
		if r.Arithmetic.Precision == backend.Double {
			return sum(ctx, l.doubles, s.doubles, r)
		}
		return sum(ctx, l.singles, s.singles, r)
	})
}

func (l *lane) Close() error {
	if l.slots != nil {
		for _, s := range l.slots {
			if !l.failed {
				l.idle.Put(s)
			}
		}
		l.slots = nil
		l.pool.Release()
	}
	return nil
}
