package numpy

import (
	"context"
	"errors"
	"io"

	"gputrain/dataset"
	"gputrain/dataset/internal/table"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// tableCells is how many cells of an array are turned into a table's rows at a time.
const tableCells = 1 << 16

// asTable reads the array as a table without a header.
func (s *stream) asTable(options dataset.Options) (dataset.Stream, error) {
	s.chunkRows = max(1, tableCells/s.columns)
	first, err := s.Next(context.Background()) // The sample is too short to need cancelling.
	if err != nil {
		return nil, err
	}
	// The first row is sample enough: all columns are numbers, and none is guessed to be an id.
	head := &table.Head{File: s.name, Format: formatName, Names: make([]string, s.columns), CountsRows: true}
	head.Sample = [][]string{make([]string, s.columns)}
	for j := range s.columns {
		head.Sample[0][j] = table.Format(first.X.At(0, j))
		head.Declared = append(head.Declared, table.NumberType())
	}
	t := &tableRows{stream: s, pending: first.X, chunkCells: options.Chunk() / s.itemBytes}
	return table.NewStream(func() (*table.Head, func(*table.Layout) table.Source, error) {
		return head, func(*table.Layout) table.Source { return t.next }, nil
	}, options)
}

// tableRows hands the rows of an array to a table.
type tableRows struct {
	stream     *stream
	pending    *matrix.Matrix // nil after the last rows
	row        int
	chunkCells int
}

func (t *tableRows) next(ctx context.Context, _ *parallel.Pool, newBuilder func() *table.Builder) ([]*table.Block, error) {
	var blocks []*table.Block
	builder := newBuilder()
	for cells := 0; t.pending != nil && cells <= t.chunkCells; cells += tableCells {
		if err := t.addPending(builder); err != nil {
			return nil, err
		}
		blocks = append(blocks, builder.Finish())
		switch d, err := t.stream.Next(ctx); {
		case errors.Is(err, io.EOF):
			t.pending = nil
		case err != nil:
			return nil, err
		default:
			t.pending = d.X
		}
	}
	return blocks, nil
}

func (t *tableRows) addPending(builder *table.Builder) error {
	var scratch []float64
	for i := range t.pending.Rows() {
		t.row++
		builder.Start(t.row)
		_, values := t.pending.Row(i, &scratch)
		for j, value := range values {
			if err := builder.Number(j, value); err != nil {
				return err
			}
		}
		builder.End()
	}
	return nil
}
