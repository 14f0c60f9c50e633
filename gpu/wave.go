//go:build gpu

package gpu

import (
	"context"
	"slices"

	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/buffer"
)

// wave gathers tasks that write to different places, and runs them in a few launches. It owns its
// stream's Scratch from one flush to the next.
//
// How a task is cut and summed depends on that task alone, never on the others of its wave. So a
// problem's result does not depend on which lane or slot it falls to.
type wave struct {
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
func (w *wave) add(ctx context.Context, t task) {
	w.gram.entries.Add(int64(t.Targets.Count) * int64(t.Sources.Count))
	w.addUncounted(ctx, t)
}

// addUncounted is add for kernel values that were computed before.
func (w *wave) addUncounted(ctx context.Context, t task) {
	staged, launchWork := w.staged(&t), 1000*float64(w.gram.device.tuning.LaunchWork)
	for from := 0; from < t.Sources.Count && w.stream.Err() == nil; {
		if from > 0 {
			w.flush()
		}
		sources, targets := t.Sources.Count-from, t.Targets.Count
		switch {
		case staged:
			sources, targets = w.stagedSize(t.points, sources)
		case t.points.Sparse && t.Table == 0:
			sources = w.gram.sourcesThatFit(t.points, t.sourceRows[from:])
		}
		part, rowWork := t.someSources(from, from+sources), w.targetWork(&t, sources)
		targets = min(targets, buffer.RoundUp(1+int(launchWork/rowWork), t.points.tile))
		for first := 0; first < t.Targets.Count && w.stream.Err() == nil; first += targets {
			piece := part.someTargets(first, min(first+targets, t.Targets.Count))
			if w.work >= launchWork {
				w.pause(ctx)
			}
			w.work += rowWork * float64(piece.Targets.Count)
			w.addPiece(piece, staged)
		}
		from += sources
	}
}

// targetWork estimates the time for one target of a task, in multiply-adds of float32.
func (w *wave) targetWork(t *task, sources int) float64 {
	const (
		doubleWork = 32   // Most cards are that slow in float64.
		busWork    = 1000 // for a value to cross the bus
	)
	work := functionWork * float64(sources)
	if t.Table == 0 {
		work += w.gram.entryCost() * float64(sources)
	}
	if t.points.Doubles {
		work *= doubleWork
	}
	if !t.points.resident {
		work += busWork * w.gram.entryCost()
	}
	return work
}

// pause lets the device catch up, so that a cancelled context stops long work soon.
func (w *wave) pause(ctx context.Context) {
	w.flush()
	if w.work = 0; w.stream.Drain() == nil {
		w.stream.Fail(ctx.Err())
	}
}

func (w *wave) addPiece(t task, staged bool) {
	panelBytes := 0
	if t.points.Sparse && t.Table == 0 {
		panelBytes = w.gram.panelBytes(t.points, t.sourceRows)
	}
	if staged {
		t = w.stage(t)
	}

	// Few targets would leave most of the device idle, unless the sources are shared out too. Rounding
	// down keeps a few blocks from running alone after all the others.
	kernel, blockTargets := t.kernel()
	device := w.gram.device
	blocks := min(device.tuning.Blocks*device.cuda.Multiprocessors, cuda.MaxGridSide)
	spans := max(1, blocks/divideUp(t.Targets.Count, blockTargets))
	t.Span = buffer.RoundUp(divideUp(t.Sources.Count, spans), t.points.tile)
	partialBytes := 0
	if t.Weights != 0 {
		partialBytes = cuda.SizeOf[float64](divideUp(t.Sources.Count, t.Span) * t.Targets.Count)
	}
	if !staged { // What was staged must stay.
		w.makeRoom(panelBytes + partialBytes)
	}
	t.Partial = w.stream.Scratch.Take(partialBytes)
	w.panelBytes += panelBytes

	at := slices.IndexFunc(w.groups, func(g group) bool { return g.points == t.points && g.kernel == kernel })
	if at < 0 {
		at, w.groups = len(w.groups), append(w.groups, group{points: t.points, kernel: kernel, targets: blockTargets})
	}
	g := &w.groups[at]
	g.jobs, g.sources = append(g.jobs, t.Job), append(g.sources, t.sourceRows)
}

// makeRoom flushes the wave if its scratch memory has no room for so many more bytes.
func (w *wave) makeRoom(bytes int) {
	if w.stream.Scratch.Used()+w.panelBytes+bytes > w.gram.scratch {
		w.flush()
	}
}

// flush queues the launches of the tasks so far. Tasks that are added later run after them.
func (w *wave) flush() {
	for _, g := range w.groups {
		sparse := g.kernel == "sparseTiles"
		if sparse {
			w.placePanels(g)
		}
		batch, module := cuda.NewBatch(w.stream, g.jobs), g.points.module
		if sparse {
			batch.Launch(cuda.Products, module.Kernel("fillPanels"), source.Threads, func(job *source.Job) (x, y int) {
				return divideUp(job.Sources.Count, source.Warps), 1
			})
		}
		batch.Launch(cuda.Products, module.Kernel(g.kernel), source.Threads, func(job *source.Job) (x, y int) {
			return divideUp(job.Targets.Count, g.targets), divideUp(job.Sources.Count, job.Span)
		})
		batch.Launch(cuda.Products, module.Kernel("collectSums"), source.Threads, func(job *source.Job) (x, y int) {
			if job.Weights == 0 {
				return 0, 0
			}
			return divideUp(job.Targets.Count, source.Threads), 1
		})
	}
	w.groups, w.panelBytes = w.groups[:0], 0
	w.stream.Scratch.Reset()
}

// wait runs the tasks, and all else on the stream, to the end.
func (w *wave) wait() error {
	w.flush()
	w.work = 0
	return w.stream.Wait()
}
