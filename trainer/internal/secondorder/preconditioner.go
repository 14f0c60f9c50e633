package secondorder

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
	"gputrain/internal/symmetric"
)

const (
	// blockLimit bounds the bytes of a block for each output. Past it, the outputs share one.
	blockLimit = 64 << 20
	// damping is the share by which the diagonal grows, against columns that are equal.
	damping = 1e-7
)

// blocksFor returns the number of blocks of a preconditioner: one for each output, or else one.
func blocksFor(outputs, columns int) int {
	if 8*float64(outputs)*float64(columns)*float64(columns) > blockLimit {
		return 1
	}
	return outputs
}

// drawnBelow returns the multiple of the mean curvature below which a row joins a block by chance, in proportion
// to its curvature. Among many classes, the rows that matter to one are few, and far above the mean.
func drawnBelow(blocks int) float64 {
	const blocksPerRow = 16 // at most, in the mean
	return max(0.5, float64(blocks)/blocksPerRow)
}

// sketchRows returns the height of a sketch. Its eigenvalues are off by factors of (1 ± √(columns/height))².
// Narrow rows can afford a tall one.
func sketchRows(e *backend.Examples) int {
	const rowsPerColumn, tallest, cheapWork = 4, 4096, 1 << 25
	return max(rowsPerColumn*e.Used, min(tallest, cheapWork/e.Used/e.Used))
}

// preconditioner is the Hessian without the terms that join two outputs. So each output has a block
// mean(h·xxᵀ) + the penalty's stiffness, where h is the second derivative of a row's loss in that score.
//
// A block comes from a sketch (Clarkson and Woodruff), each row of which sums some rows ±√h·x with random
// signs. That is as cheap to square as a small sample, but misses no far row and no rare column.
type preconditioner struct {
	pool      *parallel.Pool
	objective *backend.Objective
	sample    *sample
	allRows   float64
	blocks    []*symmetric.Matrix // factored
	builders  sync.Pool
}

// builder makes one block after another, on one thread. Fresh memory for each would cost more than its sums.
type builder struct {
	*preconditioner
	block *symmetric.Matrix

	// The terms of a sketch: some rows, each with a factor.
	spans   []simd.Span
	factors []float32
	// Some rows of the sketch.
	sums []float32
	rows []float64
}

func newPreconditioner(pool *parallel.Pool, problem *Problem) *preconditioner {
	p := &preconditioner{pool: pool, objective: problem.Objective, sample: newSample(problem), allRows: float64(problem.Rows)}
	size := problem.Sample.Used
	for values := range slices.Chunk(hugepage.Make[float64](blocksFor(p.objective.Outputs, size)*size*size), size*size) {
		p.blocks = append(p.blocks, symmetric.Over(pool, size, values))
	}
	p.builders.New = func() any { return &builder{preconditioner: p, block: symmetric.Over(pool, size, nil)} }
	return p
}

// build makes the preconditioner that of some weights.
func (p *preconditioner) build(ctx context.Context, weights, stiffness []float64) error {
	curvatures, err := p.sample.curvatures(ctx, p.pool, weights)
	if err != nil {
		return err
	}
	if len(p.blocks) < len(curvatures) {
		averageIntoFirst(curvatures)
	}
	failures := make([]error, len(p.blocks))
	err = p.pool.For(ctx, len(p.blocks), 1, func(block, _ int) {
		b := p.builders.Get().(*builder)
		defer p.builders.Put(b)
		failures[block] = b.fill(ctx, block, curvatures[block], stiffness)
	})
	if err != nil {
		return err
	}
	return errors.Join(failures...)
}

func averageIntoFirst(lists [][]float32) {
	for _, list := range lists[1:] {
		for i, value := range list {
			lists[0][i] += value
		}
	}
	for i := range lists[0] {
		lists[0][i] /= float32(len(lists))
	}
}

// fill builds and factors one block.
func (b *builder) fill(ctx context.Context, number int, curvatures []float32, stiffness []float64) error {
	mean := 0.0
	for _, h := range curvatures {
		mean += float64(h)
	}
	mean /= float64(len(curvatures))
	if !(mean > 0) || math.IsInf(mean, 0) {
		return ErrUnconverged
	}
	b.block.Values = b.blocks[number].Values
	clear(b.block.Values)
	b.draw(curvatures, mean, number)
	if err := b.addSketch(ctx, mean/float64(len(curvatures))); err != nil {
		return err
	}
	// A direction that only a missing row has would seem flat, and get a step so long that float32 loses the scores.
	unseen := mean / b.allRows * max(0, 1-float64(len(b.factors))/b.allRows)
	for j := range b.block.Size {
		diagonal := &b.block.Row(j)[j]
		if *diagonal == 0 && stiffness[j] == 0 { // No row that counts has this column.
			*diagonal = mean
		}
		*diagonal = *diagonal*(1+damping) + max(stiffness[j], unseen)
	}
	return b.block.Factor(ctx)
}

// draw sets the terms ±√(h/mean)·x of a sketch. Most rows of most classes have next to no curvature, so
// a few of those stand for all.
func (b *builder) draw(curvatures []float32, mean float64, seed int) {
	random, least := rand.NewPCG(uint64(seed), 1), drawnBelow(len(b.blocks))
	b.spans, b.factors = b.spans[:0], b.factors[:0]
	for i, h := range curvatures {
		bits, share := random.Uint64(), float64(h)/mean
		if chance, sign := float64(uint32(bits))/(1<<32), float64(int64(bits)); share > least*chance {
			b.spans = append(b.spans, b.sample.spans[i])
			b.factors = append(b.factors, float32(math.Copysign(math.Sqrt(max(share, least)), sign)))
		}
	}
	b.spans = append(b.spans, make([]simd.Span, simd.RowsAhead)...)
}

// addSketch adds weight·SᵀS to the block, where each row of S sums a run of the terms.
func (b *builder) addSketch(ctx context.Context, weight float64) error {
	s, count := b.sample, len(b.factors)
	height := min(count, sketchRows(s.Examples))
	b.sums, b.rows = simd.Aligned(b.sums, symmetric.Batch*s.Columns), buffer.Resize(b.rows, symmetric.Batch*s.Used)
	weights := slices.Repeat([]float64{weight}, symmetric.Batch)
	for top := 0; top < height; top += symmetric.Batch {
		filled := min(symmetric.Batch, height-top)
		err := b.pool.For(ctx, filled, 1+taskValues*height/(count*s.RowCost()), func(from, to int) {
			for i := from; i < to; i++ {
				first, end := (top+i)*count/height, (top+i+1)*count/height
				sum, row := b.sums[i*s.Columns:][:s.Columns], b.rows[i*s.Used:][:s.Used]
				clear(sum)
				s.product.Add(&b.factors[first], &sum[0], s.data, &b.spans[first], end-first, s.Used, 1)
				for j := range row {
					row[j] = float64(sum[j])
				}
			}
		})
		if err != nil {
			return err
		}
		if err := b.block.AddOuter(ctx, b.rows, weights[:filled]); err != nil {
			return err
		}
	}
	return nil
}

// apply is an lbfgs.Preconditioner.
func (p *preconditioner) apply(v []float64) {
	o, size := p.objective, p.sample.Used
	if o.Loss.Joint() {
		centreOutputs(o, v)
		defer centreOutputs(o, v)
	}
	p.pool.Do(o.Outputs, 1+taskValues/(size*size), func(from, to int) {
		for output := from; output < to; output++ {
			p.blocks[output%len(p.blocks)].Solve(v[output*o.Columns:][:size])
		}
	})
}
