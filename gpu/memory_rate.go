//go:build gpu

package gpu

import (
	"context"
	"errors"
	"time"

	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
)

func (d *device) MemoryRate(ctx context.Context, size int) (rate float64, err error) {
	const runs, vectorBytes, blocksAtOnce = 4, 16, 8
	module, err := d.module(source.Bandwidth())
	if err != nil {
		return 0, d.named(err)
	}
	s := d.cuda.Stream()
	memory, err := d.cuda.Allocate(size)
	s.Fail(err)
	s.Fail(module.Load())
	s.Clear(cuda.Transfers, memory.Address, size)
	for run := 0; run < runs && s.Drain() == nil && ctx.Err() == nil; run++ {
		began, grid := time.Now(), cuda.Grid{X: blocksAtOnce * d.cuda.Multiprocessors, Y: 1, Z: 1}
		s.Launch(cuda.Transfers, module.Kernel("readAll"), grid, source.Threads, memory.Address, uint64(size/vectorBytes))
		if s.Drain() == nil {
			rate = max(rate, float64(size)/time.Since(began).Seconds())
		}
	}
	s.Retire(memory)
	return rate, errors.Join(d.named(s.Release()), ctx.Err())
}
