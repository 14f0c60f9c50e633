package kerneldefault

import (
	"cmp"
	"context"
	"math"

	"gputrain/dataset"
	"gputrain/internal/columns"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/option"
)

// Gamma returns the γ that suits some rows. It is 1 over a typical distance between two of them for the
// Laplacian and exponential kernels, and otherwise 1 over the sum of the columns' variances.
func Gamma(ctx context.Context, pool *parallel.Pool, kind kernels.Kind, rows *matrix.Matrix) (float64, error) {
	variance, err := dataset.TotalVariance(ctx, rows, pool.Threads())
	size := variance
	if kind == kernels.Exponential {
		size = math.Sqrt(2 * variance) // the root of the mean squared distance
	} else if kind == kernels.Laplacian && err == nil {
		size, err = meanManhattanDistance(ctx, pool, rows)
	}
	if err != nil {
		return 0, err
	}
	gamma := 1 / cmp.Or(size, 1)
	if gamma == 0 || math.IsInf(gamma, 0) {
		return 0, option.Errorf("the features' variance, %v, is out of range: use %s", variance, option.Scale.Is(dataset.ScaleStandard))
	}
	return gamma, nil
}

// meanManhattanDistance estimates the mean of ‖x − z‖₁ over all pairs of rows, as if each column's non-zeros
// were normally distributed. It is exact for indicators, and does not depend on the order of the rows.
func meanManhattanDistance(ctx context.Context, pool *parallel.Pool, rows *matrix.Matrix) (float64, error) {
	var statistics columns.Statistics
	if err := statistics.Add(ctx, pool, rows); err != nil {
		return 0, err
	}
	total := 0.0
	for _, nonZeros := range statistics.Used {
		mean, deviation := nonZeros.Summary()
		share := float64(nonZeros.Count) / float64(rows.Rows())
		total += share * share * 2 / math.SqrtPi * deviation           // where both values are non-zeros
		total += 2 * share * (1 - share) * math.Hypot(mean, deviation) // where one is
	}
	return total, nil
}
