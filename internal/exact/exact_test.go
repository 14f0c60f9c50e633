package exact

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatCancelsLeavesTheRest(t *testing.T) {
	require.Equal(t, 1.0, Total([]float64{1e20, 1, -1e20}))

	var sum Sum
	sum.Add(1+0x1p-30, 1-0x1p-30)
	sum.Add(-1, 1)
	require.Equal(t, -0x1p-60, sum.Value())
}
