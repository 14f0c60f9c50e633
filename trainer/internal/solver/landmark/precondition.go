package landmark

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/symmetric"
)

const (
	// A Hessian is summed over leastHessianRows rows for each landmark, or more if they cost less than half a pass.
	leastHessianRows = 8
	// The curvature has changed once this share of it lies on other rows.
	changedShare = 0.1
)

// preconditioner is an estimate of the Hessian of H, from the sample.
type preconditioner struct {
	factors     []*symmetric.Matrix // one for each output, or one for all
	curvatures  []float64           // that they came from, as those of scored
	ridges      []float64           // by factor: what was added to the diagonal
	rows        int                 // that the Hessian was allowed
	builtLambda float64
	// beyondSample says that it is for more rows than the sample has, and so allows for kinds of rows that it missed.
	beyondSample bool
}

// shape returns what the numbers of landmarks and of factors depend on.
func (d *Descent) shape() Shape {
	return Shape{Rows: d.sample.AllRows, Outputs: d.Outputs(), MatrixBytes: d.MatrixBytes}
}

// factorCount returns how many factors the preconditioner has.
func (d *Descent) factorCount() int { return d.shape().factorCount(d.columns() - 1) }

// precondition replaces v with P⁻¹v.
func (d *Descent) precondition(v []float64) {
	d.pool.Do(d.Outputs(), 1, func(output, _ int) {
		d.factors[output%len(d.factors)].Solve(v[output*d.columns():][:d.columns()])
	})
	d.centre(v)
}

// centre makes each weight's sum over the outputs 0, if the loss is joint. Such a loss does not see that sum, so
// it is 0 at the minimum.
func (d *Descent) centre(weights []float64) {
	if !d.Loss.Joint() {
		return
	}
	sum := make([]float64, d.columns())
	for ofOutput := range slices.Chunk(weights, len(sum)) {
		floats.Add(sum, ofOutput)
	}
	for ofOutput := range slices.Chunk(weights, len(sum)) {
		floats.AddScaled(ofOutput, -1/float64(d.Outputs()), sum)
	}
}

// passWork returns the work of a pass over so many rows.
func (d *Descent) passWork(rows int) float64 {
	return passWork(float64(rows), d.columns(), d.Outputs(), d.space.EntryCost()+backend.KernelFunctionCost)
}

// hessianRows returns how many rows a Hessian may take, for a descent over so many.
func (d *Descent) hessianRows(rows int) int {
	columns := float64(d.columns())
	return min(d.sample.X.Rows(), max(leastHessianRows*d.columns(), int(d.passWork(rows)/(2*columns*columns))))
}

// hessianWork returns the work of a preconditioner, for a descent over so many rows.
func (d *Descent) hessianWork(rows int) float64 {
	return hessianWork(d.hessianRows(rows), d.columns()-1, d.factorCount())
}

// refresh builds the preconditioner at the present weights, for a descent over so many rows. It reports false
// if the one in hand would hardly change.
func (d *Descent) refresh(ctx context.Context, rows int) (bool, error) {
	curvatures, err := d.findCurvatures(ctx)
	if err != nil {
		return false, err
	}
	allowed, beyondSample := d.hessianRows(rows), rows > d.sample.X.Rows()
	suits := d.factors != nil && beyondSample == d.beyondSample
	if suits && allowed < 2*d.rows && max(d.lambda, d.builtLambda) <= settledChange*min(d.lambda, d.builtLambda) {
		if floats.Distance(curvatures, d.curvatures, 1) <= changedShare*(floats.Sum(curvatures)+floats.Sum(d.curvatures))/2 {
			return false, nil
		}
	}
	if err := d.onSample.open(ctx, d.query(nil), d.onSample.lambda); err != nil {
		return false, err
	}
	factors, outputs := d.factors, d.Outputs()
	d.factors = nil // They are overwritten.
	for len(factors) < d.factorCount() {
		factors = append(factors, symmetric.New(d.pool, d.columns()))
	}
	ridges := make([]float64, len(factors))
	for i, factor := range factors {
		ofRows := make([]float64, len(curvatures)/outputs)
		for row := range ofRows {
			if ofRow := curvatures[row*outputs:][:outputs]; len(factors) == outputs {
				ofRows[row] = ofRow[i]
			} else {
				ofRows[row] = floats.Sum(ofRow) / float64(outputs)
			}
		}
		if ridges[i], err = d.factor(ctx, factor, ofRows, max(allowed/int(math.Sqrt(float64(len(factors)))), 2*d.columns()), beyondSample); err != nil {
			return false, err
		}
	}
	d.preconditioner = preconditioner{factors, curvatures, ridges, allowed, d.lambda, beyondSample}
	return true, nil
}

