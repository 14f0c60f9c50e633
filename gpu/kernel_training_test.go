//go:build gpu

package gpu_test

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/gpu"
	"gputrain/gpu/gputest"
	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/qp"
	"gputrain/internal/qp/qptest"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/trainer/trainertest"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(5, 6)) }

// everyForm returns a problem of each formulation.
func everyForm(rows *matrix.Matrix, kernel kernels.Kernel, cost float64) (problems []*qp.Problem) {
	random := seeded()
	for _, form := range qptest.Forms() {
		problems = append(problems, qptest.NewProblem(random, form, rows, kernel, cost))
	}
	return problems
}

func solve(t *testing.T, device backend.Device, rows *matrix.Matrix, problems ...*qp.Problem) []*qp.Solution {
	solutions, err := qptest.Solve(t.Context(), trainertest.SMO, device, rows, problems...)
	require.NoError(t, err)
	return solutions
}

func TestTrainingMeetsTheOptimalityConditions(t *testing.T) {
	random := seeded()
	anchors := backendtest.DenseRows(random, 200, 3, 0)
	for name, c := range map[string]struct {
		rows   *matrix.Matrix
		kernel kernels.Kernel
		tuning gpu.Tuning
	}{
		"dense":       {backendtest.DenseRows(random, 300, 5, 0), rbf(0.3), gpu.Tuning{}},
		"cuBLAS":      {backendtest.DenseRows(random, 200, 30, 0), rbf(0.03), throughBLAS},
		"caches":      {backendtest.DenseRows(random, 300, 5, 0), rbf(0.3), throughCaches},
		"very wide":   {backendtest.SparseRows(random, 200, 1e9, 20), rbf(0.1), gpu.Tuning{}},
		"polynomial":  {backendtest.SparseRows(random, 200, 40, 10), kernels.Kernel{Kind: kernels.Polynomial, Gamma: 0.1, Coef0: 1, Degree: 2}, gpu.Tuning{}},
		"precomputed": {backendtest.KernelTable(rbf(0.5), anchors, anchors), kernels.Kernel{Kind: kernels.Precomputed}, gpu.Tuning{}},
	} {
		t.Run(name, func(t *testing.T) {
			c.tuning.WorkingSet = 64 // for many rounds
			problems := everyForm(c.rows, c.kernel, 1)
			for i, solution := range solve(t, open(t, gpu.Options{Threads: 2, Tuning: c.tuning}), c.rows, problems...) {
				qptest.RequireOptimal(t, c.rows, problems[i], solution)
			}
		})
	}
}

func TestLargeCostEndsInFloat64(t *testing.T) {
	rows := backendtest.DenseRows(seeded(), 120, 6, 0)
	problem := qptest.NewProblem(seeded(), qptest.Classify, rows, rbf(0.002), 1e6)
	solution := solve(t, open(t, gpu.Options{}), rows, problem)[0]
	require.Equal(t, backend.Double, solution.Precision)
	qptest.RequireOptimal(t, rows, problem, solution)
}

// Neither the order of threads nor the sharing of lanes may change a bit.
func TestResultsRepeatExactly(t *testing.T) {
	for _, rows := range []*matrix.Matrix{backendtest.DenseRows(seeded(), 200, 9, 0), backendtest.SparseRows(seeded(), 200, 1e6, 20)} {
		problems := everyForm(rows, rbf(0.1), 1)[:3]
		var first []*qp.Solution
		for _, threads := range []int{1, 3} {
			if gputest.Simulated() {
				gputest.Seed.Set(t, int64(threads))
			}
			solutions := solve(t, open(t, gpu.Options{Threads: threads, Tuning: gpu.Tuning{WorkingSet: 64}}), rows, problems...)
			if first == nil {
				first = solutions
			}
			require.Equal(t, first, solutions)
		}
	}
}

func TestAllDevicesTrainAtOnce(t *testing.T) {
	infos, err := gpu.Devices()
	require.NoError(t, err)
	rows := backendtest.DenseRows(seeded(), 150, 4, 0)
	problem := qptest.NewProblem(seeded(), qptest.Classify, rows, rbf(0.3), 1)
	solutions := make([][]*qp.Solution, len(infos))
	var group errgroup.Group
	for _, info := range infos {
		device, err := gpu.Open(t.Context(), info.Index)
		require.NoError(t, err)
		defer func() { assert.NoError(t, device.Close()) }()
		group.Go(func() (err error) {
			solutions[info.Index], err = qptest.Solve(t.Context(), trainertest.SMO, device, rows, problem)
			return err
		})
	}
	require.NoError(t, group.Wait())
	for _, solved := range solutions {
		qptest.RequireOptimal(t, rows, problem, solved[0])
	}
}

