//go:build gpu

package gpu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/branchless"
)

// landmarkDescent implements backend.LandmarkDescent. Every call leaves its stream idle.
type landmarkDescent struct {
	*backend.Objective
	landmarks *landmarks
	device    *device
	module    *cuda.Module
	stream    *cuda.Stream
	launches  launchBatch
	count     int // of the weights

	record   source.LandmarkDescent // as a step has it, without the rows
	measured source.Model
	losses   cuda.Pointer
	pieces   int // queued since the last wait

	memory, pieceMemory, matrixMemory []cuda.Memory
	anchors                           cuda.Memory
}

func (l *landmarks) NewDescent(_ context.Context, o *backend.Objective) (backend.LandmarkDescent, error) {
	device, outputs, stride := l.device, o.AllOutputs(), source.OutputStride(o.AllOutputs())
	if stride*o.Columns > maxSide {
		return nil, device.named(fmt.Errorf("the model has more than %d weights", maxSide))
	}
	code, constants := source.LandmarkDescents(o, l.points.Doubles)
	module, err := device.module(code)
	if err != nil {
		return nil, device.named(err)
	}
	s := device.cuda.Stream()
	d := &landmarkDescent{
		Objective: o, landmarks: l, device: device, module: module, stream: s,
		launches: launchBatch{gram: l.gram, stream: s}, count: outputs * o.Columns,
	}
	doubles := func(n int) cuda.Pointer { return device.zeros(s, &d.memory, cuda.SizeOf[float64](n)) }
	model := func() source.Model {
		return source.Model{Weights: doubles(d.count), Narrowed: device.zeros(s, &d.memory, stride*o.Columns*l.points.size)}
	}
	blocks := 2 * device.cuda.Multiprocessors
	d.record = source.LandmarkDescent{
		Descent: source.Descent{
			Columns: o.Columns, Outputs: o.Outputs, Models: len(o.Lambdas), Stride: stride, Epsilon: o.Epsilon,
			Constants: doubles(len(constants)), Tiles: device.zeros(s, &d.memory, cuda.SizeOf[float32](blocks*source.TileRows*outputs)),
		},
		Model: model(), Drift: doubles(d.count), Sum: doubles(d.count), Gradient: doubles(d.count),
		Direction: doubles(d.count), Halfway: doubles(d.count),
		Intercepts: doubles(blocks * outputs), Blocks: blocks, Lambdas: doubles(len(o.Lambdas)),
	}
	d.measured, d.losses = model(), doubles(blocks*source.TileRows*len(o.Lambdas))
	d.set(d.record.Descent.Constants, constants, len(constants))
	d.set(d.record.Lambdas, o.Lambdas, len(o.Lambdas))
	if s.Err() == nil {
		s.Fail(module.Load())
	}
	if err := d.wait(); err != nil {
		_ = d.Close() // The first failure is the one to report.
		return nil, err
	}
	return d, nil
}

func (d *landmarkDescent) wait() error {
	d.pieces = 0
	return d.device.named(d.launches.wait())
}

func (d *landmarkDescent) launch(kernel string, grid cuda.Grid, arguments ...uint64) {
	d.stream.Launch(cuda.Products, d.module.Kernel(kernel), grid, source.DescentThreads, arguments...)
}

// warpGrid returns the grid that has a warp for each of so many rows, so many times.
func warpGrid(times, rows int) cuda.Grid {
	return cuda.Grid{X: times, Y: divideUp(rows, source.DescentThreads/32), Z: 1}
}

// set queues the upload of count values. Nil stands for zeros.
func (d *landmarkDescent) set(to cuda.Pointer, values []float64, count int) {
	host, from := cuda.Reserve[float64](&d.stream.Inbox, count)
	copyPadded(host, values)
	d.device.launchMoves(d.stream, source.Move{To: to, From: from, Count: count, Words: 2})
}

func (d *landmarkDescent) setModel(m source.Model, weights []float64) {
	d.set(m.Weights, weights, d.count)
	if d.landmarks.points.Doubles {
		d.set(m.Narrowed, weights, d.count)
		return
	}
	d.device.launchMoves(d.stream, source.Move{To: m.Narrowed, From: sendSingles(d.stream, weights, d.count), Count: d.count, Words: 1})
}

// take queues the move of count sums of parts to the host.
func (d *landmarkDescent) take(parts cuda.Pointer, count, partCount int) []float64 {
	return d.device.takeParts(d.stream, d.module, parts, count, partCount, 0)
}

