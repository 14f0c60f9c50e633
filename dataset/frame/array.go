package frame

import (
	"context"
	"errors"
	"fmt"
	"io"

	"gputrain/dataset"
	"gputrain/dataset/internal/label"
	"gputrain/dataset/internal/table"
	"gputrain/matrix"
	"gputrain/option"
)

// The formats of an array, which are those of its file.
const (
	DenseFormat  = "NumPy"
	SparseFormat = "SciPy sparse"
)

// Array is rows of numbers. Its Datasets share X, unless an option gives a column of it another use.
type Array struct {
	Name   string // what errors and notices call it
	X      *matrix.Matrix
	Labels *Column // may be nil
}

// Bytes returns about how large the array is.
func (a *Array) Bytes() int64 { return int64(a.X.Stored()) * cellBytes }

// Open reads a dense array a chunk at a time, and a sparse one at once.
func (a *Array) Open(ctx context.Context, options dataset.Options) (dataset.Stream, error) {
	isDense := a.X.Sparse() == nil
	var fault error
	switch {
	case a.X.Rows() == 0 || a.X.Columns() == 0:
		fault = dataset.ErrEmpty
	case a.Labels == nil && options.NeedsLabels() && options.Label == "":
		fault = option.Errorf("the array has no labels: give them with %v", option.Label)
	case isDense && table.ArrayNeedsLayout(options, a.X.Columns()):
		return a.asTable().Open(ctx, options)
	case options.NamesColumns():
		fault = errors.New("all columns of a sparse matrix are features, so no option may name one")
	}
	if fault != nil {
		return nil, &dataset.PlaceError{File: a.Name, Err: fault}
	}
	rows := &arrayStream{x: a.X, chunkRows: max(1, options.Chunk()/cellBytes/a.X.Columns())}
	if a.Labels == nil {
		return rows, nil
	}
	labels, err := a.readLabels(ctx, options.Threads)
	if err != nil {
		return nil, err
	}
	if isDense {
		if err := a.asTable().checkLeak(options); err != nil {
			return nil, err
		}
	}
	return (&label.Separate{Labels: labels, File: a.Name}).Attach(rows, options), nil
}

func (a *Array) asTable() *Table {
	rows := Column{Kind: Number, Values: a.X.Doubles(), Length: a.X.Columns()}
	if a.X.Singles() != nil {
		rows.Values = a.X.Singles()
	}
	return &Table{Name: a.Name, Rows: a.X.Rows(), Columns: []Column{rows}, Unnamed: true, Labels: a.Labels, isArray: true}
}

// readLabels reads the labels by a table's rules. A table needs a feature, so theirs has one of zeros.
func (a *Array) readLabels(ctx context.Context, threads int) (*dataset.Labels, error) {
	labels := *a.Labels
	labels.Name = "label"
	zeros := Column{Name: "zeros", Kind: Number, Values: make([]uint8, a.X.Rows())}
	both := &Table{Name: a.Name, Rows: a.X.Rows(), Columns: []Column{labels, zeros}}
	options := dataset.Options{Label: labels.Name, Features: []string{zeros.Name}, Threads: threads, ChunkBytes: dataset.WholeFile}
	stream, err := both.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	read, err := stream.Next(ctx)
	if err != nil {
		return nil, err
	}
	if missing := both.Rows - read.Rows(); missing > 0 {
		return nil, &dataset.PlaceError{File: a.Name, Err: fmt.Errorf("the label is missing in %d of the %d rows", missing, both.Rows)}
	}
	return read.Labels, nil
}

type arrayStream struct {
	x               *matrix.Matrix
	chunkRows, done int
}

func (s *arrayStream) Close() error { return nil }

func (s *arrayStream) Next(context.Context) (_ *dataset.Dataset, err error) {
	x, first, columns := s.x, s.done, s.x.Columns()
	if first == x.Rows() {
		return nil, io.EOF
	}
	if x.Sparse() != nil {
		s.done = x.Rows()
		return &dataset.Dataset{X: x, Format: SparseFormat}, nil
	}
	s.done = min(x.Rows(), first+s.chunkRows)
	switch rows := s.done - first; {
	case rows == x.Rows():
	case x.Singles() != nil:
		x, err = matrix.FromValues(rows, columns, x.Singles()[first*columns:s.done*columns])
	default:
		x, err = matrix.FromValues(rows, columns, x.Doubles()[first*columns:s.done*columns])
	}
	return &dataset.Dataset{X: x, Schema: table.ArraySchema(columns), Format: DenseFormat}, err
}
