package lbfgs_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/trainer/internal/lbfgs"
)

func rosenbrock(_ context.Context, x, gradient []float64) (float64, error) {
	valley := x[1] - x[0]*x[0]
	gradient[0], gradient[1] = -400*valley*x[0]-2*(1-x[0]), 200*valley
	return 100*valley*valley + (1-x[0])*(1-x[0]), nil
}

func TestFindsRosenbrocksMinimum(t *testing.T) {
	m, err := lbfgs.Start(t.Context(), rosenbrock, nil, []float64{-1.2, 1})
	require.NoError(t, err)
	for m.Promise() > 1e-16 {
		before := m.Value
		require.NoError(t, m.Step(t.Context()))
		require.Less(t, m.Value, before)
	}
	require.InDeltaSlice(t, []float64{1, 1}, m.X, 1e-6)
	require.Less(t, m.Evaluations, 70)
}

func TestAPreconditionerTakesOutTheScales(t *testing.T) {
	const size = 40
	scale := func(i int) float64 { return math.Pow(2, float64(i)) }
	bowl := func(_ context.Context, x, gradient []float64) (value float64, _ error) {
		for i := range x {
			gradient[i] = scale(i) * (x[i] - 1)
			value += gradient[i] * (x[i] - 1) / 2
		}
		return value, nil
	}
	roughly := func(v []float64) {
		for i := range v {
			v[i] /= scale(i) * float64(1+i%3)
		}
	}
	m, err := lbfgs.Start(t.Context(), bowl, roughly, make([]float64, size))
	require.NoError(t, err)
	for m.Value > 1e-6 {
		require.InDelta(t, 0, math.Log(m.Promise()/m.Value), math.Log(4), "the promise is near the true distance")
		require.NoError(t, m.Step(t.Context()))
	}
	require.Less(t, m.Evaluations, 25)
}

func TestBacksAwayFromOverflowAndStallsAtAKink(t *testing.T) {
	vee := func(_ context.Context, x, gradient []float64) (float64, error) {
		if x[0] < -1 {
			return math.NaN(), nil
		}
		gradient[0] = math.Copysign(1000, x[0])
		return 1 + 1000*math.Abs(x[0]), nil
	}
	m, err := lbfgs.Start(t.Context(), vee, nil, []float64{0.7})
	for err == nil {
		err = m.Step(t.Context())
	}
	require.ErrorIs(t, err, lbfgs.ErrStalled)
	require.InDelta(t, 1, m.Value, 1e-9)

	_, err = lbfgs.Start(t.Context(), vee, nil, []float64{-2})
	require.ErrorIs(t, err, lbfgs.ErrNotFinite)
}
