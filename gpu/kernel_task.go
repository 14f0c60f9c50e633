//go:build gpu

package gpu

import (
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/kernels"
)

// task is a job with what the host must know to run it.
type task struct {
	source.Job
	points     *points
	sourceRows []int32 // the host's copy of the list of sources
}

// newTask returns the task K(targets, sources), yet to be given an output. The sources are rows of the
// space, and list is their copy on the device.
func (g *gram) newTask(p *points, kernel kernels.Kernel, targets source.Rows, sources []int32, list cuda.Pointer) task {
	t := task{points: p, sourceRows: sources, Job: source.Job{
		Targets: targets, Sources: p.listed(list, len(sources)), Gamma: kernel.Gamma, Coef0: kernel.Coef0, Stride: g.stride,
	}}
	if g.space.Table {
		t.Table, t.TargetStep, t.SourceStep, t.Finished = targets.Values, g.stride, 1, kernel.Kind == kernels.Precomputed
		if !t.Finished && targets.Values == p.rows.Values { // Similarities are symmetric, and read faster along a row.
			t.TargetStep, t.SourceStep = 1, g.stride
		}
	}
	return t
}

// tableTask returns a task over stored kernel values, which have a line for each source. Null places
// are the first count of a line.
func tableTask(p *points, table cuda.Pointer, stride int, places cuda.Pointer, count int, lines source.Rows) task {
	return task{points: p, Job: source.Job{
		Targets: source.Rows{List: places, Count: count}, Sources: lines,
		Table: table, TargetStep: 1, SourceStep: stride, Finished: true,
	}}
}

// sumInto makes the task set total = K·weights.
func (t task) sumInto(s *cuda.Stream, total cuda.Pointer, weights []float64) task {
	var host []byte
	host, t.Weights = cuda.Reserve[byte](&s.Inbox, len(weights)*t.points.size)
	t.Total, t.Scale = total, t.points.narrow(host, weights)
	return t
}

// subtractFrom makes the task set total −= K·weights.
func (t task) subtractFrom(s *cuda.Stream, total cuda.Pointer, weights []float64) task {
	t = t.sumInto(s, total, weights)
	t.Scale, t.Accumulate = -t.Scale, true
	return t
}

// someTargets returns the part of the task that concerns a range of its targets.
func (t task) someTargets(from, to int) task {
	t.Targets = t.Targets.Slice(from, to)
	switch {
	case t.Weights != 0:
		t.Total = cuda.Advance[float64](t.Total, from)
	case t.OutPlaces != 0:
		t.OutPlaces = cuda.Advance[int32](t.OutPlaces, from)
	default:
		t.Out = t.points.advance(t.Out, from)
	}
	return t
}

// someSources is someTargets for the sources. A later range adds to the sums of the earlier ones, so
// it must run after them.
func (t task) someSources(from, to int) task {
	t.Sources = t.Sources.Slice(from, to)
	if t.sourceRows != nil {
		t.sourceRows = t.sourceRows[from:to]
	}
	switch {
	case t.Weights != 0:
		t.Weights, t.Accumulate = t.points.advance(t.Weights, from), t.Accumulate || from > 0
	case t.OutLines != 0:
		t.OutLines = cuda.Advance[int32](t.OutLines, from)
	default:
		t.Out = t.points.advance(t.Out, from*t.OutStride)
	}
	return t
}

// kernel names the kernel that runs the task, and gives the targets that a block of it takes.
func (t *task) kernel() (name string, targets int) {
	switch {
	case t.Table != 0:
		return "tableTiles", source.Threads
	case t.points.Sparse:
		return "sparseTiles", source.SparseTargets
	case t.Weights != 0:
		return "denseSums", t.points.tile
	}
	return "denseValues", t.points.tile
}
