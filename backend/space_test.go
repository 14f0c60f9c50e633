package backend

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

var radial, linear = kernels.Kernel{Kind: kernels.RBF, Gamma: 1}, kernels.Kernel{Kind: kernels.Linear}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func spaceOf(t *testing.T, rows *matrix.Matrix, kernel kernels.Kernel) *Space {
	return must(NewSpace(t.Context(), parallel.NewPool(2), rows, kernel))
}

// diagonal returns rows that each have one value, in a column of their own, far apart.
func diagonal(rows int, value float64) *matrix.Matrix {
	c := matrix.CSR{Start: []int{0}}
	for i := range rows {
		c.Start, c.Index, c.Values = append(c.Start, i+1), append(c.Index, int32(i*1_000_000)), append(c.Values, value)
	}
	return must(matrix.NewSparse(matrix.MaxSize, c))
}

func TestOnlyARadialSpaceIsCentred(t *testing.T) {
	const stamp = 1.7e9
	rows := must(matrix.FromValues(3, 2, []float64{0, stamp + 3, 0, stamp, 0, stamp + 1}))
	s := spaceOf(t, rows, radial)
	require.Equal(t, 1, s.Columns, "the unused column is gone")
	require.Equal(t, []float32{2, -1, 0}, s.Singles.Values)
	require.Equal(t, []float64{4, 1}, []float64{s.MaxSquaredNorm, s.SquaredLength(1)})
	require.InEpsilon(t, stamp*stamp, spaceOf(t, rows, linear).SquaredLength(1), 1e-6)

	var query Points[float64]
	query.PackOne(s, []int32{0, 1, 7}, []float64{3, stamp + 2, 4})
	require.Equal(t, []float64{1, -12.5, -13}, []float64{query.Values[0], query.Outside[0], query.Offset[0]})
}

func TestDenseRowsPackAsTheirEntriesDo(t *testing.T) {
	const count, columns = 3 * searchedRows, 20
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float32, count*columns)
	for i := range values {
		if i%columns > 1 {
			values[i] = float32(100 + random.NormFloat64())
		}
	}
	values[(count-2)*columns+1] = 7 // Column 0 is unused, and column 1 nearly so.
	s := spaceOf(t, must(matrix.FromValues(count, columns, values)), radial)
	require.Equal(t, columns-1, s.Columns)

	entries := make([]float64, columns)
	for j := range entries {
		values[j] = float32(random.NormFloat64())
		entries[j] = float64(values[j])
	}
	var want, got Points[float32]
	want.PackOne(s, buffer.Sequence(columns), entries)
	for _, query := range []*matrix.Matrix{must(matrix.FromValues(1, columns, entries)), s.Rows} {
		got.Pack(s, query, []int32{0})
		require.Equal(t, [][]float32{want.Values, want.Offset, want.Outside}, [][]float32{got.Values, got.Offset, got.Outside})
	}
}

func TestSparseRowsStaySparseUnlessDistancesWouldCancel(t *testing.T) {
	s := spaceOf(t, diagonal(600, 3), radial)
	require.False(t, s.Dense)
	require.Equal(t, []int{600, 1}, []int{s.Columns, s.Head})
	require.Equal(t, 9.0, spaceOf(t, diagonal(600, 3), linear).SquaredLength(599))
	require.True(t, spaceOf(t, diagonal(600, 1e5), radial).Dense)
}

func TestTheLargestNormHasTheRangeOfFloat64(t *testing.T) {
	for _, value := range []float64{1e-100, 1e-44, 1, 1e39, 1e150} {
		require.InEpsilon(t, value*value, spaceOf(t, diagonal(9, value), linear).MaxSquaredNorm, 1e-6)
	}
}

func TestTables(t *testing.T) {
	pool := parallel.NewPool(1)
	s := must(NewTableSpace(t.Context(), pool, 2, []float64{1, 3, 3, 9}, radial)) // of the rows 1 and 3
	require.Equal(t, []float32{0, -2, -2, 0}, s.Singles.Values)
	_, err := NewSpace(t.Context(), pool, must(matrix.FromValues(1, 2, []float64{1, 2})), kernels.Kernel{Kind: kernels.Precomputed})
	require.ErrorContains(t, err, "must be square")
}

func TestPackingHeedsCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := NewSpace(ctx, parallel.NewPool(1), diagonal(9, 1), radial)
	require.ErrorIs(t, err, context.Canceled)
}
