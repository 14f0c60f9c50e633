package cpu

import (
	"context"
	"unsafe"

	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/simd"
	"gputrain/kernels"
	"gputrain/matrix"
)

// outputsPerTask is how many sums of one panel a thread takes at once.
const outputsPerTask = 256 * shortTile

// narrowed is the values of sparse weights in the element type.
type narrowed[T matrix.Float] struct {
	weights *matrix.Matrix
	values  []T
}

func (e *engine[T]) valuesOf(weights *matrix.Matrix) []T {
	doubles := weights.Sparse().Values
	if values, same := any(doubles).([]T); same {
		return values
	}
	kept := e.narrowed.Load()
	if kept == nil || kept.weights != weights {
		kept = &narrowed[T]{weights, hugepage.Make[T](len(doubles))}
		for k, value := range doubles {
			kept.values[k] = T(value)
		}
		e.narrowed.Store(kept)
	}
	return kept.values
}

// expandByOutput is expand for more outputs than rows, as with the class pairs of hundreds of classes. A
// thread keeps all kernel values of one panel, and finishes each sum at once. Its memory so follows the rows,
// and not the outputs.
func (e *engine[T]) expandByOutput(ctx context.Context, kernel kernels.Kernel, queries, weights *matrix.Matrix, out []float64) error {
	n, outputs := e.space.Rows.Rows(), weights.Rows()
	sparse, values := weights.Sparse(), e.valuesOf(weights)
	numbers, zeros := buffer.Sequence(max(n, queries.Rows(), shortTile)), simd.Aligned[T](nil, tallTile)

	return e.pool.For(ctx, queries.Rows(), e.panelSize, func(from, to int) {
		p := e.spare.get()
		defer e.spare.put(p)
		p.packed.Pack(e.space, queries, numbers[from:to])
		e, points := e.forQueries(&p.packed)
		w := e.worker(kernel)
		defer w.release()
		e.lay(p, points, numbers[:to-from])
		w.expansion.values = simd.Aligned(w.expansion.values, max(1, n)*e.panelSize)
		kernelValues := w.expansion.values
		for first := 0; first < n && ctx.Err() == nil; first += tallTile {
			w.eachTile(p, numbers[first:min(n, first+tallTile)], tallTile, func(t tile[T]) {
				w.store(t, kernelValues[first*e.panelSize:], e.panelSize)
			})
		}

		// A batch of so many scores may be a single panel, so its outputs are shared among the threads too.
		e.pool.Do(outputs, outputsPerTask, func(first, end int) {
			lines := simd.Aligned[T](nil, shortTile*e.panelSize)
			for ; first < end && ctx.Err() == nil; first += shortTile {
				count := min(shortTile, end-first)
				e.simd.Sparse(&lines[0], &kernelValues[0], &zeros[0], e.vectors(p, 0), unsafe.SliceData(values), &zeros[0],
					&numbers[0], count, unsafe.SliceData(sparse.Index), &sparse.Start[first], &sparse.Start[first+1])
				for q := range to - from {
					results := out[(from+q)*outputs+first:][:count]
					for k := range results {
						results[k] = float64(lines[k*e.panelSize+q])
					}
				}
			}
		})
	})
}
