//go:build gpu

package gpu

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
)

// descent implements backend.Descent.
type descent struct {
	*backend.Objective
	device *device
	module *cuda.Module
	// Work goes to streams[0]. The other serves rows that are not resident, by turns with it.
	streams [2]*cuda.Stream
	record  source.Descent // the part that does not change
	memory  []cuda.Memory
	anchors cuda.Memory

	count, padded int // weights, without and with the outputs that fill the last group
	blocks, parts int // the most in a launch, and the copies of the gradient
	trend         cuda.Pointer
	counters      cuda.Pointer
	scratchBytes  int
}

// The counters of a descent.
const (
	stepOverflows = iota
	measureOverflows
	arrivals
	unused
	counterCount
)

func (d *descent) counter(which int) cuda.Pointer { return cuda.Advance[int32](d.counters, which) }

func (d *device) NewDescent(_ context.Context, o *backend.Objective) (backend.Descent, error) {
	stride := source.OutputStride(o.AllOutputs())
	if stride*o.Columns > maxSide {
		return nil, d.named(fmt.Errorf("the model has more than %d weights", maxSide))
	}
	module, err := d.module(source.Descents(o))
	if err != nil {
		return nil, d.named(err)
	}
	free, err := d.cuda.Available()
	if err != nil {
		return nil, d.named(err)
	}
	s := &descent{
		Objective: o, device: d, module: module, streams: [2]*cuda.Stream{d.cuda.Stream(), d.cuda.Stream()},
		count: o.AllOutputs() * o.Columns, padded: stride * o.Columns, scratchBytes: min(d.tuning.ScratchBytes, free/16),
	}
	// Dense blocks need a part each. Sparse ones share a few, only to meet less at common columns.
	const blocksAtOnce, sparseParts, sparseBytes = 2, 16, 1 << 20
	s.blocks = blocksAtOnce * d.cuda.Multiprocessors
	if o.Sparse {
		s.parts = max(1, min(sparseParts, sparseBytes/cuda.SizeOf[float64](s.count)))
	} else {
		s.blocks = max(1, min(s.blocks, s.scratchBytes/cuda.SizeOf[float64](s.count)))
		s.parts = s.blocks
	}

	stream := s.streams[0]
	floats := func(n int) cuda.Pointer { return d.zeros(stream, &s.memory, 4*n) }
	doubles := func(n int) cuda.Pointer { return d.zeros(stream, &s.memory, 8*n) }
	s.record = source.Descent{
		Columns: o.Columns, Outputs: o.Outputs, Models: len(o.Lambdas), Stride: stride, Penalised: len(o.Units),
		Epsilon: o.Epsilon, Decay: o.Penalty.Decay, Absolute: o.Penalty.Absolute, Norm: o.Penalty.Norm,
		Lambdas: floats(len(o.Lambdas)), Units: floats(o.Columns), Weights: floats(s.padded), Drift: floats(s.count), Sum: doubles(s.count),
		Gradient: doubles(s.parts * s.count), Losses: doubles(s.blocks * source.TileRows * len(o.Lambdas)), OuterSlopes: floats(stride),
	}
	if stride > source.SharedOutputs {
		s.record.Tiles = floats(s.blocks * source.TileRows * stride)
	}
	s.counters = floats(counterCount)
	if o.Sparse {
		s.trend = floats(s.padded)
	}
	s.set(s.record.Lambdas, o.Lambdas)
	s.set(s.record.Units, o.Units)
	stream.Fail(module.Load())
	if err := stream.Wait(); err != nil {
		_ = s.Close() // The first failure is the one to report.
		return nil, d.named(err)
	}
	return s, nil
}

// sendSingles puts values into a stream's Inbox as float32, with zeros up to a length.
func sendSingles(s *cuda.Stream, values []float64, length int) cuda.Pointer {
	narrow, address := cuda.Reserve[float32](&s.Inbox, length)
	for i, v := range values {
		narrow[i] = float32(v)
	}
	clear(narrow[len(values):])
	return address
}

// copy queues a copy of so many 4-byte words.
func (d *descent) copy(to, from cuda.Pointer, words int) {
	d.device.launchMoves(d.streams[0], source.Move{To: to, From: from, Count: words, Words: 1})
}

func (d *descent) set(to cuda.Pointer, values []float64) {
	d.copy(to, sendSingles(d.streams[0], values, len(values)), len(values))
}

func (d *descent) Start(weights, drift, trend []float64) error {
	s := d.streams[0]
	d.set(d.record.Weights, weights)
	s.Clear(cuda.Transfers, d.record.Drift, cuda.SizeOf[float32](d.count))
	if drift != nil {
		d.set(d.record.Drift, drift)
	}
	d.record.Trend = 0
	if trend != nil && d.Sparse {
		d.set(d.trend, trend)
		d.record.Trend = d.trend
	}
	s.Clear(cuda.Transfers, d.record.Sum, cuda.SizeOf[float64](d.count))
	s.Clear(cuda.Transfers, d.counter(stepOverflows), 4)
	return d.device.named(s.Wait())
}

// take queues the move of count sums of parts to the host.
func (d *descent) take(parts cuda.Pointer, count, partCount int, quantum float64) []float64 {
	return d.device.takeParts(d.streams[0], d.module, parts, count, partCount, quantum)
}

