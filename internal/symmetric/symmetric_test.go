package symmetric

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"gputrain/internal/parallel"
)

func TestAgainstGonum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	normals := func(n int) []float64 {
		values := make([]float64, n)
		for i := range values {
			values[i] = random.NormFloat64()
		}
		return values
	}
	for _, size := range []int{1, 2, 7, 32, 33, 48, 49, 97, 350} {
		got, want := New(parallel.NewPool(3), size), mat.NewSymDense(size, nil)
		for _, depth := range []int{0, 1, 5, Batch, 2*Batch + 1} {
			rows, weights := normals(depth*size), normals(depth)
			for k := range weights {
				weights[k] *= weights[k]
				want.SymRankOne(want, weights[k], mat.NewVecDense(size, rows[k*size:][:size]))
			}
			require.NoError(t, got.AddOuter(t.Context(), rows, weights))
		}
		for i := range size {
			got.Row(i)[i]++
			want.SetSym(i, i, want.At(i, i)+1)
		}
		x := normals(size)
		var product, solution mat.VecDense
		product.MulVec(want, mat.NewVecDense(size, x))
		product.AddScaledVec(mat.NewVecDense(size, x), -0.5, &product)
		sum := slices.Clone(x)
		got.AddProduct(sum, -0.5, x)
		require.InDeltaSlice(t, product.RawVector().Data, sum, 1e-9, "size %d", size)

		require.NoError(t, solution.SolveVec(want, mat.NewVecDense(size, x)))
		require.NoError(t, got.Factor(t.Context()))
		got.Solve(x)
		require.InDeltaSlice(t, solution.RawVector().Data, x, 1e-10, "size %d", size)
	}
}

func TestEliminateLeavesTheInverseOfTheInversesCorner(t *testing.T) {
	const size, first = 150, 67
	random, want := rand.New(rand.NewPCG(1, 2)), mat.NewSymDense(size, nil)
	for i := range size {
		for j := i; j < size; j++ {
			want.SetSym(i, j, random.NormFloat64())
		}
		want.SetSym(i, i, size)
	}
	got := Over(parallel.NewPool(3), size, slices.Clone(want.RawSymmetric().Data))
	require.NoError(t, got.Eliminate(t.Context(), first))
	var inverse, complement mat.Dense
	require.NoError(t, inverse.Inverse(want))
	require.NoError(t, complement.Inverse(inverse.Slice(first, size, first, size)))
	for i := first; i < size; i++ {
		require.InDeltaSlice(t, complement.RawRowView(i - first)[i-first:], got.Row(i)[i:], 1e-9)
	}
}

func TestIndefinite(t *testing.T) {
	m := New(parallel.NewPool(1), 2)
	copy(m.Values, []float64{1, 2, 2, 1})
	require.ErrorIs(t, m.Factor(t.Context()), ErrIndefinite)
}

func BenchmarkFactor(b *testing.B) {
	for _, size := range []int{128, 800, 4096} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			m := New(parallel.NewPool(0), size)
			for b.Loop() {
				for i := range size {
					row := m.Row(i)[i:]
					for j := range row {
						row[j] = 1
					}
					row[0] = 2
				}
				require.NoError(b, m.Factor(b.Context()))
			}
		})
	}
}
