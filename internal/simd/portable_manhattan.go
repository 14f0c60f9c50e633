package simd

import (
	"math"
	"unsafe"

	"gputrain/matrix"
)

func abs[T matrix.Float](x T) T { return T(math.Abs(float64(x))) }

func manhattan[T matrix.Float](tile, panel, bias *T, vectors int, values, offsets *T, rows *int32, count, columns int) {
	for i, row := range unsafe.Slice(rows, count) {
		for v := range vectors {
			var a, b, c, d T
			for k, x := range unsafe.Slice(at(values, int(row)*columns), columns) {
				z := vector(panel, k, v)
				a, b, c, d = a+abs(x-z[0]), b+abs(x-z[1]), c+abs(x-z[2]), d+abs(x-z[3])
			}
			setVector(vector(tile, i, v), vector(bias, 0, v), *at(offsets, int(row)), -a/2, -b/2, -c/2, -d/2)
		}
	}
}

func minima[T matrix.Float](tile, panel, bias *T, vectors int, values, offsets *T, rows *int32, count, columns int) {
	for i, row := range unsafe.Slice(rows, count) {
		for v := range vectors {
			var a, b, c, d T
			for k, x := range unsafe.Slice(at(values, int(row)*columns), columns) {
				z := vector(panel, k, v)
				a, b, c, d = a+min(x, z[0]), b+min(x, z[1]), c+min(x, z[2]), d+min(x, z[3])
			}
			setVector(vector(tile, i, v), vector(bias, 0, v), *at(offsets, int(row)), a, b, c, d)
		}
	}
}

func overlaps[T matrix.Float](tile, panel, bias *T, vectors int, values, offsets *T, rows *int32, count int,
	index *int32, start, end *int,
) {
	for i, row := range unsafe.Slice(rows, count) {
		from, to := *at(start, int(row)), *at(end, int(row))
		for v := range vectors {
			var a, b, c, d T
			for k := from; k < to; k++ {
				x, z := *at(values, k), vector(panel, int(*at(index, k)), v)
				a, b, c, d = a+Overlap(x, z[0]), b+Overlap(x, z[1]), c+Overlap(x, z[2]), d+Overlap(x, z[3])
			}
			setVector(vector(tile, i, v), vector(bias, 0, v), *at(offsets, int(row)), a, b, c, d)
		}
	}
}
