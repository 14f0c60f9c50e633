//go:build gpu

package gpu

import (
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/buffer"
)

// A dense task is gathered by copying its points to consecutive rows of scratch memory. cuBLAS needs
// that, and it brings points that live on the host across the bus once for many uses.

// expectsBLAS reports whether a training on all rows would have products for cuBLAS.
func (g *gram) expectsBLAS() bool {
	tuning, rows := &g.device.tuning, g.space.Singles.Count
	wide := g.space.Dense && !g.space.Table && g.stride >= tuning.WideColumns
	return wide && g.large(rows, min(rows, tuning.WorkingSet))
}

// large reports whether a dense product repays launches of its own.
func (g *gram) large(targets, sources int) bool {
	return float64(targets)*float64(sources)*float64(g.stride) >= float64(g.device.tuning.WideWork)
}

// wide reports whether a dense task's rows suit cuBLAS. Where that is not installed, the fused kernel
// takes rows of any width.
func (b *launchBatch) wide(t *task) bool {
	device := b.gram.device
	return !t.points.Differences && t.Stride >= device.tuning.WideColumns && device.cuda.OpenBLAS() == nil
}

// needsGather reports whether a task is to be gathered. A small one does better to share a launch.
func (b *launchBatch) needsGather(t *task) bool {
	if t.Table != 0 || t.points.Sparse {
		return false
	}
	return !t.points.resident || b.gram.large(t.Targets.Count, t.Sources.Count) && b.wide(t)
}

// gatheredBytes returns the scratch memory for a piece: its rows with their offsets, and its products.
func (b *launchBatch) gatheredBytes(p *points, targets, sources int) int {
	return ((targets+sources)*(b.gram.stride+1) + buffer.RoundUp(targets, source.Depth)*sources) * p.size
}

// gatheredSize returns the sides of the pieces of a gathered task with so many sources left.
func (b *launchBatch) gatheredSize(p *points, left int) (sources, targets int) {
	const mostSources = 2048 // more would make a product no faster
	values, row := b.gram.scratch/p.size, b.gram.stride+1
	sources = max(1, min(left, mostSources, values/4/row))
	targets = max(1, (values-sources*row)/(row+sources))
	if targets > p.tile {
		targets -= targets % p.tile
	}
	return sources, targets
}

// gather queues the copies for a piece, and its products if it is wide. It returns the task that is left.
func (b *launchBatch) gather(t task) task {
	s, p := b.stream, t.points
	b.makeRoom(b.gatheredBytes(p, t.Targets.Count, t.Sources.Count))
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
	cuda.SendRecords(s, gathers).Launch(phase, p.module.Kernel("gatherRows"), source.Threads, func(g *source.Gather) (x, y int) {
		return divideUp(g.From.Count, source.Warps), 1
	})
	if !b.wide(&t) {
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
