package simd

import (
	"math"
	"unsafe"

	"gputrain/graph"
	"gputrain/matrix"
)

// portableElementwise returns a primitive's loop. Those that the RBF kernel uses have loops of their own.
func portableElementwise[T matrix.Float](op graph.Op) func(out, a, b *T, n int) {
	return func(out, a, b *T, n int) {
		results, x, y := unsafe.Slice(out, n), unsafe.Slice(a, n), unsafe.Slice(b, n)
		switch {
		case op == graph.Mul:
			for i := range results {
				results[i] = x[i] * y[i]
			}
		case op == graph.Exp && unsafe.Sizeof(*out) == 4:
			for i := range results {
				results[i] = T(singleExp(float64(x[i])))
			}
		default:
			for i := range results {
				results[i] = T(op.Apply(float64(x[i]), float64(y[i])))
			}
		}
	}
}

// fractionalPowers holds 2^(k/256), as bits.
var fractionalPowers = func() (powers [256]uint64) {
	for k := range powers {
		powers[k] = math.Float64bits(math.Exp2(float64(k) / 256))
	}
	return powers
}()

// singleExp is eˣ to float32's accuracy: 2^(n/256) from a table, times a quadratic in the rest.
func singleExp(x float64) float64 {
	const snap = 3 << 51 // Adding this leaves the nearest whole number in the low bits.
	if x < -70 {         // Subnormal numbers, here or after a weight, would be slow.
		return 0
	} else if x > 100 {
		x = 100 // still past float32's range
	}
	snapped := float64(x*(256/math.Ln2)) + snap
	n, rest := math.Float64bits(snapped), x-(snapped-snap)*(math.Ln2/256)
	return math.Float64frombits(fractionalPowers[n&255]+n>>8<<52) * (1 + rest + rest*rest/2)
}
