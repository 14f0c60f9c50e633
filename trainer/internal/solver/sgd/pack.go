package sgd

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"unsafe"

	"gorgonia.org/tensor"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

var errChanged = errors.New("the data changed between two passes over it")

// packed is a chunk in the form that devices take.
type packed struct {
	backend.Examples
	values []float32 // the storage of the dense values, or of the entries
	// longest is the largest weighted squared length of a row.
	longest float64
	// direct says that sparse rows go over entry for entry: they list no zero, and all columns are low and
	// in the tail.
	direct bool
}

// sampleOf returns the numbers of up to so many rows, the same on every call.
func (p *packed) sampleOf(rows int) []int32 {
	list := make([]int32, min(p.Rows, rows))
	backend.Order{Sampling: backend.Shuffle}.Over(p.Rows).Fill(list, 0)
	return list
}

// row returns the entries of a row, the head's first. Those of a dense row are put in scratch.
func (p *packed) row(i int32, scratch *[]backend.Entry) []backend.Entry {
	if p.Dense == nil {
		return p.Entries[p.Start[i]:p.Start[i+1]]
	}
	*scratch = buffer.Resize(*scratch, p.Used)
	for j, v := range p.values[int(i)*p.Columns:][:p.Used] {
		(*scratch)[j] = backend.Entry{Column: int32(j), Value: v}
	}
	return *scratch
}

// pack fills p with a chunk that has rows. It reuses p's storage.
func (l *layout) pack(ctx context.Context, pool *parallel.Pool, c Chunk, p *packed) error {
	n := c.X.Rows()
	p.Rows, p.Columns, p.Used = n, l.columns, l.intercept()+1
	p.Targets, p.Weights = buffer.Resize(p.Targets, n), nil
	for i, target := range c.Targets {
		if l.classes > 0 && l.outputs == 1 {
			target = 2*target - 1
		}
		p.Targets[i] = float32(target - l.shift)
	}
	if c.Weights != nil {
		p.Weights = make([]float32, n)
		for i, weight := range c.Weights {
			p.Weights[i] = float32(weight)
		}
	}

	// Large tasks keep threads from waiting for each other's first touch of a huge page.
	grain := 1 + n*min(max(c.X.Stored()/(4*pool.Threads()), 1<<14), 1<<21)/(c.X.Stored()+1)
	zeros := make([]float32, l.head) // what becomes of a row of zeros
	for j, centre := range l.centres[:l.head] {
		zeros[j] = float32(-centre * l.units[j])
	}
	if l.dense {
		p.reserve(n * l.columns)
		p.Dense = tensor.New(tensor.WithShape(n, l.columns), tensor.WithBacking(p.values))
	} else if err := l.placeRows(ctx, pool, grain, c.X, p); err != nil {
		return err
	}
	longest := make([]float64, (n+grain-1)/grain)
	var changed atomic.Bool
	err := pool.For(ctx, n, grain, func(from, to int) {
		var scratch []float64
		most := 0.0
		for i := from; i < to; i++ {
			columns, values := c.X.Row(i, &scratch)
			var length float32
			var known bool
			if l.dense {
				length, known = l.packDense(p.values[i*l.columns:][:l.columns], zeros, columns, values)
			} else if p.direct {
				length, known = l.packDirect(p.Entries[p.Start[i]:p.Start[i+1]], columns, values)
			} else {
				length, known = l.packSparse(p.Entries[p.Start[i]:p.Start[i+1]], zeros, columns, values)
			}
			if !known {
				changed.Store(true)
			}
			if p.Weights != nil {
				length *= p.Weights[i]
			}
			most = max(most, float64(length))
		}
		longest[from/grain] = most
	})
	if p.longest = slices.Max(longest); err == nil && changed.Load() {
		return errChanged
	}
	return err
}

func (p *packed) reserve(values int) {
	if cap(p.values) < values {
		p.values = hugepage.Make[float32](max(values, cap(p.values)+cap(p.values)/4))
	}
	p.values = p.values[:values]
}

