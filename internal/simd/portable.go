package simd

import (
	"math"
	"unsafe"

	"gputrain/graph"
	"gputrain/matrix"
)

const (
	portableWidth = 4
	portableLanes = PanelVectors * portableWidth
)

// portable returns the routines in plain Go. It has only the Plain finishers: an Interpreter stands in for the others.
func portable[T matrix.Float]() *Routines[T] {
	r := &Routines[T]{
		Width: portableWidth,
		Dense: dense[T], Distances: distances[T], Sparse: sparse[T],
		Manhattan: manhattan[T], Minima: minima[T], Overlaps: overlaps[T], Above: above[T],
		Plain: Finishers[T]{Store: store[T], Sum: sum[T]}, Total: total[T],
		Descent:   portableDescent(),
		Transpose: transpose[T], Widen: widen[T], Combine: combine[T], Dots: dots[T], Step: step[T], Partner: partner[T],
	}
	for op := graph.Add; op < graph.Ops; op++ {
		r.Elementwise[op] = portableElementwise[T](op)
	}
	return r
}

// at returns the address of p[i].
func at[T any](p *T, i int) *T { return (*T)(unsafe.Add(unsafe.Pointer(p), i*int(unsafe.Sizeof(*p)))) }

// vector returns vector v of line i of a panel or a tile.
func vector[T any](lines *T, i, v int) *[portableWidth]T {
	return (*[portableWidth]T)(unsafe.Pointer(at(lines, i*portableLanes+v*portableWidth)))
}

func setVector[T matrix.Float](out, bias *[portableWidth]T, offset, a, b, c, d T) {
	out[0], out[1], out[2], out[3] = bias[0]+offset+a, bias[1]+offset+b, bias[2]+offset+c, bias[3]+offset+d
}

// dense takes two rows at a time, since eight sums hide the latency of their additions.
func dense[T matrix.Float](tile, panel, bias *T, vectors int, values, offsets *T, rows *int32, count, columns int) {
	for i := 0; i < count; i += 2 {
		j := min(i+1, count-1)
		upper, lower := int(*at(rows, i)), int(*at(rows, j))
		xs, ys := unsafe.Slice(at(values, upper*columns), columns), unsafe.Slice(at(values, lower*columns), columns)
		for v := range vectors {
			var a, b, c, d, e, f, g, h T
			for k, x := range xs {
				y, z := ys[k], vector(panel, k, v)
				a, e = a+x*z[0], e+y*z[0]
				b, f = b+x*z[1], f+y*z[1]
				c, g = c+x*z[2], g+y*z[2]
				d, h = d+x*z[3], h+y*z[3]
			}
			setVector(vector(tile, i, v), vector(bias, 0, v), *at(offsets, upper), a, b, c, d)
			setVector(vector(tile, j, v), vector(bias, 0, v), *at(offsets, lower), e, f, g, h)
		}
	}
}

func distances[T matrix.Float](tile, panel, bias *T, vectors int, values, offsets *T, rows *int32, count, columns int) {
	for i, row := range unsafe.Slice(rows, count) {
		for v := range vectors {
			var a, b, c, d T
			for k, x := range unsafe.Slice(at(values, int(row)*columns), columns) {
				z := vector(panel, k, v)
				a, b, c, d = a+(x-z[0])*(x-z[0]), b+(x-z[1])*(x-z[1]), c+(x-z[2])*(x-z[2]), d+(x-z[3])*(x-z[3])
			}
			setVector(vector(tile, i, v), vector(bias, 0, v), *at(offsets, int(row)), -a/2, -b/2, -c/2, -d/2)
		}
	}
}

func sparse[T matrix.Float](tile, panel, bias *T, vectors int, values, offsets *T, rows *int32, count int, index *int32, start, end *int) {
	for i, row := range unsafe.Slice(rows, count) {
		from, to := *at(start, int(row)), *at(end, int(row))
		for v := range vectors {
			var a, b, c, d T
			for k := from; k < to; k++ {
				x, z := *at(values, k), vector(panel, int(*at(index, k)), v)
				a, b, c, d = a+x*z[0], b+x*z[1], c+x*z[2], d+x*z[3]
			}
			setVector(vector(tile, i, v), vector(bias, 0, v), *at(offsets, int(row)), a, b, c, d)
		}
	}
}