// findCurvatures returns the second derivatives of the first rows of the sample. Where a loss is mostly
// straight, they are taken over a reach within which enough rows bend.
func (d *Descent) findCurvatures(ctx context.Context) (curvatures []float64, err error) {
	const firstReach, mostTries = 1.0 / 16, 12
	s, err := d.score(ctx, d.columns())
	if err != nil {
		return nil, err
	}
	reach := firstReach * d.scale
	if d.smoothing > 0 {
		reach = 2 * d.smoothing // Rows that are about to reach a kink count too.
	}
	enough := min(d.columns()/4, s.rows/16)
	for range mostTries {
		if _, curvatures, err = s.derivatives(ctx, reach); err != nil {
			return nil, err
		}
		if floats.Count(func(c float64) bool { return c > 0 }, curvatures) > enough {
			return curvatures, nil
		}
		reach *= 4
	}
	floats.AddConst(1/d.scale, curvatures)
	return curvatures, nil
}

// factor sets m to the factor of a Hessian, in which the first rows of the sample have these curvatures. It
// returns what it added to the diagonal.
func (d *Descent) factor(ctx context.Context, m *symmetric.Matrix, curvatures []float64, allowed int, beyondSample bool) (float64, error) {
	// The ridges are shares of the mean diagonal of the loss's part and of the penalty's. They stand for what
	// rounding hides, and keep the steps out of the directions where landmarks cancel each other.
	const lossRidge, penaltyRidge, ridgeGrowth = 1e-14, 1e-9, 100
	factors := make([]float64, d.sample.X.Rows())
	threshold := d.thin(factors, curvatures, allowed)
	lambda := d.lambda
	if beyondSample {
		d.includeLandmarks(factors, threshold)
		lambda = d.dampedLambda(threshold / float64(len(curvatures)))
	}
	floats.Scale(1/float64(len(curvatures)), factors)
	last := m.Size - 1
	for boost := 1.0; ; boost *= ridgeGrowth {
		clear(m.Values)
		if err := d.onSample.landmarks.AddOuter(ctx, d.onSample.held, factors, m.Values); err != nil {
			return 0, err
		}
		ridge := boost * (lossRidge*meanDiagonal(m.Values, m.Size) + penaltyRidge*2*d.lambda*d.kernelSize + math.SmallestNonzeroFloat32)
		for i := range last {
			floats.AddScaled(m.Row(i)[i:], 2*lambda, d.penalty[i*m.Size+i:(i+1)*m.Size])
			m.Row(i)[i] += ridge
		}
		// An output on which no row bends still has a finite step for its intercept.
		m.Row(last)[last] += boost * (lossRidge*m.Row(last)[last] + penaltyRidge/float64(len(curvatures))*d.leastCurvature())
		if err := m.Factor(ctx); !errors.Is(err, symmetric.ErrIndefinite) || boost*lossRidge > 1 {
			return ridge, err
		}
	}
}

// leastCurvature returns a second derivative that is small for the loss.
func (d *Descent) leastCurvature() float64 { return d.baseline / (d.scale * d.scale) }

// meanDiagonal returns that of a square matrix, without the intercept's place.
func meanDiagonal(values []float64, size int) (mean float64) {
	for i := range size - 1 {
		mean += math.Abs(values[i*size+i]) / float64(size-1)
	}
	return mean
}

// thin picks about so many rows at most, and gives them factors that stand for all curvatures. Rows above a
// threshold are kept, and the others picked in proportion to their curvature. It returns the threshold.
func (d *Descent) thin(factors, curvatures []float64, allowed int) (threshold float64) {
	const negligible = 0.1 // of the penalty: a row with less curvature adds little in any direction
	picked := func(threshold float64) (count float64) {
		for _, c := range curvatures {
			count += min(1, c/threshold)
		}
		return count
	}
	total := floats.Sum(curvatures)
	if total == 0 {
		return 0
	}
	threshold = total / float64(allowed)
	least := min(negligible*2*d.lambda*float64(len(curvatures))/d.kernelSize, total/float64(2*d.columns()))
	for least = max(least, 1e-6*threshold); threshold > least && picked(threshold) < 0.8*float64(allowed); {
		threshold *= 0.8
	}
	threshold = max(threshold, least)
	owed := 0.5
	for row, c := range curvatures {
		if c >= threshold {
			factors[row] = c
		} else if owed += c / threshold; owed >= 1 {
			factors[row], owed = threshold, owed-1
		}
	}
	return threshold
}

// includeLandmarks gives each landmark's own row at least some factor. A landmark that lies apart, as in a rare
// category, may have no picked row near it. Its weight would seem to have no curvature, and its steps be far too long.
func (d *Descent) includeLandmarks(factors []float64, least float64) {
	missing := slices.Clone(d.taken)
	for row, first := range d.firsts {
		if missing[first] {
			factors[row], missing[first] = max(factors[row], least), false
		}
	}
}

// dampedLambda returns the λ of a Hessian in which a picked row has some factor. A curvature well below one such
// row's cannot be told from none, so the penalty stands in for it. The bound keeps that from slowing a descent much.
func (d *Descent) dampedLambda(rowFactor float64) float64 {
	const shareOfRow, mostDamping = 0.1, 8
	return min(max(d.lambda, shareOfRow*rowFactor/(2*d.kernelSize)), mostDamping*d.lambda)
}
