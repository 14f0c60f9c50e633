// Package matrix holds rows of numbers, dense or sparse, as every other package takes them.
package matrix

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"unsafe"

	"gorgonia.org/tensor"

	"gputrain/internal/buffer"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
)

// MaxSize is the largest number of rows, and of columns, that a Matrix may have.
const MaxSize = math.MaxInt32

// Float is an element type that the backends compute in.
type Float interface{ float32 | float64 }

// CSR holds sparse rows. Row i is Index[Start[i]:Start[i+1]] with the Values at the same places.
type CSR struct {
	Start  []int
	Index  []int32
	Values []float64
}

// Row returns the columns and values of row i.
func (c *CSR) Row(i int) ([]int32, []float64) {
	from, to := c.Start[i], c.Start[i+1]
	return c.Index[from:to], c.Values[from:to]
}

// Matrix is a read-only table of finite numbers, held as a dense tensor or as CSR. It shares the
// storage that it was made from, and is safe for concurrent use.
type Matrix struct {
	rows, columns int
	sparse        *CSR
	dense         *tensor.Dense
	singles       []float32 // the elements of a float32 tensor
	doubles       []float64 // the elements of a float64 tensor
	everyColumn   []int32   // 0, 1, 2, …: the columns of each dense row
}

// NewDense wraps a two-dimensional tensor of float32 or float64, one example a row.
func NewDense(t *tensor.Dense) (*Matrix, error) {
	if t == nil || t.Dims() != 2 {
		return nil, errors.New("a dense matrix needs a tensor with two dimensions")
	}
	if t.DataOrder().IsColMajor() {
		return nil, errors.New("a dense matrix needs a row-major tensor")
	}
	if t.IsMaterializable() {
		t = t.Materialize().(*tensor.Dense)
	}
	rows, columns := t.Shape()[0], t.Shape()[1]
	if rows > MaxSize || columns > MaxSize {
		return nil, fmt.Errorf("a matrix has at most %d rows and as many columns", MaxSize)
	}
	var m *Matrix
	var bad int
	switch t.Dtype() {
	case tensor.Float32:
		m = &Matrix{singles: t.Float32s()}
		bad = firstNonFinite(m.singles)
	case tensor.Float64:
		m = &Matrix{doubles: t.Float64s()}
		bad = firstNonFinite(m.doubles)
	default:
		return nil, fmt.Errorf("a dense matrix needs float32 or float64, not %v", t.Dtype())
	}
	if bad >= 0 {
		return nil, nonFiniteError(bad/columns, bad%columns)
	}
	m.rows, m.columns, m.dense, m.everyColumn = rows, columns, t, buffer.Sequence(columns)
	return m, nil
}

// FromValues wraps row-major values as a dense matrix.
func FromValues[T Float](rows, columns int, values []T) (*Matrix, error) {
	if rows < 0 || columns < 0 || len(values) != rows*columns {
		return nil, fmt.Errorf("%d values do not make %d rows of %d columns", len(values), rows, columns)
	}
	if len(values) == 0 { // A tensor cannot be empty.
		return NewSparse(columns, CSR{Start: make([]int, rows+1)})
	}
	return NewDense(tensor.New(tensor.WithShape(rows, columns), tensor.WithBacking(values)))
}

// NewSparse wraps sparse rows. The columns of each row must rise strictly.
func NewSparse(columns int, c CSR) (*Matrix, error) {
	rows := len(c.Start) - 1
	if rows < 0 || c.Start[0] != 0 || c.Start[rows] != len(c.Index) || len(c.Index) != len(c.Values) {
		return nil, errors.New("sparse rows: Start must run from 0 to the length of both Index and Values")
	}
	if rows > MaxSize || columns < 0 || columns > MaxSize {
		return nil, fmt.Errorf("a matrix has at most %d rows and as many columns", MaxSize)
	}
	for i := range rows {
		if c.Start[i] > c.Start[i+1] || c.Start[i+1] > len(c.Index) {
			return nil, fmt.Errorf("sparse rows: Start is out of order at row %d", i)
		}
		index, values := c.Row(i)
		previous := int32(-1)
		for _, column := range index {
			if column <= previous || int(column) >= columns {
				return nil, fmt.Errorf("row %d: column %d is out of order or not below %d", i, column, columns)
			}
			previous = column
		}
		if bad := firstNonFinite(values); bad >= 0 {
			return nil, nonFiniteError(i, int(index[bad]))
		}
	}
	return &Matrix{rows: rows, columns: columns, sparse: &c}, nil
}

func firstNonFinite[T Float](values []T) int {
	for i, v := range values {
		if !finite(v) {
			return i
		}
	}
	return -1
}

// finite is faster than math.IsNaN and math.IsInf together: only those values times 0 are not 0.
func finite[T Float](v T) bool { return v*0 == 0 }

func nonFiniteError(row, column int) error {
	return fmt.Errorf("row %d, column %d (both from 0) is not a finite number", row, column)
}

// Rows returns the number of rows.
func (m *Matrix) Rows() int { return m.rows }

// Columns returns the number of columns. A sparse matrix spends no memory on unused ones.
func (m *Matrix) Columns() int { return m.columns }

// Dense returns the tensor of a dense matrix, and nil for a sparse one.
func (m *Matrix) Dense() *tensor.Dense { return m.dense }

