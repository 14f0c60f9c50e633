package cpu

import (
	"unsafe"

	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/kernels"
	"gputrain/matrix"
)

// fusedFinishers returns the routines that have a kernel function built in, or nil if there are none.
func fusedFinishers[T matrix.Float](routines *simd.Routines[T], kind kernels.Kind) (fused *simd.Finishers[T]) {
	switch kind {
	case kernels.Linear, kernels.Precomputed:
		fused = &routines.Plain
	case kernels.RBF, kernels.Laplacian:
		fused = &routines.Radial
	case kernels.Exponential:
		fused = &routines.Exponential
	case kernels.Tanimoto:
		fused = &routines.Tanimoto
	}
	if fused == nil || fused.Sum == nil {
		return nil
	}
	return fused
}

// finishers returns the routines that finish a tile. Unless they are fused with the kernel function,
// it applies that to the tile first.
func (w *worker[T]) finishers(t tile[T]) *simd.Finishers[T] {
	switch {
	case w.fused != nil:
		return w.fused
	case w.usesNorms:
		w.interpretWithNorms(t)
	default:
		inPlace := [][]T{t.lines}
		w.interpreter.Run(inPlace, inPlace, len(t.lines))
	}
	return &w.simd.Plain
}

// norms holds the squared norms that go with a worker's present tile, if the kernel uses them.
type norms[T matrix.Float] struct {
	rows, points []T

	// Scratch space for interpretWithNorms:
	rowTile, pointTile []T
	zeros              []T
	numbers            []int32
}

// interpretWithNorms applies a kernel function that uses norms to a tile.
func (w *worker[T]) interpretWithNorms(t tile[T]) {
	n := &w.norms
	if n.zeros == nil {
		n.rowTile, n.pointTile = simd.Aligned[T](nil, tallTile*w.panelSize), simd.Aligned[T](nil, tallTile*w.panelSize)
		n.zeros, n.numbers = simd.Aligned[T](nil, max(tallTile, w.panelSize)), buffer.Sequence(tallTile)
	}
	// A product over no columns is its offsets plus its biases, so it spreads either over a tile.
	zeros := &n.zeros[0]
	w.simd.Dense(&n.rowTile[0], zeros, zeros, t.vectors, zeros, &n.rows[0], &n.numbers[0], t.count, 0)
	w.simd.Dense(&n.pointTile[0], zeros, &n.points[0], t.vectors, zeros, zeros, &n.numbers[0], t.count, 0)
	w.interpreter.Run([][]T{t.lines}, [][]T{t.lines, n.rowTile, n.pointTile}, len(t.lines))

	// The unused places of a panel are zero rows, where the function may have no value.
	for i := 0; i < t.count && len(n.points) < w.panelSize; i++ {
		clear(t.lines[i*w.panelSize:][len(n.points):w.panelSize])
	}
}

// store writes a tile's kernel values to rows of out that are stride apart.
func (w *worker[T]) store(t tile[T], out []T, stride int) {
	_ = out[(t.count-1)*stride+t.vectors*w.simd.Width-1]
	w.finishers(t).Store(&t.lines[0], t.vectors, t.count, unsafe.SliceData(w.norms.rows), unsafe.SliceData(w.norms.points),
		w.interpreter.Uniforms(), &out[0], stride)
}

// sum adds the weighted kernel values of each line of a tile to that line's vector in partial.
func (w *worker[T]) sum(t tile[T], weights, partial []T) {
	w.finishers(t).Sum(&t.lines[0], t.vectors, t.count, unsafe.SliceData(w.norms.rows), unsafe.SliceData(w.norms.points),
		w.interpreter.Uniforms(), &weights[0], &partial[0])
}
