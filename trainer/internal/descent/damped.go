package descent

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"gputrain/internal/parallel"
	"gputrain/internal/symmetric"
	"gputrain/trainer/internal/solver/sgd"
)

// degreeDecay is the variance that a penalty allows all terms of one degree, over that of the degree below.
const degreeDecay = 0.5

// fewRows is all rows of a fit that has more terms than rows.
type fewRows struct {
	features         *mat.Dense // a row for each feature, centred on its mean
	targets, weights []float64
}

// makeDamped sets the features for fewer rows than terms. Many polynomials pass through such rows, and one that is
// orthonormal on them may be of any size between them. So each feature is one term, which is bounded, times a factor
// that falls with its degree. A penalty on these features prefers the low degrees.
func (b *polynomialBasis) makeDamped(ctx context.Context, data sgd.Data) (*fewRows, error) {
	rows, err := b.gather(ctx, data)
	if err != nil {
		return nil, err
	}
	factors, variance := b.dampings(), 0.0
	for term, factor := range factors {
		values := rows.features.RawRowView(term)
		floats.AddConst(-stat.Mean(values, rows.weights), values)
		floats.Scale(factor, values)
		variance += stat.PopVariance(values, rows.weights)
	}
	if variance > 0 { // λ then means about what it does for a linear model of standardised columns.
		growth := math.Sqrt(float64(len(b.Columns)) / variance)
		floats.Scale(growth, factors[1:])
		rows.features.Scale(growth, rows.features)
	}
	n := b.Terms()
	b.features, b.parts = mat.NewDense(n, n, nil), mat.NewDense(n, n, nil)
	for term, factor := range factors {
		b.features.Set(term, term, factor)
		b.parts.Set(term, term, 1/factor)
	}
	b.toFeatures = newBasisChange(b.features)
	return rows, nil
}

// dampings returns a factor for each term. The terms of one degree share that degree's variance.
func (b *polynomialBasis) dampings() (factors []float64) {
	const leastVariance = 1e-20 // Its features still have their digits in float32.
	var degrees []int
	counts := make([]float64, b.Degree+1)
	for _, exponents := range b.Exponents() {
		degree := 0
		for _, exponent := range exponents {
			degree += exponent
		}
		degrees = append(degrees, degree)
		counts[degree]++
	}
	for _, degree := range degrees {
		factors = append(factors, math.Sqrt(max(leastVariance, math.Pow(degreeDecay, float64(degree)))/counts[degree]))
	}
	return factors
}

// gather returns all rows, with their terms as the features.
func (b *polynomialBasis) gather(ctx context.Context, data sgd.Data) (*fewRows, error) {
	rows := &fewRows{}
	var terms []float64
	err := eachChunk(ctx, data, func(c sgd.Chunk) error {
		b.eachTile(ctx, c.X, 0, 1, c.X.Rows(), nil, func(_ int, tile []float64) { terms = append(terms, tile...) })
		for row, target := range c.Targets {
			weight := 1.0
			if c.Weights != nil {
				weight = c.Weights[row]
			}
			rows.targets, rows.weights = append(rows.targets, target), append(rows.weights, weight)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	rows.features = mat.DenseCopyOf(mat.NewDense(len(rows.targets), b.Terms(), terms).T())
	return rows, nil
}

// likeliestLambda returns the λ of ridge regression under which the targets are most probable, with the penalty as a
// Gaussian prior. The targets then have a covariance in proportion to G + λ·rows·I, where G holds the products of the rows.
func (r *fewRows) likeliestLambda(ctx context.Context, pool *parallel.Pool) (float64, error) {
	// The ridges that are tried, as shares of G's mean diagonal.
	const mostShare, leastShare, step = 100, 1e-6, 3
	gram, targets, err := r.weightedProducts(ctx, pool)
	if err != nil {
		return 0, err
	}
	n := len(targets)
	size := max(mat.Trace(mat.NewDense(n, n, gram.Values))/float64(n), math.SmallestNonzeroFloat32)
	best, lowest := size, math.Inf(1)
	factor, solved := symmetric.New(pool, n), make([]float64, n)
	for ridge := mostShare * size; ridge > leastShare*size; ridge /= step {
		copy(factor.Values, gram.Values)
		for i := range n {
			factor.Row(i)[i] += ridge
		}
		if err := factor.Factor(ctx); err != nil {
			return 0, err
		}
		copy(solved, targets)
		factor.SolveTransposed(solved)
		// This is −2·ln of the probability, at the likeliest noise. The intercept takes up one direction.
		surprise := float64(n-1)*math.Log(floats.Dot(solved, solved)) - math.Log(ridge)
		for i := range n {
			surprise += 2 * math.Log(factor.Row(i)[i])
		}
		if surprise < lowest {
			best, lowest = ridge, surprise
		}
	}
	return best / float64(n), nil
}

// weightedProducts returns G and the centred targets, with each row multiplied by the root of its weight.
func (r *fewRows) weightedProducts(ctx context.Context, pool *parallel.Pool) (gram *symmetric.Matrix, targets []float64, err error) {
	mean := stat.Mean(r.targets, r.weights)
	for row, target := range r.targets {
		targets = append(targets, math.Sqrt(r.weights[row])*(target-mean))
	}
	var weighted mat.Dense
	weighted.Apply(func(_, row int, value float64) float64 { return math.Sqrt(r.weights[row]) * value }, r.features)
	ones := make([]float64, weighted.RawMatrix().Rows)
	floats.AddConst(1, ones)
	gram = symmetric.New(pool, len(targets))
	return gram, targets, gram.AddOuter(ctx, weighted.RawMatrix().Data, ones)
}
