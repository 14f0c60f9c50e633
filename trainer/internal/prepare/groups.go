package prepare

import (
	"context"
	"math"

	"gputrain/dataset"
	"gputrain/internal/columns"
)

// eachChunk passes over all rows that have weight, as they were read.
type eachChunk func(use func(*dataset.Dataset) error) error

// isGroup reports whether far targets are a group of their own, such as the prices of a rare kind of goods.
// One code for a missing value is none. Others are if a feature sets them apart, or if they are more than a
// handful and not absurdly far.
func (s *survey) isGroup(ctx context.Context, d *Data, split columns.Split, rows eachChunk) (bool, error) {
	const handful, leastShare = 5, 0.005
	const absurdRanges = 100 // of the other targets
	if !split.Varied() {
		return false, nil
	}
	wild, tame := split.Wild(), split.Tame
	many := wild.Count > handful && float64(wild.Count) > leastShare*float64(tame.Count)
	absurd := max(wild.High-tame.High, tame.Low-wild.Low) > absurdRanges*(tame.High-tame.Low)
	if many && !absurd {
		return true, nil
	}
	var all, far columns.Statistics
	err := rows(func(chunk *dataset.Dataset) error {
		x, _, err := d.Transform.Apply(ctx, chunk, s.job.Pool.Threads())
		if err != nil {
			return err
		}
		var farRows []int32
		for row, target := range chunk.Labels.Values {
			if target < split.Tame.Low || target > split.Tame.High {
				farRows = append(farRows, int32(row))
			}
		}
		if err := all.Add(ctx, s.job.Pool, x); err != nil || farRows == nil {
			return err
		}
		return far.Add(ctx, s.job.Pool, x.Take(farRows))
	})
	return setApart(&far, &all), err
}

// setApart reports whether some rows all lie so far to one side in a column that it cannot be chance.
func setApart(some, all *columns.Statistics) bool {
	const mostChance = 0.01
	used, leastChance := 0, 1.0
	for column, nonZeros := range all.Used {
		used++
		mean, deviation := nonZeros.Padded(all.Rows).Summary()
		cells := some.NonZeros.Get(column).Padded(some.Rows)
		if distance := max(cells.Low-mean, mean-cells.High); distance > 0 && deviation > 0 {
			// Cantelli's inequality bounds the share of rows that lie so far. For a 0/1 column it is exact.
			share := 1 / (1 + (distance/deviation)*(distance/deviation))
			leastChance = min(leastChance, math.Pow(share, float64(some.Rows)))
		}
	}
	return used > 0 && leastChance*float64(used) < mostChance
}
