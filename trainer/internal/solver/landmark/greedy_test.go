package landmark

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

// The best next row is the one with which the rows span most of the gradient, which is Σ gᵀK⁻¹g over the outputs.
func TestAPursuitTakesTheRowsThatSpanMostOfTheGradient(t *testing.T) {
	const rows, columns, outputs, landmarks, gamma = 60, 4, 3, 20, 0.5
	random := rand.New(rand.NewPCG(1, 2))
	normals := func(width int) (*mat.Dense, *matrix.Matrix) {
		values := make([]float64, rows*width)
		for i := range values {
			values[i] = random.NormFloat64()
		}
		m, err := matrix.FromValues(rows, width, values)
		require.NoError(t, err)
		return mat.NewDense(rows, width, values), m
	}
	points, x := normals(columns)
	gradient, slopes := normals(outputs)
	spanned := func(set []int32) float64 {
		kernel, g := mat.NewDense(len(set), len(set), nil), mat.NewDense(len(set), outputs, nil)
		for i, a := range set {
			g.SetRow(i, gradient.RawRowView(int(a)))
			for j, b := range set {
				distance := floats.Distance(points.RawRowView(int(a)), points.RawRowView(int(b)), 2)
				kernel.Set(i, j, math.Exp(-gamma*distance*distance))
			}
		}
		var solved mat.Dense
		require.NoError(t, solved.Solve(kernel, g))
		return floats.Dot(solved.RawMatrix().Data, g.RawMatrix().Data)
	}

	pool, set := parallel.NewPool(2), buffer.Sequence(landmarks)
	d := &Descent{device: cpu.New(pool).(backend.LandmarkDevice), pool: pool}
	d.Problem = Problem{Kernel: kernels.Kernel{Kind: kernels.RBF, Gamma: gamma}, Classes: outputs}
	d.sample.X = x
	require.NoError(t, d.setLandmarks(t.Context(), x.Take(set)))
	defer d.Close()
	p, err := d.newPursuit(t.Context(), x, slopes, landmarks, make([]float64, (rows+1)*(rows+1)))
	require.NoError(t, err)
	for range 15 {
		gains := make([]float64, rows)
		for row := range int32(rows) {
			if !slices.Contains(set, row) {
				gains[row] = spanned(append(set, row))
			}
		}
		require.Equal(t, floats.MaxIdx(gains), p.next())
		set = append(set, int32(floats.MaxIdx(gains)))
	}
}
