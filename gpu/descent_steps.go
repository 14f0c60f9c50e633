//go:build gpu

package gpu

import (
	"context"
	"errors"
	"math"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
)

const (
	// oneBlockRows is the largest batch that one block takes alone. A tile costs it less than half of
	// what a launch does.
	oneBlockRows = 4 * source.TileRows
	// lastBlockValues is the most values in all parts of the gradient that the last block of a step adds
	// up faster than a second launch would.
	lastBlockValues = 1 << 15
	// A block does about so many multiply-adds, or takes so many small tiles, between two looks at the
	// context: some 50 ms on an H100.
	blockWork, blockTiles = 1 << 30, 1 << 14
	// submitSteps are queued before the device is told to begin.
	submitSteps = 32
)

// runRows returns how many rows so many blocks may take between two looks at the context.
func (d *descent) runRows(x *examples, blocks int) int {
	tileWork := source.TileRows * x.RowCost() * d.AllOutputs()
	if d.Sparse {
		tileWork *= 16 // Each is a scattered access.
	}
	return blocks * source.TileRows * max(1, min(blockTiles, blockWork/tileWork))
}

// inRuns cuts so many places of an order into runs of at most `most`, which hold whole units if one fits.
// It calls queue to put each run's work on a stream, which is then streams[0]. It returns, also after a
// cancellation, at the end of a unit and with all work submitted.
//
// Rows that are not resident are gathered and uploaded on one stream while the other computes.
func (d *descent) inRuns(ctx context.Context, x *examples, order backend.Order, places, most, unit int,
	queue func(s *cuda.Stream, examples source.Examples, from, to int),
) error {
	var sampler *backend.Sampler
	if x.resident.Rows == 0 {
		sampler, most = order.Over(x.Rows), min(most, max(1, d.scratchBytes/2/x.rowBytes()))
	}
	for from := 0; from < places && d.streams[0].Err() == nil; {
		if from%unit == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		to := min(places, from+most/unit*unit)
		if most < unit {
			to = min(from+most, (from/unit+1)*unit)
		}
		examples := x.resident
		if sampler != nil {
			busy, idle := d.streams[0], d.streams[1]
			examples = x.gather(idle, sampler, from, to)
			idle.Clear(cuda.Transfers, d.counter(unused), 4) // Submit sends the Inbox only ahead of a step.
			_ = idle.Submit()                                // A stream keeps its failure.
			idle.Fail(busy.Wait())
			d.streams = [2]*cuda.Stream{idle, busy}
		} else if from > 0 {
			_ = d.streams[0].Wait()
		}
		queue(d.streams[0], examples, from, to)
		_ = d.streams[0].Submit()
		from = to
	}
	return nil
}

func (d *descent) Step(ctx context.Context, rows backend.Held, steps *backend.Steps) error {
	x, order, schedule := rows.(*examples), steps.Order, &steps.Schedule
	record := d.recordFor(x, steps.Batch, stepOverflows)
	record.SetOrder(order, x.Rows)
	record.Anchored = steps.Anchored
	record.Count, record.Batch, record.Period, record.AverageFrom = steps.Count, steps.Batch, steps.Period, steps.AverageFrom
	record.Done, record.Rate, record.RateDecay, record.Power = schedule.Done, schedule.First, schedule.Decay, schedule.Power

	blocks := min(d.blocks, divideUp(steps.Batch, source.TileRows))
	if steps.Batch <= oneBlockRows {
		blocks = 1
	}
	record.Parts = min(d.parts, blocks)
	// Each step takes a whole tile however few its rows, and some steps touch every weight.
	tiles := divideUp(steps.Batch, source.TileRows*blocks) + d.count/(steps.Period*blocks*source.TileRows*x.RowCost()*d.AllOutputs())
	most := max(steps.Batch*(d.runRows(x, 1)/source.TileRows/(tiles+1)), min(steps.Batch, d.runRows(x, blocks)))

	// waiting is the sum of the rates that the penalty has yet to catch up on, before step t.
	waiting, counted := 0.0, 0
	waitingAt := func(t int) uint64 {
		if first := t - t%steps.Period; counted <= first {
			waiting, counted = 0, first
		}
		for ; counted < t; counted++ {
			waiting += schedule.Rate(counted)
		}
		return uint64(math.Float32bits(float32(waiting)))
	}
	stopped := d.inRuns(ctx, x, order, steps.Count*steps.Batch, most, steps.Batch, func(s *cuda.Stream, examples source.Examples, from, to int) {
		record.Examples = examples
		address, first := cuda.Send(s, []source.Descent{record}), from/steps.Batch
		if steps.Batch <= oneBlockRows && from%steps.Batch == 0 && to%steps.Batch == 0 {
			s.Launch(cuda.Products, d.module.Kernel("smallSteps"), cuda.Grid{X: 1, Y: 1, Z: 1}, source.DescentThreads,
				address, uint64(first), uint64(to/steps.Batch), waitingAt(first))
			return
		}
		for t := first; t*steps.Batch < to; t++ {
			end := (t + 1) * steps.Batch
			d.queueStep(address, blocks, record.Parts, max(from, t*steps.Batch), min(to, end), end <= to, uint64(t), waitingAt(t))
			if (t-first)%submitSteps == submitSteps-1 {
				_ = s.Submit() // A stream keeps its failure.
			}
		}
	})
	return errors.Join(d.device.named(d.streams[0].Wait()), stopped)
}

// queueStep queues the sum over some of a large step's places, and if they are its last, its end.
func (d *descent) queueStep(record cuda.Pointer, blocks, parts, from, to int, last bool, t, waiting uint64) {
	s, grid := d.streams[0], cuda.Grid{X: blocks, Y: 1, Z: 1}
	tied := d.Penalty.Outer != nil || d.Penalty.Norm != 0
	if last && (tied || parts*d.count <= lastBlockValues) {
		s.Launch(cuda.Products, d.module.Kernel("sumAndMove"), grid, source.DescentThreads, record, uint64(from), uint64(to), waiting, t, d.counter(arrivals))
		return
	}
	s.Launch(cuda.Products, d.module.Kernel("sumBatch"), grid, source.DescentThreads, record, uint64(from), uint64(to), waiting)
	if last {
		s.Launch(cuda.Products, d.module.Kernel("moveAll"), d.device.spread(d.count), source.DescentThreads, record, t, waiting)
	}
}
