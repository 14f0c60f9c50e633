//go:build gpu

package gpu

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/parallel"
)

// examples implements backend.Held. The rows live on the device if they take at most two thirds of its
// free memory. Otherwise they stay on the host, and cross the bus in the order in which they are needed.
type examples struct {
	*backend.Examples
	device   *device
	resident source.Examples // zero if they are not
	memory   []cuda.Memory

	// The largest magnitudes, which bound the terms of a sparse gradient.
	value, target, factor float64
}

// largest returns the largest magnitude among the values of items.
func largest[T any](pool *parallel.Pool, items []T, value func(T) float32) float64 {
	grain := threadBytes / cuda.SizeOf[T](1)
	parts := make([]float32, 1+len(items)/grain)
	pool.Do(len(items), grain, func(from, to int) {
		most := float32(0)
		for _, item := range items[from:to] {
			if v := float32(math.Abs(float64(value(item)))); v > most {
				most = v
			}
		}
		parts[from/grain] = most
	})
	return float64(slices.Max(parts))
}

func (d *device) Hold(ctx context.Context, e *backend.Examples) (backend.Held, error) {
	x := &examples{Examples: e, device: d}
	record := source.Examples{Rows: e.Rows, Used: e.Used}
	arrays := []array{plainArray(&record.Targets, e.Targets)}
	if e.Weights != nil {
		arrays = append(arrays, plainArray(&record.Factors, e.Weights))
	}
	if e.Dense != nil {
		arrays = append(arrays, plainArray(&record.Values, e.Dense.Float32s()))
	} else {
		arrays = append(arrays, plainArray(&record.Entries, e.Entries), plainArray(&record.Start, e.Start))
		itself := func(v float32) float32 { return v }
		x.target = cmp.Or(largest(d.pool, e.Targets, itself), 1)
		x.factor = cmp.Or(largest(d.pool, e.Weights, itself), 1)
		x.value = largest(d.pool, e.Entries, func(entry backend.Entry) float32 { return entry.Value })
	}
	var err error
	x.memory, err = d.upload(ctx, arrays, 2.0/3)
	if err != nil {
		return nil, d.named(err)
	}
	if x.memory != nil {
		x.resident = record
	}
	return x, nil
}

func (x *examples) Close() error {
	memory := x.memory
	x.memory = nil
	return x.device.named(x.device.cuda.Free(memory...))
}

// rowBytes returns what a row takes on average.
func (x *examples) rowBytes() int {
	if x.Dense != nil {
		return 4*x.Columns + 12
	}
	return 8*x.RowCost() + 20
}

// gather copies the rows at some places of an order to a stream's Inbox, which is pinned.
func (x *examples) gather(s *cuda.Stream, order *backend.Sampler, from, to int) source.Examples {
	record := source.Examples{FirstPlace: from, Rows: to - from, Used: x.Used}
	var list []int32
	list, record.Listed = cuda.Reserve[int32](&s.Inbox, record.Rows)
	order.Fill(list, from)
	var targets, factors []float32
	targets, record.Targets = cuda.Reserve[float32](&s.Inbox, len(list))
	if x.Weights != nil {
		factors, record.Factors = cuda.Reserve[float32](&s.Inbox, len(list))
	}

	var copyRow func(i, row int)
	if x.Dense != nil {
		values, address := cuda.Reserve[float32](&s.Inbox, len(list)*x.Columns)
		all := x.Dense.Float32s()
		record.Values, copyRow = address, func(i, row int) { copy(values[i*x.Columns:][:x.Columns], all[row*x.Columns:]) }
	} else {
		var start []int
		start, record.Start = cuda.Reserve[int](&s.Inbox, len(list)+1)
		start[0] = 0
		for i, row := range list {
			start[i+1] = start[i] + x.Start[row+1] - x.Start[row]
		}
		entries, address := cuda.Reserve[backend.Entry](&s.Inbox, start[len(list)])
		record.Entries, copyRow = address, func(i, row int) { copy(entries[start[i]:start[i+1]], x.Entries[x.Start[row]:]) }
	}
	// A cancellation leaves the rows whole: the steps on them are still to be taken.
	s.Fail(x.device.pool.For(context.Background(), len(list), 1+threadBytes/x.rowBytes(), func(from, to int) {
		for i := from; i < to; i++ {
			copyRow(i, int(list[i]))
			targets[i] = x.Targets[list[i]]
			if factors != nil {
				factors[i] = x.Weights[list[i]]
			}
		}
	}))
	return record
}