// takeParts queues the move of count sums of parts to a stream's Outbox. It leaves zeros behind.
func (d *device) takeParts(s *cuda.Stream, module *cuda.Module, parts cuda.Pointer, count, partCount int, quantum float64) []float64 {
	sums, address := cuda.Reserve[float64](&s.Outbox, count)
	s.Launch(cuda.Transfers, module.Kernel("takeParts"), d.spread(count), source.DescentThreads,
		address, parts, uint64(count), uint64(partCount), math.Float64bits(quantum))
	return sums
}

// spread returns the grid for a kernel that adds up the parts of so many sums.
func (d *device) spread(count int) cuda.Grid {
	return cuda.Grid{X: min(divideUp(count*source.Slices, source.DescentThreads), 4*d.cuda.Multiprocessors), Y: 1, Z: 1}
}

// finish waits for the queued work, and returns NaN if a counter shows that a sparse gradient has
// overflowed, and otherwise 0. What was taken holds until the next call.
func (d *descent) finish(overflows int) (poison float64, err error) {
	s := d.streams[0]
	count, address := cuda.Reserve[int32](&s.Outbox, 1)
	d.copy(address, d.counter(overflows), 1)
	err = s.Wait()
	if err == nil && count[0] != 0 {
		poison = math.NaN()
	}
	return poison, d.device.named(err)
}

func (d *descent) Read(weights, sum []float64) error {
	d.streams[0].Outbox.Reset()
	narrow, address := cuda.Reserve[float32](&d.streams[0].Outbox, d.count)
	d.copy(address, d.record.Weights, d.count)
	added := d.take(d.record.Sum, d.count, 1, 0)
	poison, err := d.finish(stepOverflows)
	for i := 0; i < d.count && err == nil; i++ {
		sum[i] = sum[i] + added[i] + poison
		if weights != nil {
			weights[i] = float64(narrow[i]) + poison
		}
	}
	return err
}

func (d *descent) Measure(ctx context.Context, rows backend.Held, m *backend.Measure) error {
	x := rows.(*examples)
	if m.Anchor {
		d.device.makeRoomForAnchors(d.streams[0], &d.anchors, x.Rows*d.AllOutputs())
	}
	record := d.recordFor(x, x.Rows, measureOverflows)
	record.KeepAnchors, record.WantGradient = m.Anchor, m.Gradient != nil
	blocks := min(d.blocks, divideUp(x.Rows, source.TileRows))
	record.Parts = min(d.parts, blocks)
	d.streams[0].Clear(cuda.Transfers, record.Overflow, 4)

	order := backend.Order{Sampling: backend.Cyclic}
	stopped := d.inRuns(ctx, x, order, x.Rows, d.runRows(x, blocks), 1, func(s *cuda.Stream, examples source.Examples, from, to int) {
		record.Examples, record.Weights = examples, sendSingles(s, m.Weights, d.padded)
		s.Launch(cuda.Products, d.module.Kernel("sumRows"), cuda.Grid{X: blocks, Y: 1, Z: 1}, source.DescentThreads,
			cuda.Send(s, []source.Descent{record}), uint64(from), uint64(to))
	})

	// Taking the sums clears them, so that is done after a cancellation too.
	d.streams[0].Outbox.Reset()
	losses := d.take(record.Losses, source.TileRows*len(d.Lambdas), blocks, 0)
	var gradient []float64
	if record.WantGradient {
		gradient = d.take(record.Gradient, d.count, record.Parts, record.Quantum)
	}
	poison, err := d.finish(measureOverflows)
	err = errors.Join(err, stopped)
	if err != nil {
		return err
	}
	for i, loss := range losses {
		m.Losses[i%len(d.Lambdas)] += loss
	}
	for i, g := range gradient {
		m.Gradient[i] += g + poison
	}
	return nil
}

// makeRoomForAnchors makes it for so many values: on the host, if the device is short of memory.
func (d *device) makeRoomForAnchors(s *cuda.Stream, anchors *cuda.Memory, count int) {
	size := cuda.SizeOf[float32](count)
	if size <= anchors.Size || s.Err() != nil {
		return
	}
	s.Retire(*anchors)
	allocate := d.cuda.Allocate
	free, err := d.cuda.Available()
	s.Fail(err)
	if size > free/2 {
		allocate = d.cuda.AllocatePinned
	}
	*anchors, err = allocate(size)
	s.Fail(err)
}

// recordFor returns the record for sums over so many rows at a time.
func (d *descent) recordFor(x *examples, rows, overflows int) source.Descent {
	record := d.record
	record.Anchors, record.Overflow = d.anchors.Address, d.counter(overflows)
	if d.Sparse {
		// A derivative this many times larger than at the start belongs to a descent that has diverged.
		const headroom = 1 << 12
		slope, target := 0.0, x.target
		if d.Outputs > 1 {
			slope, target = 1, 1
		}
		for _, at := range [][2]float64{{0, target}, {0, -target}, {target, -target}, {-target, target}, {target, target}} {
			if s := math.Abs(d.Lowered.Term.Eval(at[0], at[1], d.Epsilon)[1]); s > slope && s < math.MaxFloat32 {
				slope = s
			}
		}
		record.MostQuanta = math.Ldexp(1, 62) / float64(rows)
		// A power of two is exact in float32, as long as it is in range.
		_, exponent := math.Frexp(headroom * slope * x.factor * x.value / record.MostQuanta)
		record.Quantum = math.Ldexp(1, max(exponent, -126))
	}
	return record
}

func (d *descent) Close() error {
	d.streams[1].Retire(d.anchors)
	d.streams[1].Retire(d.memory...)
	return d.device.named(errors.Join(d.streams[0].Release(), d.streams[1].Release()))
}
