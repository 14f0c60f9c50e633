package trainer

import (
	"bytes"
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/model"
)

// stoppedAt returns the partial model of a training that is cancelled past a share, as its file gives it back.
func stoppedAt(t *testing.T, share float64, data *dataset.Dataset, options Options) *model.Model {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options.Threads = 1
	options.Progress = func(done float64) {
		if done > share {
			cancel()
		}
	}
	result, err := Train(ctx, data, options)
	require.ErrorIs(t, err, ErrStopped)
	var file bytes.Buffer
	require.NoError(t, result.Model.Write(&file))
	return must(model.Read(&file))
}

func resuming(m *model.Model) Options { return Options{Descent: Descent{Resume: m}} }

func TestAStoppedSVMResumesToTheSameFit(t *testing.T) {
	eachFormulation(t, func(t *testing.T, options Options, classes int) {
		rows, labels := blobs(20, 600, classes)
		data := table(append(rows, rows[:100]...), append(labels, labels[:100]...))
		data.Weights = slices.Repeat([]float64{1, 0.5, 0, 2, 1, 1, 3}, 100)
		if classes > 0 && options.Task == dataset.Classify {
			options.ClassWeights = map[string]float64{"1": 1.2}
		}
		whole := fit(t, data, options)
		partial := stoppedAt(t, 0.1, data, options)
		requireSameFit(t, whole, data, fit(t, data, resuming(partial)), data)

		options.Resume = partial
		resumed := fit(t, data, options)
		requireSameFit(t, whole, data, resumed, data)
		require.Equal(t, whole.Model.Training.Settings, resumed.Model.Training.Settings)
		require.Nil(t, resumed.Model.Training.Checkpoint)

		requireSameFit(t, whole, data, fit(t, data, resuming(whole.Model)), data)
	})
}

// At its own tolerance, rounding may cost a finished model many steps again. At a far looser one it needs none.
func TestResumingDoesNotStartAfresh(t *testing.T) {
	eachFormulation(t, func(t *testing.T, options Options, classes int) {
		data := table(blobs(20, 600, min(classes, 2)))
		finished, partial := fit(t, data, options).Model, stoppedAt(t, 0.6, data, options)
		steps := func(resumed *model.Model, tolerance float64) int64 {
			options.Resume, options.Tolerance = resumed, tolerance
			return fit(t, data, options).Problems[0].Steps
		}
		afresh := steps(nil, 0.1)
		require.Greater(t, afresh, int64(50))
		require.Less(t, steps(partial, 0.1), afresh/2)
		require.Zero(t, steps(finished, 1e-3))
	})
}

func TestAnSVMResumesUnderOtherParameters(t *testing.T) {
	eachFormulation(t, func(t *testing.T, options Options, classes int) {
		data := table(blobs(21, 300, classes))
		first := fit(t, data, options).Model
		for _, factor := range []float64{0.8, 1.25} {
			changed := options
			changed.Cost, changed.Nu = factor*options.Cost, factor*options.Nu
			whole := fit(t, data, changed)
			changed.Resume = first
			requireSameFit(t, whole, data, fit(t, data, changed), data)
		}
	})
}

func TestEverySolverAndKernelResumes(t *testing.T) {
	rows, labels := blobs(22, 400, 2)
	var products [][]float64
	for _, row := range rows {
		var values []float64
		for _, other := range rows {
			values = append(values, (1+floats.Dot(row, other))*(1+floats.Dot(row, other)))
		}
		products = append(products, values)
	}
	for _, options := range []Options{
		{Solver: "platt"}, {Solver: "svmlight"}, {Solver: "bsvm"}, {Scale: dataset.ScaleLearned}, {Balanced: true, Probability: true},
		{Kernel: kernels.Linear}, {Kernel: kernels.Linear, Nu: 0.6}, {Kernel: kernels.Polynomial}, {Kernel: kernels.Precomputed},
	} {
		data := table(rows, labels)
		if options.Kernel == kernels.Precomputed {
			data = table(products, labels)
		}
		options.Tolerance = 1e-6
		whole := fit(t, data, options)
		rough := options
		rough.Tolerance = 0.5
		resumed := fit(t, data, Options{Tolerance: 1e-6, Descent: Descent{Resume: fit(t, data, rough).Model}})
		requireSameFit(t, whole, data, resumed, data)
		require.Equal(t, whole.Model.Training.Solver, resumed.Model.Training.Solver)
		require.Equal(t, options.Probability, resumed.Model.HasProbabilities())
	}
}

func TestFinishedPairsAreNotSolvedAgain(t *testing.T) {
	data := table(blobs(23, 1200, 8))
	whole := fit(t, data, Options{Probability: true})
	partial := stoppedAt(t, 0.1, data, Options{Probability: true})
	resumed := fit(t, data, resuming(stoppedAt(t, 0.1, data, resuming(partial))))
	requireSameFit(t, whole, data, resumed, data)
	require.Less(t, resumed.Entries, whole.Entries/2)
	require.Equal(t, whole.SupportRows, resumed.SupportRows)
	require.True(t, resumed.Model.HasProbabilities())
}

func TestResumingRefusesOtherRowsAndOtherModels(t *testing.T) {
	rows, labels := blobs(24, 400, 3)
	data := table(rows, labels)
	partial, finished := stoppedAt(t, 0.2, data, Options{}), fit(t, data, Options{}).Model
	weighted := table(rows, labels)
	weighted.Weights = slices.Repeat([]float64{1, 2}, 200)
	for want, other := range map[string]*dataset.Dataset{
		"those were 400, not 399": table(rows[1:], labels[1:]),
		"these lack":              table(blobs(25, 400, 3)),
		"weights or order":        weighted,
	} {
		_, err := Train(t.Context(), other, resuming(partial))
		require.ErrorContains(t, err, want)
	}
	for want, options := range map[string]Options{
		"Gamma differs": {Gamma: 7}, "Kernel differs": {Kernel: kernels.Linear}, "Nu differs": {Nu: 0.5},
		"Scale differs": {Scale: dataset.ScaleNone}, "Solver=lsvm": {Solver: "lsvm"}, "sgd or gd": {Solver: "sgd"},
	} {
		options.Resume = finished
		_, err := Train(t.Context(), data, options)
		require.ErrorContains(t, err, want)
	}
	partial.Training.Checkpoint = bytes.Replace(partial.Training.Checkpoint, []byte(`"copies":[1`), []byte(`"copies":[0`), 1)
	_, err := Train(t.Context(), data, resuming(partial))
	require.ErrorContains(t, err, "damaged")
}
