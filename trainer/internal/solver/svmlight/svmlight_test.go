package svmlight_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/internal/qp/qptest"
	"gputrain/trainer/internal/solver/svmlight"
)

func TestRandomProblemsReachTheirOptimum(t *testing.T) {
	qptest.RandomProblems(t, svmlight.Solver(0), qptest.RequireOptimal, qptest.Forms()...)
}

func TestCancellationLeavesFeasibleSolutions(t *testing.T) {
	qptest.CancelFeasibly(t, svmlight.Solver(0), qptest.RBF(1))
}

func TestJoachimsRule(t *testing.T) {
	const q, h, rounding = 10, 20, 1e-4
	rounds, smallest, unmoved := 0, math.MaxInt, map[int32]int{}
	var active []int32
	qptest.Replay(t, svmlight.Solver(q), 1024, func(round qptest.Round, before, after qptest.Point) {
		rounds, smallest = rounds+1, min(smallest, len(round.Active))
		require.LessOrEqual(t, len(round.Working), 2*q)
		bound := 0
		for _, row := range round.Working {
			if !before.Free(row) {
				bound++
			}
		}
		require.LessOrEqual(t, bound, q, "only free rows are carried over")

		for sign, moves := range map[float64]func(int32) bool{-1: before.CanRise, 1: before.CanFall} {
			var order []float64
			for _, row := range round.Active {
				if moves(row) {
					order = append(order, sign*before.Gradient[row])
				}
			}
			slices.Sort(order)
			for _, row := range round.Active {
				if moves(row) && sign*before.Gradient[row] < order[q/2]-rounding {
					require.Contains(t, round.Working, row, "q/2 come from each end")
				}
			}
		}

		for _, i := range round.Working {
			for _, j := range round.Working {
				if after.CanRise(i) && after.CanFall(j) {
					require.Less(t, after.Gradient[i]-after.Gradient[j], after.Problem.Tolerance, "the sub-problem is solved")
				}
			}
		}

		for _, row := range active {
			if !slices.Contains(round.Active, row) {
				require.GreaterOrEqual(t, unmoved[row], h-1, "a row leaves after h rounds at a bound")
			}
		}
		active = round.Active
		for _, row := range active {
			unmoved[row]++
			if round.Steps[row] != 0 {
				unmoved[row] = 0
			}
		}
	})
	require.Greater(t, rounds, h)
	require.Less(t, smallest, 300, "rows were shrunk away")
}
