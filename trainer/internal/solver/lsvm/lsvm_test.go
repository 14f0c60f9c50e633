package lsvm_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/internal/parallel"
	"gputrain/internal/peertest"
	"gputrain/internal/proptest"
	"gputrain/internal/qp"
	"gputrain/internal/qp/qptest"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/trainer/internal/solver/lsvm"
)

var linear = kernels.Kernel{Kind: kernels.Linear}

func solve(t *testing.T, rows *matrix.Matrix, problems ...*qp.Problem) ([]*qp.Solution, error) {
	device := &qptest.Device{Plan: backend.Plan{Lanes: 2, Slots: 3, WorkingSet: 64}}
	return qptest.Solve(t.Context(), lsvm.Solver(parallel.NewPool(0)), device, rows, problems...)
}

// At the optimum of the squared hinge loss, each row's |β| is 2C times its shortfall from the margin.
func requireOptimal(t require.TestingT, rows *matrix.Matrix, p *qp.Problem, s *qp.Solution) {
	require.NoError(t, s.Unfinished)
	require.InDelta(t, floats.Sum(s.Beta), s.Bias[0], 1e-9)
	primal := 0.0
	for i, y := range p.Linear {
		score := s.Bias[0]
		for j, beta := range s.Beta {
			score += beta * backendtest.KernelValue(p.Kernel, rows, i, rows, j)
		}
		cost, shortfall := p.Upper[i]-p.Lower[i], max(0, 1-y*score)
		require.InDelta(t, shortfall, y*s.Beta[i]/(2*cost), p.Tolerance*max(1, 1/(2*cost)))
		require.False(t, y*score > 1.1 && s.Beta[i] != 0, "a row beyond the margin is no support vector")
		primal += s.Beta[i]*score/2 + cost*shortfall*shortfall
	}
	require.InEpsilon(t, -primal, s.Objective, 1e-3)
}

func TestRandomProblemsReachTheirOptimum(t *testing.T) {
	proptest.Check(t, func(r *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		n, columns := rapid.IntRange(2, 150).Draw(r, "rows"), rapid.SampledFrom([]int{1, 5, 60}).Draw(r, "columns")
		rows := backendtest.DenseRows(random, n, columns, 1)
		if rapid.Bool().Draw(r, "sparse") {
			rows = backendtest.SparseRows(random, n, 10*columns, 4)
		}
		kernel := kernels.Kernel{Kind: rapid.SampledFrom(kernels.Kinds()[:3]).Draw(r, "kind"), Gamma: 1 / float64(columns), Degree: 2}
		problems := []*qp.Problem{
			qptest.NewProblem(random, qptest.Classify, rows, kernel, 0.01), qptest.NewProblem(random, qptest.Classify, rows, kernel, 3),
		}
		solutions, err := solve(t, rows, problems...)
		require.NoError(r, err)
		for k, problem := range problems {
			requireOptimal(r, rows, problem, solutions[k])
		}
	})
}

func TestWeightsAreLIBLINEARs(t *testing.T) {
	program := peertest.Program(t, "liblinear-train")
	const columns, cost = 12, 4
	random := rand.New(rand.NewPCG(1, 2))
	rows := backendtest.DenseRows(random, 2000, columns, 0.3)
	problem := qptest.NewProblem(random, qptest.Classify, rows, linear, 1)
	var text strings.Builder
	for i, y := range problem.Linear { // The first row is positive, which fixes LIBLINEAR's sign.
		problem.Lower[i], problem.Upper[i] = min(0, y*cost), max(0, y*cost)
		fmt.Fprint(&text, y)
		for j := range columns {
			fmt.Fprintf(&text, " %d:%v", j+1, rows.At(i, j))
		}
		text.WriteByte('\n')
	}
	data, model := filepath.Join(t.TempDir(), "data"), filepath.Join(t.TempDir(), "model")
	require.NoError(t, os.WriteFile(data, []byte(text.String()), 0o600))
	require.NoError(t, exec.Command(program, "-s", "2", "-B", "1", "-c", strconv.Itoa(cost), "-e", "1e-9", data, model).Run())
	saved, err := os.ReadFile(model)
	require.NoError(t, err)
	_, list, _ := strings.Cut(string(saved), "\nw\n")
	var want []float64
	for field := range strings.FieldsSeq(list) {
		weight, err := strconv.ParseFloat(field, 64)
		require.NoError(t, err)
		want = append(want, weight)
	}

	solutions, err := solve(t, rows, problem)
	require.NoError(t, err)
	got := append(make([]float64, columns), solutions[0].Bias[0])
	for i, beta := range solutions[0].Beta {
		for j := range columns {
			got[j] += beta * rows.At(i, j)
		}
	}
	require.Len(t, want, columns+1)
	require.Less(t, floats.Distance(want, got, math.Inf(1)), 1e-3)
}

func TestRefusals(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	rows := backendtest.DenseRows(random, lsvm.MaxSize+1, 2, 0)
	_, err := solve(t, rows, qptest.NewProblem(random, qptest.Classify, rows, qptest.RBF(1), 1))
	require.ErrorContains(t, err, "at most 16384 rows in a pair of classes, and there are 16385: use Solver=smo")

	solutions, err := solve(t, rows, qptest.NewProblem(random, qptest.Classify, rows, linear, 1))
	require.NoError(t, err, "a linear kernel has no limit on the rows")
	require.NoError(t, solutions[0].Unfinished)

	rows = backendtest.DenseRows(random, 50, 2, 0)
	_, err = solve(t, rows, qptest.NewProblem(random, qptest.Classify, rows, kernels.Kernel{Kind: kernels.Sigmoid, Gamma: 5}, 100))
	require.ErrorContains(t, err, "not positive definite")
}

func TestCancellationLeavesAModel(t *testing.T) {
	for _, kernel := range []kernels.Kernel{linear, qptest.RBF(1)} {
		qptest.Cancel(t, lsvm.Solver(parallel.NewPool(1)), kernel, qptest.Classify, qptest.Classify)
	}
}
