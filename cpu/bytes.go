package cpu

import (
	"math"
	"slices"
	"unsafe"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
	"gputrain/kernels"
)

// The widths of dense rows that are worth holding as bytes, and whose squared distances fit in an int32.
const (
	minByteColumns = 32
	maxByteColumns = math.MaxInt32 / (255 * 255)
)

// The time of a column in the products Bytes and Shorts, in dense multiply-adds.
const (
	byteCost  = 0.25
	shortCost = 0.7
)

// byteGrid describes rows whose values all lie a whole number of steps, from 0 to 255, above their
// column's lowest, as pixels and counts do. Values has perWord of them to an element, and Offset and Outside
// are the int32 terms that the product takes.
type byteGrid struct {
	step    float32
	low     []float32 // by column
	perWord int       // 4 for the product Bytes, or 2 for Shorts
	shift   uint32    // what the product takes from each value of a row
}

// findBytes guesses such a grid from a space's first rows, or returns nil.
func findBytes(pool *parallel.Pool, space *backend.Space, routines *simd.Routines[float32]) *grid {
	columns, values := space.Columns, space.Singles.Values
	if routines.Bytes == nil && routines.Shorts == nil || space.Kernel.Kind.Similarity() != kernels.Euclidean {
		return nil
	}
	if !space.Dense || columns < minByteColumns || columns > maxByteColumns {
		return nil
	}
	// A step is seen most accurately in a value far from its centre.
	smallest, largest := math.Inf(1), 0.0
	sample := values[:min(len(values), 64*columns)]
	for _, v := range sample {
		if size := math.Abs(float64(v)); size > 0 {
			smallest, largest = min(smallest, size), max(largest, size)
		}
	}
	steps := math.Round(largest / smallest)
	if !(steps >= 1 && steps <= 255) {
		return nil
	}
	bytes := &byteGrid{step: float32(largest / steps), low: make([]float32, columns), perWord: 4, shift: routines.ByteShift}
	step := float64(bytes.step)
	g := &grid{cost: byteCost * float64(columns), unit: step * step / 2, encode: bytes.encode, product: routines.Bytes}
	if routines.Bytes == nil {
		g.cost, g.product, bytes.perWord = shortCost*float64(columns), routines.Shorts, 2
	}
	g.words = bytes.words()
	bytes.low = lowest(sample, columns)
	if !g.encode(g.newPoints(1), space.Singles, 0) {
		return nil
	}
	count := space.Singles.Count
	lows := parallel.Map(pool, count, 1+count/pool.Threads(), func(from, to int) []float32 {
		return lowest(values[from*columns:to*columns], columns)
	})
	bytes.low = lowest(slices.Concat(lows...), columns)
	return g
}

// lowest returns each column's least value, or 0 if that is less.
func lowest(values []float32, columns int) []float32 {
	low := make([]float32, columns)
	for row := range slices.Chunk(values, columns) {
		for j, v := range row[:len(low)] {
			if v < low[j] {
				low[j] = v
			}
		}
	}
	return low
}

func (g *byteGrid) words() int { return (len(g.low) + g.perWord - 1) / g.perWord }

func (g *byteGrid) encode(points, packed *backend.Points[float32], i int) bool {
	const (
		rounding = 255 * 3e-7 // in steps: what float32 does to values that were exact
		snap     = 3 << 22    // adding this leaves the nearest whole number in the low bits
	)
	row, spacing := packed.Values[i*len(g.low):][:len(g.low)], 4/g.perWord
	bytes := unsafe.Slice((*uint8)(unsafe.Pointer(&points.Values[i*g.words()])), spacing*len(row))
	perStep, low := 1/g.step, g.low[:len(row)]
	var sum, squares, strays uint32
	for j, v := range row {
		steps := (v - low[j]) * perStep
		snapped := float32(steps + snap)
		whole := math.Float32bits(snapped) - math.Float32bits(snap)
		if miss := steps - (snapped - snap); whole > 255 || miss*miss > rounding*rounding {
			strays++
		}
		bytes[j*spacing], sum, squares = uint8(whole), sum+whole, squares+whole*whole
	}
	bias := 2*g.shift*sum - squares
	points.Offset[i], points.Outside[i] = math.Float32frombits(-squares), math.Float32frombits(bias)
	return strays == 0
}
