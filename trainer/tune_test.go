package trainer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend/backendtest"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/search"
)

// byHand trains on all rows but a fold's, and returns the predictions for that fold, with its labels.
func byHand(t *testing.T, data *dataset.Dataset, fold []int32, options Options) (*model.Model, *model.Predictions, []float64) {
	rest := slices.DeleteFunc(buffer.Sequence(data.Rows()), func(row int32) bool { return slices.Contains(fold, row) })
	m, heldOut := fit(t, data.Take(rest), options).Model, data.Take(fold)
	predictor := must(m.NewPredictor(t.Context(), model.PredictOptions{Scores: true}))
	defer predictor.Close()
	return m, must(predictor.Predict(t.Context(), heldOut)), heldOut.Labels.Values
}

// scoreByHand returns the accuracy or the RMSE of independent fits.
func scoreByHand(t *testing.T, data *dataset.Dataset, folds [][]int32, options Options) float64 {
	var right, squares float64
	for _, fold := range folds {
		m, predictions, labels := byHand(t, data, fold, options)
		for i, label := range labels {
			if m.Task == dataset.Regress {
				squares += (predictions.Values[i] - label) * (predictions.Values[i] - label)
			} else if m.Classes.Values[predictions.Classes[i]] == label {
				right++
			}
		}
	}
	return right/float64(data.Rows()) + math.Sqrt(squares/float64(data.Rows()))
}

// wideBlobs is blobs with so many more columns of faint noise.
func wideBlobs(count, classes, columns int) *dataset.Dataset {
	rows, labels := blobs(3, count, classes)
	random := rand.New(rand.NewPCG(4, 0))
	for i := range rows {
		for range columns {
			rows[i] = append(rows[i], random.NormFloat64()/math.Sqrt(float64(columns)))
		}
	}
	return table(rows, labels)
}

// at returns the options with a point's values in place.
func at(o Options, point search.Point) Options {
	o.Cost, o.Gamma, o.Nu = cmp.Or(point[search.Cost], o.Cost), cmp.Or(point[search.Gamma], o.Gamma), cmp.Or(point[search.Nu], o.Nu)
	if point[search.Lambda] != 0 {
		o.Lambda = &point[search.Lambda]
	}
	return o
}

// The defaults of a fold are those that Train chooses on all rows, in both families.
func TestCrossValidationWithDefaultsIsThatOfIndependentFits(t *testing.T) {
	for name, c := range map[string]struct {
		data    *dataset.Dataset
		options Options
	}{
		"classes":            {table(blobs(1, 300, 3)), Options{}},
		"regression":         {table(blobs(2, 60, 0)), Options{}},
		"unscaled":           {table(blobs(2, 60, 0)), Options{Scale: dataset.ScaleNone}},
		"descent":            {table(blobs(2, 30, 0)), Options{Solver: "gd", Descent: Descent{Loss: "huber"}}},
		"descent of classes": {table(blobs(1, 90, 3)), Options{Solver: "gd"}},
	} {
		t.Run(name, func(t *testing.T) {
			whole, spelled := fit(t, c.data, c.options).Model, c.options
			chosen := func(name string) *float64 {
				if value, found := whole.Training.Settings[name].(float64); found {
					return &value
				}
				return nil
			}
			spelled.Scale, spelled.Gamma = cmp.Or(spelled.Scale, dataset.ScaleAuto), whole.Kernel.Gamma
			spelled.Epsilon, spelled.Lambda = chosen("epsilon"), chosen("lambda")
			if cost := chosen("cost"); cost != nil {
				spelled.Cost, spelled.Tolerance = *cost, *chosen("tol")
			}
			v := must(CrossValidate(t.Context(), c.data, c.options, ""))
			require.InEpsilon(t, scoreByHand(t, c.data, v.Folds, spelled), v.Score, 1e-4)
		})
	}
}

