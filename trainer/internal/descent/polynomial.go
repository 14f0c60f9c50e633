package descent

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"gputrain/internal/columns"
	"gputrain/internal/hugepage"
	"gputrain/internal/memory"
	"gputrain/internal/parallel"
	"gputrain/internal/symmetric"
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
// can be. Where the terms outnumber the rows, the features are the damped terms instead.
type polynomialBasis struct {
	*model.Polynomial
	pool     *parallel.Pool
	expander *model.Expander
	// Column k of features holds the weights of the terms in feature k, and row k of parts how much of
	// that feature is in each term. Feature 0 is the constant 1.
	features, parts *mat.Dense
	toFeatures      *basisChange
}

func eachChunk(ctx context.Context, data sgd.Data, use func(sgd.Chunk) error) error {
	if data.Stream == nil {
		return use(data.Chunk)
	}
	return data.Stream(ctx, 0, use)
}

// newPolynomialBasis returns a basis that has its terms, but no features yet.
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
	return b, nil
}

// makeOrthonormal sets the features that least squares is quickest on.
func (b *polynomialBasis) makeOrthonormal(ctx context.Context, j *job.Job, data sgd.Data) error {
	if err := b.orthonormalise(ctx, data); err != nil {
		return err
	}
	b.toFeatures = newBasisChange(b.features)
	if kept := b.features.RawMatrix().Cols; kept < b.Terms() {
		j.Noticef("the rows determine %d of the polynomial's %d terms; the others, of the highest degrees, are left out", kept, b.Terms())
	}
	return nil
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

// eachTile passes use the terms of some rows, from the first on and a stride apart, a few rows at a time.
// With a change of basis, it passes their products with that instead.
func (b *polynomialBasis) eachTile(ctx context.Context, x *matrix.Matrix, first, stride, count int, change *basisChange, use func(done int, tile []float64)) {
	n, expander := b.Terms(), b.expander.Clone()
	terms := make([]float64, min(count, symmetric.Batch)*n)
	var scratch, changed []float64
	for done := 0; done < count && ctx.Err() == nil; done += symmetric.Batch {
		tile := terms[:min(symmetric.Batch, count-done)*n]
		for i := range len(tile) / n {
			columns, values := x.Row(first+(done+i)*stride, &scratch)
			expander.Expand(columns, values, tile[i*n:][:n])
		}
		if change != nil {
			changed = change.apply(changed, tile)
			tile = changed
		}
		use(done, tile)
	}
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
	_, kept := b.features.Dims()
	values := hugepage.Make[float32](rows * kept)
	err = b.pool.For(ctx, rows, max(symmetric.Batch, rows/(8*b.pool.Threads())), func(from, to int) {
		b.eachTile(ctx, c.X, first+from*stride, stride, to-from, b.toFeatures, func(done int, features []float64) {
			out := values[(from+done)*kept:][:len(features)]
			for i, v := range features {
				out[i] = float32(v)
			}
			for i := 0; i < len(out); i += kept {
				out[i] = 0
			}
		})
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
