// Package frame reads rows that are in memory: the columns of a data frame, or an array. A Table is read as
// the Parquet file of the same columns is, and an Array as its NumPy file is.
package frame

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/dataset/internal/table"
)

const (
	tableFormat = "data frame"
	cellBytes   = 8 // what a cell counts towards the size of a chunk
)

// Table is columns of one length. It is only read, and no Dataset points into it, but for its strings.
type Table struct {
	Name    string // what errors and notices call it
	Rows    int
	Columns []Column
	Unnamed bool    // the columns are known by position alone
	Labels  *Column // labels that are kept apart; nil if they are among the columns, or there are none

	isArray bool // the first column's lists are the rows of an array
}

// Bytes returns about how large the table is.
func (t *Table) Bytes() int64 { return int64(t.Rows) * int64(width(t.Columns)) * cellBytes }

func width(columns []Column) (cells int) {
	for j := range columns {
		cells += columns[j].width()
	}
	return cells
}

// Open reads the table a chunk at a time.
func (t *Table) Open(_ context.Context, options dataset.Options) (dataset.Stream, error) {
	columns := t.Columns
	if t.Labels != nil {
		labels := t.labelColumn(options)
		columns, options.Label = append(slices.Clip(columns), labels), labels.Name
	}
	head, err := t.head(columns)
	if err != nil {
		return nil, &dataset.PlaceError{File: t.Name, Err: err}
	}
	if err := t.checkLeak(options); err != nil {
		return nil, err
	}
	return table.NewStream(func() (*table.Head, func(*table.Layout) table.Source, error) {
		return head, func(layout *table.Layout) table.Source {
			return newReader(columns, t.Rows, layout, options.Chunk()/cellBytes).next
		}, nil
	}, options)
}

// labelColumn returns the Labels under a name that no other column has.
func (t *Table) labelColumn(options dataset.Options) Column {
	labels := *t.Labels
	var names []string
	for j := range t.Columns {
		names = append(names, tidy(t.Columns[j].Name))
	}
	labels.Name = tidy(labels.Name)
	if options.Like != nil { // Under their name in training, they are read as they were then.
		for _, trained := range options.Like.Columns {
			if trained.Role == dataset.Label {
				labels.Name = trained.Name
			}
		}
	}
	if labels.Name == "" {
		labels.Name = "label"
	}
	for dataset.Find(names, labels.Name)[0] >= 0 {
		labels.Name += "'"
	}
	return labels
}

// tidy returns a column's name as a layout has it.
func tidy(name string) string { return strings.Join(strings.Fields(name), " ") }

// head checks the columns, and returns their types and first rows.
func (t *Table) head(columns []Column) (*table.Head, error) {
	cells := width(columns)
	switch {
	case t.Rows <= 0 || len(t.Columns) == 0:
		return nil, dataset.ErrEmpty
	case cells > table.MaxColumns:
		return nil, table.ErrTooWide
	}
	head := &table.Head{File: t.Name, Format: tableFormat, Named: !t.Unnamed, CountsRows: true}
	rows := min(t.Rows, table.SampleRows(cells))
	if t.isArray { // One row is sample enough: all columns are numbers, and none is guessed to be an id.
		head.Format, rows = DenseFormat, 1
	}
	head.Complete = rows == t.Rows && !t.isArray
	for range rows {
		head.Sample = append(head.Sample, make([]string, cells))
	}
	for j := range columns {
		c := &columns[j]
		if err := c.check(t.Rows); err != nil {
			return nil, fmt.Errorf("in %s, %w", lines.Quote(c.Name), err)
		}
		c.writeSample(head.Sample, len(head.Names))
		names, types := []string{c.Name}, []table.Type{c.declare()}
		if t.isArray && j == 0 {
			names, types = make([]string, c.Length), slices.Repeat(types, c.Length)
		} else if c.Length > 0 {
			names, types = types[0].Elements(c.Name, c.Length)
		}
		head.Names, head.Declared = append(head.Names, names...), append(head.Declared, types...)
	}
	return head, nil
}

// writeSample writes the column's first cells as text, from a position in each row on.
func (c *Column) writeSample(sample [][]string, position int) {
	read, _ := c.cells(false)
	for row, cells := range sample {
		place := c.place(row)
		for k := 0; place >= 0 && k < c.width(); k++ {
			number, text := read(place + k)
			if text == "" {
				text = table.Format(number)
			}
			cells[position+k] = text
		}
	}
}
