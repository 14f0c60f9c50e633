// Package hugepage allocates large slices that are cheap to touch for the first time.
package hugepage

import (
	"unsafe"

	"gputrain/internal/memory"
)

const pageBytes = 2 << 20

// Make returns n zeros. Where the system gives huge pages on request, it asks for them: filling fresh
// memory in 4 KB pages spends more time on faults than on the data.
//
// If the zeros do not fit in memory, it panics with a *memory.Error, which parallel.Guard returns.
func Make[T any](n int) []T {
	size := int(unsafe.Sizeof(*new(T)))
	if n*size < pageBytes/2 {
		return make([]T, n)
	}
	if pageBytes%size != 0 {
		return checked[T](n, size)
	}
	// Whole pages, from a page's start. The slack on either side is never touched.
	length := (n*size + pageBytes - 1) / pageBytes * pageBytes
	values := checked[T]((length+pageBytes)/size, size)
	values = values[int(-uintptr(unsafe.Pointer(&values[0]))%pageBytes)/size:]
	advise(unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), length))
	return values[:n:n]
}

func checked[T any](n, size int) (values []T) {
	if err := memory.Allocate(int64(n*size), func() { values = make([]T, n) }); err != nil {
		panic(err)
	}
	return values
}
