// Package prefetch asks the processor for memory that will soon be read. Go has no word for that, and a plain
// read waits for its answer.
package prefetch

import "unsafe"

// Slice starts to bring values into the cache, and returns at once.
func Slice[T any](values []T) {
	lines(unsafe.Pointer(unsafe.SliceData(values)), len(values)*int(unsafe.Sizeof(*new(T))))
}
