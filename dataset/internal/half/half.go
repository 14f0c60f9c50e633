// Package half widens IEEE 754 half-precision numbers.
package half

import "math"

// Value returns the number that the 16 bits encode.
func Value(bits uint16) float64 {
	sign, magnitude := uint64(bits>>15)<<63, uint64(bits&0x7fff)
	switch {
	case magnitude >= 0x7c00: // infinity or NaN
		return math.Float64frombits(sign | 0x7ff<<52 | magnitude<<42)
	case magnitude < 0x400: // subnormal
		return math.Float64frombits(sign | math.Float64bits(float64(magnitude)*0x1p-24))
	}
	return math.Float64frombits(sign | (magnitude+(1023-15)<<10)<<42)
}
