package model

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend/backendtest"
	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/matrix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func numbered(classes int) dataset.Classes {
	values := make([]float64, classes)
	for class := range values {
		values[class] = float64(class)
	}
	return must(dataset.Numbers(values).Classes())
}

// randomMachine returns a kernel machine with random coefficients: a classifier, or with no classes a
// regression.
func randomMachine(random *rand.Rand, kernel kernels.Kernel, vectors *matrix.Matrix, classes int) *Model {
	m := &Model{
		Task: dataset.Regress, Formulation: EpsilonSVR, Transform: dataset.Identity(), Kernel: kernel, Vectors: vectors,
		Training: Training{Format: dataset.FormatLIBSVM}, Bias: make([]float64, max(1, PairCount(classes))),
	}
	for class := range classes {
		m.ClassSizes = append(m.ClassSizes, (class+1)*vectors.Rows()/classes-class*vectors.Rows()/classes)
	}
	if classes > 0 {
		m.Task, m.Formulation, m.Classes = dataset.Classify, CSVC, numbered(classes)
	}
	for score := range m.Bias {
		m.Bias[score] = random.NormFloat64() / 10
	}
	coefficients := make([]float64, vectors.Rows()*max(1, classes-1))
	for i := range coefficients {
		coefficients[i] = random.NormFloat64()
	}
	if err := m.spreadCoefficients(coefficients, vectors.Rows()); err != nil {
		panic(err)
	}
	return m
}

// plainScores computes a kernel machine's scores from their definition.
func plainScores(m *Model, queries *matrix.Matrix) []float64 {
	var scores []float64
	values := make([]float64, m.Vectors.Rows())
	for row := range queries.Rows() {
		for vector := range values {
			values[vector] = backendtest.KernelValue(m.Kernel, queries, row, m.Vectors, vector)
		}
		for output, score := range m.Bias {
			vectors, weights := m.Weights.Row(output, new([]float64))
			for k, vector := range vectors {
				score += weights[k] * values[vector]
			}
			scores = append(scores, score)
		}
	}
	return scores
}

func predict(t testing.TB, m *Model, queries *matrix.Matrix, options PredictOptions) *Predictions {
	t.Helper()
	p, err := m.NewPredictor(t.Context(), options)
	require.NoError(t, err)
	defer p.Close()
	predictions, err := p.Predict(t.Context(), &dataset.Dataset{X: queries})
	require.NoError(t, err)
	return predictions
}

func TestPairNumberInvertsPairs(t *testing.T) {
	for number, pair := range Pairs(7) {
		require.Equal(t, number, PairNumber(7, pair[0], pair[1]))
	}
}

func TestEvaluation(t *testing.T) {
	e := NewEvaluation(numbered(2))
	require.NoError(t, e.Add(&Predictions{Classes: []int32{0, 0, 1}}, dataset.Numbers([]float64{0, 1, 1})))
	require.NoError(t, e.Add(&Predictions{Classes: []int32{1, 1}}, dataset.Numbers([]float64{1, 7})))
	require.Equal(t, [][]int{{1, 0}, {1, 2}}, e.Confusion)
	require.Equal(t, 0.6, e.Accuracy())
	require.Equal(t, []ClassScores{{"0", 1, 0.5, 1, 2.0 / 3}, {"1", 3, 2.0 / 3, 2.0 / 3, 2.0 / 3}}, e.ByClass())

	const far = 1e9 // Sums of squares would lose every digit here.
	e = NewEvaluation(dataset.Classes{})
	require.NoError(t, e.Add(&Predictions{Values: []float64{far + 1, far + 1, far + 4}}, dataset.Numbers([]float64{far, far + 2, far + 4})))
	require.InDelta(t, 2.0/3, e.MeanSquaredError(), 1e-9)
	require.InDelta(t, 0.75, e.R2(), 1e-9)
	require.InDelta(t, 0.75, e.SquaredCorrelation(), 1e-9)
}
