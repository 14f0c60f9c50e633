package trainer

import (
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
)

// The margin of ν-SVC shrinks with γ, until rounding hides it.
func TestNuSVCConvergesOnlyWithItsGapInsideTheTolerance(t *testing.T) {
	data, refused := table(blobs(5, 80, 2)), 0
	for gamma := 1e-6; gamma > 1e-15; gamma /= 10 {
		result, err := Train(t.Context(), data, Options{Nu: 0.7, Gamma: gamma, Scale: dataset.ScaleNone})
		if err != nil {
			require.ErrorContains(t, err, "raise Nu")
			refused++
		} else {
			require.LessOrEqual(t, result.Gap, 1e-3, "at gamma %v", gamma)
		}
	}
	require.Less(t, refused, 7)
}
