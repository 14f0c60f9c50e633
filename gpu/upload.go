//go:build gpu

package gpu

import (
	"context"

	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/parallel"
)

// array is one of the arrays of some rows, as the device holds it.
type array struct {
	address         *cuda.Pointer // receives its place
	count, itemSize int
	fill            func(first int, items []byte) // nil leaves it unwritten
}

func plainArray[T any](address *cuda.Pointer, values []T) array {
	return array{address, len(values), cuda.SizeOf[T](1), func(first int, items []byte) {
		copy(cuda.View[T](items), values[first:])
	}}
}

// upload puts arrays on the device, or returns nil if they would take more than a share of its free
// memory. Uploads take turns, so that no two count on the same bytes.
func (d *device) upload(ctx context.Context, arrays []array, share float64) ([]cuda.Memory, error) {
	d.uploading.Lock()
	defer d.uploading.Unlock()
	size := 0
	for _, a := range arrays {
		size += a.count * a.itemSize
	}
	free, err := d.cuda.Available()
	if err != nil || float64(size) > share*float64(free) {
		return nil, err
	}
	return d.write(ctx, arrays, d.cuda.Allocate)
}

// write fills new memory with arrays.
func (d *device) write(ctx context.Context, arrays []array, allocate func(size int) (cuda.Memory, error)) (all []cuda.Memory, err error) {
	for _, a := range arrays {
		memory, err := allocate(a.count * a.itemSize)
		if err == nil {
			all, *a.address = append(all, memory), memory.Address
		}
		if err == nil && a.fill != nil {
			err = d.cuda.Write(ctx, memory, a.count, a.itemSize, a.fill)
		}
		if err != nil {
			_ = d.cuda.Free(all...) // The first failure is the one to report.
			return nil, err
		}
	}
	return all, nil
}

// zeros allocates memory, adds it to a list, and queues its clearing. A failure goes to the stream.
func (d *device) zeros(s *cuda.Stream, list *[]cuda.Memory, size int) cuda.Pointer {
	if s.Err() != nil {
		return 0
	}
	memory, err := d.cuda.Allocate(size)
	*list = append(*list, memory)
	s.Fail(err)
	s.Clear(cuda.Transfers, memory.Address, size)
	return memory.Address
}

// place puts arrays on the device if they take at most a share of its free memory, and otherwise in pinned
// memory on the host.
func (d *device) place(ctx context.Context, arrays []array, share float64) (memory []cuda.Memory, resident bool, err error) {
	memory, err = d.upload(ctx, arrays, share)
	if err != nil || memory != nil {
		return memory, true, err
	}
	memory, err = d.write(ctx, arrays, d.cuda.AllocatePinned)
	return memory, false, err
}

// launchMoves queues copies within the device's memory.
func (d *device) launchMoves(s *cuda.Stream, moves ...source.Move) {
	cuda.SendRecords(s, moves).Launch(cuda.Transfers, d.moveItems, source.Threads, func(m *source.Move) (x, y int) {
		return divideUp(m.Count, source.Threads), 1
	})
}

// threadBytes is the share of a pass over memory that repays another thread.
const threadBytes = 256 << 10

// copyOnThreads is copy for slices of the same length, which may have an item for every row.
func copyOnThreads[T any](pool *parallel.Pool, to, from []T) {
	pool.Do(len(from), threadBytes/cuda.SizeOf[T](1), func(first, end int) { copy(to[first:end], from[first:end]) })
}
