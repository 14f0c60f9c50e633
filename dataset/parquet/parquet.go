// Package parquet reads a Parquet file, or a folder of its parts, as a table.
package parquet

import (
	"cmp"
	"context"
	"io"
	"slices"

	"gputrain/dataset"
	"gputrain/dataset/internal/table"
	"gputrain/internal/parallel"
)

const (
	batchCells = 1 << 19 // read from the columns at a time
	blockCells = 1 << 15 // turned into rows by one thread at a time
	cellBytes  = 8       // what a cell counts towards the size of a chunk

	minBatchRows = 16
)

// Read reads all of a file of the given size. Errors call it by the given name.
func Read(ctx context.Context, source io.ReaderAt, size int64, name string, options dataset.Options) (*dataset.Dataset, error) {
	return dataset.ReadAll(ctx, options, func(o dataset.Options) (dataset.Stream, error) { return NewStream(ctx, source, size, name, o) })
}

// NewStream reads a file a chunk at a time. Closing the stream does not close the source.
func NewStream(ctx context.Context, source io.ReaderAt, size int64, name string, options dataset.Options) (dataset.Stream, error) {
	only, err := openPart(source, size, name)
	if err != nil {
		return nil, err
	}
	return newStream(ctx, []*part{only}, name, options)
}

func newStream(ctx context.Context, parts []*part, name string, options dataset.Options) (dataset.Stream, error) {
	// The sample may be read again after ctx has ended. It is too short to need cancelling.
	ctx = context.WithoutCancel(ctx)
	return table.NewStream(func() (*table.Head, func(*table.Layout) table.Source, error) {
		r, err := newReader(parts, name)
		if err != nil {
			return nil, nil, err
		}
		r.chunkCells = options.Chunk() / cellBytes
		rows := table.SampleRows(r.width)
		if err := r.readBatch(ctx, parallel.NewPool(options.Threads), rows); err != nil {
			return nil, nil, err
		}
		head, err := r.head()
		if err != nil {
			return nil, nil, err
		}
		head.Unordered = len(parts[0].keys) > 0
		return head, r.source, nil
	}, options)
}

// reader holds one batch of rows, column by column.
type reader struct {
	name       string
	columns    []*column
	width      int // about how many cells a row has, with those of its lists
	chunkCells int
	rows       int // in the table
	done       int // rows before the batch
	batch      int // rows in the batch
}

// newReader joins the parts' columns by name. Those in the names of folders come first.
func newReader(parts []*part, name string) (*reader, error) {
	r := &reader{name: name}
	for k, key := range parts[0].keys {
		c := &column{name: key}
		for _, p := range parts {
			c.chunks = append(c.chunks, p.keyChunk(k))
		}
		r.columns = append(r.columns, c)
	}
	for position, stored := range parts[0].file.Root().Columns() {
		c := &column{name: stored.Name()}
		for _, p := range parts {
			if err := p.addTo(c, position, parts[0]); err != nil {
				return nil, err
			}
		}
		r.columns = append(r.columns, c)
	}
	for _, p := range parts {
		r.rows += p.rows
	}
	for j, c := range r.columns {
		c.number = j + 1
		r.width += int(min(max(1, c.stored/int64(max(r.rows, 1))), table.MaxColumns))
	}
	return r, nil
}

// readBatch reads up to so many rows.
func (r *reader) readBatch(ctx context.Context, pool *parallel.Pool, rows int) error {
	r.done += r.batch
	r.batch = min(r.rows-r.done, rows)
	faults := make([]error, len(r.columns))
	err := pool.For(ctx, len(r.columns), 1, func(j, _ int) { faults[j] = r.columns[j].read(r.batch) })
	return cmp.Or(err, cmp.Or(faults...))
}

// head makes the first batch the sample, and gives each column its place in the table.
func (r *reader) head() (*table.Head, error) {
	head := &table.Head{File: r.name, Format: "Parquet", Named: true, CountsRows: true, Complete: r.batch == r.rows}
	for _, c := range r.columns {
		c.position = len(head.Names)
		names, kinds := c.declare()
		head.Names, head.Declared = append(head.Names, names...), append(head.Declared, kinds...)
		if len(head.Names) > table.MaxColumns {
			return nil, &dataset.PlaceError{File: r.name, Err: table.ErrTooWide}
		}
	}
	for i := range r.batch {
		row := make([]string, len(head.Names))
		for _, c := range r.columns {
			c.writeSample(row[c.position:], i)
		}
		head.Sample = append(head.Sample, row)
	}
	return head, nil
}

// source leaves out the columns that are not needed, and returns the table's Source.
func (r *reader) source(layout *table.Layout) table.Source {
	r.columns = slices.DeleteFunc(r.columns, func(c *column) bool { return !c.isNeeded(layout) })
	r.width = 0
	for _, c := range r.columns {
		r.width += max(1, c.length)
		c.rounded = layout.Numeric(c.position)
		c.rawUnit = c.kind.Unit != "" && layout.Unit(c.position) == ""
	}
	r.width = max(r.width, 1)
	return r.next
}

func (r *reader) next(ctx context.Context, pool *parallel.Pool, newBuilder func() *table.Builder) ([]*table.Block, error) {
	var all []*table.Block
	builders := make(chan *table.Builder, pool.Threads())
	for range pool.Threads() {
		builders <- newBuilder()
	}
	for cells := 0; r.batch > 0 && cells <= r.chunkCells; {
		grain := 1 + blockCells/r.width
		count := (r.batch + grain - 1) / grain
		blocks, faults := make([]*table.Block, count), make([]error, count)
		err := pool.For(ctx, r.batch, grain, func(from, to int) {
			builder := <-builders
			defer func() { builders <- builder }()
			faults[from/grain] = r.addRows(builder, from, to)
			blocks[from/grain] = builder.Finish()
		})
		if err := cmp.Or(err, cmp.Or(faults...)); err != nil {
			return nil, err
		}
		all, cells = append(all, blocks...), cells+r.batch*r.width+1
		if err := r.readBatch(ctx, pool, max(minBatchRows, min(batchCells, r.chunkCells)/r.width)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (r *reader) addRows(builder *table.Builder, from, to int) (err error) {
	for i := from; i < to; i++ {
		builder.Start(r.done + i + 1)
		for _, c := range r.columns {
			switch {
			case c.isList:
				err = c.addList(builder, i)
			case c.isText(i):
				err = builder.Text(c.position, c.texts[i])
			case c.rawUnit:
				err = builder.Number(c.position, c.ticks[i])
			default:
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
