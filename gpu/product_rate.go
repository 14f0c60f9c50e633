//go:build gpu

package gpu

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"gputrain/gpu/internal/cuda"
)

// ProductRate doubles the side of a square product until one takes long enough to time.
func (d *device) ProductRate(ctx context.Context) (rate float64, err error) {
	const longEnough, largestSide = 10 * time.Millisecond, 8192
	if err := d.cuda.OpenBLAS(); err != nil {
		return 0, d.named(err)
	}
	for side, spent := 256, time.Duration(0); spent < longEnough && side <= largestSide && err == nil; side *= 2 {
		spent, err = d.timeProduct(ctx, side)
		rate = max(rate, 2*math.Pow(float64(side), 3)/spent.Seconds())
	}
	return rate, d.named(err)
}

func (d *device) timeProduct(ctx context.Context, side int) (spent time.Duration, err error) {
	matrix, err := d.cuda.Allocate(cuda.SizeOf[float32](side * side))
	if err != nil {
		return 0, err
	}
	s := d.cuda.Stream()
	s.Fail(d.cuda.Write(ctx, matrix, side*side, 4, func(_ int, items []byte) {
		for values, i := cuda.View[float32](items), 0; i < len(values); i++ {
			values[i] = rand.Float32() // Zeros would draw less power, and run faster than data.
		}
	}))
	product := cuda.Product{
		Rows: side, Columns: side, Depth: side, Left: matrix.Address, Right: matrix.Address, Out: s.Scratch.Take(matrix.Size), OutStride: side,
	}
	for range 2 { // The first loads the code.
		began := time.Now()
		s.Multiply(product)
		_ = s.Wait() // Release returns the failure.
		spent = time.Since(began)
	}
	s.Retire(matrix)
	return spent, s.Release()
}
