package cpu

import (
	"context"

	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/kernels"
	"gputrain/matrix"
)

// stripe holds the weights of tallTile consecutive rows of the space, as sparse rows: one for each
// output that uses any of them.
type stripe[T matrix.Float] struct {
	outputs []int32
	start   []int
	index   []int32 // from the stripe's first row
	values  []T
}

// striped is a matrix of weights as stripes. A model passes the same one with every batch of queries.
type striped[T matrix.Float] struct {
	weights *matrix.Matrix
	stripes []stripe[T]
}

func stripes[T matrix.Float](weights *matrix.Matrix, rows int) []stripe[T] {
	all := make([]stripe[T], (rows+tallTile-1)/tallTile)
	// The first pass sizes the lists, and the second fills them.
	sizes := make([]struct{ outputs, terms int }, len(all))
	eachRun(weights, func(stripe int, _ int32, rows []int32, _ []float64) {
		sizes[stripe].outputs++
		sizes[stripe].terms += len(rows)
	})
	for i, size := range sizes {
		all[i] = stripe[T]{
			outputs: make([]int32, 0, size.outputs), start: make([]int, 1, size.outputs+1),
			index: make([]int32, 0, size.terms), values: make([]T, 0, size.terms),
		}
	}
	eachRun(weights, func(stripe int, output int32, rows []int32, values []float64) {
		s := &all[stripe]
		index, narrowed := s.index, s.values
		for k, row := range rows {
			if values[k] != 0 {
				index, narrowed = append(index, row-int32(stripe*tallTile)), append(narrowed, T(values[k]))
			}
		}
		if len(index) > len(s.index) {
			s.outputs, s.start, s.index, s.values = append(s.outputs, output), append(s.start, len(index)), index, narrowed
		}
	})
	return all
}

// eachRun visits the weights that each output has in each stripe.
func eachRun(weights *matrix.Matrix, use func(stripe int, output int32, rows []int32, values []float64)) {
	var scratch []float64
	for output := range int32(weights.Rows()) {
		for rows, values := weights.Row(int(output), &scratch); len(rows) > 0; {
			stripe, n := int(rows[0])/tallTile, 1
			for n < len(rows) && int(rows[n]) < (stripe+1)*tallTile {
				n++
			}
			use(stripe, output, rows[:n], values[:n])
			rows, values = rows[n:], values[n:]
		}
	}
}

// expansion is a worker's scratch space for expand.
type expansion[T matrix.Float] struct {
	sums   []float64 // by output, then by query
	lines  []T
	values []T // for expandByOutput: by row of the space, then by query
}

// expand implements backend.Gram's Expand. The queries go into panels, and the space's rows pass
// them. A tile of kernel values then serves as the panel of a second, sparse product with the weights.
func (e *engine[T]) expand(ctx context.Context, kernel kernels.Kernel, queries, weights *matrix.Matrix, out []float64) error {
	n, outputs := e.space.Rows.Rows(), weights.Rows()
	if outputs > n && weights.Sparse() != nil {
		return e.expandByOutput(ctx, kernel, queries, weights, out)
	}
	kept := e.striped.Load()
	if kept == nil || kept.weights != weights {
		kept = &striped[T]{weights, stripes[T](weights, n)}
		e.striped.Store(kept)
	}
	byStripe := kept.stripes
	numbers, zeros := buffer.Sequence(max(n, queries.Rows(), tallTile)), simd.Aligned[T](nil, tallTile)
	grain := e.panelSize * max(1, min(4, queries.Rows()/(2*e.pool.Threads()*e.panelSize), 2048/max(1, outputs)))

	return e.pool.For(ctx, queries.Rows(), grain, func(from, to int) {
		p := e.spare.get()
		defer e.spare.put(p)
		p.packed.Pack(e.space, queries, numbers[from:to])
		e, points := e.forQueries(&p.packed)
		w := e.worker(kernel)
		defer w.release()
		x := &w.expansion
		e.lay(p, points, numbers[:to-from])
		x.sums, x.lines = simd.Aligned(x.sums, outputs*grain), simd.Aligned(x.lines, shortTile*e.panelSize)
		clear(x.sums)

		for i := 0; i < len(byStripe) && ctx.Err() == nil; i++ {
			s := &byStripe[i]
			w.eachTile(p, numbers[i*tallTile:min(n, (i+1)*tallTile)], tallTile, func(t tile[T]) {
				w.store(t, t.lines, e.panelSize)
				for first := 0; first < len(s.outputs); first += shortTile {
					part := s.outputs[first:min(len(s.outputs), first+shortTile)]
					e.simd.Sparse(&x.lines[0], &t.lines[0], &zeros[0], t.vectors, &s.values[0], &zeros[0],
						&numbers[0], len(part), &s.index[0], &s.start[first], &s.start[first+1])
					for k, output := range part {
						e.simd.Widen(&x.sums[int(output)*grain+t.panel*e.panelSize], &x.lines[k*e.panelSize], t.vectors*e.simd.Width)
					}
				}
			})
		}
		for q := range to - from {
			results := out[(from+q)*outputs:][:outputs]
			for output := range results {
				results[output] = x.sums[output*grain+q]
			}
		}
	})
}