func requireTheCPUsObjective(t *testing.T, options gpu.Options, rows *matrix.Matrix, problem *qp.Problem) {
	want := solve(t, cpu.New(parallel.NewPool(0)), rows, problem)[0]
	got := solve(t, open(t, options), rows, problem)[0]
	require.NoError(t, got.Unfinished)
	require.InEpsilon(t, want.Objective, got.Objective, 1e-4)
}

// Hardware can take sizes that reach the fast routes under the default tuning.
func TestLargeTrainingsAgreeWithTheCPU(t *testing.T) {
	infos, err := gpu.Devices()
	require.NoError(t, err)
	if infos[0].Simulated {
		t.Skip("too large for the simulated GPU")
	}
	for name, rows := range map[string]*matrix.Matrix{
		"narrow": backendtest.DenseRows(seeded(), 30_000, 10, 0),
		"wide":   backendtest.DenseRows(seeded(), 6_000, 500, 0),
		"sparse": backendtest.SparseRows(seeded(), 8_000, 1e7, 200),
	} {
		t.Run(name, func(t *testing.T) {
			problem := qptest.NewProblem(seeded(), qptest.Classify, rows, rbf(float64(rows.Rows())/float64(rows.Stored())), 1)
			requireTheCPUsObjective(t, gpu.Options{}, rows, problem)
		})
	}
}

// clouds returns two classes that lie well apart, so that few of many rows are support vectors. A row
// uses one column in every `period`.
func clouds(t *testing.T, rows, columns, period int) (*matrix.Matrix, *qp.Problem) {
	random, values := seeded(), make([]float64, rows*columns)
	problem := &qp.Problem{Kernel: rbf(0.02 * float64(period) / float64(columns)), Rows: buffer.Sequence(rows), Tolerance: 1e-3}
	for row := range rows {
		label, along := float64(1-2*(row%2)), 4+random.NormFloat64()
		for column := random.IntN(period); column < columns; column += period {
			values[row*columns+column] = label*along + 0.1*random.NormFloat64()
		}
		problem.Linear = append(problem.Linear, label)
		problem.Lower, problem.Upper = append(problem.Lower, min(0, label)), append(problem.Upper, max(0, label))
	}
	matrix, err := matrix.FromValues(rows, columns, values)
	require.NoError(t, err)
	return matrix, problem
}

func TestDataAndCacheLargerThanTheDevice(t *testing.T) {
	const memory = 5 << 20
	for name, c := range map[string]struct{ columns, period int }{"cuBLAS": {390, 1}, "fused": {350, 1}, "sparse": {700, 4}} {
		t.Run(name, func(t *testing.T) {
			if gputest.Simulated() {
				gputest.Memory.Set(t, memory)
			}
			rows, problem := clouds(t, 4000, c.columns, c.period)
			space := newSpace(t, rows, problem.Kernel)
			require.Equal(t, c.period == 1, space.Dense)
			require.Greater(t, 4*(len(space.Singles.Values)+len(space.Singles.Index)), memory)

			requireTheCPUsObjective(t, gpu.Options{FreeBytes: memory}, rows, problem)
		})
	}
}

// cancelAfter is a context that ends when it has been asked so many times.
type cancelAfter struct {
	context.Context
	asked int
}

func (c *cancelAfter) Err() error {
	if c.asked--; c.asked < 0 {
		return context.Canceled
	}
	return nil
}

func TestLongWorkStopsWhenCancelled(t *testing.T) {
	const n = 2000
	space := newSpace(t, backendtest.DenseRows(seeded(), n, 4, 0), rbf(1))
	gram := openGram(t, open(t, gpu.Options{Tuning: gpu.Tuning{LaunchWork: 1}}), space, 0)
	all := buffer.Sequence(n)
	sum := &backend.Sum{Arithmetic: backend.Arithmetic{Kernel: space.Kernel}, Targets: all, Sources: all, Weights: make([]float64, n), Out: make([]float64, n)}
	err := openLane(t, gram, gram.Plan(1, n)).Sum(&cancelAfter{t.Context(), 2}, []*backend.Sum{sum})
	require.ErrorIs(t, err, context.Canceled)
}

func TestTimelineHasEveryPhase(t *testing.T) {
	rows := backendtest.DenseRows(seeded(), 150, 4, 0)
	problem := qptest.NewProblem(seeded(), qptest.Classify, rows, rbf(0.3), 1)
	inRounds := gpu.Tuning{WorkingSet: 64} // One block would need no selection.
	timed, plain := open(t, gpu.Options{Timed: true, Tuning: inRounds}), open(t, gpu.Options{Tuning: inRounds})
	require.Equal(t, solve(t, plain, rows, problem), solve(t, timed, rows, problem))
	require.Zero(t, plain.TakeTimeline())
	spent := timed.TakeTimeline()
	require.Positive(t, min(spent.Products, spent.Selection, spent.Transfers, spent.Waits, spent.HostUpdates), "%+v", spent)
}
