//go:build gpu

package gpu_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/dataset"
	"gputrain/gpu"
	"gputrain/gpu/gputest"
	"gputrain/model"
	"gputrain/trainer"
	"gputrain/trainer/search"
)

// examples returns rows whose label is a noisy function of their first value: one of so many classes,
// or with none a number.
func examples(t *testing.T, rows, classes int) *dataset.Dataset {
	random := seeded()
	x := backendtest.DenseRows(random, rows, 6, 0)
	labels := make([]float64, rows)
	for i := range labels {
		_, values := x.Row(i, nil)
		labels[i] = values[0] + 0.2*random.NormFloat64()
		if classes > 0 {
			labels[i] = math.Floor(float64(classes) * (1 + math.Erf(labels[i]/math.Sqrt2)) / 2)
		}
	}
	data, err := dataset.New(x, dataset.Numbers(labels))
	require.NoError(t, err)
	return data
}

func TestTrainAndPredictAgreeWithTheCPU(t *testing.T) {
	for name, c := range map[string]struct {
		classes int
		options trainer.Options
	}{
		"many classes": {8, trainer.Options{}},
		"nu":           {2, trainer.Options{Nu: 0.3}},
		"regression":   {0, trainer.Options{}},
		"one class":    {2, trainer.Options{Task: dataset.OneClass}},
		"learned":      {3, trainer.Options{Scale: dataset.ScaleLearned}},
		"platt":        {2, trainer.Options{Solver: "platt"}},
		"svmlight":     {3, trainer.Options{Solver: "svmlight"}},
		"bsvm":         {3, trainer.Options{Solver: "bsvm"}},
		"lsvm":         {3, trainer.Options{Solver: "lsvm"}},
	} {
		t.Run(name, func(t *testing.T) {
			data := examples(t, 240, c.classes)
			c.options.Device = "cpu"
			want, err := trainer.Train(t.Context(), data, c.options)
			require.NoError(t, err)
			c.options.Device = "gpu"
			got, err := trainer.Train(t.Context(), data, c.options)
			require.NoError(t, err)
			require.Equal(t, "gpu:0", got.Device)
			require.InEpsilon(t, want.Model.Training.Objective, got.Model.Training.Objective, 1e-4)

			var scores [2][]float64
			for i, device := range []backend.Device{nil, open(t, gpu.Options{})} {
				predictor, err := got.Model.NewPredictor(t.Context(), model.PredictOptions{Device: device, Scores: true})
				require.NoError(t, err)
				predictions, err := predictor.Predict(t.Context(), data)
				require.NoError(t, errors.Join(err, predictor.Close()))
				scores[i] = slices.Concat(predictions.Scores, predictions.Values)
			}
			require.GreaterOrEqual(t, len(scores[0]), data.Rows())
			require.InDeltaSlice(t, scores[0], scores[1], 1e-4)
		})
	}
}

func TestFailureDuringTrainingGivesNoModel(t *testing.T) {
	gputest.Need(t)
	data, options := examples(t, 120, 4), trainer.Options{Device: "gpu", Threads: 2}
	for call := int64(1); ; call += 3 {
		failing := gputest.Calls.Get() + call
		gputest.FailAt.Set(t, failing)
		result, err := trainer.Train(t.Context(), data, options)
		if gputest.Calls.Get() < failing { // The number of calls varies with the lanes' luck.
			require.NoError(t, err)
			require.Greater(t, call, int64(50))
			return
		}
		require.Regexp(t, "CUDA error|cuBLAS", err)
		require.NotErrorIs(t, err, trainer.ErrStopped)
		require.Nil(t, result)
		require.Zero(t, gputest.Live.Get())
	}
}

// From 256 columns, a search over γ looks its similarities up in a table that the device has computed.
func TestASearchOnWideRowsAgreesWithTheCPU(t *testing.T) {
	data := noisyClasses(t, backendtest.DenseRows(seeded(), 150, 300, 0))
	values := map[search.Parameter][]float64{search.Cost: {0.5, 8}, search.Gamma: {0.001, 0.004}}
	var tunings [2]*trainer.Tuning
	for i, device := range []string{"cpu", "gpu"} {
		var err error
		tunings[i], err = trainer.Tune(t.Context(), data, trainer.Options{Device: device, Scale: dataset.ScaleNone, Folds: 3}, trainer.Search{Values: values})
		require.NoError(t, err)
	}
	for i, candidate := range tunings[0].Candidates {
		require.InDelta(t, candidate.Mean.Chosen, tunings[1].Candidates[i].Mean.Chosen, 0.002)
	}
}

func TestASearchSpreadsOverTwoDevices(t *testing.T) {
	if devices, err := gpu.Devices(); err != nil || len(devices) < 2 {
		t.Skip("this needs two GPUs")
	}
	data, values := examples(t, 120, 3), map[search.Parameter][]float64{search.Cost: {0.5, 8}, search.Gamma: {0.02, 0.3}}
	tune := func(device string) *trainer.Tuning {
		tuning, err := trainer.Tune(t.Context(), data, trainer.Options{Device: device, Scale: dataset.ScaleStandard, Folds: 3}, trainer.Search{Values: values})
		require.NoError(t, err)
		return tuning
	}
	want, got := tune("cpu"), tune("gpu:0,1")
	require.Equal(t, "gpu:0, gpu:1", got.Device)
	require.Len(t, got.FitsByDevice, 2)
	require.Positive(t, slices.Min(got.FitsByDevice), "each device took part")
	for i, candidate := range want.Candidates {
		require.InDelta(t, candidate.Mean.Chosen, got.Candidates[i].Mean.Chosen, 0.002)
	}
}
