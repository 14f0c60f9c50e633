package frame

import (
	"cmp"
	"context"
	"math"

	"gputrain/dataset/internal/table"
	"gputrain/internal/parallel"
)

const blockCells = 1 << 15 // turned into rows by one thread at a time

// reader is one pass over the rows of a table.
type reader struct {
	fields     []field
	rows, done int
	chunkRows  int
}

// field is a column that the layout needs, or one element of its lists.
type field struct {
	*Column
	position int // in the layout
	element  int
	read     cellReader
	moments  []int64 // the Values, if they can be given as times without being written out
}

func newReader(columns []Column, rows int, layout *table.Layout, chunkCells int) *reader {
	r, position := &reader{rows: rows}, 0
	for j := range columns {
		c := &columns[j]
		for element := range c.width() {
			if !layout.Skipped(position) {
				f := field{Column: c, position: position, element: element}
				f.read, _ = c.cells(layout.Numeric(position))
				if layout.Dated(position) && (c.Kind == Date || c.Kind == Timestamp || c.Kind == ZonedTimestamp) {
					f.moments, _ = c.Values.([]int64)
				}
				r.fields = append(r.fields, f)
			}
			position++
		}
	}
	r.chunkRows = max(1, chunkCells/max(1, len(r.fields)))
	return r
}

// next is the table's Source.
func (r *reader) next(ctx context.Context, pool *parallel.Pool, newBuilder func() *table.Builder) ([]*table.Block, error) {
	first, rows := r.done, min(r.chunkRows, r.rows-r.done)
	if rows == 0 {
		return nil, nil
	}
	r.done += rows
	grain := 1 + blockCells/max(1, len(r.fields))
	count := (rows + grain - 1) / grain
	builders := make(chan *table.Builder, pool.Threads())
	for range min(count, pool.Threads()) {
		builders <- newBuilder()
	}
	blocks, faults := make([]*table.Block, count), make([]error, count)
	err := pool.For(ctx, rows, grain, func(from, to int) {
		builder := <-builders
		defer func() { builders <- builder }()
		faults[from/grain] = r.addRows(builder, first+from, first+to)
		blocks[from/grain] = builder.Finish()
	})
	return blocks, cmp.Or(err, cmp.Or(faults...))
}

func (r *reader) addRows(builder *table.Builder, from, to int) error {
	for row := from; row < to; row++ {
		builder.Start(row + 1)
		for k := range r.fields {
			if err := r.fields[k].add(builder, row); err != nil {
				return err
			}
		}
		builder.End()
	}
	return nil
}

func (f *field) add(builder *table.Builder, row int) error {
	place := f.place(row)
	if place < 0 {
		return builder.Number(f.position, math.NaN())
	}
	if f.moments != nil && f.moments[place] != table.NoTime {
		return builder.Moment(f.position, table.Moment(f.moments[place], f.PerSecond))
	}
	number, text := f.read(place + f.element)
	if text != "" {
		return builder.Text(f.position, text)
	}
	return builder.Number(f.position, number)
}
