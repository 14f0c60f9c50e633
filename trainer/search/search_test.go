package search_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/trainer/search"
)

// hill scores a point by its distance from a peak. It fails after `limit` trials, if that is not 0.
type hill struct {
	cost, gamma   float64
	limit, trials int
}

var errInterrupted = errors.New("interrupted")

func (h *hill) evaluate(_ context.Context, trials []search.Trial, report func([]search.Trial, []search.Score) error) error {
	for _, trial := range trials {
		if h.trials == h.limit && h.limit > 0 {
			return errInterrupted
		}
		h.trials++
		score := 0.95 - 0.01*math.Hypot(math.Log2(trial.Point[search.Cost]/h.cost), math.Log2(trial.Point[search.Gamma]/h.gamma))
		if err := report([]search.Trial{trial}, []search.Score{{Chosen: score, Usual: float64(trial.Fold)}}); err != nil {
			return err
		}
	}
	return nil
}

func fivefold() search.Plan { return search.Plan{FoldRows: []int{2000, 2000, 2000, 2000, 2000}} }

var (
	linear    = search.Model{Solver: "smo", Kernel: kernels.Linear, Scale: dataset.ScaleAuto}
	rbf       = search.Model{Solver: "smo", Kernel: kernels.RBF, Scale: dataset.ScaleAuto}
	laplacian = search.Model{Solver: "smo", Kernel: kernels.Laplacian, Scale: dataset.ScaleLearned}
)

func fieldOf(models ...search.Model) search.Field {
	return search.Field{Models: models, TrainingRows: 8000, Axes: func(context.Context, search.Model) ([]search.Axis, error) {
		return []search.Axis{search.Around(search.Cost, 1, 4, -1, 2, 5), search.Around(search.Gamma, 0.1, 4, -2, 2, 2)}, nil
	}}
}

// scoring returns the Evaluate of a function.
func scoring(score func(search.Trial) float64) search.Evaluate {
	return func(_ context.Context, trials []search.Trial, report func([]search.Trial, []search.Score) error) error {
		scores := make([]search.Score, len(trials))
		for i, trial := range trials {
			scores[i].Chosen = score(trial)
		}
		return report(trials, scores)
	}
}

func TestARaceWidensRefinesAndDrops(t *testing.T) {
	h := &hill{cost: 1024, gamma: 0.05}
	outcome, err := search.Race(t.Context(), fivefold(), fieldOf(rbf), h.evaluate)
	require.NoError(t, err)
	require.Equal(t, search.Point{1024, 0.05}, outcome.Best.Point)
	require.Zero(t, outcome.Best.Rows)
	require.InDelta(t, 2, outcome.Best.Mean.Usual, 1e-12, "the mean over all five folds")
	require.Less(t, h.trials, 5*len(outcome.Candidates)/2)
}

func TestLargeDataIsSearchedOnSamplesAlone(t *testing.T) {
	field, plan := fieldOf(linear, rbf), search.Plan{FoldRows: []int{1e6, 1e6, 1e6}}
	field.TrainingRows = 2e6
	outcome, err := search.Race(t.Context(), plan, field, (&hill{cost: 16, gamma: 0.1}).evaluate)
	require.NoError(t, err)
	require.Equal(t, search.Point{16, 0.1}, outcome.Best.Point)
	require.Len(t, outcome.Best.Scores, 3)
	for _, c := range outcome.Candidates {
		require.True(t, c.Rows > 0 && c.Rows <= outcome.Best.Rows && c.Rows < 100_000)
	}
	require.True(t, plan.Matches(search.Score{Chosen: 0.949}, outcome.Best))
	require.False(t, plan.Matches(search.Score{Chosen: 0.945}, outcome.Best))
}

func TestWideningStopsAtTheLimits(t *testing.T) {
	outcome, err := search.Race(t.Context(), fivefold(), fieldOf(rbf), (&hill{cost: 1e12, gamma: 1e-12}).evaluate)
	require.NoError(t, err)
	require.Equal(t, search.Point{16384, 0.1 / 256}, outcome.Best.Point)
}

func TestARaceFollowsWhatChangesWithTheRows(t *testing.T) {
	fitsToAllRows := map[search.Model]int{}
	outcome, err := search.Race(t.Context(), fivefold(), fieldOf(linear, rbf, laplacian), scoring(func(trial search.Trial) float64 {
		height, gamma := 0.7, 0.1 // On a sample the linear model is far ahead, and a small γ is best.
		if trial.Rows == 0 {
			fitsToAllRows[trial.Model]++
			height, gamma = 0.95, 0.4
		}
		height = map[search.Model]float64{linear: 0.85, rbf: 0.6, laplacian: height}[trial.Model]
		return height - 0.01*math.Abs(math.Log2(trial.Point[search.Gamma]/gamma))
	}))
	require.NoError(t, err)
	require.Equal(t, laplacian, outcome.Best.Model)
	require.InDelta(t, 0.4, outcome.Best.Point[search.Gamma], 1e-12)
	require.Zero(t, fitsToAllRows[rbf])
}

