package trainer

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/model"
	"gputrain/trainer/search"
)

// subjects returns groups of nearly equal rows. The class is that of the group, and says nothing of another.
func subjects(count int) *dataset.Dataset {
	random := rand.New(rand.NewPCG(1, 2))
	var rows [][]float64
	var labels []float64
	var groups []string
	for group := range count {
		x, y := random.NormFloat64(), random.NormFloat64()
		for range 5 + group%7 {
			rows = append(rows, []float64{x + random.NormFloat64()/1000, y + random.NormFloat64()/1000})
			labels, groups = append(labels, float64(group%2)), append(groups, strconv.Itoa(group))
		}
	}
	data := table(rows, labels)
	data.Groups = groups
	return data
}

func evaluate(t *testing.T, m *model.Model, data *dataset.Dataset) *model.Evaluation {
	e := model.NewEvaluation(m.Classes)
	require.NoError(t, e.Add(must(m.Predict(t.Context(), data)), data.Labels))
	return e
}

func TestGroupsStayWholeAndClassesEven(t *testing.T) {
	data, options := subjects(100), Options{Scale: dataset.ScaleNone, Gamma: 300}
	v := must(CrossValidate(t.Context(), data, options, ""))
	require.ElementsMatch(t, buffer.Sequence(data.Rows()), slices.Concat(v.Folds...))
	foldOf := map[string]int{}
	for fold, rows := range v.Folds {
		later := 0.0
		for _, row := range rows {
			if known, seen := foldOf[data.Groups[row]]; seen {
				require.Equal(t, known, fold)
			}
			foldOf[data.Groups[row]] = fold
			later += data.Labels.Values[row]
		}
		require.InDelta(t, data.Rows()/5, len(rows), 10)
		require.InDelta(t, 0.5, later/float64(len(rows)), 0.05)
	}
	require.Less(t, v.Score, 0.65)

	options.Probability = true
	require.Greater(t, evaluate(t, fit(t, data, options).Model, data).LogLoss(), 0.1, "calibration must keep groups whole too")
	data.Groups = nil
	require.Less(t, evaluate(t, fit(t, data, options).Model, data).LogLoss(), 0.1)
}

func TestTheLogLossDoesNotLearnTheClassesOfAFoldsOwnRows(t *testing.T) {
	byGroup, byTime := subjects(30), subjects(30)
	for _, group := range byTime.Groups {
		byTime.Times = append(byTime.Times, must(strconv.ParseFloat(group, 64)))
	}
	byTime.Groups = nil
	// Each fold is one subject, and nothing can be learned of its class from the others.
	for folds, data := range map[int]*dataset.Dataset{30: byGroup, 29: byTime} {
		options := Options{Folds: folds, Probability: true}
		require.Greater(t, must(CrossValidate(t.Context(), data, options, "")).Score, 0.65)
		grid := Search{Values: map[search.Parameter][]float64{search.Cost: {1, 2}}}
		require.Greater(t, must(Tune(t.Context(), data, options, grid)).Score, 0.65)
	}
}

func TestTimeFoldsTrainOnThePastAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	options := Options{Scale: dataset.ScaleStandard, Gamma: 1, Cost: 1, Epsilon: new(0.1), Tolerance: 1e-6}
	for _, distinct := range []int{6, 7, 50} {
		data := table(blobs(2, 150, 0))
		for row := range data.Rows() { // Half of the rows share one time.
			data.Times = append(data.Times, float64(random.IntN(distinct)*(row%2)))
		}
		v := must(CrossValidate(t.Context(), data, options, ""))
		require.Len(t, v.Folds, 5)
		for fold, rows := range v.Folds {
			heldOut := data.Take(rows)
			from, to := slices.Min(heldOut.Times), slices.Max(heldOut.Times)
			before := func(limit float64) []int32 {
				return slices.DeleteFunc(buffer.Sequence(data.Rows()), func(row int32) bool { return data.Times[row] >= limit })
			}
			require.Len(t, before(to+1), len(before(from))+len(rows), "equal times stay together")
			require.InEpsilon(t, evaluate(t, fit(t, data.Take(before(from)), options).Model, heldOut).RMSE(), v.FoldScores[fold], 1e-3)
		}
	}
}

func TestAGivenSplitScoresTheModelThatIsSaved(t *testing.T) {
	training, given := table(blobs(1, 300, 3)), table(blobs(2, 200, 3))
	for _, solver := range []string{"smo", "gd"} {
		tuning := must(Tune(t.Context(), training, Options{Solver: solver, Validation: given}, Search{}))
		require.Equal(t, 300, tuning.Final.Model.Training.Rows)
		require.InDelta(t, evaluate(t, tuning.Final.Model, given).Accuracy(), tuning.Score, 0.006)
	}
	m := fit(t, training, Options{Probability: true, Validation: given}).Model
	require.InEpsilon(t, must(CrossValidate(t.Context(), training, Options{Validation: given}, LogLoss)).Score, evaluate(t, m, given).LogLoss(), 0.06)
}

func TestASearchResumesOnTheSameFoldsOnly(t *testing.T) {
	data, s := subjects(20), Search{LIBSVMGrid: true, Results: filepath.Join(t.TempDir(), "results")}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Tune(ctx, data, Options{Threads: 1, Progress: func(done float64) {
		if done > 0.5 {
			cancel()
		}
	}}, s)
	require.ErrorIs(t, err, ErrStopped)
	ungrouped := *data
	ungrouped.Groups = nil
	require.Equal(t, 551, must(Tune(t.Context(), &ungrouped, Options{}, s)).Fits)
	require.Less(t, must(Tune(t.Context(), data, Options{}, s)).Fits, 400)
}