func TestAClassThatAFoldLacksIsNeverPredicted(t *testing.T) {
	data := table([][]float64{{1}, {1.1}, {1.2}, {5}, {9}, {9.1}, {9.2}}, []float64{0, 0, 0, 1, 2, 2, 2})
	for _, loss := range []string{"softmax", "logistic", "hinge"} {
		v := must(CrossValidate(t.Context(), data, Options{Task: dataset.Classify, Solver: "gd", Folds: 7, Descent: Descent{Loss: loss}}, ""))
		require.InDelta(t, 6.0/7, v.Score, 1e-12, loss)
	}
}

func TestSearchedScoresAreThoseOfIndependentFits(t *testing.T) {
	costs, gammas, tenth := []float64{0.1, 1, 30, 3000}, []float64{0.02, 0.5}, 0.1
	both := map[search.Parameter][]float64{search.Cost: costs, search.Gamma: gammas}
	for name, c := range map[string]struct {
		data    *dataset.Dataset
		options Options
		values  map[search.Parameter][]float64
	}{
		"scaled in each fold": {table(blobs(1, 600, 3)), Options{Scale: dataset.ScaleStandard}, both},
		"one upload":          {table(blobs(1, 1000, 2)), Options{Scale: dataset.ScaleNone}, both},
		"one table":           {wideBlobs(160, 4, 6000), Options{Scale: dataset.ScaleNone}, both},
		"regression":          {table(blobs(2, 300, 0)), Options{Scale: dataset.ScaleMinMax, Epsilon: &tenth}, both},
		"a leap in C":         {table(blobs(1, 60, 2)), Options{Scale: dataset.ScaleNone, Gamma: 20}, map[search.Parameter][]float64{search.Cost: {0.01, 1e25}}},
		"nu regression":       {table(blobs(2, 200, 0)), Options{Scale: dataset.ScaleNone, Nu: 0.4}, both},
		"nu":                  {table(blobs(1, 500, 2)), Options{Scale: dataset.ScaleNone, Nu: 0.5, Gamma: 1}, map[search.Parameter][]float64{search.Nu: {0.5, 0.7}}},
		"linear":              {table(blobs(1, 500, 3)), Options{Kernel: kernels.Linear}, map[search.Parameter][]float64{search.Cost: costs}},
		"gradient descent":    {table(blobs(1, 500, 3)), Options{Solver: "gd"}, map[search.Parameter][]float64{search.Lambda: {1e-3, 0.1, 3}}},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Folds = 4
			tuning, err := Tune(t.Context(), c.data, c.options, Search{Values: c.values})
			require.NoError(t, err)
			c.options.Folds = 0
			for _, candidate := range tuning.Candidates {
				want := scoreByHand(t, c.data, tuning.Folds, at(c.options, candidate.Point))
				require.InDelta(t, want, candidate.Mean.Chosen, 0.002+1e-12, "at %v", candidate.Point)
				if tuning.Metric == RMSE {
					require.GreaterOrEqual(t, candidate.Mean.Chosen, tuning.Score)
				} else {
					require.LessOrEqual(t, candidate.Mean.Chosen, tuning.Score+1e-12)
				}
			}
			require.Equal(t, 4*len(tuning.Candidates)+1, tuning.Fits)
			require.Equal(t, fit(t, c.data, at(c.options, tuning.Best.Point)).Model.Training, tuning.Final.Model.Training)
		})
	}
}

func TestAPrecomputedKernelScoresAsItsFunctionDoes(t *testing.T) {
	data, kernel := table(blobs(5, 200, 3)), kernels.Kernel{Kind: kernels.RBF, Gamma: 0.5}
	square := must(dataset.New(backendtest.KernelTable(kernel, data.X, data.X), data.Labels))
	want := must(CrossValidate(t.Context(), data, Options{Scale: dataset.ScaleNone, Gamma: kernel.Gamma}, ""))
	require.Equal(t, want.FoldScores, must(CrossValidate(t.Context(), square, Options{Kernel: kernels.Precomputed}, "")).FoldScores)
}

