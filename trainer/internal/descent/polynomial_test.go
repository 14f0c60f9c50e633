package descent

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"gputrain/internal/parallel"
	"gputrain/matrix"
	"gputrain/trainer/internal/solver/sgd"
)

func TestTheBasisIsOrthonormalAndKeepsAllThatTheRowsDetermine(t *testing.T) {
	const rows = 3000
	var random *rand.Rand
	for name, c := range map[string]struct {
		row          func() []float64
		degree, kept int
	}{
		"uniform":      {func() []float64 { return []float64{random.Float64(), random.Float64(), random.Float64()} }, 5, 56},
		"skewed":       {func() []float64 { return []float64{math.Exp(1.5 * random.NormFloat64())} }, 9, 10},
		"five values":  {func() []float64 { return []float64{[]float64{0, 1, 2, 3, 40}[random.IntN(5)]} }, 9, 5},
		"one-hot":      {func() []float64 { x := []float64{0, 0, 0, random.Float64()}; x[random.IntN(3)] = 1; return x }, 2, 7},
		"nearly equal": {func() []float64 { x := random.Float64(); return []float64{x, x + 1e-8*random.NormFloat64()} }, 1, 3},
	} {
		random = rand.New(rand.NewPCG(1, 2)) // The map's order must not decide the rows.
		var values []float64
		for range rows {
			values = append(values, c.row()...)
		}
		x, err := matrix.FromValues(rows, len(values)/rows, values)
		require.NoError(t, err)
		data, b := sgd.Data{Chunk: sgd.Chunk{X: x}}, &polynomialBasis{pool: parallel.NewPool(2)}
		b.Polynomial, err = spanPolynomial(t.Context(), b.pool, data, c.degree)
		require.NoError(t, err)
		b.expander = b.NewExpander()
		require.NoError(t, b.orthonormalise(t.Context(), data))

		terms := mat.NewDense(rows, b.Terms(), nil)
		for row := range rows {
			columns, values := x.Row(row, new([]float64))
			b.expander.Expand(columns, values, terms.RawRowView(row))
		}
		var features, gram, rebuilt mat.Dense
		features.Mul(terms, b.features)
		gram.Mul(features.T(), &features)
		require.Equal(t, c.kept, gram.RawMatrix().Rows, name)
		for k := range c.kept {
			gram.Set(k, k, gram.At(k, k)-rows)
		}
		assert.Less(t, mat.Norm(&gram, 2)/rows, 1e-5, name)
		rebuilt.Mul(&features, b.parts)
		assert.True(t, mat.EqualApprox(terms, &rebuilt, 1e-6), name)
	}
}
