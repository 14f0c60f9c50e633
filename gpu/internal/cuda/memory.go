//go:build gpu

package cuda

import "unsafe"

// Pointer is an address that kernels can use. Go cannot.
type Pointer = uint64

// Memory is one allocation. The zero value is none.
type Memory struct {
	Address Pointer
	Size    int
	Host    []byte // the bytes themselves, if this is pinned host memory

	capacity int // the size that the driver gave
}

// SizeOf returns the bytes of n values.
func SizeOf[T any](n int) int {
	var value T
	return n * int(unsafe.Sizeof(value))
}

// View returns bytes as values, which must hold no Go pointers.
func View[T any](bytes []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/SizeOf[T](1))
}

// Advance returns the address n values further on.
func Advance[T any](address Pointer, n int) Pointer { return address + Pointer(SizeOf[T](n)) }
