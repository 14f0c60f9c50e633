//go:build gpu

package gpu

import (
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/buffer"
)

// A dense task is staged by copying its points to consecutive rows of scratch memory. cuBLAS needs
// that, and it brings points that live on the host across the bus once for many uses.

// wide reports whether cuBLAS suits a dense task's rows.
func (w *wave) wide(t *task) bool {
	return !t.points.Differences && t.Stride >= w.gram.device.tuning.WideColumns
}

// staged reports whether a task is to be staged. A small one does better to share a launch.
func (w *wave) staged(t *task) bool {
	large := float64(t.Targets.Count)*float64(t.Sources.Count)*float64(t.Stride) >= float64(w.gram.device.tuning.WideWork)
	return t.Table == 0 && !t.points.Sparse && (large && w.wide(t) || !t.points.resident)
}

// stagedBytes returns the scratch memory for a piece: its rows with their offsets, and its products.
func (w *wave) stagedBytes(p *points, targets, sources int) int {
	return ((targets+sources)*(w.gram.stride+1) + buffer.RoundUp(targets, source.Depth)*sources) * p.size
}

// stagedSize returns the sides of the pieces of a staged task with so many sources left.
func (w *wave) stagedSize(p *points, left int) (sources, targets int) {
	const mostSources = 2048 // more would make a product no faster
	values, row := w.gram.scratch/p.size, w.gram.stride+1
	sources = max(1, min(left, mostSources, values/4/row))
	targets = max(1, (values-sources*row)/(row+sources))
	if targets > p.tile {
		targets -= targets % p.tile
	}
	return sources, targets
}

// stage queues the copies for a piece, and its products if it is wide. It returns the task that is left.
func (w *wave) stage(t task) task {
	s, p := w.stream, t.points
	w.makeRoom(w.stagedBytes(p, t.Targets.Count, t.Sources.Count))
	var gathers []source.Gather
	for _, rows := range []*source.Rows{&t.Targets, &t.Sources} {
		gather := source.Gather{
			From: *rows, Stride: t.Stride,
			Values: s.Scratch.Take(rows.Count * t.Stride * p.size), Offset: s.Scratch.Take(rows.Count * p.size),
		}
		gathers, *rows = append(gathers, gather), source.Rows{Values: gather.Values, Offset: gather.Offset, Count: rows.Count}
	}
	phase := cuda.Products
	if !p.resident {
		phase = cuda.Transfers
	}
	cuda.NewBatch(s, gathers).Launch(phase, p.module.Kernel("gatherRows"), source.Threads, func(g *source.Gather) (x, y int) {
		return divideUp(g.From.Count, source.Warps), 1
	})
	if !w.wide(&t) {
		return t
	}

	t.TargetStep, t.SourceStep = 1, buffer.RoundUp(t.Targets.Count, source.Depth)
	t.Table = s.Scratch.Take(t.Sources.Count * t.SourceStep * p.size)
	s.Multiply(cuda.Product{
		Doubles: p.Doubles, Rows: t.Sources.Count, Columns: t.Targets.Count, Depth: t.Stride,
		Left: t.Sources.Values, Right: t.Targets.Values, Out: t.Table, OutStride: t.SourceStep,
	})
	return t
}
