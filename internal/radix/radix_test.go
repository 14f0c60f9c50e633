package radix_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/internal/radix"
)

func TestSortAgreesWithComparisons(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{0, 10, 5000} {
		values := []float64{math.Inf(1), 0, math.Inf(-1), -math.SmallestNonzeroFloat64}
		for range count {
			values = append(values, math.Ldexp(random.NormFloat64(), random.IntN(200)-100), float64(random.IntN(5)-2))
		}
		want := slices.Sorted(slices.Values(values))
		radix.Sort(values)
		require.Equal(t, want, values)
	}
}
