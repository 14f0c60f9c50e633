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

// idleBlocks take the device about as long to start and end as one more launch does.
const idleBlocks = 2048

// Launch queues a kernel on all records. size gives the blocks that one needs along x and y.
//
// A grid is as wide and as high as its largest records. Where most of its blocks would have nothing to
// do, as with one wide record and one tall, it is cut into several launches.
func (b Batch[R]) Launch(phase Phase, k Kernel, threads int, size func(*R) (x, y int)) {
	var grid Grid
	first, needed := 0, 0
	launch := func() { b.stream.Launch(phase, k, grid, threads, Advance[R](b.address, first)) }
	for i := range b.records {
		x, y := size(&b.records[i])
		grown := Grid{max(grid.X, x), max(grid.Y, y), grid.Z + 1}
		if needed += x * y; grown.Z > MaxGridSide || grown.X*grown.Y*grown.Z > 2*needed+idleBlocks {
			launch()
			grown, first, needed = Grid{x, y, 1}, i, x*y
		}
		grid = grown
	}
	launch()
}
