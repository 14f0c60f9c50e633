package smo

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCandidatesSortAsNumbersDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tied := func() float64 { return float64(random.IntN(3) - 1) }
	spread := func() float64 { return tied() * math.Exp(20*random.NormFloat64()) }
	for _, priority := range []func() float64{random.NormFloat64, tied, spread} {
		for _, n := range []int{0, 1, 17, 100, 3000} {
			list := make([]candidate, n)
			for i := range list {
				list[i] = newCandidate(priority(), random.Int32N(50))
			}
			want := slices.Sorted(slices.Values(list))
			for _, wanted := range []int{n / 10, n / 2, n} {
				got := slices.Clone(list)
				sortCandidates(got, make([]candidate, n), wanted)
				require.True(t, slices.Equal(want[:wanted], got[:wanted]))
			}
		}
	}
}
