//go:build gpu

package cuda

// Batch is an array of records for kernels that take it as their one argument, and give slice z of
// their grid to record z. That is how one launch serves many problems.
type Batch[R any] struct {
	stream  *Stream
	records []R
	address Pointer
}

// NewBatch sends records to a stream's Inbox.
func NewBatch[R any](s *Stream, records []R) Batch[R] {
	return Batch[R]{stream: s, records: records, address: Send(s, records)}
}

// Launch queues a kernel on all records. size gives the blocks that one needs along x and y.
func (b Batch[R]) Launch(phase Phase, k Kernel, threads int, size func(*R) (x, y int)) {
	for first := 0; first < len(b.records); first += MaxGridSide {
		grid := Grid{Z: min(MaxGridSide, len(b.records)-first)}
		for i := range grid.Z {
			x, y := size(&b.records[first+i])
			grid.X, grid.Y = max(grid.X, x), max(grid.Y, y)
		}
		b.stream.Launch(phase, k, grid, threads, Advance[R](b.address, first))
	}
}
