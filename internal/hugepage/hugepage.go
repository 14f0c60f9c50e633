// Package hugepage allocates large slices that are cheap to touch for the first time.
package hugepage

import "unsafe"

const pageBytes = 2 << 20

// Make returns n zeros. Where the system gives huge pages on request, it asks for them: filling fresh
// memory in 4 KB pages spends more time on faults than on the data.
func Make[T int | int32 | float32 | float64](n int) []T {
	values := make([]T, n)
	if size := n * int(unsafe.Sizeof(values[0])); size >= 2*pageBytes {
		all := unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), size)
		start := int(-uintptr(unsafe.Pointer(&all[0])) % pageBytes)
		advise(all[start:][:(size-start)/pageBytes*pageBytes])
	}
	return values
}
