package qptest

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/internal/qp"
)

// Point is a state of a classification problem, computed in float64 apart from any solver.
type Point struct {
	Problem        *qp.Problem
	Beta, Gradient []float64
}

// CanRise reports whether a row's variable is below its upper bound by more than rounding.
func (p Point) CanRise(row int32) bool { return p.Beta[row] < p.Problem.Upper[row]-1e-10 }

// CanFall is CanRise for the lower bound.
func (p Point) CanFall(row int32) bool { return p.Beta[row] > p.Problem.Lower[row]+1e-10 }

// Free reports whether a row's variable can move both ways.
func (p Point) Free(row int32) bool { return p.CanRise(row) && p.CanFall(row) }

// Replay has a solver classify 400 rows, and shows each round with the states before and after it. That
// lets a test check the solver's own rule, and not just its answer.
func Replay(t *testing.T, solver qp.Solver, workingSet int, see func(round Round, before, after Point)) {
	random := rand.New(rand.NewPCG(13, 14))
	rows := backendtest.DenseRows(random, 400, 3, 0)
	problem := NewProblem(random, Classify, rows, RBF(0.5), 5)
	var rounds []Round
	device := &Device{backend.Plan{Lanes: 1, Slots: 1, WorkingSet: workingSet}, func(r Round) { rounds = append(rounds, r) }}
	solutions, err := Solve(t.Context(), solver, device, rows, problem)
	require.NoError(t, err)
	require.NoError(t, solutions[0].Unfinished)

	before := Point{problem, make([]float64, rows.Rows()), problem.Linear}
	for _, round := range rounds {
		after := Point{problem, slices.Clone(before.Beta), slices.Clone(before.Gradient)}
		for row, step := range round.Steps {
			after.Beta[row] += step
			for i := range after.Gradient {
				after.Gradient[i] -= step * backendtest.KernelValue(problem.Kernel, rows, i, rows, int(row))
			}
		}
		see(round, before, after)
		before = after
	}
	require.InDeltaSlice(t, solutions[0].Beta, before.Beta, 1e-9)
}
