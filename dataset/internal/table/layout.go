// Package table decides what the columns of a table are for, and turns its cells into a Dataset. The
// packages for CSV, ARFF and Parquet supply the cells.
package table

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
	"gputrain/option"
)

// MaxColumns is the largest number of columns in a table.
const MaxColumns = 1_000_000

// ErrTooWide reports a table with more than MaxColumns.
var ErrTooWide = fmt.Errorf("the table has more than %d columns, which is the limit; LIBSVM text has none", MaxColumns)

// Head is the start of a table: all that its layout is decided from.
type Head struct {
	File, Format string
	Names        []string // one for each column; empty where it has none
	Named        bool
	Sample       [][]string // the first rows, trimmed
	Complete     bool       // the sample is the whole table
	Notices      []string

	Mark         Mark   // for numbers that prove none
	PlainNumbers bool   // the format allows no decimal comma
	Declared     []Type // nil, or one for each column
	LabelLast    bool   // by the format's convention
	CountsRows   bool   // places are rows, not lines
}

// Type is what a format says about a column.
type Type struct {
	Role   dataset.Role // Numeric, Categorical or Ignored; empty to tell from the sample
	Reason string       // for Ignored
	Err    error        // why the column cannot be read, unless it is left out
}

// Layout says how to read each column.
type Layout struct {
	head     *Head
	options  dataset.Options
	columns  []dataset.Column
	fields   []field
	features int
	id       int // the column of IDs, or −1
	label    int // the column of labels, or −1
	weighted bool
}

// field is what reading a cell needs to know about its column.
type field struct {
	use      use
	mark     Mark
	symbol   string // the currency or per cent sign that its numbers may have
	declared bool   // only ? and an empty cell are missing
	numbers  bool   // the labels are numbers
	feature  int
}

type use uint8

const (
	skipped use = iota
	numberUse
	categoryUse
	labelUse
	weightUse
)

// NewLayout decides the role of each column.
func NewLayout(head *Head, options dataset.Options) (*Layout, error) {
	l := &Layout{head: head, options: options, id: -1, label: -1}
	if err := l.plan(); err != nil {
		return nil, &dataset.PlaceError{File: head.File, Err: err}
	}
	head.Sample = nil
	return l, nil
}

// ParseMark returns the mark that Options.Decimal names.
func ParseMark(name string) (Mark, error) {
	switch name {
	case "", "auto":
		return UnknownMark, nil
	case "point", ".":
		return PointMark, nil
	case "comma", ",":
		return CommaMark, nil
	}
	return 0, option.Invalid(option.Decimal, "%v is point or comma, not %q", option.Decimal, name)
}

func (l *Layout) plan() error {
	given, err := ParseMark(l.options.Decimal)
	switch {
	case err != nil:
		return err
	case len(l.head.Sample) == 0:
		return dataset.ErrEmpty
	case len(l.head.Names) > MaxColumns:
		return ErrTooWide
	}
	l.nameColumns()
	profiles := make([]profile, len(l.columns))
	for j, mark := range marks(l.head, given) {
		profiles[j] = newProfile(l.head.Sample, j, mark)
	}
	if err := l.applyOptions(); err != nil {
		return err
	}
	if l.options.Like != nil {
		err = l.follow(l.options.Like)
	} else {
		err = l.infer(profiles)
	}
	if err != nil {
		return err
	}
	return l.setFields(profiles)
}

// nameColumns gives each column a name of its own.
func (l *Layout) nameColumns() {
	l.columns = make([]dataset.Column, len(l.head.Names))
	taken := make(map[string]bool, len(l.columns))
	for j, name := range l.head.Names {
		if name = strings.Join(strings.Fields(name), " "); name == "" {
			name = dataset.PositionName(j)
		}
		for taken[name] {
			name += " (" + dataset.PositionName(j) + ")"
		}
		l.columns[j].Name, taken[name] = name, true
	}
}

func (l *Layout) names() []string {
	names := make([]string, len(l.columns))
	for j := range names {
		names[j] = l.columns[j].Name
	}
	return names
}

// resolve returns the columns that an option gives by name or by number.
func (l *Layout) resolve(field option.Field, given ...string) ([]int, error) {
	given = slices.DeleteFunc(slices.Clone(given), func(name string) bool { return name == "" })
	positions := dataset.Find(l.names(), given...)
	for k, name := range given {
		if number, err := strconv.Atoi(name); positions[k] < 0 && err == nil && number >= 1 && number <= len(l.columns) {
			positions[k] = number - 1
		}
		if positions[k] < 0 {
			return nil, option.Invalid(field, "%v %s: there is no such column; give a number from 1 to %d or a name (%s)",
				field, lines.Quote(name), len(l.columns), l.list(l.having("", dataset.Label, dataset.Weight, dataset.Ignored, dataset.Categorical)))
		}
	}
	return positions, nil
}

