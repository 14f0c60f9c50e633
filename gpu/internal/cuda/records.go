//go:build gpu

package cuda

// Records is an array of records for kernels that take it as their one argument, and give slice z of
// their grid to record z. That is how one launch serves many problems.
type Records[R any] struct {
	stream  *Stream
	records []R
	address Pointer
}

// SendRecords sends records to a stream's Inbox.
func SendRecords[R any](s *Stream, records []R) Records[R] {
	return Records[R]{stream: s, records: records, address: Send(s, records)}
}

// idleBlocks take the device about as long to start and end as one more launch does.
const idleBlocks = 2048

// Launch queues a kernel on all records. size gives the blocks that one needs along x and y.
//
// A grid is as wide and as high as its largest records. Where most of its blocks would have nothing to
// do, as with one wide record and one tall, it is cut into several launches.
func (r Records[R]) Launch(phase Phase, k Kernel, threads int, size func(*R) (x, y int)) {
	var grid Grid
	first, needed := 0, 0
	launch := func() { r.stream.Launch(phase, k, grid, threads, Advance[R](r.address, first)) }
	for i := range r.records {
		x, y := size(&r.records[i])
		grown := Grid{max(grid.X, x), max(grid.Y, y), grid.Z + 1}
		needed += x * y
		if grown.Z > MaxGridSide || grown.X*grown.Y*grown.Z > 2*needed+idleBlocks {
			launch()
			grown, first, needed = Grid{x, y, 1}, i, x*y
		}
		grid = grown
	}
	launch()
}
