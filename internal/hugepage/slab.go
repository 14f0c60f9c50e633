package hugepage

import "unsafe"

// Slab cuts slices that are each too small for a huge page from pages that they share. A page is freed
// when all its slices are. The zero value is ready, for one goroutine.
type Slab[T float32 | float64] struct{ rest []T }

// Make returns n zeros. They start on a cache line.
func (s *Slab[T]) Make(n int) []T {
	const line, leastBytes = 64, 64 << 10 // A dozen smaller slices would not repay clearing a page.
	size := int(unsafe.Sizeof(T(0)))
	room := (n*size + line - 1) / line * line / size
	if n*size < leastBytes || n*size >= pageBytes {
		values := Make[T](room + line/size)
		return values[int(-uintptr(unsafe.Pointer(&values[0]))%line)/size:][:n:n]
	}
	if len(s.rest) < room {
		s.rest = Make[T]((4*room*size + pageBytes - 1) / pageBytes * pageBytes / size)
	}
	values := s.rest[:n:n]
	s.rest = s.rest[room:]
	return values
}
