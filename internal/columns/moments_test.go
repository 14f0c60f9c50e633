package columns_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gputrain/internal/columns"
)

func TestTheSumOfSquaresOutlastsAMerger(t *testing.T) {
	var moments, other columns.Moments
	assert.Zero(t, moments.SumOfSquares())
	moments.Add(3)
	moments.Add(-4)
	other.Add(12)
	moments.Merge(other)
	assert.InDelta(t, 9+16+144, moments.SumOfSquares(), 1e-12)
}
