package sgd

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"gputrain/backend"
	"gputrain/internal/parallel"
)

// rows brings the training rows to a device: once if they are in memory, and on each pass if they are
// streamed.
type rows struct {
	device backend.Descender
	pool   *parallel.Pool
	layout *layout
	stream Stream

	// sample is all rows, or one chunk of a stream. It stays on the device.
	sample packed
	held   backend.Held
	// A stream fills one buffer while the device works on the other.
	buffers [2]packed
}

var errEnough = errors.New("one chunk is enough")

func openRows(ctx context.Context, device backend.Descender, pool *parallel.Pool, data Data, l *layout) (r *rows, err error) {
	r = &rows{device: device, pool: pool, layout: l, stream: data.Stream}
	if !r.streamed() {
		err = l.pack(ctx, pool, data.Chunk, &r.sample)
	} else if err = r.stream(ctx, 0, func(c Chunk) error {
		if c.X.Rows() == 0 {
			return nil
		}
		if err := l.pack(ctx, pool, c, &r.sample); err != nil {
			return err
		}
		return errEnough
	}); errors.Is(err, errEnough) {
		err = nil
	} else if err == nil {
		err = errChanged
	}
	if err == nil {
		r.held, err = device.Hold(ctx, &r.sample.Examples)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *rows) streamed() bool { return r.stream != nil }

func (r *rows) close() error { return r.held.Close() }

// pass hands use all rows, in one or more pieces, each with its number of rows.
func (r *rows) pass(ctx context.Context, seed uint64, use func(held backend.Held, rows int) error) error {
	if !r.streamed() {
		return use(r.held, r.sample.Rows)
	}
	type piece struct {
		held backend.Held
		rows int
	}
	group, ctx := errgroup.WithContext(ctx)
	ready := make(chan piece) // Handing over a piece shows that the one before it is done with.
	produce := func() error {
		defer close(ready)
		turn, seen := 0, 0
		err := r.stream(ctx, seed, func(c Chunk) error {
			if c.X.Rows() == 0 {
				return nil
			}
			buffer := &r.buffers[turn%2]
			if err := r.layout.pack(ctx, r.pool, c, buffer); err != nil {
				return err
			}
			held, err := r.device.Hold(ctx, &buffer.Examples)
			if err != nil {
				return err
			}
			turn, seen = turn+1, seen+buffer.Rows
			select {
			case ready <- piece{held, buffer.Rows}:
				return nil
			case <-ctx.Done():
				return errors.Join(ctx.Err(), held.Close())
			}
		})
		if err == nil && seen != r.layout.rows {
			return errChanged
		}
		return err
	}
	consume := func() error {
		for p := range ready {
			if err := errors.Join(use(p.held, p.rows), p.held.Close()); err != nil {
				return err
			}
		}
		return nil
	}
	group.Go(func() error { return parallel.Guard(produce) })
	group.Go(func() error { return parallel.Guard(consume) })
	return group.Wait()
}