// having returns the columns that have one of the roles. The empty role is that of undecided ones.
func (l *Layout) having(roles ...dataset.Role) (positions []int) {
	for j := range l.columns {
		if slices.Contains(roles, l.columns[j].Role) {
			positions = append(positions, j)
		}
	}
	return positions
}

func (l *Layout) list(positions []int) string {
	const most = 8
	var names []string
	for _, j := range positions[:min(len(positions), most)] {
		names = append(names, lines.Quote(l.columns[j].Name))
	}
	if len(positions) > most {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

func (l *Layout) applyOptions() error {
	o := &l.options
	if o.Label != "" && o.LabelFile != "" {
		return option.Invalid(option.Label, "give %v or %v, not both", option.Label, option.LabelFile)
	}
	for _, given := range []struct {
		field option.Field
		role  dataset.Role
		names []string
	}{
		{option.Label, dataset.Label, []string{o.Label}},
		{option.Weight, dataset.Weight, []string{o.Weight}},
		{option.Ignore, dataset.Ignored, o.Ignore},
		{option.Categorical, dataset.Categorical, o.Categorical},
	} {
		positions, err := l.resolve(given.field, given.names...)
		if err != nil {
			return err
		}
		for _, j := range positions {
			if role := l.columns[j].Role; role != "" && role != given.role {
				return option.Invalid(given.field, "%v: the column %s has been given another use (%s)",
					given.field, lines.Quote(l.columns[j].Name), role)
			}
			l.columns[j].Role = given.role
		}
	}
	positions, err := l.resolve(option.ID, o.ID)
	if len(positions) > 0 {
		l.id = positions[0]
	}
	return err
}

func (l *Layout) declared(j int) Type {
	if l.head.Declared == nil {
		return Type{}
	}
	return l.head.Declared[j]
}

func (l *Layout) setFields(profiles []profile) error {
	l.fields = make([]field, len(l.columns))
	for j := range l.columns {
		column, f := &l.columns[j], &l.fields[j]
		*f = field{mark: profiles[j].mark, declared: l.declared(j).Role == dataset.Categorical, feature: l.features}
		if p := &profiles[j]; len(p.words) > 0 && !f.declared && p.mostWordsMatch(decoratedNumber()) {
			f.symbol = symbolIn(p.words[0])
		}
		switch column.Role {
		case dataset.Numeric:
			f.use, l.features = numberUse, l.features+1
		case dataset.Categorical:
			f.use, l.features = categoryUse, l.features+1
		case dataset.Label:
			f.use, f.numbers, l.label = labelUse, len(profiles[j].words) < profiles[j].numbers, j
		case dataset.Weight:
			f.use, l.weighted = weightUse, true
		case dataset.Ignored:
			column.Name = strings.ToValidUTF8(column.Name, "?")
			continue
		}
		if err := errors.Join(l.declared(j).Err, lines.CheckText(column.Name)); err != nil {
			return fmt.Errorf("column %s: %w", lines.Quote(column.Name), err)
		}
	}
	if l.features == 0 {
		return fmt.Errorf("no column is left as a feature (%s)", strings.Join((&dataset.Schema{Columns: l.columns}).Describe(), "; "))
	}
	return nil
}

// Numeric reports whether a zero in a column can be left out of a row.
func (l *Layout) Numeric(column int) bool { return l.fields[column].use == numberUse && column != l.id }

// Skipped reports whether a column need not be read.
func (l *Layout) Skipped(column int) bool { return l.fields[column].use == skipped && column != l.id }

// Columns returns the number of columns.
func (l *Layout) Columns() int { return len(l.columns) }

// fault places an error in a line or row, and in a column if that is not negative.
func (l *Layout) fault(line, column int, err error) error {
	if column >= 0 && column < len(l.columns) && l.head.Named {
		err = fmt.Errorf("in %s, %w", lines.Quote(l.columns[column].Name), err)
	}
	if l.head.CountsRows {
		return &dataset.PlaceError{File: l.head.File, Row: line, Column: column + 1, Err: err}
	}
	return &dataset.PlaceError{File: l.head.File, Line: line, Column: column + 1, Err: err}
}
