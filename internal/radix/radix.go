// Package radix sorts long lists of numbers several times faster than comparisons do.
package radix

import (
	"math"
	"slices"
)

const (
	digitBits = 11
	// Below shortList values, clearing the counts costs more than comparing.
	shortList = 1024
)

// Sort puts values, none of which is NaN, in rising order.
func Sort(values []float64) {
	if len(values) < shortList || slices.IsSorted(values) {
		slices.Sort(values)
		return
	}
	from, to := values, make([]float64, len(values))
	for shift := 0; shift < 64; shift += digitBits { // The passes are even in number, so the last one fills values.
		var places [1 << digitBits]int
		for _, value := range from {
			places[digit(value, shift)]++
		}
		start := 0
		for d, count := range places[:] {
			places[d], start = start, start+count
		}
		for _, value := range from {
			place := &places[digit(value, shift)]
			to[*place] = value
			*place++
		}
		from, to = to, from
	}
}

// digit returns some bits of an integer that rises with the value: its own bits, with the sign flipped, and
// for a negative value all the others too.
func digit(value float64, shift int) uint64 {
	bits := math.Float64bits(value)
	key := bits ^ (uint64(int64(bits)>>63) | 1<<63)
	return key >> (shift & 63) & (1<<digitBits - 1)
}
