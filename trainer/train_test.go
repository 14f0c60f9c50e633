package trainer

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend/backendtest"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/model"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// blobs returns overlapping classes round a circle, or with no classes a noisy curve.
func blobs(seed uint64, count, classes int) (rows [][]float64, labels []float64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range count {
		label := float64(i % max(1, classes))
		sin, cos := math.Sincos(2 * math.Pi * label / float64(max(1, classes)))
		row := []float64{cos + random.NormFloat64(), sin + random.NormFloat64()}
		if classes == 0 {
			label = math.Sin(row[0]) + row[1]/2 + random.NormFloat64()/10
		}
		rows, labels = append(rows, row), append(labels, label)
	}
	return rows, labels
}

func table(rows [][]float64, labels []float64) *dataset.Dataset {
	return must(dataset.FromRows(rows, dataset.Numbers(labels)))
}

func fit(t testing.TB, data *dataset.Dataset, options Options) *Result {
	t.Helper()
	result, err := Train(t.Context(), data, options)
	require.NoError(t, err)
	return result
}

func scoresOf(t testing.TB, m *model.Model, data *dataset.Dataset) []float64 {
	p := must(m.NewPredictor(t.Context(), model.PredictOptions{Scores: true}))
	defer p.Close()
	return must(p.Predict(t.Context(), data)).Scores
}

// requireSameFit checks that two results have one objective, and the same scores on their own queries.
func requireSameFit(t *testing.T, want *Result, wantQueries *dataset.Dataset, got *Result, gotQueries *dataset.Dataset) {
	t.Helper()
	require.InEpsilon(t, want.Model.Training.Objective, got.Model.Training.Objective, 1e-5)
	require.InDeltaSlice(t, scoresOf(t, want.Model, wantQueries), scoresOf(t, got.Model, gotQueries), 2e-3)
}

// eachFormulation runs a test with tight options for each kind of SVM, and the classes that suit it.
func eachFormulation(t *testing.T, test func(t *testing.T, options Options, classes int)) {
	for _, f := range model.Formulations() {
		options := Options{Task: f.Task(), Scale: dataset.ScaleNone, Gamma: 0.5, Tolerance: 1e-6}
		if f.UsesCost() {
			options.Cost = 2
		}
		if f.UsesNu() {
			options.Nu = 0.6
		}
		if f == model.EpsilonSVR {
			options.Epsilon = new(0.1)
		}
		t.Run(string(f), func(t *testing.T) { test(t, options, map[dataset.Task]int{dataset.Classify: 3}[f.Task()]) })
	}
}

func TestWeightsAndDuplicatesActAsSeparateRows(t *testing.T) {
	eachFormulation(t, func(t *testing.T, options Options, classes int) {
		rows, labels := blobs(1, 90, classes)
		weighted := table(rows, labels)
		var copied, apart [][]float64
		var copiedLabels []float64
		for i, row := range rows {
			weighted.Weights = append(weighted.Weights, float64(i%5))
			for k := range i % 5 { // Rows that differ in the last digits are not merged.
				copied, apart = append(copied, row), append(apart, []float64{row[0] + float64(k)*1e-12, row[1]})
				copiedLabels = append(copiedLabels, labels[i])
			}
		}
		var notices []string
		options.Notice = func(line string) { notices = append(notices, line) }
		want, merged := fit(t, table(apart, copiedLabels), options), fit(t, table(copied, copiedLabels), options)
		requireSameFit(t, want, weighted, merged, weighted)
		require.Less(t, merged.Model.Vectors.Rows(), merged.Model.SupportVectors())
		requireSameFit(t, want, weighted, fit(t, weighted, options), weighted)
		require.Contains(t, notices, "18 of 90 rows have weight 0 and are left out")
	})
}

