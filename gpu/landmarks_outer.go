//go:build gpu

package gpu

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
)

func (l *landmarks) AddOuter(ctx context.Context, rows backend.Held, factors, sum []float64) error {
	var list []int32
	var listed []float64
	for row, factor := range factors {
		if factor != 0 {
			list, listed = append(list, int32(row)), append(listed, factor)
		}
	}
	if len(list) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}

	d, s, size := l.device, l.device.cuda.Stream(), len(l.every)+1
	launches, rowBytes := &launchBatch{gram: l.gram, stream: s}, len(l.every)*l.points.size
	room, tiles := l.roomFor(len(list), rowBytes), divideUp(size, source.OuterTile)
	var memory []cuda.Memory
	total, table := d.zeros(s, &memory, cuda.SizeOf[float64](size*size)), d.zeros(s, &memory, room*rowBytes)
	for from := 0; from < len(list) && s.Err() == nil; from += room {
		to := min(from+room, len(list))
		t := l.features(rows.(*heldPoints), cuda.Send(s, list[from:to]), to-from)
		t.Out, t.OutStride = table, room
		launches.run(t)
		s.Launch(cuda.Products, l.outer.Kernel("addOuter"), cuda.Grid{X: tiles, Y: tiles, Z: 1}, source.Threads,
			total, uint64(size), table, uint64(room), cuda.Send(s, listed[from:to]), uint64(to-from))
		if launches.wait() == nil {
			s.Fail(ctx.Err())
		}
	}
	l.addTriangle(s, sum, total)
	s.Retire(memory...)
	return d.named(s.Release())
}

// addTriangle adds the upper triangle of a matrix on the device to sum, through a little pinned memory.
func (l *landmarks) addTriangle(s *cuda.Stream, sum []float64, matrix cuda.Pointer) {
	const mostValues = 1 << 20
	size := len(l.every) + 1
	step := max(1, min(mostValues, l.scratch/8)/size)
	for top := 0; top < size; top += step {
		bottom := min(top+step, size)
		s.Outbox.Reset()
		lines := l.device.fetch(s, cuda.Advance[float64](matrix, top*size), (bottom-top)*size)
		if s.Wait() != nil {
			return
		}
		for i := top; i < bottom; i++ {
			floats.Add(sum[i*size:][i:size], lines[(i-top)*size:][i:size])
		}
	}
}

// fetch queues the copy of values to a stream's Outbox.
func (d *device) fetch(s *cuda.Stream, from cuda.Pointer, count int) []float64 {
	values, address := cuda.Reserve[float64](&s.Outbox, count)
	d.launchMoves(s, source.Move{To: address, From: from, Count: count, Words: 2})
	return values
}
