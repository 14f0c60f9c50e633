package secondorder

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
	"gputrain/internal/symmetric"
)

const (
	// MaxBytes bounds a preconditioner that has a block for each output. Past it, the outputs share one.
	MaxBytes = 64 << 20
	// damping is the share by which the diagonal grows, against columns that are equal.
	damping = 1e-7
	// A row whose curvature is below this share of the mean is drawn by chance, in proportion to it.
	drawnBelow = 0.5
)

func blockBytes(e *backend.Examples) int { return 8 * e.Used * e.Used }

// blocksFor returns the number of blocks of a preconditioner: one for each output, or else one.
func blocksFor(o *backend.Objective, e *backend.Examples) int {
	if o.Outputs*blockBytes(e) > MaxBytes {
		return 1
	}
	return o.Outputs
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
	blocks    []*symmetric.Matrix // factored
}

func newPreconditioner(pool *parallel.Pool, p *Problem) *preconditioner {
	return &preconditioner{
		pool: pool, objective: p.Objective, sample: newSample(p),
		blocks: make([]*symmetric.Matrix, blocksFor(p.Objective, p.Sample)),
	}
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
		failures[block] = p.buildBlock(ctx, block, curvatures[block], stiffness)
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

func (p *preconditioner) buildBlock(ctx context.Context, number int, curvatures []float32, stiffness []float64) error {
	if p.blocks[number] == nil {
		p.blocks[number] = symmetric.New(p.pool, p.sample.Used)
	}
	block, mean := p.blocks[number], 0.0
	clear(block.Values)
	for _, h := range curvatures {
		mean += float64(h) / float64(len(curvatures))
	}
	if !(mean > 0) || math.IsInf(mean, 0) {
		return ErrUnconverged
	}
	if err := p.addSketch(ctx, block, p.draw(curvatures, mean, number), mean/float64(len(curvatures))); err != nil {
		return err
	}
	for j := range block.Size {
		diagonal := &block.Row(j)[j]
		if *diagonal == 0 && stiffness[j] == 0 { // No row that counts has this column.
			*diagonal = mean
		}
		*diagonal = *diagonal*(1+damping) + stiffness[j]
	}
	return block.Factor(ctx)
}

// terms are some rows, each with a factor.
type terms struct {
	spans   []simd.Span
	factors []float32
}

// draw returns the terms ±√(h/mean)·x of a sketch. Most rows of most classes have next to no curvature, so
// a few of those stand for all.
func (p *preconditioner) draw(curvatures []float32, mean float64, seed int) (drawn terms) {
	random := rand.NewPCG(uint64(seed), 1)
	for i, h := range curvatures {
		bits, share := random.Uint64(), float64(h)/mean
		if share > drawnBelow*float64(uint32(bits))/(1<<32) {
			sign := float64(int64(bits))
			drawn.spans = append(drawn.spans, p.sample.spans[i])
			drawn.factors = append(drawn.factors, float32(math.Copysign(math.Sqrt(max(share, drawnBelow)), sign)))
		}
	}
	return drawn
}

// addSketch adds weight·SᵀS to a block, where each row of S sums a run of the terms.
func (p *preconditioner) addSketch(ctx context.Context, block *symmetric.Matrix, t terms, weight float64) error {
	s, count := p.sample, len(t.spans)
	height := min(count, sketchRows(s.Examples))
	t.spans = append(t.spans, make([]simd.Span, simd.RowsAhead)...)
	batch := min(height, symmetric.Batch)
	sums, rows, weights := simd.Aligned[float32](nil, batch*s.Columns), make([]float64, batch*s.Used), make([]float64, batch)
	floats.AddConst(weight, weights)
	for top := 0; top < height; top += batch {
		filled := min(batch, height-top)
		err := p.pool.For(ctx, filled, 1+taskValues*height/(count*s.RowCost()), func(from, to int) {
			for i := from; i < to; i++ {
				first, end := (top+i)*count/height, (top+i+1)*count/height
				sum, row := sums[i*s.Columns:][:s.Columns], rows[i*s.Used:][:s.Used]
				clear(sum)
				s.product.Add(&t.factors[first], &sum[0], s.data, &t.spans[first], end-first, s.Used, 1)
				for j := range row {
					row[j] = float64(sum[j])
				}
			}
		})
		if err != nil {
			return err
		}
		if err := block.AddOuter(ctx, rows, weights[:filled]); err != nil {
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
