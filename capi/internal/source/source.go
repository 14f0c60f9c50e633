// Package source turns the rows of a request into a job.Source: a file, the columns of a data frame, or an array.
package source

import (
	"errors"
	"fmt"

	"gputrain/capi/internal/call"
	"gputrain/dataset/frame"
	"gputrain/internal/frontend/job"
)

// Request is how JSON refers to rows. It has a Path, a Matrix, or else Columns.
type Request struct {
	Name string // what errors and notices call rows in memory

	Path   string
	Matrix *call.Matrix

	Rows    int
	Columns []Column
	Unnamed bool

	Labels *Column // for a Matrix or Columns, if they are kept apart
}

// Column is how JSON refers to a frame.Column. Strings are bytes in Values, of which string i ends at Ends[i].
type Column struct {
	frame.Column
	Values, Ends, Codes call.Array
}

// Borrow returns the rows without copying them. Call release before the call's function returns: it waits
// for any reading that a cancelled job has left behind. Only the Datasets of a Matrix point into the request.
func (r *Request) Borrow(c *call.Call) (_ job.Source, release func(), _ error) {
	if r.Path != "" {
		return job.Path(r.Path), func() {}, nil
	}
	rows, err := r.inMemory(c)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	lent := &loan{Source: rows}
	return lent, lent.end, nil
}

func (r *Request) inMemory(c *call.Call) (_ job.Source, err error) {
	var labels *frame.Column
	if r.Labels != nil {
		if labels, err = r.Labels.borrow(c); err != nil {
			return nil, err
		}
	}
	if r.Matrix != nil {
		x, err := r.Matrix.Borrow(c)
		return &frame.Array{Name: r.Name, X: x, Labels: labels}, err
	}
	table := &frame.Table{Name: r.Name, Rows: r.Rows, Unnamed: r.Unnamed, Labels: labels}
	for j := range r.Columns {
		column, err := r.Columns[j].borrow(c)
		if err != nil {
			return nil, err
		}
		table.Columns = append(table.Columns, *column)
	}
	return table, nil
}

func (r *Column) borrow(c *call.Call) (_ *frame.Column, err error) {
	column := r.Column
	if column.Codes, err = call.Borrow[int32](c, r.Codes); err != nil {
		return nil, err
	}
	switch {
	case r.Ends != call.Array{}:
		column.Values, err = r.copyStrings(c)
	case r.Values.Type == "uint8":
		column.Values, err = call.Borrow[uint8](c, r.Values)
	case r.Values.Type == "int32":
		column.Values, err = call.Borrow[int32](c, r.Values)
	case r.Values.Type == "int64":
		column.Values, err = call.Borrow[int64](c, r.Values)
	case r.Values.Type == "float32":
		column.Values, err = call.Borrow[float32](c, r.Values)
	default:
		column.Values, err = call.Borrow[float64](c, r.Values)
	}
	return &column, err
}

func (r *Column) copyStrings(c *call.Call) ([]string, error) {
	bytes, bytesErr := call.Borrow[uint8](c, r.Values)
	ends, endsErr := call.Borrow[int64](c, r.Ends)
	if err := errors.Join(bytesErr, endsErr); err != nil {
		return nil, err
	}
	all, texts, start := string(bytes), make([]string, len(ends)), int64(0)
	for i, end := range ends {
		if end < start || end > int64(len(all)) {
			return nil, fmt.Errorf("string %d of the column %q ends out of place", i, r.Name)
		}
		texts[i], start = all[start:end], end
	}
	return texts, nil
}

// HasTextLabels reports whether the rows are in memory, and their labels are strings. The labels' column has
// the given place among all the columns of a schema, unless they are kept apart.
func (r *Request) HasTextLabels(place int) bool {
	if r.Labels != nil {
		return r.Labels.Kind == frame.String
	}
	for _, column := range r.Columns {
		if place == 0 {
			return column.Kind == frame.String
		}
		place -= max(1, column.Length)
	}
	return false
}
