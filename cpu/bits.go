package cpu

import (
	"cmp"
	"math"
	"unsafe"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
	"gputrain/kernels"
)

// sparseCost is the time of a sparse row's entry, in dense multiply-adds.
const sparseCost = 2.5

// indicators describes rows in which each column has one value besides 0, and all those have one size. The distance
// of two rows then counts the columns in which they differ, and their product those that they share.
type indicators struct {
	space  *backend.Space
	every  []int32   // column
	levels []float32 // by column: its value besides 0
	size   float64

	mean    float64 // of the number of non-zeros in a row
	longest int     // the most of them
}

// findBits returns the cheapest grid for rows of indicators, or nil.
func findBits(_ *parallel.Pool, space *backend.Space, routines *simd.Routines[float32]) *grid {
	if routines.Bits == nil {
		return nil
	}
	floatCost := space.EntryCost()
	if !space.Dense {
		floatCost *= sparseCost
	}
	if space.Columns > maxListColumns && routines.BitsCost*float64(space.Columns/32) >= floatCost {
		return nil
	}
	d := findIndicators(space)
	if d == nil {
		return nil
	}
	g := d.asBits(routines)
	if lists := d.asLists(routines); lists != nil && lists.cost < g.cost {
		g = lists
	}
	if g.cost >= floatCost {
		return nil
	}
	g.unit = d.size * d.size / 2
	if space.Kernel.Kind == kernels.Laplacian {
		g.unit = d.size / 2
	}
	return g
}

// findIndicators returns nil unless the space's rows are indicators.
func findIndicators(space *backend.Space) *indicators {
	d := &indicators{space: space, every: buffer.Sequence(space.Columns), levels: make([]float32, space.Columns)}
	for i := range space.Singles.Count {
		columns, values := d.entries(space.Singles, i)
		count := 0
		for k, v := range values {
			if v == 0 {
				continue
			}
			count++
			if v != d.levels[columns[k]] {
				thirdValue, otherSize := d.levels[columns[k]] != 0, d.size != 0 && math.Abs(float64(v)) != d.size
				if thirdValue || otherSize {
					return nil
				}
				d.levels[columns[k]], d.size = v, math.Abs(float64(v))
			}
		}
		d.mean, d.longest = d.mean+float64(count), max(d.longest, count)
	}
	d.size, d.mean = cmp.Or(d.size, 1), d.mean/float64(space.Singles.Count)
	return d
}

func (d *indicators) entries(packed *backend.Points[float32], i int) (columns []int32, values []float32) {
	if d.space.Dense {
		return d.every, packed.Values[i*len(d.every):][:len(d.every)]
	}
	return packed.Index[packed.Start[i]:packed.Start[i+1]], packed.Values[packed.Start[i]:packed.Start[i+1]]
}

// encode sets the squared norm of point i, and visits the non-zero columns of the packed point i. It reports
// whether that holds indicators.
func (d *indicators) encode(points, packed *backend.Points[float32], i int, visit func(column int32)) bool {
	columns, values := d.entries(packed, i)
	for k, v := range values {
		if v != 0 {
			if v != d.levels[columns[k]] {
				return false
			}
			visit(columns[k])
		}
	}
	points.SquaredNorm[i] = float32(float64(packed.SquaredNorm[i]) / (d.size * d.size))
	return true
}

// asBits returns the grid that has a bit for each column.
func (d *indicators) asBits(routines *simd.Routines[float32]) *grid {
	words := (d.space.Columns + 31) / 32
	g := &grid{words: words, cost: routines.BitsCost * float64(words), product: routines.Bits}
	if d.space.Kernel.Kind == kernels.Tanimoto { // It is the same in any unit.
		g.product = routines.SharedBits
	}
	g.encode = func(points, packed *backend.Points[float32], i int) bool {
		bits := unsafe.Slice((*uint32)(unsafe.Pointer(&points.Values[i*words])), words)
		return d.encode(points, packed, i, func(column int32) { bits[column/32] |= 1 << (column % 32) })
	}
	return g
}
