//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"gorgonia.org/cu"
)

// freeList holds freed memory for reuse. The driver's own free waits for every stream of the device, so
// a job that ended with one would hold up all the others.
type freeList struct {
	mutex  sync.Mutex
	blocks []Memory // oldest first
	bytes  int
}

// take returns the block that fits a size best, unless a fifth of it would go unused.
func (r *freeList) take(size int, pinned bool) (m Memory, found bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	best, most := -1, size+size/4
	for i, block := range r.blocks {
		if (block.Host != nil) == pinned && size <= block.capacity && block.capacity <= most {
			best, most = i, block.capacity
		}
	}
	if best < 0 {
		return m, false
	}
	m = r.blocks[best]
	r.blocks, r.bytes = slices.Delete(r.blocks, best, best+1), r.bytes-m.capacity
	m.Size = size
	if pinned {
		m.Host = m.Host[:size]
	}
	return m, true
}

// keep adds blocks, and returns those that must go for the rest to stay within limit.
func (r *freeList) keep(limit int, blocks ...Memory) (surplus []Memory) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, m := range blocks {
		if m.capacity > limit {
			surplus = append(surplus, m)
		} else if m.capacity > 0 {
			r.blocks, r.bytes = append(r.blocks, m), r.bytes+m.capacity
		}
	}
	for r.bytes > limit {
		oldest := r.blocks[0]
		surplus, r.blocks, r.bytes = append(surplus, oldest), r.blocks[1:], r.bytes-oldest.capacity
	}
	return surplus
}

func (r *freeList) deviceBytes() (bytes int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, m := range r.blocks {
		if m.Host == nil {
			bytes += m.capacity
		}
	}
	return bytes
}

// IsOutOfMemory reports whether an error came from a lack of device memory.
func IsOutOfMemory(err error) bool { return errors.Is(err, cu.OutOfMemory) }

// Allocate returns device memory, aligned to 256 bytes.
func (d *Device) Allocate(size int) (Memory, error) { return d.allocate(size, false) }

// AllocatePinned returns host memory that copies can use without waiting, and that kernels can read
// across the bus.
func (d *Device) AllocatePinned(size int) (Memory, error) { return d.allocate(size, true) }

func (d *Device) allocate(size int, pinned bool) (Memory, error) {
	size = max(size, 1)
	m, found := d.kept.take(size, pinned)
	if found {
		return m, nil
	}
	err := d.do(func() (err error) {
		m, err = newMemory(size, pinned)
		if err != nil && d.discard(d.kept.keep(0)) == nil {
			m, err = newMemory(size, pinned)
		}
		return err
	})
	return m, err
}

func newMemory(size int, pinned bool) (Memory, error) {
	if pinned {
		host, err := allocatePinned(size)
		if err != nil {
			return Memory{}, err
		}
		return Memory{Address: Pointer(uintptr(unsafe.Pointer(&host[0]))), Size: size, Host: host, capacity: size}, nil
	}
	address, err := cu.MemAlloc(int64(size))
	if err != nil {
		return Memory{}, explain(fmt.Sprintf("allocating %d bytes of GPU memory", size), err)
	}
	return Memory{Address: Pointer(address), Size: size, capacity: size}, nil
}

// Free gives back memory that no unfinished work uses.
func (d *Device) Free(memories ...Memory) error {
	if len(memories) == 0 {
		return nil
	}
	return d.discard(d.kept.keep(min(d.settings.KeptBytes, int(d.Memory/16)), memories...))
}

// discard hands memory to the driver.
func (d *Device) discard(memories []Memory) (err error) {
	for _, m := range memories {
		err = first(err, d.do(func() error {
			if m.Host != nil {
				return explain("freeing pinned memory", cu.MemFreeHost(unsafe.Pointer(&m.Host[0])))
			}
			return explain("freeing GPU memory", cu.MemFree(cu.DevicePtr(m.Address)))
		}))
	}
	return err
}

// Available returns the bytes of device memory that can be allocated.
func (d *Device) Available() (free int, err error) {
	err = d.do(func() error {
		bytes, _, err := cu.MemInfo()
		free = int(bytes) + d.kept.deviceBytes()
		return explain("reading the free memory", err)
	})
	if limit := d.settings.FreeBytes; limit > 0 {
		free = min(free, limit)
	}
	return free, err
}
