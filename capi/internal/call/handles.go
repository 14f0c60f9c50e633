package call

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

// Handle stands for a Go value on the other side of the interface. None is 0.
type Handle int64

// Handles holds the values that have a Handle. Unlike those of runtime/cgo, a stale one does not panic.
type Handles struct {
	values sync.Map
	last   atomic.Int64
}

// Add returns a new handle of a value.
func (h *Handles) Add(value any) Handle {
	handle := Handle(h.last.Add(1))
	h.values.Store(handle, value)
	return handle
}

// Free forgets a handle, if it is known. It closes a value that is an io.Closer.
func (h *Handles) Free(handle Handle) {
	value, _ := h.values.LoadAndDelete(handle)
	if closer, closes := value.(io.Closer); closes {
		_ = closer.Close() // Whoever frees a handle has no more use for it.
	}
}

// Find returns the value of a handle.
func Find[T any](h *Handles, handle Handle) (T, error) {
	stored, _ := h.values.Load(handle)
	value, found := stored.(T)
	if !found {
		return value, fmt.Errorf("handle %d has been freed, or is no %T", handle, value)
	}
	return value, nil
}
