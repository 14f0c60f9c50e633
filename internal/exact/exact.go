// Package exact adds up products in twice the precision of float64, for sums that are far smaller than
// their terms, such as the weights Σβx of a linear SVM.
package exact

import "math"

// Sum is a running sum. Its zero value is 0.
type Sum struct{ high, low float64 }

// Add adds a·b.
func (s *Sum) Add(a, b float64) {
	term := float64(a * b) // The conversion keeps the product from being fused.
	sum := s.high + term
	kept := sum - s.high
	s.low += (s.high - (sum - kept)) + (term - kept) + math.FMA(a, b, -term)
	s.high = sum
}

// Value returns the sum, rounded.
func (s *Sum) Value() float64 { return s.high + s.low }

// Total returns the sum of the values, rounded once.
func Total(values []float64) float64 {
	var sum Sum
	for _, value := range values {
		sum.Add(value, 1)
	}
	return sum.Value()
}
