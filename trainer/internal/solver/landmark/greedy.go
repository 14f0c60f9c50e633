package landmark

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/symmetric"
	"gputrain/matrix"
	"gputrain/trainer/internal/solver/sgd"
)

// bestOf returns so many of some rows of the sample, as further landmarks. It is orthogonal matching pursuit in the
// kernel's space, where the gradient of H is a function, and a row's slope is that function's value at the row.
//
// A row's gain is its squared slope over its squared length, both without the part that the landmarks so far span.
// So a row that is nearly a landmark already gains little, and neither do the neighbours of one that has been chosen.
//
// The candidates compete in groups, which keeps the matrices within those of the fit that follows.
func (d *Descent) bestOf(ctx context.Context, candidates []int32, count int) (chosen []int32, err error) {
	if len(candidates) <= count {
		return candidates, nil
	}
	all, err := matrix.Stack(d.space.Rows, d.sample.X.Take(candidates))
	if err != nil {
		return nil, err
	}
	slopes, err := d.lossSlopes(ctx, all)
	if err != nil {
		return nil, err
	}
	const groups = candidatesEach
	present := d.columns() - 1
	landmarks := buffer.Sequence(present) // as rows of all
	mostColumns := present + (groups-1)*count/groups + (len(candidates)+groups-1)/groups + 1
	storage := hugepage.Make[float64](mostColumns * mostColumns)
	for group := range groups {
		members := slices.Clone(landmarks)
		for i := group; i < len(candidates); i += groups {
			members = append(members, int32(present+i))
		}
		p, err := d.newPursuit(ctx, all.Take(members), slopes.Take(members), len(landmarks), storage)
		if err != nil {
			return nil, err
		}
		for range min((group+1)*count/groups-len(chosen), len(members)-len(landmarks)) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			best := members[p.next()]
			landmarks, chosen = append(landmarks, best), append(chosen, candidates[int(best)-present])
		}
	}
	return chosen, nil
}

// lossSlopes returns the gradient of the sample's mean loss, if some rows were the landmarks. They start with the
// present ones. It has a row for each of them, and a column for each output.
func (d *Descent) lossSlopes(ctx context.Context, landmarks *matrix.Matrix) (*matrix.Matrix, error) {
	space, err := backend.NewSpace(ctx, d.pool, landmarks, d.Kernel)
	if err != nil {
		return nil, err
	}
	count := landmarks.Rows()
	rows := NewRows(d.device, d.Problem, space, sgd.Data{Chunk: d.sample.Chunk}, d.sample.X.Rows())
	gradient := make([]float64, d.Outputs()*(count+1))
	_, err = rows.Sum(ctx, d.query(d.paddedWeights(count)), gradient)
	if err = errors.Join(err, rows.Close()); err != nil {
		return nil, err
	}
	slopes := make([]float64, 0, count*d.Outputs())
	for landmark := range count {
		for output := range d.Outputs() {
			slopes = append(slopes, gradient[output*(count+1)+landmark]/float64(rows.count))
		}
	}
	return matrix.FromValues(count, d.Outputs(), slopes)
}

// pursuit is a Cholesky factorisation of a kernel matrix, whose first rows are landmarks. It takes its further
// pivots among the other rows, by their gains.
type pursuit struct {
	*symmetric.Matrix     // The landmarks are eliminated.
	first             int // the first row that is no landmark

	// The rest go by row, from first on, and lack the part that the landmarks and the pivots span.
	slopes  [][]float64 // by output, then by row
	squares []float64   // of the lengths
	pivots  [][]float64 // by pivot: its row of the factor
	chosen  []bool
}