func TestScalingIsFittedInsideEachFold(t *testing.T) {
	// Scaled by all rows, one far outlier squeezes the others into a point, even while it is held out.
	rows, labels := blobs(6, 200, 2)
	rows[0][0] = 1e9
	data, options := table(rows, labels), Options{Scale: dataset.ScaleMinMax, Gamma: 1}
	v := must(CrossValidate(t.Context(), data, options, ""))
	for fold, heldOut := range v.Folds {
		require.Equal(t, slices.Contains(heldOut, 0), v.FoldScores[fold] > 0.72, "fold %d scored %v", fold, v.FoldScores[fold])
	}
}

func TestFoldsAreStratifiedShuffledAndSeeded(t *testing.T) {
	rows, labels := blobs(7, 200, 2)
	for i := range labels {
		labels[i] = float64(min(1, i/150)) // sorted by class, 3 to 1
	}
	data := table(rows, labels)
	v := must(CrossValidate(t.Context(), data, Options{Seed: 1}, ""))
	require.ElementsMatch(t, buffer.Sequence(200), slices.Concat(v.Folds...))
	for _, fold := range v.Folds {
		require.Len(t, fold, 40)
		require.Less(t, fold[29], int32(150))
		require.GreaterOrEqual(t, fold[30], int32(150))
	}
	require.InDelta(t, 0.75, v.Baseline, 1e-12)
	require.Equal(t, v.Folds, must(CrossValidate(t.Context(), data, Options{Seed: 1}, "")).Folds)
	require.NotEqual(t, v.Folds, must(CrossValidate(t.Context(), data, Options{Seed: 2}, "")).Folds)
}

func TestCopiesShareAFoldUnlessTheyAreChance(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	copied := func(distinct, copies, columns int, value func() float64) *dataset.Dataset {
		rows, labels := make([][]float64, distinct), make([]float64, distinct)
		for i := range rows {
			for range columns {
				rows[i] = append(rows[i], value())
			}
			labels[i] = float64(i % 2)
		}
		return table(slices.Repeat(rows, copies), slices.Repeat(labels, copies))
	}
	bit := func() float64 { return float64(random.IntN(2)) }
	for _, noise := range []*dataset.Dataset{copied(300, 3, 10, random.NormFloat64), copied(300, 3, 60, bit)} {
		require.Less(t, must(CrossValidate(t.Context(), noise, Options{Cost: 100}, "")).Score, 0.6)
		m := fit(t, noise, Options{Cost: 100, Probability: true}).Model
		require.Less(t, floats.Max(must(m.Predict(t.Context(), noise)).Probabilities), 0.8, "calibration must not see the copies either")
	}
	require.Greater(t, must(CrossValidate(t.Context(), copied(12, 40, 10, random.NormFloat64), Options{Cost: 100}, "")).Score, 0.99)

	var rows [][]float64
	var parity []float64
	for range 1500 { // Each of 64 patterns recurs by chance.
		row := []float64{bit(), bit(), bit(), bit(), bit(), bit()}
		rows, parity = append(rows, row), append(parity, math.Mod(floats.Sum(row), 2))
	}
	require.Greater(t, must(CrossValidate(t.Context(), table(rows, parity), Options{Cost: 1e4}, "")).Score, 0.99)
}

func TestTheScoreOfACalibratedWinnerIsThatOfItsRule(t *testing.T) {
	options := Options{Kernel: kernels.RBF, Scale: dataset.ScaleAuto, Balanced: true, Probability: true}
	tuning := must(Tune(t.Context(), rareClass(1, 1000, 20), options, Search{Metric: BalancedAccuracy}))
	even := rareClass(2, 2000, 2) // On equal classes, the accuracy is the balanced one.
	evaluation := model.NewEvaluation(tuning.Final.Model.Classes)
	require.NoError(t, evaluation.Add(must(tuning.Final.Model.Predict(t.Context(), even)), even.Labels))
	require.Greater(t, tuning.Score, 0.6, "a rule that ignores the rare class scores 0.5")
	require.InDelta(t, tuning.Score, evaluation.Accuracy(), 0.07)
}

