package model

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/internal/memory"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

var rbf = kernels.Kernel{Kind: kernels.RBF, Gamma: 0.2}

func TestScoresMatchTheirDefinition(t *testing.T) {
	for _, kernel := range []kernels.Kernel{
		rbf, {Kind: kernels.Linear}, {Kind: kernels.Polynomial, Gamma: 0.1, Coef0: 1, Degree: 3}, {Kind: kernels.Sigmoid, Gamma: 0.1},
		{Kind: kernels.Polynomial, Gamma: 50, Degree: 30}, // beyond float32
	} {
		for _, sparse := range []bool{false, true} {
			t.Run(fmt.Sprint(kernel, sparse), func(t *testing.T) {
				random := rand.New(rand.NewPCG(1, 2))
				// The queries have features that the vectors lack.
				vectors, queries := backendtest.DenseRows(random, 600, 5, 0), backendtest.DenseRows(random, 500, 6, 0)
				if sparse {
					vectors, queries = backendtest.SparseRows(random, 600, 40, 4), backendtest.SparseRows(random, 500, 45, 4)
				}
				m := randomMachine(random, kernel, vectors, 4)
				want, got := plainScores(m, queries), predict(t, m, queries, PredictOptions{Scores: true}).Scores
				for i := range want {
					require.InDelta(t, want[i], got[i], 1e-4*max(1, math.Abs(want[i])))
				}
			})
		}
	}
}

func TestClassesNeverDependOnFloat32(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	m := randomMachine(random, rbf, backendtest.DenseRows(random, 800, 3, 0), 2)
	// The queries lie within 10⁻⁷ of a point that is on the boundary.
	var values []float64
	for range 3 * 400 {
		values = append(values, 0.3+1e-7*random.NormFloat64())
	}
	queries := must(matrix.FromValues(400, 3, values))
	m.Bias[0] -= plainScores(m, must(matrix.FromValues(1, 3, []float64{0.3, 0.3, 0.3})))[0]
	var want []int32
	for _, score := range plainScores(m, queries) {
		want = append(want, int32(math.Copysign(0.5, score)+0.5))
	}
	require.Contains(t, want, int32(0))
	require.Contains(t, want, int32(1))

	p := must(m.NewPredictor(t.Context(), PredictOptions{}))
	require.Equal(t, want, must(p.Predict(t.Context(), &dataset.Dataset{X: queries})).Classes)
	noise := must(p.scorer.estimate(t.Context(), queries, make([]float64, 400), p.bearable))
	require.NotNil(t, noise, "float32 was not tried")

	m.Calibration = &Calibration{Method: Sigmoid, Slopes: []float64{2}, Intercepts: []float64{0}}
	require.Equal(t, want, predict(t, m, queries, PredictOptions{}).Classes)
}

func TestKeptPredictorsShareOneLayout(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	m, queries := randomMachine(random, rbf, backendtest.DenseRows(random, 800, 3, 0), 3), backendtest.DenseRows(random, 400, 3, 0)
	first := must(m.NewPredictor(t.Context(), PredictOptions{Keep: true, Threads: 2}))
	require.NoError(t, first.Close())
	options := PredictOptions{Keep: true, Threads: 2, Scores: true, Device: cpu.New(parallel.NewPool(2))}
	require.Same(t, first.scorer, must(m.NewPredictor(t.Context(), options)).scorer)
	for _, rows := range []int{1, fewQueries, fewQueries + 1, 400} {
		some := queries.Take(buffer.Sequence(rows))
		require.InDeltaSlice(t, plainScores(m, some), predict(t, m, some, options).Scores, 1e-4)
	}

	require.Equal(t, 1, must(m.NewPredictor(t.Context(), PredictOptions{Keep: true, Threads: 1})).pool.Threads())
	_, err := m.NewPredictor(t.Context(), PredictOptions{Keep: true, Threads: 1, Probabilities: true})
	require.ErrorContains(t, err, "no class probabilities")
}

func TestEachCallSaysWhatErrorItBears(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	m, queries := randomMachine(random, rbf, backendtest.DenseRows(random, 800, 3, 0), 2), backendtest.DenseRows(random, 400, 3, 0)
	s := must(m.NewPredictor(t.Context(), PredictOptions{Keep: true})).scorer
	for _, bound := range []float64{1, 0, 1} {
		noise := must(s.estimate(t.Context(), queries, make([]float64, 400), func([]float64) float64 { return bound }))
		require.Equal(t, bound == 0, noise == nil)
	}
}

func TestASureVoteSurvivesItsNoise(t *testing.T) {
	random, sureVotes := rand.New(rand.NewPCG(5, 6)), 0
	d, noise := decider{model: &Model{Classes: numbered(5)}}, slices.Repeat([]float64{0.1}, PairCount(5))
	for range 2000 {
		scores, moved := make([]float64, len(noise)), make([]float64, len(noise))
		for i := range scores {
			scores[i] = random.NormFloat64()
			moved[i] = scores[i] + math.Copysign(0.1, random.NormFloat64())
		}
		if winner, sure := d.vote(scores, noise); sure {
			other, _ := d.vote(moved, nil)
			require.Equal(t, winner, other)
			sureVotes++
		}
	}
	require.Greater(t, sureVotes, 1000)
}