// newPursuit starts a pursuit among some rows, of which so many first ones are landmarks. Its matrix lies in storage.
func (d *Descent) newPursuit(ctx context.Context, rows, lossSlopes *matrix.Matrix, landmarks int, storage []float64) (*pursuit, error) {
	// The ridge is a share of K's diagonal. A shorter remainder of a row has a slope that is mostly rounding.
	const leastRidge, ridgeGrowth = 1e-6, 100
	space, err := backend.NewSpace(ctx, d.pool, rows, d.Kernel)
	if err != nil {
		return nil, err
	}
	count := rows.Rows()
	values := storage[:(count+1)*(count+1)]
	for ridge := leastRidge; ; ridge *= ridgeGrowth { // Only an indefinite kernel needs more.
		if err := d.fillKernelMatrix(ctx, space, values); err != nil {
			return nil, err
		}
		p := &pursuit{Matrix: symmetric.Over(d.pool, count+1, values), first: landmarks, chosen: make([]bool, count-landmarks)}
		slopes := d.withPenalty(lossSlopes, p.Matrix)
		for i := range count {
			p.Row(i)[i] += ridge * max(math.Abs(p.Row(i)[i]), d.kernelSize)
		}
		err = p.Eliminate(ctx, landmarks)
		if errors.Is(err, symmetric.ErrIndefinite) && ridge < 1/leastRidge {
			continue
		} else if err != nil {
			return nil, err
		}
		p.slopes = make([][]float64, len(slopes))
		d.pool.Do(len(slopes), 1, func(output, _ int) { p.slopes[output] = p.remainder(slopes[output]) })
		for i := landmarks; i < count; i++ {
			p.squares = append(p.squares, p.Row(i)[i])
		}
		return p, nil
	}
}

// fillKernelMatrix is backend.FillKernelMatrix for a space that is not open.
func (d *Descent) fillKernelMatrix(ctx context.Context, space *backend.Space, values []float64) error {
	gram, err := d.device.Open(ctx, space, 1)
	if err != nil {
		return err
	}
	clear(values)
	return errors.Join(backend.FillKernelMatrix(ctx, gram, space, d.Kernel, values), gram.Close())
}

// withPenalty returns the slopes of H by output and then by row, from those of the loss and the rows' kernel matrix.
func (d *Descent) withPenalty(lossSlopes *matrix.Matrix, kernel *symmetric.Matrix) [][]float64 {
	slopes := make([][]float64, d.Outputs())
	d.pool.Do(len(slopes), 1, func(output, _ int) {
		weights := d.weights[output*d.columns():][:d.columns()-1]
		slopes[output] = make([]float64, lossSlopes.Rows())
		for row := range slopes[output] {
			slopes[output][row] = lossSlopes.At(row, output) + 2*d.lambda*floats.Dot(kernel.Row(row)[:len(weights)], weights)
		}
	})
	return slopes
}

// remainder takes the landmarks' part out of the slopes of all rows, and returns those from first on.
func (p *pursuit) remainder(slopes []float64) []float64 {
	for i := range p.first {
		row := p.Row(i)[:len(slopes)]
		floats.AddScaled(slopes[i+1:], -slopes[i]/row[i], row[i+1:])
	}
	return slopes[p.first:]
}

// next makes the row of the highest gain a pivot, and returns it.
func (p *pursuit) next() int {
	gains := make([]float64, len(p.squares))
	for _, slopes := range p.slopes {
		for i, slope := range slopes {
			gains[i] += slope * slope
		}
	}
	for i, square := range p.squares {
		gains[i] = sizeOrZero(gains[i] / square)
		if p.chosen[i] {
			gains[i] = -1
		}
	}
	best := floats.MaxIdx(gains)
	p.chosen[best] = true
	if gains[best] > 0 {
		p.pivot(best)
	}
	return p.first + best
}

// pivot takes one row's part out of all others.
func (p *pursuit) pivot(best int) {
	row := make([]float64, len(p.squares))
	for i := range row {
		row[i] = p.Row(p.first + min(i, best))[p.first+max(i, best)]
	}
	for _, earlier := range p.pivots {
		floats.AddScaled(row, -earlier[best], earlier)
	}
	length := math.Sqrt(p.squares[best])
	floats.Scale(1/length, row)
	for _, slopes := range p.slopes {
		floats.AddScaled(slopes, -slopes[best]/length, row)
	}
	for i, part := range row {
		p.squares[i] -= part * part
	}
	p.pivots = append(p.pivots, row)
}
