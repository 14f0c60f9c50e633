package trainer

import (
	"context"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/trainer/search"
)

// curveOf returns rows of normal columns, whose target is a function of the first and a little noise.
func curveOf(count, columns int, function func(float64) float64) *dataset.Dataset {
	random := rand.New(rand.NewPCG(12, 0))
	rows, targets := make([][]float64, count), make([]float64, count)
	for i := range rows {
		for range columns {
			rows[i] = append(rows[i], random.NormFloat64())
		}
		targets[i] = function(rows[i][0]) + random.NormFloat64()/20
	}
	return table(rows, targets)
}

func modelsOf(tuning *Tuning) (names []string) {
	for _, c := range tuning.Candidates {
		if name := strings.Fields(c.Model.String())[0] + " " + string(c.Model.Scale); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func TestTheWinnersScoreIsThatOfIndependentFits(t *testing.T) {
	data := curveOf(200, 6, func(x float64) float64 { return math.Sin(3 * x) })
	tuning := must(Tune(t.Context(), data, Options{Folds: 3}, Search{}))
	best := tuning.Best
	require.Equal(t, dataset.ScaleLearned, best.Model.Scale, "five of six columns are noise")
	require.Less(t, tuning.Score, tuning.Baseline/2)

	options := at(Options{Kernel: best.Model.Kernel, Scale: best.Model.Scale, Epsilon: &best.Point[search.Epsilon]}, best.Point)
	options.Tolerance = tuning.Final.Model.Training.Settings["tol"].(float64)
	require.InEpsilon(t, scoreByHand(t, data, tuning.Folds, options), tuning.Score, 0.01)
	require.InEpsilon(t, fit(t, data, options).Model.Training.Objective, tuning.Final.Model.Training.Objective, 1e-3)
}

func TestOptionsLeaveOpenTheModelsThatHaveThem(t *testing.T) {
	classes := table(blobs(1, 40, 2))
	sets := table(slices.Repeat([][]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, 10), slices.Repeat([]float64{0, 1, 1}, 10))
	auto := dataset.ScaleAuto
	for _, c := range []struct {
		data    *dataset.Dataset
		options Options
		want    []string
	}{
		{classes, Options{Kernel: kernels.RBF}, []string{"rbf auto", "rbf learned"}},
		{classes, Options{Scale: auto, Gamma: 1}, []string{"rbf auto"}},
		{classes, Options{Scale: dataset.ScaleLearned}, []string{"rbf learned", "exponential learned", "laplacian learned"}},
		{classes, Options{Descent: Descent{Loss: "hinge"}}, []string{"sgd, auto"}},
		{classes, Options{Degree: new(2)}, []string{"poly auto"}},
		{classes, Options{Scale: auto, Probability: true}, []string{"sgd, auto", "rbf auto", "exponential auto", "laplacian auto"}},
		{sets, Options{Scale: auto, Probability: true, Cost: 1}, []string{"linear auto", "rbf auto", "exponential auto", "laplacian auto", "tanimoto auto"}},
	} {
		c.options.Folds = 2
		require.Equal(t, c.want, modelsOf(must(Tune(t.Context(), c.data, c.options, Search{}))))
	}
}

func TestADegreeIsSearched(t *testing.T) {
	data := curveOf(100, 1, func(x float64) float64 { return x*x*x - x })
	for _, options := range []Options{{Solver: "gd"}, {Coef0: new(1.0)}} {
		tuning := must(Tune(t.Context(), data, options, Search{Values: map[search.Parameter][]float64{search.Degree: {1, 2, 3}}}))
		require.InDelta(t, 3, tuning.Best.Point[search.Degree], 0)
		require.Less(t, tuning.Score, tuning.Baseline/5)
	}
}

func TestAStoppedRaceLeavesAModelAndResumes(t *testing.T) {
	rows, labels := blobs(13, 4000, 2)
	data, s := table(rows, labels), Search{Results: filepath.Join(t.TempDir(), "results")}
	options := Options{Kernel: kernels.RBF, Scale: dataset.ScaleAuto, Cost: 1, Probability: true, Folds: 2}
	stopAfter := func(notice string) *Tuning {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stopping := options
		stopping.Notice = func(line string) {
			if strings.HasPrefix(line, notice) {
				cancel()
			}
		}
		tuning, err := Tune(ctx, data, stopping, s)
		require.ErrorIs(t, err, ErrStopped)
		return tuning
	}
	stopped := stopAfter("best so far, from 1000 rows")
	m := stopped.Final.Model
	require.NoError(t, m.Validate())
	require.NotEmpty(t, m.Training.Partial)
	require.InDelta(t, 1000, m.Training.Rows, 2)
	require.InDelta(t, stopped.Best.Point[search.Gamma], m.Kernel.Gamma, 0)
	require.NotEmpty(t, must(m.Predict(t.Context(), data)).Probabilities)
	require.Empty(t, stopped.FoldScores, "a sample's score is no cross-validation")

	resumed, whole := must(Tune(t.Context(), data, options, s)), must(Tune(t.Context(), data, options, s))
	require.Less(t, resumed.Fits, whole.Fits)
	require.Equal(t, whole.Candidates, resumed.Candidates)
}
