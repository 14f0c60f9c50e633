// Package buffer sizes and fills the slices that hot loops reuse.
package buffer

// Sequence returns 0, 1, …, n−1.
func Sequence(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}

// Resize returns a slice of length n with unspecified content, in old's storage if that suffices.
func Resize[T any](old []T, n int) []T {
	if cap(old) < n {
		return make([]T, n, max(n, cap(old)+cap(old)/2))
	}
	return old[:n]
}

// RoundUp returns the least multiple of unit that is not below n.
func RoundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
