package backend

import (
	"math"

	"gputrain/kernels"
	"gputrain/matrix"
)

// NearShare says which two points are a near pair: those whose Euclidean similarity is above this share of
// the Offset of the first. They lie within about a sixteenth of their length of each other.
const NearShare = 1.0 / 256

// exactColumns is the number of dense columns up to which all of the exponential kernel's distances come from
// differences. Narrow rows have many near pairs, and their differences cost little.
const exactColumns = 24

// NeedsDifferences reports whether a device must take the distances of dense points from their differences,
// and not from products and offsets, which lose the digits of a short distance.
func (s *Space) NeedsDifferences(precision Precision) bool {
	kind := s.Kernel.Kind
	return s.Dense && kind.Radial() && (precision == Double || kind == kernels.Exponential && !s.RefinesNearPairs())
}

// RefinesNearPairs reports whether a device that takes distances from products must compute those of near pairs
// again, from differences. The exponential kernel's root would turn an error of 10⁻⁷ near 0 into one of 3·10⁻⁴.
func (s *Space) RefinesNearPairs() bool {
	return s.Kernel.Kind == kernels.Exponential && (!s.Dense || s.Columns > exactColumns)
}

// NearSimilarity returns the Euclidean similarity of point i of x and point j of z, from their differences.
// The points are of a sparse space that RefinesNearPairs.
func NearSimilarity[T matrix.Float](x *Points[T], i int32, z *Points[T], j int32) T {
	xColumns, xValues := x.Index[x.Start[i]:x.Start[i+1]], x.Values[x.Start[i]:x.Start[i+1]]
	zColumns, zValues := z.Index[z.Start[j]:z.Start[j+1]], z.Values[z.Start[j]:z.Start[j+1]]
	var squares T
	for a, b := 0, 0; a < len(xValues) || b < len(zValues); {
		var difference T
		switch {
		case b == len(zValues) || a < len(xValues) && xColumns[a] < zColumns[b]:
			difference, a = xValues[a], a+1
		case a == len(xValues) || zColumns[b] < xColumns[a]:
			difference, b = zValues[b], b+1
		default:
			difference, a, b = xValues[a]-zValues[b], a+1, b+1
		}
		squares += difference * difference
	}
	return x.Outside[i] + z.Outside[j] - squares/2
}

// Spread estimates by how much a radial kernel's exponent magnifies the relative rounding errors of the
// longest row. For the RBF kernel it is γ‖x‖².
func (s *Space) Spread(kernel kernels.Kernel) float64 {
	switch {
	case kernel.Kind == kernels.Laplacian: // ‖x‖₁ is at most ‖x‖ times the root of the number of non-zeros.
		return kernel.Gamma * math.Sqrt(s.MaxSquaredNorm*max(1, s.EntryCost()))
	case s.RefinesNearPairs(): // The error is worst for the nearest pair that is not refined.
		return kernel.Gamma * math.Sqrt(s.MaxSquaredNorm/NearShare)
	case kernel.Kind == kernels.Exponential:
		return kernel.Gamma * math.Sqrt(s.MaxSquaredNorm)
	}
	return kernel.Gamma * s.MaxSquaredNorm
}
