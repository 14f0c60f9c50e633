package search_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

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

func openPlan() search.Plan {
	return search.Plan{
		Axes:     []search.Axis{search.Around(search.Cost, 1, 4, -1, 2, 5), search.Around(search.Gamma, 0.1, 4, -2, 2, 2)},
		FoldRows: []int{2000, 2000, 2000, 2000, 2000}, Race: true,
	}
}

func TestSearchWidensRefinesAndDrops(t *testing.T) {
	h := &hill{cost: 2048, gamma: 0.05}
	outcome, err := search.Run(t.Context(), openPlan(), h.evaluate)
	require.NoError(t, err)
	require.Equal(t, search.Point{2048, 0.05}, outcome.Best.Point)
	require.InDelta(t, 2, outcome.Best.Mean.Usual, 1e-12)
	require.Less(t, h.trials, 5*len(outcome.Candidates)/2)
}

func TestWideningStopsAtTheLimits(t *testing.T) {
	outcome, err := search.Run(t.Context(), openPlan(), (&hill{cost: 1e12, gamma: 1e-12}).evaluate)
	require.NoError(t, err)
	require.Equal(t, search.Point{16384, 0.1 / 256}, outcome.Best.Point)
}

func TestLIBSVMGridIsScoredWhole(t *testing.T) {
	h := &hill{cost: 1e9, gamma: 1e-9}
	outcome, err := search.Run(t.Context(), search.Plan{Axes: search.LIBSVMGrid(), FoldRows: openPlan().FoldRows}, h.evaluate)
	require.NoError(t, err)
	require.Equal(t, 550, h.trials)
	require.Equal(t, search.Point{0x1p15, 0x1p-15}, outcome.Best.Point)
	require.Equal(t, search.Point{0x1p-5, 0x1p-15}, outcome.Candidates[0].Point)
	require.Equal(t, search.Point{0x1p15, 0x1p3}, outcome.Candidates[109].Point)
}

func TestErrorsArePooledAsSquaresAndTiesGoToTheSimplerModel(t *testing.T) {
	plan := search.Plan{Axes: []search.Axis{search.Given(search.Cost, 4, 1, 2, 8)}, FoldRows: []int{1, 3}, Chosen: search.RootMeanSquare, Usual: search.RootMeanSquare}
	outcome, err := search.Run(t.Context(), plan, func(_ context.Context, trials []search.Trial, report func([]search.Trial, []search.Score) error) error {
		scores := make([]search.Score, len(trials))
		for i, trial := range trials {
			scores[i].Chosen = map[float64]float64{1: math.NaN(), 2: 1, 4: 1, 8: 3}[trial.Point[search.Cost]] * float64(1+trial.Fold)
		}
		return report(trials, scores)
	})
	require.NoError(t, err)
	require.Equal(t, search.Point{2}, outcome.Best.Point)
	require.InDelta(t, math.Sqrt((1+3*4)/4.0), outcome.Best.Mean.Chosen, 1e-12)
}

func TestAnInterruptedSearchResumes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results")
	run := func(key string, h *hill) (*search.Outcome, error) {
		plan := openPlan()
		journal, err := search.OpenJournal(path, key)
		require.NoError(t, err)
		defer journal.Close()
		plan.Journal = journal
		outcome, err := search.Run(t.Context(), plan, h.evaluate)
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
