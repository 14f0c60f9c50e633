// Package parquet reads Parquet files of numbers, booleans and strings as tables.
package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"gputrain/dataset"
	"gputrain/dataset/internal/table"
	"gputrain/internal/parallel"
)

const (
	batchCells  = 1 << 19 // read from the columns at a time
	blockCells  = 1 << 15 // turned into rows by one thread at a time
	sampleCells = 1 << 15
	sampleRows  = 200 // at least, where a batch has so many
	cellBytes   = 8   // what a cell counts towards the size of a chunk
)

// Read reads all of a file of the given size. Errors call it by the given name.
func Read(ctx context.Context, source io.ReaderAt, size int64, name string, options dataset.Options) (*dataset.Dataset, error) {
	return dataset.ReadAll(ctx, options, func(o dataset.Options) (dataset.Stream, error) { return NewStream(ctx, source, size, name, o) })
}

// NewStream reads a file a chunk at a time. Closing the stream does not close the source.
func NewStream(ctx context.Context, source io.ReaderAt, size int64, name string, options dataset.Options) (dataset.Stream, error) {
	r := &reader{name: name, chunkCells: options.Chunk() / cellBytes}
	if err := guard(func() error { return r.open(source, size) }); err != nil {
		return nil, &dataset.PlaceError{File: name, Err: err}
	}
	if err := r.readBatch(ctx, parallel.NewPool(options.Threads)); err != nil {
		return nil, err
	}
	layout, err := table.NewLayout(r.head(), options)
	if err != nil {
		return nil, err
	}
	r.columns = slices.DeleteFunc(r.columns, func(c *column) bool { return layout.Skipped(c.position) })
	return layout.Stream(r.next), nil
}

// guard turns a fault of the decoder, which may panic on a damaged file, into an error.
func guard(decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil && !errors.Is(err, table.ErrTooWide) {
			err = fmt.Errorf("the Parquet file is damaged or cut short: %w", err)
		}
	}()
	return decode()
}

// reader holds one batch of rows, column by column.
type reader struct {
	name       string
	columns    []*column
	chunkCells int
	rows       int // in the file
	done       int // rows before the batch
	batch      int // rows in the batch
}

func (r *reader) open(source io.ReaderAt, size int64) error {
	whole := io.NewSectionReader(source, 0, size)
	if err := checkFooter(whole); err != nil {
		return err
	}
	file, err := parquet.OpenFile(source, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	if len(file.Root().Columns()) > table.MaxColumns {
		return table.ErrTooWide
	}
	for _, group := range file.RowGroups() {
		r.rows += int(group.NumRows())
	}
	halves := map[string]bool{} // The library's types do not tell these from plain bytes.
	for _, element := range file.Metadata().Schema {
		if _, ok := element.LogicalType.Value.(*format.Float16Type); ok {
			halves[element.Name] = true
		}
	}
	for position, stored := range file.Root().Columns() {
		c := newColumn(stored, position, halves[stored.Name()])
		for k := 0; c.convert != nil && k < len(file.RowGroups()); k++ {
			leaf := stored.Index()
			c.chunks = append(c.chunks, chunk{file.RowGroups()[k].ColumnChunks()[leaf], &file.Metadata().RowGroups[k].Columns[leaf].MetaData, whole})
		}
		r.columns = append(r.columns, c)
	}
	if r.rows < 0 || len(r.columns) == 0 {
		return errors.New("it has no columns, or no count of its rows")
	}
	return nil
}

func (r *reader) readBatch(ctx context.Context, pool *parallel.Pool) error {
	r.done += r.batch
	r.batch = min(r.rows-r.done, max(16, min(batchCells, r.chunkCells)/len(r.columns)))
	faults := make([]error, len(r.columns))
	err := pool.For(ctx, len(r.columns), 1, func(j, _ int) {
		if err := guard(func() error { return r.columns[j].read(r.batch) }); err != nil {
			faults[j] = &dataset.PlaceError{File: r.name, Column: r.columns[j].position + 1, Err: err}
		}
	})
	return cmp.Or(err, cmp.Or(faults...))
}

func (r *reader) head() *table.Head {
	rows := min(r.batch, max(sampleRows, sampleCells/len(r.columns)))
	head := &table.Head{File: r.name, Format: "Parquet", Named: true, PlainNumbers: true, CountsRows: true, Complete: rows == r.rows}
	for _, c := range r.columns {
		head.Names, head.Declared = append(head.Names, c.name), append(head.Declared, c.kind)
	}
	for i := range rows {
		row := make([]string, len(r.columns))
		for j, c := range r.columns {
			row[j] = c.text(i)
		}
		head.Sample = append(head.Sample, row)
	}
	return head
}

// next is the table's Source.
func (r *reader) next(ctx context.Context, pool *parallel.Pool, newBuilder func() *table.Builder) ([]*table.Block, error) {
	var all []*table.Block
	builders := make(chan *table.Builder, pool.Threads())
	for range pool.Threads() {
		builders <- newBuilder()
	}
	for cells := 0; r.batch > 0 && cells <= r.chunkCells; {
		grain := 1 + blockCells/len(r.columns)
		count := (r.batch + grain - 1) / grain
		blocks, faults := make([]*table.Block, count), make([]error, count)
		err := pool.For(ctx, r.batch, grain, func(from, to int) {
			builder := <-builders
			faults[from/grain] = r.addRows(builder, from, to)
			blocks[from/grain] = builder.Finish()
			builders <- builder
		})
		if err = cmp.Or(err, cmp.Or(faults...)); err != nil {
			return nil, err
		}
		all, cells = append(all, blocks...), cells+r.batch*len(r.columns)+1
		if err := r.readBatch(ctx, pool); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (r *reader) addRows(builder *table.Builder, from, to int) (err error) {
	for i := from; i < to; i++ {
		builder.Start(r.done + i + 1)
		for _, c := range r.columns {
			if c.isText(i) {
				err = builder.Text(c.position, c.texts[i])
			} else {
				err = builder.Number(c.position, c.numbers[i])
			}
			if err != nil {
				return err
			}
		}
		builder.End()
	}
	return nil
}
