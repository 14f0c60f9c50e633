package large

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/trainer"
)

func TestTheOptimumIsThatOfAConvergedFit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var rows [][]float64
	var labels []float64
	for range 300 {
		row := []float64{random.NormFloat64(), random.NormFloat64()}
		rows, labels = append(rows, row), append(labels, math.Copysign(1, row[0]*row[1]+random.NormFloat64()/2))
	}
	data, err := dataset.FromRows(rows, dataset.Numbers(labels))
	require.NoError(t, err)
	const lambda = 1e-3
	for name, l := range losses() {
		options := trainer.Options{Solver: "gd", Kernel: kernels.RBF, Tolerance: 1e-6}
		options.Loss, options.Lambda, options.Landmarks = name, new(lambda), 30
		result, err := trainer.Train(t.Context(), data, options)
		require.NoError(t, err)
		m := result.Model
		reached, optimum, err := objectives(t.Context(), parallel.NewPool(1), m, data, l, lambda)
		require.NoError(t, err)
		require.InEpsilon(t, m.Training.Objective, reached, 1e-3, name)
		require.InEpsilon(t, optimum, reached, 1e-3, name)

		m.Bias[0]++
		worse, same, err := objectives(t.Context(), parallel.NewPool(1), m, data, l, lambda)
		require.NoError(t, err)
		require.Greater(t, worse, 1.05*optimum)
		require.InEpsilon(t, optimum, same, 1e-12)
	}
}

func TestNewtonsMethodFindsAClosedForm(t *testing.T) {
	// (w + b − 3)²/2 + (−w + b − 1)²/2 + w² is least at w = ½ and b = 2.
	p := &problem{features: mat.NewDense(2, 2, []float64{1, 1, -1, 1}), targets: []float64{3, 1}, loss: losses()["squared"], lambda: 1}
	least, err := p.minimum(t.Context(), parallel.NewPool(1))
	require.NoError(t, err)
	require.InEpsilon(t, 0.5, least, 1e-12)
}

func TestTheTimeLeftComesFromTheLastReportBeforeThen(t *testing.T) {
	run := &followed{times: []time.Duration{time.Second, 4 * time.Second, 6 * time.Second}, shares: []float64{0.1, 0.2, 0.9}}
	require.Equal(t, 20*time.Second, run.leftAt(5*time.Second))
}
