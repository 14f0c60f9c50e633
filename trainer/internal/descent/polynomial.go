package descent

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"gputrain/internal/columns"
	"gputrain/internal/hugepage"
	"gputrain/internal/memory"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/solver/sgd"
)

const (
	maxExpanded    = 1 << 30 // values of a polynomial's features in memory
	streamExpanded = 1 << 22 // in a chunk of a stream
)

// polynomialBasis turns rows into features that span a polynomial's terms, less the constant, and that
// have mean 0, variance 1 and no correlation over the training rows. On those, descent is as quick as it
// can be.
type polynomialBasis struct {
	*model.Polynomial
	pool     *parallel.Pool
	expander *model.Expander
	// Column k of features holds the weights of the terms in feature k, and row k of parts how much of
	// that feature is in each term. Feature 0 is the constant 1.
	features, parts *mat.Dense
}

func eachChunk(ctx context.Context, data sgd.Data, use func(sgd.Chunk) error) error {
	if data.Stream == nil {
		return use(data.Chunk)
	}
	return data.Stream(ctx, 0, use)
}

func newPolynomialBasis(ctx context.Context, j *job.Job, data sgd.Data) (b *polynomialBasis, err error) {
	b = &polynomialBasis{pool: j.Pool}
	if from := j.Resume; from != nil {
		b.Polynomial = from.Polynomial
	} else if b.Polynomial, err = spanPolynomial(ctx, j.Pool, data, *j.Degree); err != nil {
		return nil, err
	}
	if data.Stream == nil && data.X.Rows()*b.Terms() > maxExpanded {
		return nil, option.Errorf("%d rows of %d terms are more than %d values, which is the limit: add %s",
			data.X.Rows(), b.Terms(), maxExpanded, option.Stream)
	}
	if data.Stream == nil { // The terms are held twice in float32: as a matrix, and packed.
		if err := memory.Check(2 * 4 * int64(data.X.Rows()*b.Terms())); err != nil {
			return nil, err
		}
	}
	b.expander = b.NewExpander()
	triangle, rows, err := b.factor(ctx, data)
	if err != nil {
		return nil, err
	}
	triangle.Scale(1/math.Sqrt(float64(rows)), triangle)
	if err := b.orthogonalise(ctx, triangle); err != nil {
		return nil, err
	}
	if kept := b.features.RawMatrix().Cols; kept < b.Terms() {
		j.Noticef("the rows determine %d of the polynomial's %d terms; the others, of the highest degrees, are left out", kept, b.Terms())
	}
	return b, nil
}

// spanPolynomial returns the polynomial over the columns that vary.
func spanPolynomial(ctx context.Context, pool *parallel.Pool, data sgd.Data, degree int) (*model.Polynomial, error) {
	var statistics columns.Statistics
	err := eachChunk(ctx, data, func(c sgd.Chunk) error { return statistics.Add(ctx, pool, c.X) })
	p := &model.Polynomial{Degree: degree}
	for column, nonZeros := range statistics.Used {
		if all := nonZeros.Padded(statistics.Rows); all.Low < all.High {
			p.Columns = append(p.Columns, column)
			p.Centre = append(p.Centre, all.Low/2+all.High/2)
			p.Reach = append(p.Reach, all.High/2-all.Low/2)
		}
	}
	if err == nil && p.Terms() > model.MaxTerms {
		err = option.Errorf("a polynomial of degree %d in %d features has more than %d terms, which is the limit: "+
			"lower %s, or use %s %s", degree, len(p.Columns), model.MaxTerms,
			option.Degree, option.Solver.Is("smo"), option.Kernel.Is(kernels.Polynomial))
	}
	return p, err
}

// terms fills out with the terms of some rows, from the first on and a stride apart.
func (b *polynomialBasis) terms(out []float64, x *matrix.Matrix, first, stride int) {
	expander, n := b.expander.Clone(), b.Terms()
	var scratch []float64
	for row := first; len(out) > 0; row, out = row+stride, out[n:] {
		columns, values := x.Row(row, &scratch)
		expander.Expand(columns, values, out[:n])
	}
}

// factor returns the R of a QR factorisation of all rows' terms, which it takes a block at a time.
func (b *polynomialBasis) factor(ctx context.Context, data sgd.Data) (triangle *mat.Dense, rows int, err error) {
	n := b.Terms()
	block := max(4*n, 4096/n)
	stack, tau, work := mat.NewDense(n+block, n, nil), make([]float64, n), make([]float64, 64*(n+65))
	err = eachChunk(ctx, data, func(c sgd.Chunk) error {
		for first := 0; first < c.X.Rows() && ctx.Err() == nil; first += block {
			filled := stack.RawMatrix()
			filled.Rows = n + min(block, c.X.Rows()-first)
			b.terms(filled.Data[n*n:filled.Rows*n], c.X, first, 1)
			triangulate(ctx, filled, tau, work)
			for i := range n {
				clear(stack.RawRowView(i)[:i])
			}
		}
		rows += c.X.Rows()
		return ctx.Err()
	})
	return mat.DenseCopyOf(stack.Slice(0, n, 0, n)), rows, err
}

