package model_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/model"
)

// The expected values in this file are scikit-learn's.

func classesOf(t *testing.T, labels *dataset.Labels) dataset.Classes {
	classes, err := labels.Classes()
	require.NoError(t, err)
	return classes
}

func TestRankingsFollowScikitLearn(t *testing.T) {
	threeClasses := []float64{0, 1, 2, 0, 1, 2, 2}
	threeScores := []float64{-1, -2, .5, 1, .3, -.2, .4, 1, 2, .2, -.1, .3, -.5, .6, -1, -.3, -.4, .1, 1.5, .2, -.6}
	for name, c := range map[string]struct {
		labels, scores []float64
		againstRest    bool
		auc, precision float64
	}{
		"ties":         {[]float64{0, 1, 1, 0, 1, 0, 0, 1}, []float64{-1, .5, .5, .5, 2, 1, -2, -1}, false, 0.65625, 0.6928571428571428},
		"pairs":        {threeClasses, threeScores, false, 0.8055555555555555, 0.6666666666666666},
		"against rest": {threeClasses, threeScores, true, 0.5277777777777778, 0.5059523809523809},
	} {
		labels := dataset.Numbers(c.labels)
		ranking := model.NewRanking(&model.Model{Classes: classesOf(t, labels), AgainstRest: c.againstRest})
		require.True(t, math.IsNaN(ranking.AUC()))
		ranking.Add(&model.Predictions{Scores: c.scores}, labels)
		require.InDelta(t, c.auc, ranking.AUC(), 1e-12, name)
		require.InDelta(t, c.precision, ranking.AveragePrecision(), 1e-12, name)
	}
}

func TestLogLossAndMAEFollowScikitLearn(t *testing.T) {
	labels := dataset.Numbers([]float64{0, 1, 2})
	e := model.NewEvaluation(classesOf(t, labels))
	probabilities := []float64{.7, .2, .1, .5, .25, .25, 1, 0, 0}
	require.NoError(t, e.Add(&model.Predictions{Classes: []int32{0, 0, 0}, Probabilities: probabilities}, labels))
	require.InDelta(t, 12.595540898058593, e.LogLoss(), 1e-12)

	e = model.NewEvaluation(dataset.Classes{})
	require.NoError(t, e.Add(&model.Predictions{Values: []float64{1.5, 0, 4}}, dataset.Numbers([]float64{1, 2, 4})))
	require.InDelta(t, 0.8333333333333334, e.MAE(), 1e-12)
}