// Singles returns the row-major values of a dense float32 matrix, and nil for any other.
func (m *Matrix) Singles() []float32 { return m.singles }

// Doubles returns the row-major values of a dense float64 matrix, and nil for any other.
func (m *Matrix) Doubles() []float64 { return m.doubles }

// Sparse returns the rows of a sparse matrix, and nil for a dense one.
func (m *Matrix) Sparse() *CSR { return m.sparse }

// Stored returns how many values the matrix holds.
func (m *Matrix) Stored() int {
	if m.sparse != nil {
		return len(m.sparse.Values)
	}
	return m.rows * m.columns
}

// Row returns the stored entries of row i, by rising column; values may be zero. The results are
// read-only. Values that need widening go into *scratch, which grows as needed.
func (m *Matrix) Row(i int, scratch *[]float64) (columns []int32, values []float64) {
	switch {
	case m.sparse != nil:
		return m.sparse.Row(i)
	case m.doubles != nil:
		return m.everyColumn, m.doubles[i*m.columns:][:m.columns]
	}
	narrow := m.singles[i*m.columns:][:m.columns]
	*scratch = buffer.Resize(*scratch, len(narrow))
	values = (*scratch)[:len(narrow)]
	for j, v := range narrow {
		values[j] = float64(v)
	}
	return m.everyColumn, values
}

// At returns one value. A column past the last holds zeros.
func (m *Matrix) At(row, column int) float64 {
	switch {
	case column >= m.columns:
		return 0
	case m.singles != nil:
		return float64(m.singles[row*m.columns+column])
	case m.doubles != nil:
		return m.doubles[row*m.columns+column]
	}
	columns, values := m.sparse.Row(row)
	if k, found := slices.BinarySearch(columns, int32(column)); found {
		return values[k]
	}
	return 0
}

// EqualRows reports whether two rows store the same entries.
func (m *Matrix) EqualRows(a, b int) bool {
	switch n := m.columns; {
	case m.singles != nil:
		return slices.Equal(m.singles[a*n:][:n], m.singles[b*n:][:n])
	case m.doubles != nil:
		return slices.Equal(m.doubles[a*n:][:n], m.doubles[b*n:][:n])
	}
	columnsA, valuesA := m.sparse.Row(a)
	columnsB, valuesB := m.sparse.Row(b)
	return slices.Equal(columnsA, columnsB) && slices.Equal(valuesA, valuesB)
}

// HashRow returns a hash of the entries that a row stores.
func (m *Matrix) HashRow(seed maphash.Seed, row int) uint64 {
	switch n := m.columns; {
	case m.singles != nil:
		return hashValues(seed, m.singles[row*n:][:n])
	case m.doubles != nil:
		return hashValues(seed, m.doubles[row*n:][:n])
	}
	columns, values := m.sparse.Row(row)
	return hashValues(seed, columns) + hashValues(seed, values)
}

func hashValues[T Float | int32](seed maphash.Seed, values []T) uint64 {
	bytes := (*byte)(unsafe.Pointer(unsafe.SliceData(values)))
	return maphash.Bytes(seed, unsafe.Slice(bytes, len(values)*int(unsafe.Sizeof(T(0)))))
}

// Take returns a copy of the given rows, in that order and in the same storage form.
func (m *Matrix) Take(rows []int32) *Matrix { return TakeInParallel(parallel.NewPool(1), m, rows) }

// TakeInParallel is m.Take(rows) on the threads of a pool.
func TakeInParallel(pool *parallel.Pool, m *Matrix, rows []int32) *Matrix {
	const valuesPerTask = 1 << 19 // Threads that fill the same huge page wait for each other.
	grain := 1 + valuesPerTask/(1+m.Stored()/max(1, m.rows))
	taken := &Matrix{rows: len(rows), columns: m.columns, everyColumn: m.everyColumn}
	switch {
	case m.sparse != nil || len(rows) == 0:
		taken.sparse = takeSparse(pool, grain, m.sparse, rows)
	case m.doubles != nil:
		taken.doubles, taken.dense = takeDense(pool, grain, m.doubles, m.columns, rows)
	default:
		taken.singles, taken.dense = takeDense(pool, grain, m.singles, m.columns, rows)
	}
	return taken
}

func takeDense[T Float](pool *parallel.Pool, grain int, values []T, columns int, rows []int32) ([]T, *tensor.Dense) {
	taken := hugepage.Make[T](len(rows) * columns)
	pool.Do(len(rows), grain, func(from, to int) {
		for i := from; i < to; i++ {
			copy(taken[i*columns:], values[int(rows[i])*columns:][:columns])
		}
	})
	return taken, tensor.New(tensor.WithShape(len(rows), columns), tensor.WithBacking(taken))
}

func takeSparse(pool *parallel.Pool, grain int, c *CSR, rows []int32) *CSR {
	start := make([]int, len(rows)+1)
	for i, row := range rows {
		start[i+1] = start[i] + c.Start[row+1] - c.Start[row]
	}
	taken := &CSR{start, hugepage.Make[int32](start[len(rows)]), hugepage.Make[float64](start[len(rows)])}
	pool.Do(len(rows), grain, func(from, to int) {
		for i := from; i < to; i++ {
			index, values := c.Row(int(rows[i]))
			copy(taken.Index[start[i]:], index)
			copy(taken.Values[start[i]:], values)
		}
	})
	return taken
}
