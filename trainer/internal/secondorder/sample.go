package secondorder

import (
	"context"
	"slices"
	"unsafe"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
)

const (
	taskValues = 1 << 16 // that repay a thread
	tileValues = 1 << 14 // of the rows that are scored for one output after another, from the cache
	// A curvature is the change of the slope over this share of the scores' scale.
	differenceStep = 1.0 / 16
)

// sampledRows returns how many rows a preconditioner is made from.
func sampledRows(e *backend.Examples) int {
	const fewest, rowsPerColumn = 8192, 100
	return min(e.Rows, max(fewest, rowsPerColumn*e.Used))
}

// sample is the rows that a preconditioner is made from, in a random order.
type sample struct {
	*backend.Examples
	objective *backend.Objective
	step      float32 // of a finite difference
	routines  *simd.Routines[float32]
	product   simd.Product
	data      *byte

	list  []int32
	spans []simd.Span // of the listed rows, and simd.RowsAhead more
}

func newSample(p *Problem) *sample {
	e := p.Sample
	s := &sample{Examples: e, objective: p.Objective, step: differenceStep, routines: simd.For[float32](simd.Best())}
	if p.Objective.Loss.Degree > 0 {
		s.step *= float32(p.Scale)
	}
	s.list = make([]int32, sampledRows(e))
	backend.Order{Sampling: backend.Shuffle}.Over(e.Rows).Fill(s.list, 0)
	s.spans = make([]simd.Span, len(s.list)+simd.RowsAhead)
	for i, row := range s.list {
		s.spans[i] = simd.SpanOf(e, int(row))
	}
	if e.Dense != nil {
		s.product, s.data = s.routines.Descent.DenseSingle, (*byte)(unsafe.Pointer(&e.Dense.Float32s()[0]))
	} else {
		s.product, s.data = s.routines.Descent.SparseSingle, (*byte)(unsafe.Pointer(&e.Entries[0]))
	}
	return s
}

// curvatures returns, by output and then by listed row, the second derivative of the weighted loss in the score.
func (s *sample) curvatures(ctx context.Context, pool *parallel.Pool, weights []float64) ([][]float32, error) {
	const tileRows = 256
	rows, outputs := len(s.list), s.objective.Outputs
	narrow := simd.Aligned[float32](nil, len(weights))
	for i, w := range weights {
		narrow[i] = float32(w)
	}
	all := slices.Collect(slices.Chunk(hugepage.Make[float32](outputs*rows), rows))
	grain := buffer.RoundUp(1+rows/(4*pool.Threads()), tileRows)
	err := pool.For(ctx, rows, grain, func(from, to int) {
		t := newTile(s, tileRows)
		for first := from; first < to && ctx.Err() == nil; first += tileRows {
			list := s.list[first:min(first+tileRows, to)]
			t.score(narrow, first, len(list))
			for output := range outputs {
				t.curvatures(all[output][first:], list, output)
			}
		}
	})
	return all, err
}

// tile takes a few rows through the loss, on one thread. Its arrays have a value for each row.
type tile struct {
	*sample
	scores                  [][]float32 // by output
	term, mapped, finish    *simd.Interpreter[float32]
	targets, moved          []float32
	slopes, movedSlopes     []float32
	sums, others            []float32 // of a joint loss's map: over all outputs, and without the present one
	values, inner, finished []float32
}

func newTile(s *sample, rows int) *tile {
	interpret := func(p *graph.Program, streams int, parameters ...float64) *simd.Interpreter[float32] {
		interpreter := simd.NewInterpreter(s.routines, p, streams)
		interpreter.Bind(parameters...)
		return interpreter
	}
	o := s.objective
	t := &tile{sample: s, term: interpret(o.Lowered.Term.Only(1), 2, o.Epsilon)}
	if o.Loss.Joint() {
		t.mapped, t.finish = interpret(o.Lowered.Map, 1), interpret(o.Lowered.Finish.Only(1), 1)
	}
	t.scores = slices.Collect(slices.Chunk(make([]float32, o.Outputs*rows), rows))
	for _, array := range []*[]float32{&t.targets, &t.moved, &t.slopes, &t.movedSlopes, &t.sums, &t.others, &t.values, &t.inner, &t.finished} {
		*array = make([]float32, rows)
	}
	return t
}

// score fills the tile with the scores of some listed rows.
func (t *tile) score(weights []float32, first, count int) {
	together := buffer.RoundUp(1+tileValues/t.RowCost(), 8)
	for from := 0; from < count; from += together {
		for output, scores := range t.scores {
			t.product.Score(&scores[from], &weights[output*t.Columns], t.data, &t.spans[first+from], min(together, count-from), t.Used)
		}
	}
	if t.mapped == nil {
		return
	}
	largest := t.values
	copy(largest, t.scores[0])
	for _, scores := range t.scores[1:] {
		for i, score := range scores {
			largest[i] = max(largest[i], score)
		}
	}
	for _, scores := range t.scores {
		t.apply(graph.Sub, scores, scores, largest)
	}
	clear(t.sums)
	for _, scores := range t.scores {
		t.runMap(scores)
		t.apply(graph.Add, t.sums, t.sums, t.values)
	}
}

func (t *tile) apply(op graph.Op, out, a, b []float32) {
	t.routines.Elementwise[op](&out[0], &a[0], &b[0], len(out))
}

// runMap fills values with the map of some scores, and inner with its derivatives.
func (t *tile) runMap(scores []float32) {
	t.mapped.Run([][]float32{t.values, t.inner}, [][]float32{scores}, len(scores))
}

// curvatures fills out for one output of the scored rows. A loss that is not convex counts as flat.
func (t *tile) curvatures(out []float32, list []int32, output int) {
	scores := t.scores[output]
	for i, row := range list {
		t.moved[i], t.targets[i] = scores[i]+t.step, t.Targets[row]
		if len(t.scores) > 1 {
			t.targets[i] = float32(2*branchless.Count(t.Targets[row] == float32(output)) - 1)
		}
	}
	if t.mapped != nil {
		t.runMap(scores)
		t.apply(graph.Sub, t.others, t.sums, t.values)
	}
	t.differentiate(t.slopes, scores)
	t.differentiate(t.movedSlopes, t.moved)
	for i, row := range list {
		out[i] = max(0, (t.movedSlopes[i]-t.slopes[i])/t.step)
		if t.Weights != nil {
			out[i] *= t.Weights[row]
		}
	}
}

// differentiate fills slopes with the loss's derivatives, if the present output had these scores.
func (t *tile) differentiate(slopes, scores []float32) {
	t.term.Run([][]float32{slopes}, [][]float32{scores, t.targets}, len(scores))
	if t.mapped == nil {
		return
	}
	t.runMap(scores)
	t.apply(graph.Add, t.values, t.values, t.others)
	t.finish.Run([][]float32{t.finished}, [][]float32{t.values}, len(scores))
	t.apply(graph.Mul, t.finished, t.finished, t.inner)
	t.apply(graph.Add, slopes, slopes, t.finished)
}