func TestAFoldThatTrainsOnOneClassPredictsIt(t *testing.T) {
	data := table([][]float64{{1}, {2}, {3}, {2.5}, {1.5}, {-1}}, []float64{1, 1, 1, 1, 1, 0})
	for _, solver := range []string{"smo", "sgd"} {
		result, err := CrossValidate(t.Context(), data, Options{Solver: solver, Folds: 6}, Accuracy)
		require.NoError(t, err)
		require.InDelta(t, 5.0/6, result.Score, 1e-12, solver)
	}
}

func TestMetricsFollowTheirDefinitions(t *testing.T) {
	rows, labels := blobs(8, 300, 3)
	for i := range labels {
		labels[i] = float64(int(labels[i]) / 2)
	}
	data, options := table(rows, labels), Options{Scale: dataset.ScaleNone, Gamma: 0.5}
	_, predictions, truth := byHand(t, data, must(CrossValidate(t.Context(), data, options, "")).Folds[0], options)
	var counts [2][2]float64 // by true class, then by predicted
	var ordered, pairs float64
	for i, label := range truth {
		counts[int(label)][predictions.Classes[i]]++
		for j, other := range truth {
			if label > other {
				if pairs++; predictions.Scores[i] > predictions.Scores[j] {
					ordered++
				}
			}
		}
	}
	for metric, want := range map[Metric]float64{
		BalancedAccuracy: (counts[0][0]/(counts[0][0]+counts[0][1]) + counts[1][1]/(counts[1][0]+counts[1][1])) / 2,
		F1:               2 * counts[1][1] / (2*counts[1][1] + counts[0][1] + counts[1][0]),
		AUC:              ordered / pairs,
	} {
		require.InDelta(t, want, must(CrossValidate(t.Context(), data, options, metric)).FoldScores[0], 1e-12, metric)
	}
}

func TestTheDefaultSearchFindsAFineStructure(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 0))
	var rows [][]float64
	var labels []float64
	for range 500 { // Forty stripes need a γ far outside the starting grid.
		x := 40 * random.Float64()
		rows, labels = append(rows, []float64{x}), append(labels, float64(int(x)%2))
	}
	data := table(rows, labels)
	require.Less(t, must(CrossValidate(t.Context(), data, Options{}, "")).Score, 0.65)
	tuning := must(Tune(t.Context(), data, Options{}, Search{}))
	require.Greater(t, tuning.Score, 0.9)
	require.Less(t, tuning.Fits, 5*len(tuning.Candidates))
}

func TestAnInterruptedTuneResumes(t *testing.T) {
	data, s := table(blobs(10, 300, 3)), Search{LIBSVMGrid: true, Results: filepath.Join(t.TempDir(), "results")}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tuning, err := Tune(ctx, data, Options{Threads: 2, Progress: func(done float64) {
		if done > 0.6 { // The fits of the paths under way are lost.
			cancel()
		}
	}}, s)
	require.ErrorIs(t, err, ErrStopped)
	require.Nil(t, tuning)

	require.Equal(t, 551, must(Tune(t.Context(), table(blobs(11, 300, 3)), Options{}, s)).Fits, "other data starts afresh")
	resumed, whole := must(Tune(t.Context(), data, Options{}, s)), must(Tune(t.Context(), data, Options{}, s))
	require.Less(t, resumed.Fits, 280)
	require.Equal(t, 551, whole.Fits)
	require.Equal(t, whole.Candidates, resumed.Candidates)
}

