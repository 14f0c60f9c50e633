package descent

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"gputrain/internal/buffer"
	"gputrain/internal/simd"
	"gputrain/internal/symmetric"
	"gputrain/trainer/internal/solver/sgd"
)

const (
	negligibleTerm = 1e-10 // is the part of a term, which lies within ±1, that is taken for rounding
	// roughestBasis bounds the error in the features' variances and correlations.
	roughestBasis = 1e-6
	// leastShift is about the rounding of a Gram matrix, as a share of its trace.
	leastShift = 1e-15
	maxRounds  = 3 // take the shifts below the rounding of the terms themselves
)

// orthonormalise sets the features and parts. It finds the R of a QR factorisation of all rows' terms by
// shifted Cholesky QR (Fukaya et al., 2020). A round factors the Gram matrix of the terms in the last round's
// basis, with a little added to its diagonal. One round is enough for terms that are far from dependent.
func (b *polynomialBasis) orthonormalise(ctx context.Context, data sgd.Data) error {
	var triangle *mat.Dense
	var change *basisChange
	floor := 1.0 // what the shifts leave of a term that the others explain
	for round := 1; ; round++ {
		gram, err := b.gram(ctx, data, change)
		if err != nil {
			return err
		}
		factor, shift, err := b.factorShifted(ctx, gram)
		if err != nil {
			return err
		}
		if triangle != nil {
			blas64.Trmm(blas.Right, blas.NoTrans, 1, upper(triangle), factor.RawMatrix())
		}
		triangle, floor = factor, floor*math.Sqrt(shift)
		if err := b.orthogonalise(ctx, triangle); err != nil {
			return err
		}
		if blur := floor * mat.Norm(b.features, 2); blur*blur <= roughestBasis || round == maxRounds {
			return nil
		}
		inverse := mat.DenseCopyOf(triangle)
		lapack64.Trtri(upper(inverse)) // No shifted factor is singular.
		change = newBasisChange(inverse)
	}
}

func upper(m *mat.Dense) blas64.Triangular {
	raw := m.RawMatrix()
	return blas64.Triangular{Uplo: blas.Upper, Diag: blas.NonUnit, N: raw.Rows, Stride: raw.Stride, Data: raw.Data}
}

// gram returns the mean of the outer products of all rows' terms, after a change of basis unless that is nil.
// It sums in stripes that depend on the data alone, so that the threads do not change the rounding.
func (b *polynomialBasis) gram(ctx context.Context, data sgd.Data, change *basisChange) (*symmetric.Matrix, error) {
	const mostStripes, stripeValues = 16, 1 << 20
	n, rows := b.Terms(), 0
	stripes := make([]*symmetric.Matrix, min(mostStripes, 1+stripeValues/(n*n)))
	failures, ones := make([]error, len(stripes)), slices.Repeat([]float64{1}, symmetric.Batch)
	stripes[0] = symmetric.New(b.pool, n)
	err := eachChunk(ctx, data, func(c sgd.Chunk) error {
		rows += c.X.Rows()
		grain := max(8*symmetric.Batch, 1+c.X.Rows()/len(stripes))
		return b.pool.For(ctx, c.X.Rows(), grain, func(from, to int) {
			stripe := from / grain
			if stripes[stripe] == nil {
				stripes[stripe] = symmetric.New(b.pool, n)
			}
			b.eachTile(ctx, c.X, from, 1, to-from, change, func(_ int, tile []float64) {
				failures[stripe] = errors.Join(failures[stripe], stripes[stripe].AddOuter(ctx, tile, ones[:len(tile)/n]))
			})
		})
	})
	if err != nil {
		return nil, err
	}
	for _, stripe := range stripes[1:] {
		if stripe != nil {
			floats.Add(stripes[0].Values, stripe.Values)
		}
	}
	floats.Scale(1/float64(rows), stripes[0].Values)
	return stripes[0], errors.Join(failures...)
}

