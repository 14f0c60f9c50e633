// Package dataset holds examples as they were read, and turns them into the matrix that a model
// works on.
//
// A [Dataset] keeps features, labels and a table's layout. A [Transform] is fitted on training rows,
// and then encodes, fills and scales any Dataset in the same way. The file formats are in
// sub-packages, so that a program links only those that it uses; package formats has them all.
package dataset

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gorgonia.org/tensor"

	"gputrain/matrix"
)

// Dataset is a set of examples, one a row. Its parts are read-only once it is in use.
type Dataset struct {
	// X holds the features before any Transform. A categorical column holds places in the
	// Categories of its Column, and one of text places in its Texts. A missing cell holds 0.
	X       *matrix.Matrix
	Labels  *Labels        // nil if the rows are unlabelled
	Weights []float64      // nil, or one for each row
	IDs     []IDColumn     // the columns of Options.ID
	Groups  []string       // nil, or one for each row; the rows of a group share a fold
	Times   []float64      // nil, or one for each row; a fold then trains on earlier rows alone
	Schema  *Schema        // nil if features are known by number alone
	Missing *matrix.Matrix // nil, or a sparse matrix with an entry for each missing cell of X
	Format  string         // the name of the file format, if the rows came from a file
	Notices []string       // what a user should know about the reading
}

// IDColumn is a column of a table as it was written.
type IDColumn struct {
	Name  string   // empty if the table gives none
	Cells []string // one for each row
}

// New returns a Dataset that shares x and labels. The labels may be nil.
func New(x *matrix.Matrix, labels *Labels) (*Dataset, error) {
	d := &Dataset{X: x, Labels: labels}
	if err := d.Validate(); err != nil {
		return nil, err
	}
	return d, nil
}

// FromTensor returns a Dataset that shares a two-dimensional tensor of float32 or float64.
func FromTensor(t *tensor.Dense, labels *Labels) (*Dataset, error) {
	x, err := matrix.NewDense(t)
	if err != nil {
		return nil, err
	}
	return New(x, labels)
}

// FromRows returns a Dataset with a copy of rows, which must all have one length.
func FromRows(rows [][]float64, labels *Labels) (*Dataset, error) {
	if len(rows) == 0 {
		return nil, ErrEmpty
	}
	columns := len(rows[0])
	values := make([]float64, 0, len(rows)*columns)
	for i, row := range rows {
		if len(row) != columns {
			return nil, fmt.Errorf("row %d has %d values, but row 0 has %d", i, len(row), columns)
		}
		values = append(values, row...)
	}
	x, err := matrix.FromValues(len(rows), columns, values)
	if err != nil {
		return nil, err
	}
	return New(x, labels)
}

// Rows returns the number of examples.
func (d *Dataset) Rows() int { return d.X.Rows() }

// Features returns the number of features as a user counts them: LIBSVM text that numbers them from
// 1 has an empty column 0, which is left out.
func (d *Dataset) Features() int {
	if d.Format != FormatLIBSVM || d.X.Columns() == 0 || usesColumnZero(d.X) {
		return d.X.Columns()
	}
	return d.X.Columns() - 1
}

func usesColumnZero(m *matrix.Matrix) bool {
	if c := m.Sparse(); c != nil {
		return slices.ContainsFunc(c.Start, func(start int) bool { return start < len(c.Index) && c.Index[start] == 0 })
	}
	for row := range m.Rows() {
		if m.At(row, 0) != 0 {
			return true
		}
	}
	return false
}

// Validate checks that the parts of d agree, and that labels and weights are usable.
func (d *Dataset) Validate() error {
	if d == nil || d.X == nil {
		return errors.New("the data set has no features")
	}
	rows := d.Rows()
	switch {
	case d.Labels != nil && d.Labels.Len() != rows:
		return fmt.Errorf("there are %d rows but %d labels", rows, d.Labels.Len())
	case d.Weights != nil && len(d.Weights) != rows:
		return fmt.Errorf("there are %d rows but %d weights", rows, len(d.Weights))
	case slices.ContainsFunc(d.IDs, func(c IDColumn) bool { return len(c.Cells) != rows }):
		return fmt.Errorf("there are %d rows but another number of ids", rows)
	case d.Groups != nil && len(d.Groups) != rows:
		return fmt.Errorf("there are %d rows but %d groups", rows, len(d.Groups))
	case d.Times != nil && (len(d.Times) != rows || slices.ContainsFunc(d.Times, math.IsNaN)):
		return fmt.Errorf("each of the %d rows needs a time that is a number", rows)
	case d.Schema != nil && len(d.Schema.Features()) != d.X.Columns():
		return fmt.Errorf("there are %d columns but the schema has %d features", d.X.Columns(), len(d.Schema.Features()))
	case d.Missing != nil && (d.Schema == nil || d.Missing.Sparse() == nil ||
		d.Missing.Rows() != rows || d.Missing.Columns() != d.X.Columns()):
		return errors.New("missing cells need a schema, and a sparse matrix of the same shape as the features")
	}
	for i, weight := range d.Weights {
		if !finite(weight) || weight < 0 {
			return fmt.Errorf("row %d (from 0) has weight %v, but a weight must be finite and not negative", i, weight)
		}
	}
	if d.Labels != nil {
		return d.Labels.validate()
	}
	return nil
}

// Take returns a copy of the given rows, in that order.
func (d *Dataset) Take(rows []int32) *Dataset {
	taken := *d
	taken.X, taken.Weights, taken.IDs = d.X.Take(rows), take(d.Weights, rows), nil
	taken.Groups, taken.Times = take(d.Groups, rows), take(d.Times, rows)
	for _, column := range d.IDs {
		taken.IDs = append(taken.IDs, IDColumn{column.Name, take(column.Cells, rows)})
	}
	if d.Labels != nil {
		taken.Labels = d.Labels.Take(rows)
	}
	if d.Missing != nil {
		taken.Missing = d.Missing.Take(rows)
	}
	return &taken
}

func take[T any](all []T, rows []int32) []T {
	if all == nil {
		return nil
	}
	taken := make([]T, len(rows))
	for i, row := range rows {
		taken[i] = all[row]
	}
	return taken
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