func TestSearchesThatCannotWorkAreRefused(t *testing.T) {
	classes, curve := table(blobs(1, 40, 2)), table(blobs(1, 40, 0))
	gammas := map[search.Parameter][]float64{search.Gamma: {1, 2}}
	for message, c := range map[string]struct {
		data    *dataset.Dataset
		options Options
		search  Search
	}{
		"Values[Gamma] does not apply": {classes, Options{Kernel: kernels.Linear}, Search{Values: gammas}},
		"not both":                     {classes, Options{Scale: dataset.ScaleNone, Gamma: 1}, Search{Values: gammas}},
		"units of the features":        {classes, Options{}, Search{Values: gammas}},
		"no parameter is left":         {classes, Options{Kernel: kernels.Linear, Cost: 1}, Search{}},
		"Metric=auc does not apply":    {curve, Options{}, Search{Metric: AUC}},
		"too few for 41 folds":         {classes, Options{Folds: 41}, Search{}},
		"a fold holds one class only":  {classes, Options{Folds: 40}, Search{Metric: F1}},
		"one-class model needs labels": {curve, Options{Task: dataset.OneClass}, Search{}},
	} {
		_, err := Tune(t.Context(), c.data, c.options, c.search)
		require.ErrorContains(t, err, message)
	}
}

func ExampleTune() {
	rows := [][]float64{{0.1}, {0.9}, {2.1}, {0.2}, {1.1}, {1.9}, {0}, {1}, {2}, {-0.1}, {1.2}, {2.2}}
	data, err := dataset.FromRows(rows, dataset.Words(slices.Repeat([]string{"outer", "inner", "outer"}, 4)))
	if err != nil {
		panic(err)
	}
	tuning, err := Tune(context.Background(), data, Options{Folds: 4}, Search{})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s %.2f, against %.2f by guessing\n", tuning.Metric, tuning.Score, tuning.Baseline)
	// Output: accuracy 1.00, against 0.67 by guessing
}

func ExampleCrossValidate() {
	rows := [][]float64{{1}, {2}, {3}, {4}, {11}, {12}, {13}, {14}}
	data, err := dataset.FromRows(rows, dataset.Numbers([]float64{0, 0, 0, 0, 1, 1, 1, 1}))
	if err != nil {
		panic(err)
	}
	validation, err := CrossValidate(context.Background(), data, Options{Folds: 2}, AUC)
	if err != nil {
		panic(err)
	}
	fmt.Println(validation.FoldScores)
	// Output: [1 1]
}

func TestProgressMovesWithinAFold(t *testing.T) {
	rows, labels := blobs(3, 200, 4)
	var shares []float64
	_, err := CrossValidate(t.Context(), table(rows, labels), Options{Folds: 2, Progress: func(done float64) { shares = append(shares, done) }}, "")
	require.NoError(t, err)
	require.IsNonDecreasing(t, shares)
	require.Less(t, shares[0], 0.25)
	require.InDelta(t, 1, shares[len(shares)-1], 1e-9)
}

// Without a constant, γ is another C, and a search over both would reach values that take minutes.
func TestAPolynomialSearchKeepsItsCostInReach(t *testing.T) {
	tuning, err := Tune(t.Context(), table(blobs(4, 100, 2)), Options{Kernel: kernels.Polynomial, Coef0: new(0.0)}, Search{})
	require.NoError(t, err)
	for _, c := range tuning.Candidates {
		require.InDelta(t, tuning.Final.Model.Kernel.Gamma, c.Point[search.Gamma], 0)
	}
}

func TestTheFitsOnFoldsGiveNoNotices(t *testing.T) {
	// Two values of a feature cannot determine a cubic, which every fit would say.
	data := table(slices.Repeat([][]float64{{0}, {1}}, 10), slices.Repeat([]float64{0.5, 2.5}, 10))
	var notices string
	options := Options{Task: dataset.Regress, Solver: "gd", Degree: new(3), Notice: func(line string) { notices += line }}
	fit(t, data, options)
	require.Contains(t, notices, "the rows determine")

	notices = ""
	_, err := CrossValidate(t.Context(), data, options, "")
	require.NoError(t, err)
	_, err = CrossValidateLikeLIBSVM(t.Context(), data, options, 5)
	require.NoError(t, err)
	require.NotContains(t, notices, "the rows determine")
}
