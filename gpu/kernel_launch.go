//go:build gpu

package gpu

import (
	"context"
	"slices"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/buffer"
)

// launchBatch gathers tasks that write to different places, and runs them in a few launches. It owns its
// stream's Scratch from one flush to the next.
//
// How a task is cut and summed depends on that task alone, never on the others of its batch. So a
// problem's result does not depend on which lane or slot it falls to.
type launchBatch struct {
	gram   *gram
	stream *cuda.Stream

	groups     []group
	panelBytes int     // that the sparse tasks will take from Scratch
	work       float64 // queued since the stream was last seen idle
}

// group is the tasks of one launch.
type group struct {
	points  *points
	kernel  string
	targets int // in a block
	jobs    []source.Job
	sources [][]int32 // by job
}

// add cuts a task into pieces that fit the scratch memory and do not run for long, and queues them.
func (b *launchBatch) add(ctx context.Context, t task) {
	b.gram.entries.Add(int64(t.Targets.Count) * int64(t.Sources.Count))
	b.addUncounted(ctx, t)
}

// addUncounted is add for kernel values that were computed before.
func (b *launchBatch) addUncounted(ctx context.Context, t task) {
	gathered, launchWork := b.needsGather(&t), 1000*float64(b.gram.device.tuning.LaunchWork)
	for from := 0; from < t.Sources.Count && b.stream.Err() == nil; {
		if from > 0 {
			b.flush()
		}
		sources, targets := t.Sources.Count-from, t.Targets.Count
		switch {
		case gathered:
			sources, targets = b.gatheredSize(t.points, sources)
		case t.points.Sparse && t.Table == 0:
			sources = b.gram.sourcesThatFit(t.points, t.sourceRows[from:])
		}
		part, rowWork := t.someSources(from, from+sources), b.targetWork(&t, sources)
		targets = min(targets, buffer.RoundUp(1+int(launchWork/rowWork), t.points.tile))
		for first := 0; first < t.Targets.Count && b.stream.Err() == nil; first += targets {
			piece := part.someTargets(first, min(first+targets, t.Targets.Count))
			if b.work >= launchWork {
				b.pause(ctx)
			}
			b.work += rowWork * float64(piece.Targets.Count)
			b.addPiece(piece, gathered)
		}
		from += sources
	}
}

// targetWork estimates the time for one target of a task, in multiply-adds of float32.
func (b *launchBatch) targetWork(t *task, sources int) float64 {
	const (
		doubleWork = 32   // Most cards are that slow in float64.
		busWork    = 1000 // for a value to cross the bus
	)
	work := backend.KernelFunctionCost * float64(sources)
	if t.Table == 0 {
		work += b.gram.entryCost() * float64(sources)
	}
	if t.points.Doubles {
		work *= doubleWork
	}
	if !t.points.resident {
		work += busWork * b.gram.entryCost()
	}
	return work
}

// pause lets the device catch up, so that a cancelled context stops long work soon.
func (b *launchBatch) pause(ctx context.Context) {
	b.flush()
	b.work = 0
	if b.stream.Drain() == nil {
		b.stream.Fail(ctx.Err())
	}
}

func (b *launchBatch) addPiece(t task, gathered bool) {
	panelBytes := 0
	if t.points.Sparse && t.Table == 0 {
		panelBytes = b.gram.panelBytes(t.points, t.sourceRows)
	}
	if gathered {
		t = b.gather(t)
	}

	// Few targets would leave most of the device idle, unless the sources are shared out too. Rounding
	// down keeps a few blocks from running alone after all the others.
	kernel, blockTargets := t.kernel()
	device := b.gram.device
	blocks := min(device.tuning.Blocks*device.cuda.Multiprocessors, cuda.MaxGridSide)
	spans := max(1, blocks/divideUp(t.Targets.Count, blockTargets))
	t.Span = buffer.RoundUp(divideUp(t.Sources.Count, spans), t.points.tile)
	partialBytes := 0
	if t.Weights != 0 {
		partialBytes = cuda.SizeOf[float64](divideUp(t.Sources.Count, t.Span) * t.Targets.Count)
	}
	if !gathered { // What was gathered must stay.
		b.makeRoom(panelBytes + partialBytes)
	}
	t.Partial = b.stream.Scratch.Take(partialBytes)
	b.panelBytes += panelBytes

	at := slices.IndexFunc(b.groups, func(g group) bool { return g.points == t.points && g.kernel == kernel })
	if at < 0 {
		at, b.groups = len(b.groups), append(b.groups, group{points: t.points, kernel: kernel, targets: blockTargets})
	}
	g := &b.groups[at]
	g.jobs, g.sources = append(g.jobs, t.Job), append(g.sources, t.sourceRows)
}

// makeRoom flushes the batch if its scratch memory has no room for so many more bytes.
func (b *launchBatch) makeRoom(bytes int) {
	if b.stream.Scratch.Used()+b.panelBytes+bytes > b.gram.scratch {
		b.flush()
	}
}

// flush queues the launches of the tasks so far. Tasks that are added later run after them.
func (b *launchBatch) flush() {
	for _, g := range b.groups {
		sparse := g.kernel == "sparseTiles"
		if sparse {
			b.placePanels(g)
		}
		jobs, module := cuda.SendRecords(b.stream, g.jobs), g.points.module
		if sparse {
			jobs.Launch(cuda.Products, module.Kernel("fillPanels"), source.Threads, func(job *source.Job) (x, y int) {
				return divideUp(job.Sources.Count, source.Warps), 1
			})
		}
		jobs.Launch(cuda.Products, module.Kernel(g.kernel), source.Threads, func(job *source.Job) (x, y int) {
			return divideUp(job.Targets.Count, g.targets), divideUp(job.Sources.Count, job.Span)
		})
		jobs.Launch(cuda.Products, module.Kernel("collectSums"), source.Threads, func(job *source.Job) (x, y int) {
			if job.Weights == 0 {
				return 0, 0
			}
			return divideUp(job.Targets.Count, source.Threads), 1
		})
	}
	b.groups, b.panelBytes = b.groups[:0], 0
	b.stream.Scratch.Reset()
}

// wait runs the tasks, and all else on the stream, to the end.
func (b *launchBatch) wait() error {
	b.flush()
	b.work = 0
	return b.stream.Wait()
}