// triangulate is LAPACK's QR factorisation of a tall matrix, a panel of columns at a time so that it can stop.
func triangulate(ctx context.Context, a blas64.General, tau, work []float64) {
	const panelColumns = 32
	for first := 0; first < a.Cols && ctx.Err() == nil; first += panelColumns {
		width := min(panelColumns, a.Cols-first)
		panel := blas64.General{Rows: a.Rows - first, Cols: width, Stride: a.Stride, Data: a.Data[first*a.Stride+first:]}
		lapack64.Geqrf(panel, tau[:width], work, len(work))
		rest := panel
		rest.Cols, rest.Data = a.Cols-first-width, panel.Data[width:]
		if rest.Cols > 0 {
			lapack64.Ormqr(blas.Left, blas.Trans, panel, tau[:width], rest, work, len(work))
		}
	}
}

// orthogonalise runs Gram-Schmidt, twice over for accuracy, on the columns of R: they have the same inner
// products as the terms. It skips a term that the earlier ones explain.
func (b *polynomialBasis) orthogonalise(ctx context.Context, triangle *mat.Dense) error {
	const negligible = 1e-10 // of a term, which lies within ±1
	n := b.Terms()
	var directions, weights []float64
	for term := range n {
		if err := ctx.Err(); err != nil {
			return err
		}
		direction, weight := mat.Col(nil, term, triangle), make([]float64, n)
		weight[term] = 1
		for range 2 {
			for at := 0; at < len(directions); at += n {
				overlap := floats.Dot(direction, directions[at:at+n])
				floats.AddScaled(direction, -overlap, directions[at:at+n])
				floats.AddScaled(weight, -overlap, weights[at:at+n])
			}
		}
		if length := floats.Norm(direction, 2); length > negligible {
			floats.Scale(1/length, direction)
			floats.Scale(1/length, weight)
			directions, weights = append(directions, direction...), append(weights, weight...)
		}
	}
	kept := len(weights) / n
	b.features, b.parts = mat.DenseCopyOf(mat.NewDense(kept, n, weights).T()), &mat.Dense{}
	b.parts.Mul(mat.NewDense(kept, n, directions), triangle)
	return nil
}

func (b *polynomialBasis) weightsOf(m *model.Model) (sgd.Model, error) {
	return convert(sgd.Model{Weights: m.Weights, Bias: m.Bias}, b.parts)
}

func (b *polynomialBasis) setWeights(m *model.Model, weights sgd.Model) error {
	byTerm, err := convert(weights, b.features)
	m.Polynomial, m.Weights, m.Bias = b.Polynomial, byTerm.Weights, byTerm.Bias
	return err
}

func (b *polynomialBasis) apply(ctx context.Context, data sgd.Data) (expanded sgd.Data, err error) {
	expanded = data
	if data.Stream == nil {
		expanded.Chunk, err = b.expand(ctx, data.Chunk, 0, 1)
		return expanded, err
	}
	expanded.Stream = func(ctx context.Context, seed uint64, use func(sgd.Chunk) error) error {
		return data.Stream(ctx, seed, func(c sgd.Chunk) error {
			// Every so many rows of a fair sample are one too.
			stride := 1 + c.X.Rows()*b.Terms()/streamExpanded
			for first := range stride {
				part, err := b.expand(ctx, c, first, stride)
				if err == nil {
					err = use(part)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return expanded, nil
}

// expand returns the features of some rows, from the first on and a stride apart. Column 0 stays empty,
// since the solver has an intercept of its own.
func (b *polynomialBasis) expand(ctx context.Context, c sgd.Chunk, first, stride int) (part sgd.Chunk, err error) {
	for row := first; row < c.X.Rows(); row += stride {
		part.Targets = append(part.Targets, c.Targets[row])
		if c.Weights != nil {
			part.Weights = append(part.Weights, c.Weights[row])
		}
	}
	rows := len(part.Targets)
	n, kept := b.features.Dims()
	values := hugepage.Make[float32](rows * kept)
	err = b.pool.For(ctx, rows, 256, func(from, to int) {
		terms, features := mat.NewDense(to-from, n, nil), &mat.Dense{}
		b.terms(terms.RawMatrix().Data, c.X, first+from*stride, stride)
		features.Mul(terms, b.features)
		for i, v := range features.RawMatrix().Data {
			if i%kept != 0 {
				values[from*kept+i] = float32(v)
			}
		}
	})
	if err == nil {
		part.X, err = matrix.FromValues(rows, kept, values)
	}
	return part, err
}

// convert returns the model whose weights, with the bias in place 0, are change times those of m.
func convert(m sgd.Model, change *mat.Dense) (_ sgd.Model, err error) {
	rows, columns := change.Dims()
	before, after := mat.NewDense(len(m.Bias), columns, nil), &mat.Dense{}
	for output, bias := range m.Bias {
		places, weights := m.Weights.Row(output, new([]float64))
		for k, place := range places {
			before.Set(output, int(place), weights[k])
		}
		before.RawRowView(output)[0] += bias
	}
	after.Mul(before, change.T())
	m.Bias = mat.Col(nil, 0, after)
	after.SetCol(0, make([]float64, len(m.Bias)))
	m.Weights, err = matrix.FromValues(len(m.Bias), rows, after.RawMatrix().Data)
	return m, err
}
