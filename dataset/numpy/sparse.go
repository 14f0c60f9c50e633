package numpy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"gputrain/dataset"
	"gputrain/matrix"
)

func sparseParts() []string {
	return []string{"shape", "indptr", "indices", "data", "format", "_is_array"}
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
	var parts [4][]float64
	for k, name := range sparseParts()[:len(parts)] {
		if format.Text(0) != "csr" || z.entries[name] == nil {
			return nil, &dataset.PlaceError{File: z.name, Err: errors.New("a sparse matrix must be in CSR form: save it after .tocsr()")}
		}
		a, err := open(z, name, openArray)
		if err != nil {
			return nil, err
		}
		if parts[k], err = readNumbers[float64](ctx, a, a.rows*a.columns); err != nil {
			return nil, err
		}
		if err := a.finish(); err != nil {
			return nil, err
		}
	}
	x, err := sparseMatrix(parts[0], parts[1], parts[2], parts[3])
	if err != nil {
		return nil, &dataset.PlaceError{File: z.name, Err: err}
	}
	return &single{&dataset.Dataset{X: x, Format: "SciPy sparse"}}, nil
}

func sparseMatrix(shape, starts, columns, values []float64) (*matrix.Matrix, error) {
	if len(shape) != 2 || shape[0] != float64(len(starts)-1) || len(columns) != len(values) ||
		!slices.IsSorted(starts) || len(starts) == 0 || starts[0] != 0 || starts[len(starts)-1] != float64(len(values)) {
		return nil, errors.New("the parts of the sparse matrix do not fit together")
	}
	if len(starts) == 1 {
		return nil, dataset.ErrEmpty
	}
	c := matrix.CSR{Start: make([]int, len(starts)), Index: make([]int32, len(columns)), Values: values}
	for k, column := range columns {
		if c.Index[k] = int32(column); float64(c.Index[k]) != column {
			return nil, fmt.Errorf("the column %v is out of range", column)
		}
	}
	for i := range len(starts) - 1 {
		c.Start[i+1] = int(starts[i+1])
		if index, values := c.Row(i); !slices.IsSorted(index) { // SciPy leaves them so after many operations.
			sort.Sort(byColumn{index, values})
		}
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