// factorShifted returns the Cholesky factor of gram + shift·I, for about the least shift that rounding allows.
func (b *polynomialBasis) factorShifted(ctx context.Context, gram *symmetric.Matrix) (factor *mat.Dense, shift float64, err error) {
	n := gram.Size
	shifted, trace := symmetric.New(b.pool, n), mat.Trace(mat.NewDense(n, n, gram.Values))
	for shift = leastShift * trace; ; shift *= 10 {
		copy(shifted.Values, gram.Values)
		for j := range n {
			shifted.Row(j)[j] += shift
		}
		if err = shifted.Factor(ctx); !errors.Is(err, symmetric.ErrIndefinite) || !(shift < trace) {
			break
		}
	}
	for j := range n {
		clear(shifted.Row(j)[:j])
	}
	return mat.NewDense(n, n, shifted.Values), shift, err
}

// orthogonalise runs Gram-Schmidt, twice over for accuracy, on the columns of R: they have the same inner
// products as the terms. It skips a term that the earlier ones explain.
func (b *polynomialBasis) orthogonalise(ctx context.Context, triangle *mat.Dense) error {
	n := b.Terms()
	var directions [][]float64 // Each ends at its own term, as do its weights.
	var weights [][]float64
	b.parts = mat.NewDense(n, n, nil)
	for term := range n {
		if err := ctx.Err(); err != nil {
			return err
		}
		direction, weight := mat.Col(nil, term, triangle)[:term+1], make([]float64, term+1)
		weight[term] = 1
		for range 2 {
			for k, earlier := range directions {
				if overlap := floats.Dot(direction[:len(earlier)], earlier); overlap != 0 {
					floats.AddScaled(direction[:len(earlier)], -overlap, earlier)
					floats.AddScaled(weight[:len(earlier)], -overlap, weights[k])
					b.parts.RawRowView(k)[term] += overlap
				}
			}
		}
		if length := floats.Norm(direction, 2); length > negligibleTerm {
			floats.Scale(1/length, direction)
			floats.Scale(1/length, weight)
			b.parts.Set(len(directions), term, length)
			directions, weights = append(directions, direction), append(weights, weight)
		}
	}
	b.features, b.parts = mat.NewDense(n, len(weights), nil), mat.DenseCopyOf(b.parts.Slice(0, len(weights), 0, n))
	for k, weight := range weights {
		b.features.SetCol(k, append(weight, make([]float64, n-len(weight))...))
	}
	return nil
}

// basisChange multiplies rows with a matrix, by the vector routines. It is safe for concurrent use.
type basisChange struct {
	routines      *simd.Routines[float64]
	before, after int       // the matrix's rows and columns
	panels        []float64 // of its columns
	zeros         []float64
	sequence      []int32
}

func newBasisChange(m *mat.Dense) *basisChange {
	c := &basisChange{routines: simd.For[float64](simd.Best()), zeros: make([]float64, symmetric.Batch), sequence: buffer.Sequence(symmetric.Batch)}
	c.before, c.after = m.Dims()
	size := c.routines.PanelSize()
	c.panels = simd.Aligned[float64](nil, buffer.RoundUp(c.after, size)*c.before)
	for left := 0; left < c.after; left += size {
		for k := range c.before {
			copy(c.panels[left*c.before+k*size:][:size], m.RawRowView(k)[left:])
		}
	}
	return c
}

// apply returns the products of up to symmetric.Batch rows, in reused storage.
func (c *basisChange) apply(storage, rows []float64) []float64 {
	count, size, width := len(rows)/c.before, c.routines.PanelSize(), c.routines.Width
	storage = simd.Aligned(storage, count*(size+c.after))
	products, tile := storage[:count*c.after], storage[count*c.after:]
	for left := 0; left < c.after; left += size {
		columns := min(size, c.after-left)
		c.routines.Dense(&tile[0], &c.panels[left*c.before], &c.zeros[0], (columns+width-1)/width,
			&rows[0], &c.zeros[0], &c.sequence[0], count, c.before)
		for i := range count {
			copy(products[i*c.after+left:][:columns], tile[i*size:])
		}
	}
	return products
}