func TestClassWeights(t *testing.T) {
	rows, labels := blobs(2, 120, 4)
	for i, label := range labels {
		labels[i] = min(label, 2) // 30, 30 and 60 rows
	}
	data, weighted := table(rows, labels), table(rows, labels)
	for _, label := range labels {
		weighted.Weights = append(weighted.Weights, []float64{4.0 / 3, 5 * 4.0 / 3, 2.0 / 3}[int(label)])
	}
	got := fit(t, data, Options{Tolerance: 1e-6, Balanced: true, ClassWeights: map[string]float64{"+1.0": 5}})
	requireSameFit(t, fit(t, weighted, Options{Tolerance: 1e-6}), data, got, data)

	without := data.Take(slices.DeleteFunc(buffer.Sequence(120), func(row int32) bool { return labels[row] == 1 }))
	got = fit(t, data, Options{ClassWeights: map[string]float64{"1": 0}})
	require.Equal(t, []string{"0", "2"}, got.Model.Classes.Names)
	requireSameFit(t, fit(t, without, Options{}), data, got, data)
}

func TestPrecomputedKernelGivesTheKernelsFit(t *testing.T) {
	eachFormulation(t, func(t *testing.T, options Options, classes int) {
		data, queries := table(blobs(3, 90, classes)), table(blobs(4, 20, classes))
		data.Weights = slices.Repeat([]float64{1, 2, 1, 0, 1}, 18)
		options.Probability = true
		want := fit(t, data, options)
		square := &dataset.Dataset{X: backendtest.KernelTable(want.Model.Kernel, data.X, data.X), Labels: data.Labels, Weights: data.Weights}
		options.Kernel, options.Gamma = kernels.Precomputed, 0
		got := fit(t, square, options)
		requireSameFit(t, want, queries, got, &dataset.Dataset{X: backendtest.KernelTable(want.Model.Kernel, queries.X, data.X)})
		require.InDeltaSlice(t, append(want.Model.Calibration.Slopes, want.Model.Calibration.Scale), append(got.Model.Calibration.Slopes, got.Model.Calibration.Scale), 0.01)

		_, err := got.Model.Predict(t.Context(), queries)
		require.ErrorContains(t, err, "a value for each training row")
		_, err = Train(t.Context(), data, options)
		require.ErrorContains(t, err, "square")
		square.X = square.X.Take(append(buffer.Sequence(90)[1:], 0))
		_, err = Train(t.Context(), square, options)
		require.ErrorContains(t, err, "not symmetric")
	})
}

func TestAnOffsetInAFeatureChangesNothing(t *testing.T) {
	options := Options{Scale: dataset.ScaleNone, Gamma: 0.5, Tolerance: 1e-5}
	plain := table(blobs(5, 300, 2))
	for _, offset := range []float64{1e6, 1.7e9} {
		rows, labels := blobs(5, 300, 2)
		for _, row := range rows {
			row[0] += offset
		}
		moved := table(rows, labels)
		requireSameFit(t, fit(t, plain, options), plain, fit(t, moved, options), moved)
	}
}

func TestTheOrderOfRowsChangesNothing(t *testing.T) {
	data, order := table(blobs(6, 90, 3)), buffer.Sequence(90)
	slices.Reverse(order)
	want, got := fit(t, data, Options{Tolerance: 1e-6}), fit(t, data.Take(order), Options{Tolerance: 1e-6})
	require.Equal(t, want.Model.Classes, got.Model.Classes)
	requireSameFit(t, want, data, got, data)
}

func TestTheUnitOfATargetChangesNothing(t *testing.T) {
	rows, targets := blobs(7, 300, 0)
	data := table(rows, targets)
	want := scoresOf(t, fit(t, data, Options{}).Model, data)
	for _, unit := range []float64{1e-5, 1e9} {
		got := scoresOf(t, fit(t, table(rows, floats.ScaleTo(make([]float64, 300), unit, targets)), Options{}).Model, data)
		floats.Scale(1/unit, got)
		require.InDeltaSlice(t, want, got, 5e-3)
	}
}

