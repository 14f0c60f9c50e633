//go:build gpu

package cuda

const (
	vectorAlignment = 16 // the widest access of a kernel
	// A matrix starts on a cache line of the host and of the device. cuBLAS also picks its kernel, and so
	// its rounding, by the alignment that it finds.
	matrixAlignment = 256
	smallestChunk   = 64 << 10
)

// Arena hands out pieces of a stream's memory, and takes them all back at once. It grows until one
// chunk holds all that is asked between two resets, and then allocates no more.
//
// In a mirrored arena each piece exists twice, on the device and pinned on the host, so that any
// number of pieces cross the bus in one copy.
type Arena struct {
	stream    *Stream
	mirrored  bool
	alignment int     // of each piece
	chunks    []chunk // pieces come from the last
}

type chunk struct {
	device, host Memory
	used         int
	copied       int // of the used bytes, those whose copy has been queued
}

// Take returns the address of so many bytes.
func (a *Arena) Take(size int) Pointer {
	_, address := a.take(size)
	return address
}

func (a *Arena) take(size int) ([]byte, Pointer) {
	padded := (size + a.alignment - 1) &^ (a.alignment - 1)
	if n := len(a.chunks); n == 0 || a.chunks[n-1].used+padded > a.chunks[n-1].device.Size {
		a.grow(padded)
	}
	if a.stream.err != nil {
		return nil, 0
	}
	c := &a.chunks[len(a.chunks)-1]
	at := c.used
	c.used += padded
	if !a.mirrored {
		return nil, c.device.Address + Pointer(at)
	}
	return c.host.Host[at : at+size : at+size], c.device.Address + Pointer(at)
}

func (a *Arena) grow(needed int) {
	s, used := a.stream, a.Used()
	size := max(smallestChunk, int(s.device.Memory>>16), needed+needed/8+2*used) // A large card can spare a few steps.
	var c chunk
	if s.err == nil {
		c.device, s.err = s.device.Allocate(size)
	}
	if s.err == nil && a.mirrored {
		c.host, s.err = s.device.AllocatePinned(size)
	}
	a.chunks = append(a.chunks, c)
}

// Used returns the bytes handed out since the last reset.
func (a *Arena) Used() (bytes int) {
	for _, c := range a.chunks {
		bytes += c.used
	}
	return bytes
}

// Reset takes back every piece. Work that is already queued may still use their device side, as the
// stream runs in order.
func (a *Arena) Reset() {
	if n := len(a.chunks); n > 0 {
		last := a.chunks[n-1]
		a.chunks = a.chunks[:n-1]
		a.drop()
		a.chunks = append(a.chunks, chunk{device: last.device, host: last.host})
	}
}

// drop retires all of the arena's memory.
func (a *Arena) drop() {
	for _, c := range a.chunks {
		a.stream.Retire(c.device, c.host)
	}
	a.chunks = a.chunks[:0]
}

// copies returns the steps that copy the pieces taken since the last call, in one direction.
func (a *Arena) copies(direction func(s *Stream, device Pointer, host []byte) step) (steps []step) {
	for i := range a.chunks {
		if c := &a.chunks[i]; c.copied < c.used {
			steps = append(steps, direction(a.stream, c.device.Address+Pointer(c.copied), c.host.Host[c.copied:c.used]))
			c.copied = c.used
		}
	}
	return steps
}

// Reserve takes room for n values from a mirrored arena, and returns both of its sides. After the
// stream has failed, the host side is ordinary memory, so that callers need no check of their own.
func Reserve[T any](a *Arena, n int) ([]T, Pointer) {
	host, address := a.take(SizeOf[T](n))
	if a.stream.err != nil {
		return make([]T, n), 0
	}
	return View[T](host), address
}

// Send copies values to a stream's Inbox, and returns where its steps will find them.
func Send[T any](s *Stream, values []T) Pointer {
	host, address := Reserve[T](&s.Inbox, len(values))
	copy(host, values)
	return address
}
