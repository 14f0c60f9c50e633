// Package pack keeps blocks of rows in little memory while a file is read, and then joins them into
// one matrix, dense or sparse.
package pack

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// Rows collects sparse rows. Row i ends at Ends[i] in Index and Values.
type Rows struct {
	Ends   []int32
	Index  []int32
	Values []float64
}

// Reset empties the rows and keeps their storage.
func (r *Rows) Reset() { r.Ends, r.Index, r.Values = r.Ends[:0], r.Index[:0], r.Values[:0] }

// Grow makes room for so many more rows and entries.
func (r *Rows) Grow(rows, entries int) {
	r.Ends, r.Index, r.Values = slices.Grow(r.Ends, rows), slices.Grow(r.Index, entries), slices.Grow(r.Values, entries)
}

// Add appends an entry to the current row, unless it is zero.
func (r *Rows) Add(column int, value float64) {
	if value != 0 {
		r.Index, r.Values = append(r.Index, int32(column)), append(r.Values, value)
	}
}

// DropRow forgets the entries of the current row.
func (r *Rows) DropRow() {
	start := int32(0)
	if len(r.Ends) > 0 {
		start = r.Ends[len(r.Ends)-1]
	}
	r.Index, r.Values = r.Index[:start], r.Values[:start]
}

// EndRow starts the next row.
func (r *Rows) EndRow() { r.Ends = append(r.Ends, int32(len(r.Index))) }

// Block is a run of rows in the narrowest types that hold them exactly.
type Block struct {
	rows, columns, stored int
	needsDoubles          bool
	entries               entries
}

// Rows returns the number of rows.
func (b *Block) Rows() int { return b.rows }

// Stored returns the number of entries.
func (b *Block) Stored() int { return b.stored }

// Pack returns a copy of rows that have so many columns.
func (r *Rows) Pack(columns int) *Block {
	b := &Block{rows: len(r.Ends), columns: columns, stored: len(r.Values)}
	switch {
	case columns <= math.MaxUint8+1:
		b.entries, b.needsDoubles = narrow[uint8](r)
	case columns <= math.MaxUint16+1:
		b.entries, b.needsDoubles = narrow[uint16](r)
	default:
		b.entries, b.needsDoubles = narrow[int32](r)
	}
	return b
}

type (
	index interface{ uint8 | uint16 | int32 }
	value interface{ uint8 | float32 | float64 }
)

func narrow[I index](r *Rows) (_ entries, needsDoubles bool) {
	ends, columns := slices.Clone(r.Ends), make([]I, len(r.Index))
	for k, column := range r.Index {
		columns[k] = I(column)
	}
	if values, ok := exactly[uint8](r.Values); ok {
		return &typed[I, uint8]{ends, columns, values}, false
	}
	if values, ok := exactly[float32](r.Values); ok {
		return &typed[I, float32]{ends, columns, values}, false
	}
	return &typed[I, float64]{ends, columns, slices.Clone(r.Values)}, true
}

// exactly converts values, if that changes none of them.
func exactly[V value](values []float64) ([]V, bool) {
	for _, v := range values[:min(len(values), 256)] { // Most failures show before anything is allocated.
		if float64(V(v)) != v {
			return nil, false
		}
	}
	converted := make([]V, len(values))
	for k, v := range values {
		if converted[k] = V(v); float64(V(v)) != v {
			return nil, false
		}
	}
	return converted, true
}

// entries writes a block's rows into their part of a matrix.
type entries interface {
	toSingles(out []float32, columns int)
	toDoubles(out []float64, columns int)
	toSparse(out *matrix.CSR, row, start int)
}

type typed[I index, V value] struct {
	ends    []int32
	columns []I
	values  []V
}

func (t *typed[I, V]) toSingles(out []float32, columns int) { scatter(t, out, columns) }
func (t *typed[I, V]) toDoubles(out []float64, columns int) { scatter(t, out, columns) }

func scatter[I index, V value, F matrix.Float](t *typed[I, V], out []F, columns int) {
	start := int32(0)
	for i, end := range t.ends {
		row, values := out[i*columns:][:columns], t.values[start:end]
		for k, column := range t.columns[start:end] {
			row[column] = F(values[k])
		}
		start = end
	}
}

func (t *typed[I, V]) toSparse(out *matrix.CSR, row, start int) {
	for i, end := range t.ends {
		out.Start[row+i+1] = start + int(end)
	}
	columns, values := out.Index[start:][:len(t.values)], out.Values[start:][:len(t.values)]
	for k, v := range t.values {
		columns[k], values[k] = int32(t.columns[k]), float64(v)
	}
}

// joining is a list of blocks with the places of their rows and entries in the whole.
type joining struct {
	blocks       []*Block
	row, start   []int
	rows, stored int
	columns      int
	needsDoubles bool
}

func join(blocks []*Block) (*joining, error) {
	j := &joining{blocks: blocks}
	for _, b := range blocks {
		j.row, j.start = append(j.row, j.rows), append(j.start, j.stored)
		j.rows, j.stored, j.columns = j.rows+b.rows, j.stored+b.stored, max(j.columns, b.columns)
		j.needsDoubles = j.needsDoubles || b.needsDoubles
	}
	if j.rows > matrix.MaxSize {
		return nil, fmt.Errorf("there are more than %d rows, which is the limit", matrix.MaxSize)
	}
	return j, nil
}

// each uses up the blocks. A thread takes several in a row, so that two rarely touch one page.
func (j *joining) each(ctx context.Context, pool *parallel.Pool, write func(e entries, row, start int)) error {
	return pool.For(ctx, len(j.blocks), 1+len(j.blocks)/(8*pool.Threads()), func(from, to int) {
		for k := from; k < to; k++ {
			write(j.blocks[k].entries, j.row[k], j.start[k])
			j.blocks[k].entries = nil
		}
	})
}

// Matrix uses up blocks to make the smallest of the exact forms: float32, float64 or CSR.
func Matrix(ctx context.Context, pool *parallel.Pool, blocks []*Block) (*matrix.Matrix, error) {
	j, err := join(blocks)
	if err != nil {
		return nil, err
	}
	const entryBytes = 4 + 8
	switch cells := j.rows * j.columns; {
	case !j.needsDoubles && cells <= j.stored*entryBytes/4:
		return dense(ctx, pool, j, entries.toSingles)
	case cells <= j.stored*entryBytes/8:
		return dense(ctx, pool, j, entries.toDoubles)
	}
	return Sparse(ctx, pool, blocks)
}

func dense[F matrix.Float](ctx context.Context, pool *parallel.Pool, j *joining, write func(entries, []F, int)) (*matrix.Matrix, error) {
	values := hugepage.Make[F](j.rows * j.columns)
	if err := j.each(ctx, pool, func(e entries, row, _ int) { write(e, values[row*j.columns:], j.columns) }); err != nil {
		return nil, err
	}
	return matrix.FromValues(j.rows, j.columns, values)
}

// Sparse uses up blocks to make a sparse matrix.
func Sparse(ctx context.Context, pool *parallel.Pool, blocks []*Block) (*matrix.Matrix, error) {
	j, err := join(blocks)
	if err != nil {
		return nil, err
	}
	c := matrix.CSR{Start: make([]int, j.rows+1), Index: hugepage.Make[int32](j.stored), Values: hugepage.Make[float64](j.stored)}
	if err := j.each(ctx, pool, func(e entries, row, start int) { e.toSparse(&c, row, start) }); err != nil {
		return nil, err
	}
	return matrix.NewSparse(j.columns, c)
}
