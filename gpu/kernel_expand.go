//go:build gpu

package gpu

import (
	"context"
	"errors"
	"sync/atomic"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/matrix"
)

// expansion is one call of Expand. A few streams take batches of queries in turn, so that packing
// and copies overlap products.
type expansion struct {
	gram    *gram
	points  *points
	kernel  kernels.Kernel
	queries *matrix.Matrix
	out     []float64

	// The non-zero weights, by output. Their rows and values are in memory too.
	weights       matrix.CSR
	scales        []float64
	memory        cuda.Memory
	list, narrows cuda.Pointer

	// If outputs share many rows, or leave their tiles mostly empty, a batch's kernel values are stored
	// once and then summed for each. That takes the list of every row.
	everyRow []int32
	batch    int
	next     atomic.Int64
}

func (g *gram) Expand(ctx context.Context, arithmetic backend.Arithmetic, queries, weights *matrix.Matrix, out []float64) (err error) {
	defer func() { err = g.device.named(err) }()
	if queries.Rows() == 0 || weights.Rows() == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	e := &expansion{gram: g, kernel: arithmetic.Kernel, queries: queries, out: out}
	e.points, err = g.pointsFor(ctx, arithmetic.Precision)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.device.cuda.Free(e.memory)) }()
	if err := e.uploadWeights(ctx, weights); err != nil {
		return err
	}
	e.chooseBatch()
	if _, err := g.pointsFor(ctx, arithmetic.Precision, e.weights.Index, e.everyRow); err != nil {
		return err
	}

	const mostStreams = 4
	streams := min(mostStreams, g.device.pool.Threads(), divideUp(queries.Rows(), e.batch))
	return g.device.cuda.OnStreams(ctx, streams, func(ctx context.Context, s *cuda.Stream) {
		if e.points.Doubles {
			expandBatches[float64](ctx, e, s)
		} else {
			expandBatches[float32](ctx, e, s)
		}
	})
}

func (e *expansion) uploadWeights(ctx context.Context, weights *matrix.Matrix) (err error) {
	w, p, d := &e.weights, e.points, e.gram.device.cuda
	var scratch []float64
	w.Start = append(w.Start, 0)
	for output := range weights.Rows() {
		rows, values := weights.Row(output, &scratch)
		for i, value := range values {
			if value != 0 {
				w.Index, w.Values = append(w.Index, rows[i]), append(w.Values, value)
			}
		}
		w.Start = append(w.Start, len(w.Index))
	}

	split := len(w.Values) * p.size
	image := make([]byte, split+cuda.SizeOf[int32](len(w.Index)))
	copy(cuda.View[int32](image[split:]), w.Index)
	for output := range weights.Rows() {
		_, values := w.Row(output)
		e.scales = append(e.scales, p.narrow(image[w.Start[output]*p.size:split], values))
	}
	e.memory, err = d.Allocate(len(image))
	if err != nil {
		return err
	}
	e.narrows, e.list = e.memory.Address, e.memory.Address+cuda.Pointer(split)
	return d.Write(ctx, e.memory, len(image), 1, func(first int, items []byte) { copy(items, image[first:]) })
}

func (e *expansion) chooseBatch() {
	const mostBytes = 8 << 20 // that cross the bus either way
	g, p, outputs := e.gram, e.points, len(e.scales)
	queryBytes := g.stride * p.size
	if p.Sparse {
		queryBytes = (p.size + 4) * (4 + e.queries.Stored()/e.queries.Rows())
	}
	e.batch = min(mostBytes, g.scratch/2) / max(queryBytes, cuda.SizeOf[float64](outputs))
	tiles := 0
	for output := range outputs {
		tiles += divideUp(e.weights.Start[output+1]-e.weights.Start[output], p.tile)
	}
	if n := p.rows.Count; 2*tiles > 3*divideUp(n, p.tile) && !g.space.Table {
		e.everyRow, e.batch = buffer.Sequence(n), min(e.batch, 2*g.scratch/(n*p.size))
	}
	e.batch = max(1, e.batch)
	if e.batch > p.tile {
		e.batch -= e.batch % p.tile
	}
	e.batch = min(e.batch, e.queries.Rows())
}

// expandBatches works on one stream until no batch is left.
func expandBatches[T matrix.Float](ctx context.Context, e *expansion, s *cuda.Stream) {
	g := e.gram
	launches := &launchBatch{gram: g, stream: s}
	var table cuda.Memory
	if e.everyRow != nil {
		var err error
		table, err = g.device.cuda.Allocate(len(e.everyRow) * e.batch * e.points.size)
		s.Fail(err)
	}

	defer s.Retire(table)

	var packed backend.Points[T]
	var numbers []int32
	for s.Fail(ctx.Err()); s.Err() == nil; s.Fail(ctx.Err()) {
		first := int(e.next.Add(int64(e.batch))) - e.batch
		numbers = numbers[:0]
		for query := first; query < min(first+e.batch, e.queries.Rows()); query++ {
			numbers = append(numbers, int32(query))
		}
		if len(numbers) == 0 {
			break
		}
		packed.Pack(g.space, e.queries, numbers)
		queries := source.Rows{Count: packed.Count}
		for _, a := range queryArrays(g, e.points, &packed, &queries) {
			var items []byte
			items, *a.address = cuda.Reserve[byte](&s.Inbox, a.count*a.itemSize)
			a.fill(0, items)
		}
		e.evaluate(ctx, launches, queries, table.Address, e.out[first*len(e.scales):])
	}
}

// evaluate computes the outputs of one batch.
func (e *expansion) evaluate(ctx context.Context, launches *launchBatch, queries source.Rows, table cuda.Pointer, out []float64) {
	g, p, n, outputs := e.gram, e.points, queries.Count, len(e.scales)
	if table != 0 {
		t := g.newTask(p, e.kernel, queries, e.everyRow, 0)
		t.Out, t.OutStride = table, n
		launches.add(ctx, t)
		launches.flush()
	}
	launches.stream.Outbox.Reset()
	sums, total := cuda.Reserve[float64](&launches.stream.Outbox, outputs*n)
	for output, scale := range e.scales {
		rows, _ := e.weights.Row(output)
		start := e.weights.Start[output]
		t, add := g.newTask(p, e.kernel, queries, rows, cuda.Advance[int32](e.list, start)), launches.add
		if table != 0 {
			t, add = tableTask(p, table, n, 0, n, t.Sources), launches.addUncounted
		}
		t.Weights, t.Scale, t.Total = p.advance(e.narrows, start), scale, cuda.Advance[float64](total, output*n)
		add(ctx, t)
	}
	if launches.wait() != nil {
		return
	}
	for output := range outputs {
		if e.weights.Start[output] == e.weights.Start[output+1] {
			clear(sums[output*n:][:n])
		}
	}
	const line = 8 // queries whose sums share a cache line
	for first := 0; first < n; first += line {
		for output := range outputs {
			for query := first; query < min(n, first+line); query++ {
				out[query*outputs+output] = sums[output*n+query]
			}
		}
	}
}