// placeRows sets where each sparse row starts.
func (l *layout) placeRows(ctx context.Context, pool *parallel.Pool, grain int, x *matrix.Matrix, p *packed) error {
	p.Start = buffer.Resize(p.Start, x.Rows()+1)
	var counted atomic.Bool
	err := pool.For(ctx, x.Rows(), grain, func(from, to int) {
		var scratch []float64
		c, head := x.Sparse(), l.head
		allCount := head == 0 && c != nil && !slices.Contains(c.Values[c.Start[from]:c.Start[to]], 0)
		if !allCount {
			counted.Store(true)
		}
		for i := from; i < to; i++ {
			columns, values := x.Row(i, &scratch)
			count := head + 1
			if allCount {
				count += len(values)
			} else {
				for k, v := range values[:len(columns)] {
					count += branchless.Count(v != 0) & branchless.Count(l.find(columns[k]) >= head)
				}
			}
			p.Start[i+1] = buffer.RoundUp(count, backend.EntryGroup)
		}
	})
	if err != nil {
		return err
	}
	p.Start[0], p.direct = 0, !counted.Load() && len(l.places.High) == 0
	for i := range x.Rows() {
		p.Start[i+1] += p.Start[i]
	}
	p.reserve(2 * p.Start[x.Rows()])
	p.Entries = unsafe.Slice((*backend.Entry)(unsafe.Pointer(&p.values[0])), p.Start[x.Rows()])
	return nil
}

// packDense fills one row, and returns its squared length and whether all its columns are in use.
func (l *layout) packDense(row, zeros []float32, columns []int32, values []float64) (length float32, known bool) {
	known = true
	clear(row[copy(row, zeros):])
	centres, units := l.centres, l.units
	for k, v := range values[:len(columns)] {
		if j := l.find(columns[k]); j >= 0 {
			row[j] = float32((v - centres[j]) * units[j])
		} else if v != 0 {
			known = false
		}
	}
	row[l.intercept()] = l.one
	var a, b, c, d float32
	for ; len(row) >= 4; row = row[4:] {
		a, b, c, d = a+row[0]*row[0], b+row[1]*row[1], c+row[2]*row[2], d+row[3]*row[3]
	}
	return a + b + c + d, known
}

// packSparse is packDense for a sparse row.
func (l *layout) packSparse(row []backend.Entry, zeros []float32, columns []int32, values []float64) (length float32, known bool) {
	known = true
	for j, zero := range zeros {
		row[j] = backend.Entry{Column: int32(j), Value: zero}
	}
	next, head, centres, units := len(zeros), len(zeros), l.centres, l.units
	for k, v := range values[:len(columns)] {
		j := l.find(columns[k])
		if v == 0 || j < 0 {
			known = known && v == 0
			continue
		}
		inTail, value := branchless.Count(j >= head), float32((v-centres[min(j, head)])*units[j])
		row[j+(next-j)*inTail] = backend.Entry{Column: int32(j), Value: value}
		next, length = next+inTail, length+float32(inTail)*value*value
	}
	l.endRow(row[next:])
	for _, e := range row[:head] {
		length += e.Value * e.Value
	}
	return length + 1, known
}

// packDirect is packSparse for a direct chunk, as text and indicators mostly are.
func (l *layout) packDirect(row []backend.Entry, columns []int32, values []float64) (length float32, known bool) {
	places, units := l.places.Low, l.units
	for k, v := range values[:len(columns)] {
		if int(columns[k]) >= len(places) || places[columns[k]] == 0 {
			return 0, false
		}
		j := places[columns[k]] - 1
		value := float32(v * units[j])
		row[k], length = backend.Entry{Column: j, Value: value}, length+value*value
	}
	l.endRow(row[len(columns):])
	return length + 1, true
}

// endRow fills the rest of a sparse row with the intercept, and with padding in the columns after it.
func (l *layout) endRow(rest []backend.Entry) {
	for k := range rest {
		rest[k] = backend.Entry{Column: int32(l.intercept() + k)}
	}
	rest[0].Value = l.one
}
