package cpu

import (
	"context"
	"time"

	"gputrain/internal/buffer"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
)

// PeakFlops measures the float32 operations a second that a pool's threads reach on products whose
// operands stay in the first-level cache. It takes about a tenth of a second.
func PeakFlops(ctx context.Context, pool *parallel.Pool) (float64, error) {
	const columns, repeats, trials = 96, 5000, 8
	r, best := simd.For[float32](simd.Best()), 0.0
	for range trials {
		start := time.Now()
		err := pool.For(ctx, pool.Threads(), 1, func(int, int) {
			panel, tile := simd.Aligned[float32](nil, columns*r.PanelSize()), simd.Aligned[float32](nil, shortTile*r.PanelSize())
			values, rows := make([]float32, shortTile*columns), buffer.Sequence(shortTile)
			for range repeats {
				r.Dense(&tile[0], &panel[0], &panel[0], simd.PanelVectors, &values[0], &values[0], &rows[0], shortTile, columns)
			}
		})
		if err != nil {
			return 0, err
		}
		best = max(best, 2*float64(pool.Threads()*repeats*shortTile*columns*r.PanelSize())/time.Since(start).Seconds())
	}
	return best, nil
}
