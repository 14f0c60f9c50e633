package choose

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/internal/descent"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/svm"
	"gputrain/trainer/internal/validate"
	"gputrain/trainer/search"
)

const allRows, sampleRows = 1200, 200

func solverOf(j *job.Job) (family.Solver, error) {
	solvers := slices.Concat(svm.Solvers(), descent.Solvers())
	solver := solvers[slices.IndexFunc(solvers, func(s family.Solver) bool { return s.Name() == j.Solver })]
	return solver, solver.Check(j, j.Task)
}

// searched returns a chooser as it is after a search on samples, with its plan and its winner.
func searched(t *testing.T, task dataset.Task, point search.Point) (*Chooser, *search.Plan, *search.Candidate) {
	random := rand.New(rand.NewPCG(1, 2))
	var rows [][]float64
	var targets []float64
	for range allRows {
		row := []float64{random.NormFloat64(), random.NormFloat64()}
		target := row[0]*row[1] + random.NormFloat64()/4
		if task == dataset.Classify {
			target = math.Copysign(1, target)
		}
		rows, targets = append(rows, row), append(targets, target)
	}
	source, err := dataset.FromRows(rows, dataset.Numbers(targets))
	require.NoError(t, err)
	j := &job.Job{Settings: job.Settings{Task: task, Solver: "smo"}, Pool: parallel.NewPool(1), Progress: &job.Progress{}}
	data, err := prepare.Rows(t.Context(), j, source, nil)
	require.NoError(t, err)
	loop := &validate.Loop{Job: j, Data: data, Devices: []backend.Device{cpu.New(j.Pool)}}
	loop.Folds = validate.Deal(data, buffer.Sequence(allRows), nil, 3, 0)
	loop.Plan, err = svm.Solvers()[0].Plan(t.Context(), j, data)
	require.NoError(t, err)
	scorer, err := validate.NewScorer(loop, "")
	require.NoError(t, err)
	plan, err := scorer.SearchPlan()
	require.NoError(t, err)
	winner := &search.Candidate{
		Model: search.Model{Solver: "smo", Kernel: kernels.RBF, Scale: dataset.ScaleAuto}, Rows: sampleRows, Point: point,
		Scores: []search.Score{{Chosen: plan.Baseline}},
	}
	return &Chooser{Scorer: scorer, SolverOf: solverOf}, &plan, winner
}

func fitFinal(t *testing.T, f *Final) *model.Model {
	device := func() (backend.Device, error) { return cpu.New(f.Job.Pool), nil }
	fitter, err := f.Plan.Open(t.Context(), device, f.Data, family.Use{Paths: 1, WorkBytes: 1 << 30})
	require.NoError(t, err)
	defer fitter.Close()
	fits, err := fitter.Fit(t.Context(), nil, []search.Point{f.Point})
	require.NoError(t, err)
	return fits[0].Model
}

// The primal objective on landmarks, in the SVM's units, is near the exact fit's dual one.
func TestLandmarksStandForAWinnerWhoseExactFitIsTooLong(t *testing.T) {
	const cost = 4
	for task, epsilon := range map[dataset.Task]float64{dataset.Classify: 0, dataset.Regress: 0.2} {
		c, plan, winner := searched(t, task, search.Point{search.Cost: cost, search.Gamma: 0.3, search.Epsilon: epsilon})
		quick, err := c.Final(t.Context(), plan, winner, time.Hour)
		require.NoError(t, err)
		require.Positive(t, quick.ExactTime)
		slow, err := c.Final(t.Context(), plan, winner, 0)
		require.NoError(t, err)

		exact, onLandmarks := fitFinal(t, quick), fitFinal(t, slow)
		require.False(t, exact.HasLandmarks())
		require.True(t, onLandmarks.HasLandmarks())
		require.Equal(t, exact.Kernel, onLandmarks.Kernel)
		require.InEpsilon(t, -exact.Training.Objective, cost*allRows*onLandmarks.Training.Objective, 0.03)
	}
}

func TestASampleIsFittedWhereLandmarksDoWorseOrDoNotApply(t *testing.T) {
	for _, point := range []search.Point{{search.Cost: 1, search.Gamma: 0.3}, {search.Nu: 0.5, search.Gamma: 0.3}} {
		c, plan, winner := searched(t, dataset.Classify, point)
		c.Job.Nu = point[search.Nu]
		if c.Job.Nu == 0 {
			winner.Scores[0].Chosen = 1
		}
		final, err := c.Final(t.Context(), plan, winner, 0)
		require.NoError(t, err)
		m := fitFinal(t, final)
		require.False(t, m.HasLandmarks())
		require.InDelta(t, sampleRows, m.Training.Rows, 2)
	}
}

func TestASolverThatWasAskedForFitsAllRows(t *testing.T) {
	c, plan, winner := searched(t, dataset.Classify, search.Point{search.Cost: 1, search.Gamma: 0.3})
	c.SolverGiven = true
	final, err := c.Final(t.Context(), plan, winner, 0)
	require.NoError(t, err)
	require.Same(t, c.Data, final.Data)
	require.Equal(t, "smo", final.Job.Solver)
}
