package dataset

import (
	"context"

	"gputrain/internal/columns"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// TotalVariance returns the sum of the variances of a matrix's columns.
func TotalVariance(ctx context.Context, m *matrix.Matrix, threads int) (float64, error) {
	var statistics columns.Statistics
	if err := statistics.Add(ctx, parallel.NewPool(threads), m); err != nil {
		return 0, err
	}
	total := 0.0
	for _, nonZeros := range statistics.Used {
		_, deviation := nonZeros.Padded(m.Rows()).Summary()
		total += deviation * deviation
	}
	return total, nil
}
