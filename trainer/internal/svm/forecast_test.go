package svm

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/model"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
)

// noisyFitter holds rows of overlapping classes round a circle.
func noisyFitter(t *testing.T, count, classes int) *fitter {
	random := rand.New(rand.NewPCG(1, 2))
	var rows [][]float64
	var labels []float64
	for i := range count {
		sin, cos := math.Sincos(2 * math.Pi * float64(i%classes) / float64(classes))
		rows = append(rows, []float64{cos + random.NormFloat64(), sin + random.NormFloat64(), random.NormFloat64(), random.NormFloat64()})
		labels = append(labels, float64(i%classes))
	}
	source, err := dataset.FromRows(rows, dataset.Numbers(labels))
	require.NoError(t, err)
	j, smo := &job.Job{Pool: parallel.NewPool(1), Progress: &job.Progress{Fits: 1}}, Solvers()[0]
	data, err := prepare.Rows(t.Context(), j, source, smo.Check)
	require.NoError(t, err)
	planned, err := smo.Plan(t.Context(), j, data)
	require.NoError(t, err)
	device := func() (backend.Device, error) { return cpu.New(j.Pool), nil }
	opened, err := planned.Open(t.Context(), device, data, family.Use{Final: true, Paths: 1, WorkBytes: 1 << 30})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, opened.Close()) })
	return opened.(*fitter)
}

// predictionsOf predicts the fitter's own rows.
func predictionsOf(t *testing.T, r *fitter, m *model.Model) *model.Predictions {
	predictor, err := m.NewPredictor(t.Context(), model.PredictOptions{Scores: true, Threads: 1})
	require.NoError(t, err)
	defer predictor.Close()
	predictions, err := predictor.Predict(t.Context(), r.data.Source)
	require.NoError(t, err)
	return predictions
}

func assembled(t *testing.T, r *fitter, functions ...expansion) *model.Model {
	fits := make([]family.Fit, 1)
	require.NoError(t, r.assemble(fits, []*fitted{{parameters: r.base, groups: r.group(nil), expansions: functions}}))
	return fits[0].Model
}

func TestAPartialModelIsNoWorseThanItsLastSample(t *testing.T) {
	r := noisyFitter(t, 9000, 2)
	r.base.cost = 10
	hingeLoss := func(m *model.Model) (sum float64) {
		for row, score := range predictionsOf(t, r, m).Scores {
			sum += max(0, 1-score*(2*r.data.Targets[row]-1))
		}
		return sum
	}
	solve, groups := r.solver.method(r.job), r.group(nil)
	for _, rounds := range []int{2, 5, 15} { // after the first sample
		ctx, cancel := context.WithCancel(t.Context())
		var onSample expansion
		r.solver.method = func(*job.Job) qp.Solver {
			return func(ctx context.Context, job *qp.Job) error {
				sampleSolved := job.SampleSolved
				job.SampleSolved = func(index int, problem *qp.Problem, solution *qp.Solution) {
					sampleSolved(index, problem, solution)
					onSample, _ = interpret(r.base, pairUp(groups[0], groups[1]), problem, solution)
				}
				job.Steps = func(int64) {
					if onSample.started() {
						rounds--
					}
					if rounds == 0 {
						cancel()
					}
				}
				return solve(ctx, job)
			}
		}
		fits, err := r.Fit(ctx, nil, []search.Point{{}})
		cancel()
		require.NoError(t, err)
		require.ErrorIs(t, fits[0].Trouble, context.Canceled)
		require.LessOrEqual(t, hingeLoss(fits[0].Model), 1.02*hingeLoss(assembled(t, r, onSample)))
	}
}

func TestPairsThatNeverBeganPredictWithThePilot(t *testing.T) {
	r := noisyFitter(t, 6000, 4)
	f := r.newFit(r.base, r.group(nil))
	pilot, _, err := (&forecast{fitter: r, fit: f}).fitShare(t.Context(), 1.0/8)
	require.NoError(t, err)
	for output := range f.expansions {
		f.expansions[output].unfinished = context.Canceled
	}
	require.NoError(t, r.keepBest(t.Context(), f, pilot))

	right := 0
	for row, class := range predictionsOf(t, r, assembled(t, r, f.expansions...)).Classes {
		if int(class) == r.data.Class(int32(row)) {
			right++
		}
	}
	require.Greater(t, right, 3000, "the best possible is 58%, and guessing gives 25%")
}

func TestPilotsForetellTheWorkAndALongFitNamesTheFasterWay(t *testing.T) {
	r := noisyFitter(t, 24000, 2)
	var notices []string
	r.job.Notice = func(line string) { notices = append(notices, line) }
	r.job.Progress.Report = func(float64) {}
	f := r.newFit(r.base, r.group(nil))
	f.final = true
	w := r.watch(t.Context(), f, nil)
	w.stop()
	w.beside.Wait()
	w.started = w.started.Add(-time.Minute)
	require.NoError(t, w.runPilots(t.Context()))
	require.NoError(t, r.solveTasks(t.Context(), f.tasks(), 1, w))
	w.end()

	require.InDelta(t, 0, math.Log2(w.expected/w.work(w.done, 1)), 1)
	require.Len(t, notices, 2)
	require.Regexp(t, `should take about \d+ min\n.*Solver=sgd with Kernel=rbf`, strings.Join(notices, "\n"))
}
