package trainer

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
)

func TestTheLogLossIsThatOfTheSavedModelOnNewRows(t *testing.T) {
	for name, c := range map[string]struct {
		training, fresh *dataset.Dataset
		solver          string
	}{
		"a rare class":  {rareClass(1, 1500, 8), rareClass(2, 4000, 8), "smo"},
		"three classes": {table(blobs(1, 1800, 3)), table(blobs(2, 4000, 3)), "smo"},
		"small classes": {gaussians(1, 12, 40, 2), gaussians(2, 12, 200, 2), "smo"},
		"softmax":       {table(blobs(1, 900, 3)), table(blobs(2, 4000, 3)), "gd"},
	} {
		options := Options{Solver: c.solver, Probability: true}
		v := must(CrossValidate(t.Context(), c.training, options, ""))
		require.Equal(t, LogLoss, v.Metric)
		e := evaluate(t, fit(t, c.training, options).Model, c.fresh)
		require.InEpsilon(t, e.LogLoss(), v.Score, 0.15, name)
		require.Less(t, v.Score, v.Baseline, name)
	}
}

func TestTheLogLossOfNoiseIsNoBetterThanGuessing(t *testing.T) {
	rows, labels := blobs(1, 200, 0)
	for i := range labels {
		labels[i] = float64(i % 2)
	}
	v := must(CrossValidate(t.Context(), table(rows, labels), Options{Folds: 20}, LogLoss))
	require.InDelta(t, math.Ln2, v.Baseline, 1e-9)
	require.Greater(t, v.Score, v.Baseline)
}

func TestTuningTakesTheLeastError(t *testing.T) {
	for metric, data := range map[Metric]*dataset.Dataset{LogLoss: table(blobs(1, 200, 2)), MAE: table(blobs(1, 100, 0))} {
		tuning := must(Tune(t.Context(), data, Options{}, Search{Metric: metric}))
		for _, c := range tuning.Candidates {
			if len(c.Scores) == len(tuning.Folds) {
				require.GreaterOrEqual(t, c.Mean.Chosen, tuning.Score-1e-9)
			}
		}
		require.Less(t, tuning.Score, tuning.Baseline)
		require.Equal(t, metric == LogLoss, tuning.Final.Model.HasProbabilities())
	}
}
