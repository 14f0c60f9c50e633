package cpu

import (
	"cmp"
	"math"
	"unsafe"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/kernels"
)

// The time of a word of 32 indicators, and of a sparse row's entry, in dense multiply-adds.
const (
	wordCost   = 2
	sparseCost = 2.5
)

// findBits returns the grid of rows of indicators, or nil: each column has one value besides 0, and all
// those have one size. The distance of two rows then counts the bits in which they differ, and their product
// those that they share.
func findBits(space *backend.Space, routines *simd.Routines[float32]) *grid {
	packed, words, cost := space.Singles, (space.Columns+31)/32, space.EntryCost()
	if !space.Dense {
		cost *= sparseCost
	}
	if routines.Bits == nil || float64(wordCost*words) >= cost {
		return nil
	}
	entries := func(packed *backend.Points[float32], i int, every []int32) ([]int32, []float32) {
		if space.Dense {
			return every, packed.Values[i*space.Columns:][:space.Columns]
		}
		return packed.Index[packed.Start[i]:packed.Start[i+1]], packed.Values[packed.Start[i]:packed.Start[i+1]]
	}

	every, levels, size := buffer.Sequence(space.Columns), make([]float32, space.Columns), 0.0
	for i := range packed.Count {
		columns, values := entries(packed, i, every)
		for k, v := range values {
			if v != 0 && v != levels[columns[k]] {
				thirdValue, otherSize := levels[columns[k]] != 0, size != 0 && math.Abs(float64(v)) != size
				if thirdValue || otherSize {
					return nil
				}
				levels[columns[k]], size = v, math.Abs(float64(v))
			}
		}
	}
	size = cmp.Or(size, 1)
	encode := func(points, packed *backend.Points[float32], i int) bool {
		bits := unsafe.Slice((*uint32)(unsafe.Pointer(&points.Values[i*words])), words)
		columns, values := entries(packed, i, every)
		for k, v := range values {
			if column := uint32(columns[k]); v != 0 {
				if v != levels[column] {
					return false
				}
				bits[column/32] |= 1 << (column % 32)
			}
		}
		points.SquaredNorm[i] = float32(float64(packed.SquaredNorm[i]) / (size * size))
		return true
	}
	g := &grid{words: words, cost: float64(wordCost * words), unit: size * size / 2, encode: encode, product: routines.Bits}
	switch space.Kernel.Kind {
	case kernels.Laplacian:
		g.unit = size / 2
	case kernels.Tanimoto: // It is the same in any unit.
		g.product = routines.SharedBits
	}
	return g
}