func above[T matrix.Float](masks *uint64, tile *T, vectors int, offsets *T, rows *int32, count int, share T) {
	for i, row := range unsafe.Slice(rows, count) {
		bound, mask := share**at(offsets, int(row)), uint64(0)
		for j, value := range unsafe.Slice(at(tile, i*portableLanes), vectors*portableWidth) {
			if value > bound {
				mask |= 1 << j
			}
		}
		*at(masks, i) = mask
	}
}

func store[T matrix.Float](tile *T, vectors, count int, _, _, _, out *T, stride int) {
	n := vectors * portableWidth
	for i := range count {
		copy(unsafe.Slice(at(out, i*stride), n), unsafe.Slice(at(tile, i*portableLanes), n))
	}
}

func sum[T matrix.Float](tile *T, vectors, count int, _, _, _, weights, partial *T) {
	for i := range count {
		sums := vector(at(partial, i*portableWidth), 0, 0)
		a, b, c, d := sums[0], sums[1], sums[2], sums[3]
		for v := range vectors {
			w, k := vector(weights, 0, v), vector(tile, i, v)
			a, b, c, d = a+w[0]*k[0], b+w[1]*k[1], c+w[2]*k[2], d+w[3]*k[3]
		}
		sums[0], sums[1], sums[2], sums[3] = a, b, c, d
	}
}

func total[T matrix.Float](out *float64, partial *T, count int) {
	sums, elements := unsafe.Slice(out, count), unsafe.Slice(partial, count*portableWidth)
	for i, v := range elements {
		sums[i/portableWidth] += float64(v)
	}
	clear(elements)
}

func transpose[T matrix.Float](to, from **T, toFirst, fromFirst int) {
	for i, row := range unsafe.Slice(to, portableWidth) {
		for j, column := range unsafe.Slice(from, portableWidth) {
			*at(row, toFirst+j) = *at(column, fromFirst+i)
		}
	}
}

func widen[T matrix.Float](out *float64, values *T, n int) {
	sums := unsafe.Slice(out, n)
	for i, v := range unsafe.Slice(values, n) {
		sums[i] += float64(v)
	}
}

func combine[T matrix.Float](out *float64, rows *[CombinedRows]*T, weights *[CombinedRows]T, n int) {
	sums := unsafe.Slice(out, n)
	for j, row := range rows {
		for i, k := range unsafe.Slice(row, n) {
			sums[i] += float64(weights[j] * k)
		}
	}
}

func dots[T matrix.Float](partial *T, rows *[CombinedRows]*T, x *T, n int) {
	for j, row := range rows {
		sums := vector(at(partial, j*portableWidth), 0, 0)
		a, b, c, d := sums[0], sums[1], sums[2], sums[3]
		for v := range n / portableWidth {
			y, z := vector(row, 0, v), vector(x, 0, v)
			a, b, c, d = a+y[0]*z[0], b+y[1]*z[1], c+y[2]*z[2], d+y[3]*z[3]
		}
		sums[0], sums[1], sums[2], sums[3] = a, b, c, d
	}
}

func step[T matrix.Float](gradient, shifts, rowI, rowJ *T, step T, n int) (top T, place int) {
	g, shift, ki, kj := unsafe.Slice(gradient, n), unsafe.Slice(shifts, n), unsafe.Slice(rowI, n), unsafe.Slice(rowJ, n)
	top, place = T(math.Inf(-1)), -1
	for j := range g {
		g[j] -= step * (ki[j] - kj[j])
		if priority := g[j] + shift[j]; priority > top {
			top, place = priority, j
		}
	}
	return top, place
}

func partner[T matrix.Float](gradient, shifts, rowI, diagonal *T, top, diagonalI T, n int) (gap T, place int) {
	shift, ki, kjj := unsafe.Slice(shifts, n), unsafe.Slice(rowI, n), unsafe.Slice(diagonal, n)
	var best T
	place = -1
	for j, g := range unsafe.Slice(gradient, n) {
		if d := top + (shift[j] - g); d > 0 {
			gap = max(gap, d)
			if gain := d * d / max(diagonalI+kjj[j]-2*ki[j], MinCurvature); gain > best {
				best, place = gain, j
			}
		}
	}
	return gap, place
}