// The margin of ν-SVC is checked against C-SVC, which solves another program: at the C that ν implies,
// the two have one solution (Schölkopf, Smola, Williamson and Bartlett).
func TestNuSVCIsCSVCAtTheCostThatItImplies(t *testing.T) {
	for seed := range uint64(10) {
		data := table(blobs(seed, 100, 2))
		nu := fit(t, data, Options{Nu: 0.5})
		c := fit(t, data, Options{Cost: nu.Problems[0].Implied, Tolerance: 1e-7})
		require.InDelta(t, 0.5, c.Problems[0].Implied, 1e-3)
		require.InDeltaSlice(t, scoresOf(t, c.Model, data), scoresOf(t, nu.Model, data), 2e-3)
	}
}

func TestSupportRowsAreTheModelsVectors(t *testing.T) {
	eachFormulation(t, func(t *testing.T, options Options, classes int) {
		rows, labels := blobs(12, 60, classes)
		data := table(slices.Concat(rows, rows, rows[:30]), slices.Concat(labels, labels, labels[:30]))
		data.Weights = slices.Repeat([]float64{0, 1, 1, 1, 1, 1, 1}, 22)[:150]
		result := fit(t, data, options)
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(result.SupportRows))), result.Model.SupportVectors())
		rest := result.SupportRows
		for vector, copies := range result.Model.Copies {
			_, want := result.Model.Vectors.Row(vector, nil)
			for _, row := range rest[:copies] {
				require.Equal(t, want, rows[row%60])
				require.Positive(t, data.Weights[row])
			}
			rest = rest[copies:]
		}
		require.Empty(t, rest)
	})
}

func TestClosedForms(t *testing.T) {
	options := Options{Task: dataset.Classify, Scale: dataset.ScaleNone, Cost: 3}
	// Every row has a twin of the other class: all α are at C, w is 0, and the bias is the middle of ±1.
	twins := fit(t, table([][]float64{{1}, {1}, {2}, {2}}, []float64{0, 1, 0, 1}), options).Model
	require.InDelta(t, -12, twins.Training.Objective, 1e-6)
	require.InDelta(t, 0, twins.Bias[0], 1e-6)

	// One point, with three labels against one: only one α of each side can rise to C.
	same := fit(t, table([][]float64{{1}, {1}, {1}, {1}}, []float64{1, 1, 1, 0}), options).Model
	require.InDelta(t, -6, same.Training.Objective, 1e-6)
	require.InDelta(t, 1, same.Bias[0], 1e-6)
	require.Equal(t, 2, same.SupportVectors())

	// A constant target needs no support vector.
	data := table([][]float64{{1}, {2}}, []float64{7.5, 7.5})
	require.InDeltaSlice(t, []float64{7.5, 7.5}, scoresOf(t, fit(t, data, Options{Task: dataset.Regress}).Model, data), 1e-6)
}

func TestIllConditionedProblemsEnd(t *testing.T) {
	train := func(data *dataset.Dataset, degree int, gamma float64) (*Result, error) {
		return Train(t.Context(), data, Options{Kernel: kernels.Polynomial, Scale: dataset.ScaleNone, Degree: &degree, Gamma: gamma})
	}
	t.Run("values that cancel in float32 are solved in float64", func(t *testing.T) {
		// Two points have the objective −2/(K₁₁ + K₂₂ − 2K₁₂).
		data := table([][]float64{{1, 99999}, {2, 99999}}, []float64{0, 1})
		result, err := train(data, 2, 4)
		require.NoError(t, err)
		require.InEpsilon(t, -2/(16*(2*99999.0*99999+9)), result.Model.Training.Objective, 1e-4)
		require.InDeltaSlice(t, []float64{-1, 1}, scoresOf(t, result.Model, data), 1e-3)
	})
	t.Run("values that cancel in float64 are given up", func(t *testing.T) {
		result, err := train(table([][]float64{{1, 1e9}, {2, 1e9}, {3, 1e9}}, []float64{0, 1, 1}), 2, 4)
		require.ErrorIs(t, err, ErrStopped)
		require.Contains(t, result.Model.Training.Partial, "too large for the tolerance")
	})
	t.Run("values beyond float32 are solved in float64", func(t *testing.T) {
		// For the points ±1 and an odd degree, the margin is met exactly, and the objective is −1/(2γ^degree).
		data := table([][]float64{{-1}, {1}}, []float64{0, 1})
		result, err := train(data, 31, 100)
		require.NoError(t, err)
		require.InEpsilon(t, -0.5e-62, result.Model.Training.Objective, 1e-9)
		require.InDeltaSlice(t, []float64{-1, 1}, scoresOf(t, result.Model, data), 1e-9)
	})
	t.Run("values beyond float64 are refused", func(t *testing.T) {
		result, err := train(table(blobs(8, 40, 2)), 300, 100)
		require.ErrorContains(t, err, "overflow")
		require.Nil(t, result)
	})
}