func (d *landmarkDescent) Start(weights, drift, _ []float64) error {
	d.setModel(d.record.Model, weights)
	d.set(d.record.Drift, drift, d.count)
	d.stream.Clear(cuda.Transfers, d.record.Sum, cuda.SizeOf[float64](d.count))
	return d.wait()
}

func (d *landmarkDescent) Read(weights, sum []float64) error {
	d.stream.Outbox.Reset()
	last, added := d.device.fetch(d.stream, d.record.Model.Weights, d.count), d.take(d.record.Sum, d.count, 1)
	if err := d.wait(); err != nil {
		return err
	}
	copy(weights, last)
	floats.Add(sum, added)
	return nil
}

func (d *landmarkDescent) Precondition(ctx context.Context, p *backend.Preconditioner) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s, size, factors := d.stream, d.Columns, len(p.Factors)
	s.Retire(d.matrixMemory...)
	d.matrixMemory = nil
	if err := d.wait(); err != nil {
		return err
	}
	inverses := array{&d.record.Inverses, factors * size, cuda.SizeOf[float64](size), func(first int, items []byte) {
		for row, to := first, cuda.View[float64](items); len(to) > 0; row, to = row+1, to[size:] {
			copy(to[:size], p.Factors[row/size][row%size*size:])
		}
	}}
	// The former matrices are gone, so a cancellation from here on would not leave the descent in order.
	memory, err := d.device.write(context.WithoutCancel(ctx), []array{plainArray(&d.record.Penalty, p.Penalty), inverses}, d.device.cuda.Allocate)
	s.Fail(err)
	d.matrixMemory, d.record.Factors = memory, factors
	d.launch("mirrorTriangles", warpGrid(1, size), d.record.Penalty, uint64(size), 0)
	d.launch("invertFactors", warpGrid(factors, size), d.record.Inverses, uint64(size))
	d.launch("mirrorTriangles", warpGrid(factors, size), d.record.Inverses, uint64(size), 1)
	return d.wait()
}

func (d *landmarkDescent) Measure(ctx context.Context, rows backend.Held, m *backend.Measure) error {
	h, models := rows.(*heldPoints), len(d.Lambdas)
	count := h.examples.Rows
	if m.Anchor {
		d.device.makeRoomForAnchors(d.stream, &d.anchors, count*d.AllOutputs())
	}
	record := d.beginPass(h, backend.Order{Sampling: backend.Cyclic}, count)
	record.Model, record.Descent.Losses = d.measured, d.losses
	record.Descent.KeepAnchors, record.Descent.WantGradient = m.Anchor, m.Gradient != nil
	d.setModel(d.measured, m.Weights)
	_, stopped := d.queuePlaces(ctx, h, record, 0, count)

	// Taking the losses clears them, so that is done after a cancellation too.
	d.stream.Outbox.Reset()
	losses := d.take(d.losses, source.TileRows*models, record.Blocks)
	var gradient, intercepts []float64
	if m.Gradient != nil {
		gradient, intercepts = d.take(record.Gradient, d.count, 1), d.take(record.Intercepts, d.AllOutputs(), record.Blocks)
	}
	if err := errors.Join(d.wait(), stopped); err != nil {
		return err
	}
	for i, loss := range losses {
		m.Losses[i%models] += loss
	}
	floats.Add(m.Gradient, gradient)
	for output, sum := range intercepts {
		m.Gradient[(output+1)*d.Columns-1] += sum
	}
	return nil
}

func (d *landmarkDescent) Step(ctx context.Context, rows backend.Held, steps *backend.Steps) error {
	h, grid := rows.(*heldPoints), warpGrid(d.AllOutputs(), d.Columns)
	record := d.beginPass(h, steps.Order, steps.Batch)
	record.Descent.Batch, record.Descent.Anchored, record.Descent.WantGradient = steps.Batch, steps.Anchored, true
	for t := 0; t < steps.Count && d.stream.Err() == nil; t++ {
		address, stopped := d.queuePlaces(ctx, h, record, t*steps.Batch, (t+1)*steps.Batch)
		if stopped != nil {
			return errors.Join(d.wait(), stopped)
		}
		d.launch("findDirection", grid, address)
		d.launch("solveHalfway", grid, address)
		d.launch("moveLandmarkWeights", grid, address, math.Float64bits(steps.Schedule.Rate(t)), uint64(branchless.Count(t >= steps.AverageFrom)))
	}
	return d.wait()
}

func (d *landmarkDescent) Close() error {
	d.stream.Retire(slices.Concat(d.memory, d.pieceMemory, d.matrixMemory, []cuda.Memory{d.anchors})...)
	return d.device.named(d.stream.Release())
}
