// Package numpy reads NumPy's .npy arrays, and .npz archives of arrays or of a SciPy sparse matrix.
package numpy

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"gputrain/dataset"
	"gputrain/dataset/internal/label"
	"gputrain/dataset/internal/table"
	"gputrain/internal/hugepage"
	"gputrain/matrix"
)

const formatName = "NumPy"

// Read reads the features in an .npy file of the given size, which is 0 if it is not known. Errors call
// the file by the given name.
func Read(ctx context.Context, source io.Reader, size int64, name string, options dataset.Options) (*dataset.Dataset, error) {
	return dataset.ReadAll(ctx, options, func(o dataset.Options) (dataset.Stream, error) { return NewStream(source, size, name, o) })
}

// NewStream reads an .npy file a chunk at a time, or at once if the array is in Fortran order. All its
// columns are features, unless an option gives one of them by number. Closing the stream does not close
// the source.
func NewStream(source io.Reader, size int64, name string, options dataset.Options) (dataset.Stream, error) {
	a, err := openArray(source, size, name)
	switch {
	case err != nil:
		return nil, err
	case a.rows*a.columns == 0 || len(a.shape) == 0:
		return nil, a.fault(dataset.ErrEmpty)
	case a.columns > table.MaxColumns:
		return nil, a.fault(table.ErrTooWide)
	}
	s := &stream{array: a, chunkRows: max(1, options.Chunk()/(a.columns*a.itemBytes))}
	if table.ArrayNeedsLayout(options, a.columns) {
		return s.asTable(options)
	}
	return s, nil
}

type stream struct {
	*array
	chunkRows, done int
	schema          *dataset.Schema
}

// Rows returns the number of rows in the whole array.
func (s *stream) Rows() int { return s.rows }

func (s *stream) Close() error { return nil }

func (s *stream) Next(ctx context.Context) (*dataset.Dataset, error) {
	if s.done == s.rows {
		return nil, io.EOF
	}
	rows, read := min(s.chunkRows, s.rows-s.done), readMatrix[float64]
	if s.fortran {
		rows = s.rows
	}
	if s.fitsSingles() {
		read = readMatrix[float32]
	}
	x, err := read(ctx, s, rows)
	if s.done += rows; err == nil && s.done == s.rows {
		err = s.finish()
	}
	if err != nil {
		return nil, err
	}
	if s.schema == nil {
		s.schema = table.ArraySchema(s.columns)
	}
	return &dataset.Dataset{X: x, Schema: s.schema, Format: formatName}, nil
}

func readMatrix[F matrix.Float](ctx context.Context, s *stream, rows int) (*matrix.Matrix, error) {
	values, err := readNumbers[F](ctx, s.array, rows*s.columns)
	if err != nil {
		return nil, err
	}
	if s.fortran {
		values = rowMajor(values, s.shape)
	}
	x, err := matrix.FromValues(rows, s.columns, values)
	if err != nil {
		at := firstNonFinite(values)
		return nil, s.nonFinite(s.done+at/s.columns, at%s.columns, float64(values[at]))
	}
	return x, nil
}

func firstNonFinite[F matrix.Float](values []F) int {
	return slices.IndexFunc(values, func(v F) bool { return v*0 != 0 })
}

func (a *array) nonFinite(row, column int, value float64) error {
	return &dataset.PlaceError{File: a.name, Row: row + 1, Column: column + 1, Err: fmt.Errorf("%v is not a finite number", value)}
}

// rowMajor reorders an array in which the first index moves fastest, a tile of rows at a time.
func rowMajor[F matrix.Float](values []F, shape []int) []F {
	const tile = 64
	rows, starts := shape[0], []int{0} // where each column starts in values
	for _, length := range shape[1:] {
		stride, outer := rows*len(starts), starts
		starts = make([]int, 0, len(outer)*length)
		for _, start := range outer {
			for k := range length {
				starts = append(starts, start+k*stride)
			}
		}
	}
	out := hugepage.Make[F](len(values))
	for first := 0; first < rows; first += tile {
		for column, start := range starts {
			for i, v := range values[start+first : start+min(rows, first+tile)] {
				out[(first+i)*len(starts)+column] = v
			}
		}
	}
	return out
}

// ReadLabels reads an .npy file that has a number or a string for each row.
func ReadLabels(ctx context.Context, source io.Reader, size int64, name string) (*dataset.Labels, error) {
	a, err := openArray(source, size, name)
	if err != nil {
		return nil, err
	}
	if a.rows != 1 && a.columns != 1 {
		return nil, a.fault(fmt.Errorf("the labels have the shape %v, but each row needs one label; for one-hot rows save .argmax(1)", a.shape))
	}
	if a.rows*a.columns == 0 {
		return nil, a.fault(dataset.ErrEmpty)
	}
	if a.isText() {
		return a.readWords(ctx)
	}
	if a.itemBytes == 8 && a.kind != 'f' {
		return a.readLongLabels(ctx)
	}
	values, err := readNumbers[float64](ctx, a, a.rows*a.columns)
	if err != nil {
		return nil, err
	}
	if row := firstNonFinite(values); row >= 0 {
		return nil, a.nonFinite(row, -1, values[row])
	}
	return dataset.Numbers(values), a.finish()
}

// readLongLabels reads integers of 64 bits, and keeps the digits of those that float64 rounds.
func (a *array) readLongLabels(ctx context.Context) (*dataset.Labels, error) {
	var spellings dataset.Spellings
	values := make([]float64, 0, min(a.rows*a.columns, a.available/a.itemBytes))
	err := a.each(ctx, a.rows*a.columns, func(raw []byte) {
		for at := 0; at < len(raw); at += a.itemBytes {
			bits := binary.LittleEndian.Uint64(raw[at:])
			value := float64(int64(bits))
			switch {
			case a.kind == 'u' && bits >= 1<<53:
				value = float64(bits)
				spellings.Add(value, strconv.FormatUint(bits, 10))
			case math.Abs(value) >= 1<<53:
				spellings.Add(value, strconv.FormatInt(int64(bits), 10))
			}
			values = append(values, value)
		}
	})
	if err != nil {
		return nil, err
	}
	return spellings.Labels(values), a.finish()
}

func (a *array) readWords(ctx context.Context) (*dataset.Labels, error) {
	texts, err := a.readTexts(ctx)
	if err != nil {
		return nil, err
	}
	var column label.Column
	add := column.AddVerbatim
	if table.IsQuantity(texts) {
		add = column.Add
	}
	for row, text := range texts {
		if err := add(table.Trim(text), row+1); err != nil {
			return nil, &dataset.PlaceError{File: a.name, Row: row + 1, Err: err}
		}
	}
	return label.Join([]*label.Column{&column}), a.finish()
}
