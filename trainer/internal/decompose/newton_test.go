package decompose

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
)

// threeFree returns three variables at 0 in one group, the first of which may rise to limit.
func threeFree(limit float64) *subproblem[float64] {
	p := &subproblem[float64]{rows: 3, variables: []variable[float64]{{lower: -9, upper: limit}, {lower: -9, upper: 9}, {lower: -9, upper: 9}}}
	p.groups[0].gradient = []float64{4, 1, -1}
	return p
}

// At the minimum, the gradient g − K·step is the same for all variables that are still free.
func TestNewtonReachesTheMinimumWithinTheBounds(t *testing.T) {
	kernel := []float64{2, 1, 0, 1, 2, 1, 0, 1, 2}
	for limit, want := range map[float64][]float64{9: {1.5, -0.5, -1}, 1: {1, 0, -1}} {
		p := threeFree(limit)
		require.InDeltaSlice(t, want, p.newton(t.Context(), p.freeVariables(), kernel, 3, 0), 1e-12)
		require.Equal(t, limit == 1, p.variables[0].beta == limit, "a variable that meets a bound lies exactly on it")
	}
}

func TestNewtonLeavesAnIndefiniteBlockAlone(t *testing.T) {
	p := threeFree(9)
	require.Nil(t, p.newton(t.Context(), p.freeVariables(), []float64{1, 2, 0, 2, 1, 0, 0, 0, 1}, 3, 0))
	require.Equal(t, threeFree(9).variables, p.variables)
}

func TestNewtonHeedsCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p := threeFree(9)
	p.newton(ctx, p.freeVariables(), []float64{1, 0, 0, 0, 1, 0, 0, 0, 1}, 3, 0)
	require.Equal(t, threeFree(9).variables, p.variables)
}