func TestCouplingRecoversConsistentProbabilities(t *testing.T) {
	want := []float64{0.1, 0.45, 0.05, 0.4}
	m := &Model{Task: dataset.Classify, Calibration: &Calibration{Method: Sigmoid, Slopes: slices.Repeat([]float64{1}, 6), Intercepts: make([]float64, 6)}}
	var scores []float64
	for _, pair := range Pairs(4) {
		scores = append(scores, math.Log(want[pair[1]]/want[pair[0]]))
	}
	got := make([]float64, 4)
	m.probabilities(scores, got, new([]float64))
	require.InDeltaSlice(t, want, got, CouplingTolerance)
	require.InDelta(t, 1, floats.Sum(got), 1e-12)
}

func TestLinearModelWithSoftmax(t *testing.T) {
	m := &Model{
		Task: dataset.Classify, Classes: numbered(3), Transform: dataset.Identity(), AgainstRest: true, Calibration: &Calibration{Method: Softmax},
		Weights: must(matrix.FromValues(3, 2, []float64{0, 0, 1, 0, 0, 1})), Bias: []float64{0, 0, math.Log(2)},
	}
	got := must(m.Predict(t.Context(), must(dataset.FromRows([][]float64{{0, 0}, {math.Log(7), 0}, {2000, 0}}, nil))))
	require.Equal(t, []int32{2, 1, 1}, got.Classes)
	require.InDeltaSlice(t, []float64{0.25, 0.25, 0.5, 0.1, 0.7, 0.2, 0, 1, 0}, got.Probabilities, 1e-12)
}

// With thousands of pairs the rows go in several batches, and a linear kernel over many columns has no
// room for w.
func TestThousandsOfPairs(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	m := randomMachine(random, kernels.Kernel{Kind: kernels.Linear}, backendtest.SparseRows(random, 240, 50000, 12), 120)
	queries := m.Vectors.Take(slices.Repeat(buffer.Sequence(100), 4))
	p := must(m.NewPredictor(t.Context(), PredictOptions{Scores: true}))
	require.IsType(t, &kernelScorer{}, p.scorer)
	want, outputs, rows := plainScores(m, queries), len(m.Bias), 0
	require.NoError(t, p.Each(t.Context(), &dataset.Dataset{X: queries}, func(first int, batch *Predictions) error {
		require.LessOrEqual(t, len(batch.Scores), scoresPerBatch)
		require.True(t, floats.EqualApprox(want[first*outputs:][:batch.Rows()*outputs], batch.Scores, 1e-4))
		rows += batch.Rows()
		return nil
	}))
	require.Equal(t, 400, rows)
}

func TestOverflowIsAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	m := randomMachine(random, kernels.Kernel{Kind: kernels.Polynomial, Gamma: 1, Degree: 5}, backendtest.DenseRows(random, 10, 2, 0), 0)
	_, err := m.Predict(t.Context(), must(dataset.FromRows([][]float64{{1e100, 1e100}}, nil)))
	require.ErrorContains(t, err, "overflows")
}

func TestRowsThatCannotLineUpAreRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m := randomMachine(random, rbf, backendtest.DenseRows(random, 10, 4, 0), 2)
	for _, c := range []struct {
		trainedOn, given  string
		features, columns int
		fits              bool
	}{
		{dataset.FormatLIBSVM, dataset.FormatLIBSVM, 3, 2, true},
		{dataset.FormatLIBSVM, "", 3, 4, true},
		{dataset.FormatLIBSVM, "", 3, 3, false},
		{"", "", 4, 4, true},
		{"", "", 4, 5, false},
		{"", dataset.FormatLIBSVM, 4, 5, false},
		{"NumPy", dataset.FormatLIBSVM, 4, 4, false},
	} {
		m.Training = Training{Format: c.trainedOn, Features: c.features}
		_, err := m.Predict(t.Context(), &dataset.Dataset{X: backendtest.DenseRows(random, 2, c.columns, 0), Format: c.given})
		require.Equal(t, c.fits, err == nil, "%+v: %v", c, err)
	}
}

// fullDevice refuses an allocation, as package hugepage does.
type fullDevice struct{ backend.Device }

func (fullDevice) Open(context.Context, *backend.Space, int64) (backend.Gram, error) {
	panic(&memory.Error{Need: 2, Limit: 1})
}

func TestARefusedAllocationIsAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m := randomMachine(random, rbf, backendtest.DenseRows(random, 20, 3, 0), 2)
	_, err := m.NewPredictor(t.Context(), PredictOptions{Device: fullDevice{}})
	require.ErrorContains(t, err, "not enough memory")
}

func TestConcurrentUse(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	m, queries := randomMachine(random, rbf, backendtest.DenseRows(random, 900, 4, 0), 3), backendtest.DenseRows(random, 300, 4, 0)
	want := predict(t, m, queries, PredictOptions{})
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			got, err := m.Predict(t.Context(), &dataset.Dataset{X: queries})
			assert.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
	group.Wait()
}

func BenchmarkPredict(b *testing.B) {
	for _, classes := range []int{2, 26} {
		b.Run(fmt.Sprint(classes, " classes"), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			m := randomMachine(random, rbf, backendtest.DenseRows(random, 5000, 16, 0), classes)
			data := &dataset.Dataset{X: backendtest.DenseRows(random, 5000, 16, 0)}
			for b.Loop() {
				must(m.Predict(b.Context(), data))
			}
		})
	}
}