func TestOnWideDataAKernelMustClearlyBeatTheLinearModel(t *testing.T) {
	field := fieldOf(linear, rbf)
	field.TrainingRows, field.Wide = 32, true
	for kernelScore, want := range map[float64]search.Model{0.75: linear, 1: rbf} {
		outcome, err := search.Race(t.Context(), search.Plan{FoldRows: []int{8, 8, 8, 8, 8}}, field, scoring(func(trial search.Trial) float64 {
			return map[search.Model]float64{linear: 0.7, rbf: kernelScore}[trial.Model]
		}))
		require.NoError(t, err)
		require.Equal(t, want, outcome.Best.Model)
	}
}

func TestAPointThatFailsOnALaterFoldGivesWay(t *testing.T) {
	outcome, err := search.Race(t.Context(), fivefold(), fieldOf(rbf), scoring(func(trial search.Trial) float64 {
		if trial.Fold == 4 && trial.Point[search.Cost] >= 4 {
			return math.NaN()
		}
		return 0.9 - 0.05*math.Abs(math.Log2(trial.Point[search.Cost]/4))
	}))
	require.NoError(t, err)
	require.InDelta(t, 1, outcome.Best.Point[search.Cost], 0)
	require.Len(t, outcome.Best.Scores, 5)
}

func TestLIBSVMGridIsScoredWhole(t *testing.T) {
	h := &hill{cost: 1e9, gamma: 1e-9}
	outcome, err := search.Grid(t.Context(), fivefold(), rbf, search.LIBSVMGrid(), h.evaluate)
	require.NoError(t, err)
	require.Equal(t, 550, h.trials)
	require.Equal(t, search.Point{0x1p15, 0x1p-15}, outcome.Best.Point)
	require.Equal(t, search.Point{0x1p-5, 0x1p-15}, outcome.Candidates[0].Point)
	require.Equal(t, search.Point{0x1p15, 0x1p3}, outcome.Candidates[109].Point)
}

func TestErrorsArePooledAsSquaresAndTiesGoToTheSimplerModel(t *testing.T) {
	plan := search.Plan{FoldRows: []int{1, 3}, Chosen: search.RootMeanSquare}
	outcome, err := search.Grid(t.Context(), plan, rbf, []search.Axis{search.Given(search.Cost, 4, 1, 2, 8)}, scoring(func(trial search.Trial) float64 {
		return map[float64]float64{1: math.NaN(), 2: 1, 4: 1, 8: 3}[trial.Point[search.Cost]] * float64(1+trial.Fold)
	}))
	require.NoError(t, err)
	require.Equal(t, search.Point{2}, outcome.Best.Point)
	require.InDelta(t, math.Sqrt((1+3*4)/4.0), outcome.Best.Mean.Chosen, 1e-12)
}

func TestAnInterruptedSearchResumes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results")
	run := func(key string, h *hill) (*search.Outcome, error) {
		plan := fivefold()
		journal, err := search.OpenJournal(path, key)
		require.NoError(t, err)
		defer journal.Close()
		plan.Journal = journal
		outcome, err := search.Race(t.Context(), plan, fieldOf(linear, rbf), h.evaluate)
		if err == nil {
			err = journal.Finish(outcome.Best)
		}
		return outcome, err
	}
	_, err := run("a", &hill{cost: 128, gamma: 0.2, limit: 27})
	require.ErrorIs(t, err, errInterrupted)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, text[:len(text)-4], 0o600))

	other, resumed, again := &hill{cost: 128, gamma: 0.2}, &hill{cost: 128, gamma: 0.2}, &hill{cost: 128, gamma: 0.2}
	want, err := run("b", other)
	require.NoError(t, err)
	got, err := run("a", resumed)
	require.NoError(t, err)
	require.Equal(t, want, got)
	require.Equal(t, other.trials-26, resumed.trials)
	_, err = run("a", again)
	require.NoError(t, err)
	require.Equal(t, other.trials, again.trials)
}

func TestAResultsFileWithoutTheLaterColumnsIsGivenThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results")
	const columns, row = "search,cost,gamma,epsilon,nu,lambda,fold,score,accuracy_or_rmse", "s1,4,0.5,0,0,0,best,0.9,0.9"
	require.NoError(t, os.WriteFile(path, []byte(columns+"\n"+row+"\ns2,1,"), 0o600))
	journal, err := search.OpenJournal(path, "s3")
	require.NoError(t, err)
	require.NoError(t, journal.Finish(&search.Candidate{Model: laplacian, Point: search.Point{2, 3}, Mean: search.Score{Chosen: 0.5, Usual: 1}}))
	require.NoError(t, journal.Close())
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, columns+",degree,solver,kernel,scale,rows\n"+row+",0,,,,0\ns3,2,3,0,0,0,best,0.5,1,0,smo,laplacian,learned,0\n", string(text))
}

func TestAnotherKindOfFileIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes")
	require.NoError(t, os.WriteFile(path, []byte("precious"), 0o600))
	_, err := search.OpenJournal(path, "a")
	require.ErrorContains(t, err, "holds something else")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "precious", string(text))
}

func TestEachPartOfAScorePoolsByItsKind(t *testing.T) {
	plan := search.Plan{FoldRows: []int{1, 3}, Chosen: search.MeanError, Usual: search.RootMeanSquare}
	pooled := plan.Pool([]search.Score{{Chosen: 5, Usual: 1}, {Chosen: 1, Usual: 3}})
	require.InDelta(t, 2, pooled.Chosen, 1e-12)
	require.InDelta(t, math.Sqrt(7), pooled.Usual, 1e-12)
}