func TestRefusals(t *testing.T) {
	rows, labels := blobs(9, 3000, 0)
	weightless := table(rows, labels)
	weightless.Weights = make([]float64, 3000)
	for want, c := range map[string]struct {
		data    *dataset.Dataset
		options Options
	}{
		"Task=regress":      {table(rows, labels), Options{Task: dataset.Classify}},
		"no labels":         {must(dataset.FromRows(rows, nil)), Options{}},
		"no features":       {nil, Options{}},
		"weight 0":          {weightless, Options{}},
		"raise Nu":          {table([][]float64{{1}, {1}, {2}, {2}}, []float64{0, 1, 0, 1}), Options{Nu: 0.5}},
		"rows on each side": {table(blobs(9, 8, 0)), Options{Task: dataset.OneClass, Probability: true}},
		"one GPU":           {table(rows, labels), Options{Device: "gpu:0,1"}},
		"Cost must":         {table(rows, labels), Options{Cost: math.NaN()}},
	} {
		result, err := Train(t.Context(), c.data, c.options)
		require.ErrorContains(t, err, want)
		require.Nil(t, result)
	}
}

func TestCancellingLeavesAPartialModel(t *testing.T) {
	eachFormulation(t, func(t *testing.T, options Options, classes int) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		options.Progress, options.Probability = func(float64) { cancel() }, true
		data := table(blobs(10, 3000, classes))
		result, err := Train(ctx, data, options)
		require.ErrorIs(t, err, ErrStopped)
		require.ErrorIs(t, err, context.Canceled)
		require.NotEmpty(t, result.Model.Training.Partial)
		require.NotEmpty(t, scoresOf(t, result.Model, data))
	})
}

func TestAnEstimateIsGivenForEveryFormulation(t *testing.T) {
	eachFormulation(t, func(t *testing.T, options Options, classes int) {
		require.Positive(t, must(EstimateTime(t.Context(), table(blobs(1, 1500, classes)), options)))
	})
	// Descent needs no pilot, so its estimate follows from the counts alone.
	byRows := func(rows int) float64 {
		return must(EstimateTime(t.Context(), table(blobs(1, rows, 2)), Options{Solver: "gd"})).Seconds()
	}
	require.InEpsilon(t, 10*byRows(200), byRows(2000), 1e-3)
}

func TestADeviceThatWasStartedAheadReportsItsFailure(t *testing.T) {
	options := Options{Device: "gpu:99"}
	options.Opening = StartDevice(t.Context(), options, 0)
	defer options.Opening.Abandon()
	_, err := Train(t.Context(), table(blobs(1, 40, 2)), options)
	require.ErrorContains(t, err, "Device=gpu:99")
}

func TestProgressRisesToOne(t *testing.T) {
	var shares []float64
	fit(t, table(blobs(11, 300, 3)), Options{Probability: true, Progress: func(done float64) { shares = append(shares, done) }})
	require.True(t, slices.IsSorted(shares))
	require.InDelta(t, 1, shares[len(shares)-1], 1e-9)
}

func BenchmarkTrain(b *testing.B) {
	for _, classes := range []int{2, 20} {
		b.Run(fmt.Sprint(classes, " classes"), func(b *testing.B) {
			data := table(blobs(1, 10000, classes))
			for b.Loop() {
				fit(b, data, Options{})
			}
		})
	}
}
