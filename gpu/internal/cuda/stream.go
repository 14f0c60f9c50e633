//go:build gpu

package cuda

import (
	"slices"
	"time"
	"unsafe"

	"gorgonia.org/cu"
)

// Stream is a queue of steps that run in order. Steps wait on the host until Submit, so that all of
// their inputs go up in one copy ahead of them. A stream belongs to one goroutine at a time.
type Stream struct {
	// Inbox is mirrored. Its new pieces go to the device at Submit, and Wait resets it.
	Inbox Arena
	// Outbox is mirrored. Its new pieces come to the host in Wait, and hold until the owner resets it.
	Outbox Arena
	// Held is a second Outbox, for results that must outlive those of the first.
	Held Arena
	// Scratch is on the device alone. The owner resets it.
	Scratch Arena

	device  *Device
	handle  cu.Stream
	blas    blas
	queue   []step
	running bool     // steps were submitted since the last wait
	retired []Memory // to be freed after the next wait
	clock   clock
	err     error
}

type step struct {
	phase Phase
	run   func() error
}

// Stream takes a stream from the device's pool, or makes one. It must be released.
func (d *Device) Stream() *Stream {
	d.mutex.Lock()
	if n := len(d.idle); n > 0 {
		s := d.idle[n-1]
		d.idle = d.idle[:n-1]
		d.mutex.Unlock()
		return s
	}
	d.mutex.Unlock()

	s := &Stream{device: d}
	s.Inbox = Arena{stream: s, mirrored: true, alignment: vectorAlignment}
	s.Outbox = s.Inbox
	s.Held = Arena{stream: s, mirrored: true, alignment: matrixAlignment}
	s.Scratch = Arena{stream: s, alignment: matrixAlignment}
	s.do(func() (err error) {
		s.handle, err = cu.MakeStream(cu.NonBlocking)
		return explain("making a stream", err)
	})
	return s
}

// do makes driver calls at once, unless the stream has failed.
func (s *Stream) do(calls func() error) {
	if s.err == nil {
		s.err = s.device.do(calls)
	}
}

// Fail makes a stream fail for an outside reason, unless err is nil.
func (s *Stream) Fail(err error) { s.err = first(s.err, err) }

// Err returns the stream's first failure.
func (s *Stream) Err() error { return s.err }

// Retire frees memory once the steps queued so far have finished.
func (s *Stream) Retire(memories ...Memory) { s.retired = append(s.retired, memories...) }

func (s *Stream) add(steps ...step) {
	if s.err == nil {
		s.queue = append(s.queue, steps...)
	}
}

// Grid is the number of blocks of a launch along each axis. Y and Z are at most MaxGridSide.
type Grid struct{ X, Y, Z int }

// MaxGridSide is the limit on a Grid's Y and Z.
const MaxGridSide = 65535

// Launch queues a kernel, unless the grid is empty. Each argument has eight bytes, of which a
// narrower parameter takes the low ones.
func (s *Stream) Launch(phase Phase, k Kernel, grid Grid, threads int, arguments ...uint64) {
	if grid.X == 0 || grid.Y == 0 || grid.Z == 0 || s.err != nil {
		return
	}
	s.err = k.module.Load()
	s.add(step{phase, func() error {
		slots := make([]unsafe.Pointer, len(arguments))
		for i := range arguments {
			slots[i] = unsafe.Pointer(&arguments[i])
		}
		err := k.module.functions[k.name].Launch(grid.X, grid.Y, grid.Z, threads, 1, 1, 0, s.handle, slots)
		if err != nil {
			return explain("launching "+k.name, err)
		}
		return nil
	}})
}

// Product is Out = Left·Rightᵀ, over row-major matrices.
type Product struct {
	Doubles              bool
	Rows, Columns, Depth int
	Left, Right          Pointer // Rows and Columns rows of Depth values, without gaps
	Out                  Pointer
	OutStride            int
}

// Multiply queues a product for cuBLAS.
func (s *Stream) Multiply(p Product) {
	s.Fail(s.device.OpenBLAS())
	s.add(step{Products, func() error {
		if s.blas.handle == nil {
			if err := s.blas.open(s.handle); err != nil {
				return err
			}
		}
		return s.blas.multiply(p)
	}})
}

// Clear queues the zeroing of device memory.
func (s *Stream) Clear(phase Phase, address Pointer, size int) {
	s.add(step{phase, func() error {
		return explain("clearing memory", cu.MemsetD8Async(cu.DevicePtr(address), 0, int64(size), s.handle))
	}})
}

func upload(s *Stream, device Pointer, host []byte) step {
	return step{Transfers, func() error {
		return explain("copying to the GPU", cu.MemcpyHtoDAsync(cu.DevicePtr(device), unsafe.Pointer(&host[0]), int64(len(host)), s.handle))
	}}
}

func download(s *Stream, device Pointer, host []byte) step {
	return step{Transfers, func() error {
		return explain("copying from the GPU", cu.MemcpyDtoHAsync(unsafe.Pointer(&host[0]), cu.DevicePtr(device), int64(len(host)), s.handle))
	}}
}

// Submit hands the queued steps to the device, and does not wait for them.
func (s *Stream) Submit() error {
	if s.err == nil && len(s.queue) > 0 {
		steps := slices.Concat(s.Inbox.copies(upload), s.queue)
		s.running = true
		s.do(func() error { return s.run(steps) })
	}
	clear(s.queue)
	s.queue = s.queue[:0]
	return s.err
}

func (s *Stream) run(steps []step) error {
	for _, step := range steps {
		if err := s.mark(step.phase); err != nil {
			return err
		}
		if err := step.run(); err != nil {
			return err
		}
	}
	return s.mark(idle)
}

// Drain submits the queued steps, and returns when they have finished.
func (s *Stream) Drain() error {
	if s.Submit() == nil && s.running {
		s.do(func() error {
			began := time.Now()
			if err := s.handle.Synchronize(); err != nil {
				return explain("running on the GPU", err)
			}
			s.running = false
			return s.readClock(time.Since(began))
		})
	}
	return s.err
}

// Wait drains the stream, fills the outboxes and resets the Inbox.
func (s *Stream) Wait() error {
	s.add(s.Outbox.copies(download)...)
	s.add(s.Held.copies(download)...)
	if s.Drain() == nil {
		s.Inbox.Reset()
		s.err, s.retired = s.device.Free(s.retired...), s.retired[:0]
	}
	return s.err
}

// Release finishes a stream's work and returns it to the pool, where it keeps its mirrored arenas,
// since pinning is slow. A stream that has failed is destroyed, and its failure returned.
func (s *Stream) Release() error {
	s.Outbox.Reset()
	s.Held.Reset()
	s.Scratch.drop()
	if err := s.Wait(); err != nil {
		return first(err, s.destroy())
	}
	s.device.mutex.Lock()
	defer s.device.mutex.Unlock()
	s.device.idle = append(s.device.idle, s)
	return nil
}

// destroy frees all that the stream holds, whatever fails on the way.
func (s *Stream) destroy() (err error) {
	if s.handle != cu.NoStream {
		err = s.device.do(func() error {
			err := explain("running on the GPU", s.handle.Synchronize())
			err = first(first(err, s.blas.close()), s.clock.close())
			return first(err, explain("destroying a stream", s.handle.Destroy()))
		})
	}
	for _, arena := range []*Arena{&s.Inbox, &s.Outbox, &s.Held, &s.Scratch} {
		arena.drop()
	}
	return first(err, s.device.Free(s.retired...))
}
