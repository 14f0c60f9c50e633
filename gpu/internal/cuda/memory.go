//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"
)

// Pointer is an address that kernels can use. Go cannot.
type Pointer = uint64

// Memory is one allocation. The zero value is none.
type Memory struct {
	Address Pointer
	Size    int
	Host    []byte // the bytes themselves, if this is pinned host memory
}

// IsOutOfMemory reports whether an error came from a lack of device memory.
func IsOutOfMemory(err error) bool { return errors.Is(err, cu.OutOfMemory) }

// Allocate returns device memory, aligned to 256 bytes.
func (d *Device) Allocate(size int) (m Memory, err error) {
	size = max(size, 1)
	err = d.do(func() error {
		address, err := cu.MemAlloc(int64(size))
		if err == nil {
			m = Memory{Address: Pointer(address), Size: size}
		}
		return explain(fmt.Sprintf("allocating %d bytes of GPU memory", size), err)
	})
	return m, err
}

// AllocatePinned returns host memory that copies can use without waiting, and that kernels can read
// across the bus.
func (d *Device) AllocatePinned(size int) (m Memory, err error) {
	size = max(size, 1)
	err = d.do(func() error {
		host, err := allocatePinned(size)
		if err == nil {
			m = Memory{Address: Pointer(uintptr(unsafe.Pointer(&host[0]))), Size: size, Host: host}
		}
		return err
	})
	return m, err
}

// Free gives back memory that no unfinished work uses.
func (d *Device) Free(memories ...Memory) (err error) {
	for _, m := range memories {
		if m.Size == 0 {
			continue
		}
		err = first(err, d.do(func() error {
			if m.Host != nil {
				return explain("freeing pinned memory", cu.MemFreeHost(unsafe.Pointer(&m.Host[0])))
			}
			return explain("freeing GPU memory", cu.MemFree(cu.DevicePtr(m.Address)))
		}))
	}
	return err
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
