package landmark

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/symmetric"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/option"
	"gputrain/trainer/internal/solver/sgd"
)

// mostSingleSpread is the backend.Space.Spread beyond which float32 leaves too few digits of a kernel value.
const mostSingleSpread = 1e4

// basis is a set of landmarks on the device.
type basis struct {
	space      *backend.Space
	gram       backend.Gram
	onSample   *Rows
	penalty    []float64 // K(z, z), with a row and a column of zeros for the intercept
	kernelSize float64   // the mean of K(z, z) on its diagonal
	preconditioner
}

// columns returns the number of weights of one output.
func (b *basis) columns() int { return b.space.Rows.Rows() + 1 }

func (b *basis) close() (err error) {
	if b.onSample != nil {
		err = b.onSample.Close()
	}
	if b.gram != nil {
		err = errors.Join(err, b.gram.Close())
	}
	return err
}

// setLandmarks replaces the landmarks with more, which start with the present ones. The model stays the same.
func (d *Descent) setLandmarks(ctx context.Context, landmarks *matrix.Matrix) error {
	b, err := d.openBasis(ctx, landmarks)
	if err != nil {
		return errors.Join(err, b.close())
	}
	weights := d.paddedWeights(landmarks.Rows())
	err = d.close()
	d.basis, d.weights = b, weights
	if d.Kernel.Kind.Radial() && b.space.Spread(d.Kernel) > mostSingleSpread || b.kernelSize > math.Sqrt(math.MaxFloat32) {
		d.precision = backend.Double
	}
	return err
}

// paddedWeights returns the present weights, with zeros for further landmarks up to so many.
func (d *Descent) paddedWeights(landmarks int) []float64 {
	weights := make([]float64, d.Outputs()*(landmarks+1))
	for output := 0; d.space != nil && output < d.Outputs(); output++ {
		old, longer := d.weights[output*d.columns():][:d.columns()], weights[output*(landmarks+1):][:landmarks+1]
		copy(longer, old[:len(old)-1])
		longer[landmarks] = old[len(old)-1]
	}
	return weights
}

func (d *Descent) openBasis(ctx context.Context, landmarks *matrix.Matrix) (b basis, err error) {
	if b.space, err = backend.NewSpace(ctx, d.pool, landmarks, d.Kernel); err != nil {
		return b, err
	}
	if b.gram, err = d.device.Open(ctx, b.space, 1); err != nil {
		return basis{}, err
	}
	b.onSample = NewRows(d.device, d.Problem, b.space, sgd.Data{Chunk: d.sample.Chunk}, d.sample.X.Rows())
	if b.penalty, err = backend.KernelMatrix(ctx, b.gram, b.space, d.Kernel); err != nil {
		return b, err
	}
	if total := floats.Sum(b.penalty); math.IsNaN(total) || math.IsInf(total, 0) {
		return b, option.Errorf("the kernel's values are out of the range of numbers: scale the features, or lower %s or %s", option.Gamma, option.Degree)
	}
	b.kernelSize = max(meanDiagonal(b.penalty, b.columns()), math.SmallestNonzeroFloat32)
	kind := d.Kernel.Kind
	if definite := kind.Normalised() || kind == kernels.Polynomial && d.Kernel.Coef0 >= 0; !definite {
		err = d.makeDefinite(ctx, &b)
	}
	return b, err
}

// makeDefinite adds to the diagonal of a kernel matrix that has negative eigenvalues, along which the penalty
// would fall for ever. It adds from two to eight times the size of the lowest.
func (d *Descent) makeDefinite(ctx context.Context, b *basis) error {
	const rounding, growth = 1e-9, 4
	size := b.columns()
	trial := symmetric.New(d.pool, size)
	least := rounding * max(floats.Norm(b.penalty, math.Inf(1)), math.SmallestNonzeroFloat32)
	suffices := func(power int) (bool, error) {
		copy(trial.Values, b.penalty)
		for i := range size {
			trial.Row(i)[i] += least * math.Pow(growth, float64(power))
		}
		err := trial.Factor(ctx)
		if errors.Is(err, symmetric.ErrIndefinite) {
			return false, nil
		}
		return err == nil, err
	}
	// No eigenvalue is larger than the size times the largest value.
	low, high := 0, int(math.Log(float64(size)/rounding)/math.Log(growth))+1
	if definite, err := suffices(low); definite || err != nil {
		return err
	}
	for high-low > 1 {
		middle := (low + high) / 2
		enough, err := suffices(middle)
		switch {
		case err != nil:
			return err
		case enough:
			high = middle
		default:
			low = middle
		}
	}
	for i := range size - 1 {
		b.penalty[i*size+i] += 2 * least * math.Pow(growth, float64(high))
	}
	b.kernelSize = meanDiagonal(b.penalty, size)
	return nil
}

// addPenalty returns λ·βᵀKβ, summed over the outputs, and adds its gradient to gradient unless that is nil.
func (d *Descent) addPenalty(weights, gradient []float64) float64 {
	const valuesPerTask = 1 << 16
	size := d.columns()
	product := make([]float64, len(weights))
	d.pool.Do(size, 1+valuesPerTask/len(weights), func(from, to int) {
		for i := from; i < to; i++ {
			for first := 0; first < len(weights); first += size {
				product[first+i] = floats.Dot(d.penalty[i*size:][:size], weights[first:][:size])
			}
		}
	})
	if gradient != nil {
		floats.AddScaled(gradient, 2*d.lambda, product)
	}
	return d.lambda * floats.Dot(weights, product)
}

// split returns the present weights of the landmarks, and the intercepts.
func (d *Descent) split() (weights *matrix.Matrix, bias []float64, err error) {
	var values []float64
	for ofOutput := range slices.Chunk(d.weights, d.columns()) {
		values, bias = append(values, ofOutput[:len(ofOutput)-1]...), append(bias, ofOutput[len(ofOutput)-1])
	}
	weights, err = matrix.FromValues(len(bias), d.columns()-1, values)
	return weights, bias, err
}
