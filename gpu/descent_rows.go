//go:build gpu

package gpu

import (
	"context"
	"math"

	"gputrain/backend"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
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

func largest(values []float32, otherwise float64) float64 {
	most := float32(0)
	for _, v := range values {
		most = max(most, v, -v)
	}
	if most == 0 {
		return otherwise
	}
	return float64(most)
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
		x.target, x.factor = largest(e.Targets, 1), largest(e.Weights, 1)
		for _, entry := range e.Entries {
			if v := math.Abs(float64(entry.Value)); v > x.value {
				x.value = v
			}
		}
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
func (x *examples) gather(ctx context.Context, s *cuda.Stream, order *backend.Sampler, from, to int) source.Examples {
	record := source.Examples{FirstPlace: from, Rows: to - from, Used: x.Used}
	var list []int32
	list, record.Listed = cuda.Reserve[int32](&s.Inbox, record.Rows)
	order.Fill(list, from)
	pick := func(values []float32) (address cuda.Pointer) {
		picked, address := cuda.Reserve[float32](&s.Inbox, len(list))
		for i, row := range list {
			picked[i] = values[row]
		}
		return address
	}
	record.Targets = pick(x.Targets)
	if x.Weights != nil {
		record.Factors = pick(x.Weights)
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
	_ = x.device.pool.For(context.WithoutCancel(ctx), len(list), 1+(256<<10)/x.rowBytes(), func(from, to int) {
		for i := from; i < to; i++ {
			copyRow(i, int(list[i]))
		}
	})
	return record
}
