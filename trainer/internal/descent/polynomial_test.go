package descent

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
)

func TestTriangulateIsAQRFactorisationThatCanStop(t *testing.T) {
	const rows, columns = 200, 75
	a, random := mat.NewDense(rows, columns, nil), rand.New(rand.NewPCG(1, 2))
	a.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, a)
	tau, work := make([]float64, columns), make([]float64, 64*columns)

	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	factored := mat.DenseCopyOf(a)
	triangulate(stopped, factored.RawMatrix(), tau, work)
	require.True(t, mat.Equal(a, factored))

	triangulate(t.Context(), factored.RawMatrix(), tau, work)
	r := mat.NewTriDense(columns, mat.Upper, factored.RawMatrix().Data[:columns*columns])
	var want, got mat.Dense
	want.Mul(a.T(), a)
	got.Mul(r.T(), r)
	require.True(t, mat.EqualApprox(&want, &got, 1e-9), "RᵀR is AᵀA")
}
