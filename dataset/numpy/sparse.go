package numpy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/matrix"
)

func sparseParts() []string {
	return []string{"shape", "indptr", "indices", "row", "col", "coords", "offsets", "data", "format", "_is_array"}
}

func (z *archive) isSparse() bool { return z.entries["format"] != nil && z.entries["shape"] != nil }

// single is the stream of a Dataset that is already in memory.
type single struct{ rows *dataset.Dataset }

func (s *single) Close() error { return nil }

func (s *single) Next(context.Context) (*dataset.Dataset, error) {
	rows := s.rows
	if s.rows = nil; rows == nil {
		return nil, io.EOF
	}
	return rows, nil
}

// readSparse reads what scipy.sparse.save_npz writes.
func (z *archive) readSparse(ctx context.Context) (dataset.Stream, error) {
	format, err := z.readLabels(ctx, "format")
	if err != nil {
		return nil, err
	}
	form := format.Text(0)
	names := []string{"shape", "data", "indptr", "indices"}
	switch {
	case form == "coo" && z.entries["coords"] != nil:
		names = []string{"shape", "data", "coords"}
	case form == "coo":
		names = []string{"shape", "data", "row", "col"}
	case form != "csr" && form != "csc":
		return nil, z.fault(fmt.Errorf("a sparse matrix in the form %s is not supported: save it after .tocsr()", lines.Quote(form)))
	}
	parts := map[string][]float64{}
	for _, name := range names {
		if parts[name], err = z.readPart(ctx, name); err != nil {
			return nil, err
		}
	}
	x, err := sparseMatrix(form, parts)
	if err != nil {
		return nil, z.fault(err)
	}
	return &single{&dataset.Dataset{X: x, Format: "SciPy sparse"}}, nil
}

var errParts = errors.New("the parts of the sparse matrix do not fit together")

func (z *archive) readPart(ctx context.Context, name string) ([]float64, error) {
	if z.entries[name] == nil {
		return nil, z.fault(errParts)
	}
	a, err := open(z, name, openArray)
	if err != nil {
		return nil, err
	}
	values, err := readNumbers[float64](ctx, a, a.rows*a.columns)
	if err != nil {
		return nil, err
	}
	return values, a.finish()
}

func sparseMatrix(form string, parts map[string][]float64) (*matrix.Matrix, error) {
	shape, values := parts["shape"], parts["data"]
	if len(shape) != 2 || !areIndices(shape, matrix.MaxSize+1) {
		return nil, errors.New("the sparse matrix does not have two dimensions within the limits")
	}
	rows, columns := parts["row"], parts["col"]
	if coordinates := parts["coords"]; len(coordinates) == 2*len(values) {
		rows, columns = coordinates[:len(values)], coordinates[len(values):]
	}
	switch starts := parts["indptr"]; {
	case shape[0] == 0:
		return nil, dataset.ErrEmpty
	case form == "csr":
		return fromStarts(shape, starts, parts["indices"], values)
	case form == "csc" && areStarts(starts, shape[1], len(values)):
		rows, columns = parts["indices"], make([]float64, len(values))
		for column := range len(starts) - 1 {
			for k := int(starts[column]); k < int(starts[column+1]); k++ {
				columns[k] = float64(column)
			}
		}
	}
	return fromEntries(shape, rows, columns, values)
}

// areIndices reports whether all numbers are integers from 0 up to, but not including, the limit.
func areIndices(numbers []float64, limit float64) bool {
	return !slices.ContainsFunc(numbers, func(n float64) bool { return n < 0 || n >= limit || n != math.Trunc(n) })
}

// areStarts reports whether starts cuts so many entries into so many runs.
func areStarts(starts []float64, runs float64, entries int) bool {
	return float64(len(starts)-1) == runs && areIndices(starts, float64(entries+1)) && slices.IsSorted(starts) &&
		starts[0] == 0 && int(starts[len(starts)-1]) == entries
}

// In CSC and COO form an empty row takes no room, so their number is limited. Memory then follows
// the file, and not the shape that it claims.
const maxEmptyRows = 1 << 24

// fromEntries makes a matrix of entries in any order.
func fromEntries(shape, rows, columns, values []float64) (*matrix.Matrix, error) {
	if len(rows) != len(values) || len(columns) != len(values) || !areIndices(rows, shape[0]) {
		return nil, errParts
	}
	if int(shape[0]) > len(values)+maxEmptyRows {
		return nil, fmt.Errorf("more than %d rows are empty, which is the limit: save the matrix after .tocsr()", maxEmptyRows)
	}
	starts := make([]float64, int(shape[0])+1)
	for _, row := range rows {
		starts[int(row)+1]++
	}
	for i := range len(starts) - 1 {
		starts[i+1] += starts[i]
	}
	next := slices.Clone(starts)
	rowColumns, rowValues := make([]float64, len(values)), make([]float64, len(values))
	for k, row := range rows {
		place := int(next[int(row)])
		rowColumns[place], rowValues[place] = columns[k], values[k]
		next[int(row)]++
	}
	return fromStarts(shape, starts, rowColumns, rowValues)
}

// fromStarts makes a matrix of entries that are in the order of their rows. As in SciPy, those of a row
// may be in any order, and several in one place add up.
func fromStarts(shape, starts, columns, values []float64) (*matrix.Matrix, error) {
	if !areStarts(starts, shape[0], len(values)) || len(columns) != len(values) || !areIndices(columns, shape[1]) {
		return nil, errParts
	}
	index := make([]int32, len(columns))
	for k, column := range columns {
		index[k] = int32(column)
	}
	c := matrix.CSR{Start: make([]int, len(starts)), Index: index[:0], Values: values[:0]}
	for i := range len(starts) - 1 {
		from, to := int(starts[i]), int(starts[i+1])
		if !slices.IsSorted(index[from:to]) {
			sort.Sort(byColumn{index[from:to], values[from:to]})
		}
		for k := from; k < to; k++ {
			if last := len(c.Index) - 1; k > from && c.Index[last] == index[k] {
				c.Values[last] += values[k]
			} else {
				c.Index, c.Values = append(c.Index, index[k]), append(c.Values, values[k])
			}
		}
		c.Start[i+1] = len(c.Index)
	}
	return matrix.NewSparse(int(shape[1]), c)
}

type byColumn struct {
	columns []int32
	values  []float64
}

func (b byColumn) Len() int           { return len(b.columns) }
func (b byColumn) Less(i, j int) bool { return b.columns[i] < b.columns[j] }
func (b byColumn) Swap(i, j int) {
	b.columns[i], b.columns[j], b.values[i], b.values[j] = b.columns[j], b.columns[i], b.values[j], b.values[i]
}
