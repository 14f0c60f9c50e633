package large

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/internal/symmetric"
	"gputrain/matrix"
	"gputrain/model"
)

// loss returns its value at a score, and its first two derivatives. The formulas are the textbook's, and share
// nothing with the graphs that training uses.
type loss func(score, target float64) (value, slope, curvature float64)

func losses() map[string]loss {
	return map[string]loss{
		"logistic": func(s, y float64) (float64, float64, float64) {
			wrong := 1 / (1 + math.Exp(y*s))
			return max(0, -y*s) + math.Log1p(math.Exp(-math.Abs(s))), -y * wrong, wrong * (1 - wrong)
		},
		"squared-hinge": func(s, y float64) (float64, float64, float64) {
			if short := 1 - y*s; short > 0 {
				return short * short, -2 * y * short, 2
			}
			return 0, 0, 0
		},
		"squared": func(s, y float64) (float64, float64, float64) { return (s - y) * (s - y), 2 * (s - y), 2 },
	}
}

// objectives returns H = mean loss + λ·βᵀK(z, z)β for an RBF model with one score, and the least H on its
// landmarks z. Both are computed here, in float64.
func objectives(ctx context.Context, pool *parallel.Pool, m *model.Model, data *dataset.Dataset, l loss, lambda float64) (reached, optimum float64, err error) {
	rows, _, err := m.Transform.Apply(ctx, data, pool.Threads())
	if err != nil {
		return 0, 0, err
	}
	p := &problem{loss: l, lambda: lambda, targets: slices.Clone(data.Labels.Values)}
	if m.Task == dataset.Classify {
		for row, class := range m.Classes.Index(data.Labels) {
			p.targets[row] = float64(2*class - 1)
		}
	}
	columns := max(rows.Columns(), m.Vectors.Columns())
	landmarks := densely(m.Vectors, columns)
	values, among := gaussian(pool, densely(rows, columns), landmarks, m.Kernel.Gamma), gaussian(pool, landmarks, landmarks, m.Kernel.Gamma)

	beta := densely(m.Weights, m.Vectors.Rows()).RowView(0)
	var scores mat.VecDense
	scores.MulVec(values, beta)
	floats.AddConst(m.Bias[0], scores.RawVector().Data)
	reached = p.meanLoss(scores.RawVector().Data) + lambda*mat.Inner(beta, among, beta)

	if p.features, err = whitened(values, among); err != nil {
		return 0, 0, err
	}
	optimum, err = p.minimum(ctx, pool)
	return reached, optimum, err
}

func densely(m *matrix.Matrix, width int) *mat.Dense {
	dense := mat.NewDense(m.Rows(), width, nil)
	var scratch []float64
	for row := range m.Rows() {
		columns, values := m.Row(row, &scratch)
		for k, column := range columns {
			dense.Set(row, int(column), values[k])
		}
	}
	return dense
}

// gaussian returns exp(−γ‖x − z‖²) for each row x and each row z.
func gaussian(pool *parallel.Pool, x, z *mat.Dense, gamma float64) *mat.Dense {
	rows, others := x.RawMatrix().Rows, z.RawMatrix().Rows
	values := mat.NewDense(rows, others, nil)
	pool.Do(rows, 64, func(from, to int) {
		for i := from; i < to; i++ {
			for j := range others {
				squared, other := 0.0, z.RawRowView(j)
				for k, value := range x.RawRowView(i) {
					squared += (value - other[k]) * (value - other[k])
				}
				values.Set(i, j, math.Exp(-gamma*squared))
			}
		}
	})
	return values
}

// whitened returns features in which the penalty is the squared length of the weights, and a last one of 1 for
// the bias. It leaves out the directions that are lost in float64's rounding of the landmarks' kernel matrix.
func whitened(values, among *mat.Dense) (*mat.Dense, error) {
	const negligible = 1e-14
	size := among.RawMatrix().Rows
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(size, among.RawMatrix().Data), true) {
		return nil, errors.New("the landmarks' kernel matrix has no eigenvectors")
	}
	var vectors, features mat.Dense
	eigen.VectorsTo(&vectors)
	lengths := eigen.Values(nil) // rising
	first, _ := slices.BinarySearch(lengths, negligible*lengths[size-1])
	basis := mat.NewDense(size, size-first+1, nil)
	for i := range size {
		for j, length := range lengths[first:] {
			basis.Set(i, j, vectors.At(i, first+j)/math.Sqrt(length))
		}
	}
	features.Mul(values, basis)
	features.SetCol(size-first, slices.Repeat([]float64{1}, features.RawMatrix().Rows))
	return &features, nil
}

// problem is a linear model whose last weight, the bias, has no penalty.
type problem struct {
	features *mat.Dense
	targets  []float64
	loss     loss
	lambda   float64
}

func (p *problem) meanLoss(scores []float64) (mean float64) {
	for row, score := range scores {
		value, _, _ := p.loss(score, p.targets[row])
		mean += value / float64(len(scores))
	}
	return mean
}

func (p *problem) at(weights []float64) (objective float64, scores []float64) {
	scores = make([]float64, len(p.targets))
	for row := range scores {
		scores[row] = floats.Dot(p.features.RawRowView(row), weights)
	}
	penalised := weights[:len(weights)-1]
	return p.meanLoss(scores) + p.lambda*floats.Dot(penalised, penalised), scores
}

// minimum takes damped Newton steps from 0, until one promises next to nothing.
func (p *problem) minimum(ctx context.Context, pool *parallel.Pool) (float64, error) {
	const mostSteps, accuracy, shortestStep = 100, 1e-9, 1e-10
	weights := make([]float64, p.features.RawMatrix().Cols)
	objective, scores := p.at(weights)
	for range mostSteps {
		step, promised, err := p.newtonStep(ctx, pool, weights, scores)
		if err != nil || promised < accuracy*objective {
			return objective, err
		}
		for length := 1.0; length > shortestStep; length /= 2 {
			moved := floats.AddScaledTo(make([]float64, len(weights)), weights, -length, step)
			if there, scoresThere := p.at(moved); there <= objective-length*promised/4 {
				weights, objective, scores = moved, there, scoresThere
				break
			}
		}
	}
	return 0, errors.New("the Newton steps did not converge")
}

// newtonStep returns the Hessian's inverse times the gradient, and its product with the gradient.
func (p *problem) newtonStep(ctx context.Context, pool *parallel.Pool, weights, scores []float64) (step []float64, promised float64, err error) {
	rows, size := float64(len(scores)), len(weights)
	gradient, curvatures := make([]float64, size), make([]float64, len(scores))
	for row, score := range scores {
		_, slope, curvature := p.loss(score, p.targets[row])
		floats.AddScaled(gradient, slope/rows, p.features.RawRowView(row))
		curvatures[row] = curvature / rows
	}
	hessian := symmetric.New(pool, size)
	if err := hessian.AddOuter(ctx, p.features.RawMatrix().Data, curvatures); err != nil {
		return nil, 0, err
	}
	for j, weight := range weights[:size-1] {
		gradient[j] += 2 * p.lambda * weight
		hessian.Row(j)[j] += 2 * p.lambda
	}
	if err := hessian.Factor(ctx); err != nil {
		return nil, 0, err
	}
	step = slices.Clone(gradient)
	hessian.Solve(step)
	return step, floats.Dot(step, gradient), nil
}
