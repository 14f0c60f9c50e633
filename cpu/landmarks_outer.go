package cpu

import (
	"context"

	"gputrain/backend"
	"gputrain/internal/hugepage"
	"gputrain/internal/symmetric"
)

func (l *landmarks[T]) AddOuter(ctx context.Context, rows backend.Held, factors, sum []float64) error {
	h, size := rows.(*heldPoints[T]), l.count+1
	total, features := symmetric.Over(l.pool, size, sum), hugepage.Make[float64](symmetric.Batch*size)
	list, listed := make([]int32, 0, symmetric.Batch), make([]float64, 0, symmetric.Batch)
	addListed := func() error {
		err := l.pool.For(ctx, len(list), shortTile, func(from, to int) {
			g := l.group()
			defer g.release()
			g.compute(h, list[from:to])
			g.widen(features[from*size:])
		})
		if err != nil {
			return err
		}
		return total.AddOuter(ctx, features, listed)
	}
	for row, factor := range factors {
		if factor == 0 {
			continue
		}
		if len(list) == symmetric.Batch {
			if err := addListed(); err != nil {
				return err
			}
			list, listed = list[:0], listed[:0]
		}
		list, listed = append(list, int32(row)), append(listed, factor)
	}
	return addListed()
}
