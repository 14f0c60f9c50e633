package sigmoid

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFitSigmoidRecoversTheCurve(t *testing.T) {
	for _, unit := range []float64{1, 1e-9} {
		random := rand.New(rand.NewPCG(1, 2))
		observations := make([]Observation, 20000)
		for i := range observations {
			score := random.NormFloat64()
			observations[i] = Observation{score * unit, 0, unit}
			if random.Float64() < 1/(1+math.Exp(-3*score+1)) {
				observations[i].Target = 1
			}
		}
		slope, intercept := Fit(observations)
		require.InDelta(t, 3, slope*unit, 0.1)
		require.InDelta(t, -1, intercept, 0.1)
	}
}
