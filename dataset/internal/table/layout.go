// Package table decides what the columns of a table are for, and turns its cells into a Dataset. The
// packages for CSV, ARFF, Parquet and data frames supply the cells.
package table

import (
	"cmp"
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

	Mark       Mark   // for numbers that prove none
	Declared   []Type // nil, or one for each column
	LabelLast  bool   // by the format's convention
	Unordered  bool   // the columns are not in the order that their author gave them
	CountsRows bool   // places are rows, not lines
	Semicolons bool   // separate the fields, as is usual where the decimal mark is a comma
	BareNA     bool   // words are in quotes and NA is not, as R writes a missing cell
}

// Type is what a format says about a column.
type Type struct {
	Role    dataset.Role // Numeric or Categorical; empty to tell from the cells
	Text    bool         // the cells are strings, which may yet hold quantities
	Binary  bool         // the cells are stored as numbers, so that no decimal mark applies
	Index   bool         // it is the index of a pandas table
	Unit    string       // see dataset.Column
	Ignore  string       // why the column is no feature, unless the user says that it is
	Err     error        // why the column cannot be read, unless it is left out
	List    string       // the name of the file's column, if this is one element of its lists
	Element int          // which element, from 0

	Dates      dataset.Role // Date or TimeOfDay, if the cells are such
	DateLayout string       // how those are written, as package time has it; may be empty
}

// Layout says how to read each column.
type Layout struct {
	head     *Head
	options  dataset.Options
	survey   *survey // what all the rows have shown; nil until they have been read
	columns  []dataset.Column
	profiles []profile
	trained  []*dataset.Column // by column: the one of Options.Like that it stands for, or nil
	kept     []int             // the columns of Options.Features
	fields   []field
	features int
	label    int // the column of labels, or −1
	weighted bool
	extraColumns

	layoutNotices []string
	needsOrder    bool // a column's role depends on whether all the rows are sorted by their labels
}

// newLayout decides the role of each column. The survey may be nil.
func newLayout(head *Head, options dataset.Options, survey *survey) (*Layout, error) {
	l := &Layout{head: head, options: options, survey: survey, label: -1}
	if err := l.plan(); err != nil {
		return nil, l.fault(0, -1, err)
	}
	return l, nil
}

func (l *Layout) plan() error {
	given, err := parseMark(l.options.Decimal)
	switch {
	case err != nil:
		return err
	case len(l.head.Sample) == 0:
		return dataset.ErrEmpty
	case len(l.head.Names) > MaxColumns:
		return ErrTooWide
	}
	l.options.DateOrder, err = parseDateOrder(l.options.DateOrder)
	if err != nil {
		return err
	}
	l.nameColumns()
	l.fields = make([]field, len(l.columns))
	l.trained = make([]*dataset.Column, len(l.columns))
	if err := l.applyOptions(); err != nil {
		return err
	}
	if l.options.Like != nil {
		if err := l.follow(l.options.Like); err != nil {
			return err
		}
	}
	l.profiles = make([]profile, len(l.columns))
	var cells []string
	for j, mark := range l.marks(given) {
		cells = l.head.column(j, cells[:0])
		if l.declared(j).Role == dataset.Categorical {
			l.profiles[j] = categoriesProfile(cells)
		} else {
			l.profiles[j] = newProfile(cells, mark)
		}
	}
	if l.options.Like == nil {
		if err := l.infer(); err != nil {
			return err
		}
		if err := l.checkPoints(); err != nil {
			return err
		}
	}
	return l.setFields()
}

// place returns the word for where a row is.
func (h *Head) place() string {
	if h.CountsRows {
		return "row"
	}
	return "line"
}

// column appends the sample's cells of a column.
func (h *Head) column(j int, cells []string) []string {
	for _, row := range h.Sample {
		cells = append(cells, row[j])
	}
	return cells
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

// resolve returns the columns that an option gives by name or by number. A list is one column of the
// file, and stands for all of its elements.
func (l *Layout) resolve(field option.Field, given ...string) (positions []int, _ error) {
	given = slices.DeleteFunc(slices.Clone(given), func(name string) bool { return name == "" })
	if len(given) == 0 {
		return nil, nil
	}
	var names []string // of the file's columns
	var starts []int   // where each of those starts
	for j := range l.columns {
		if declared := l.declared(j); declared.Element == 0 {
			names, starts = append(names, cmp.Or(declared.List, l.columns[j].Name)), append(starts, j)
		}
	}
	starts = append(starts, len(l.columns))
	for k, found := range dataset.Find(names, given...) {
		number, err := strconv.Atoi(given[k])
		if found < 0 && err == nil && number >= 1 && number <= len(names) {
			found = number - 1
		}
		if found < 0 {
			return nil, option.Invalid(field, "%v %s: there is no such column; give a number from 1 to %d or a name (%s)",
				field, lines.Quote(given[k]), len(names), list(names))
		}
		several := field == option.Ignore || field == option.Features || field == option.Categorical
		if !several && starts[found+1] > starts[found]+1 {
			return nil, option.Invalid(field, "%v %s: the column holds a list in each row, not one value", field, lines.Quote(given[k]))
		}
		for j := starts[found]; j < starts[found+1]; j++ {
			positions = append(positions, j)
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

func list(all []string) string {
	const most = 8
	var names []string
	for _, name := range all[:min(len(all), most)] {
		names = append(names, lines.Quote(name))
	}
	if len(all) > most {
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
		{option.Features, "", o.Features},
		{option.Categorical, dataset.Categorical, o.Categorical},
		{option.TextColumns, dataset.Text, o.Text},
	} {
		positions, err := l.resolve(given.field, given.names...)
		if err != nil {
			return err
		}
		for _, j := range positions {
			role := l.columns[j].Role
			if role == dataset.Label && given.role == dataset.Categorical {
				l.columns[j].Verbatim = true
				continue
			}
			if role != "" && role != given.role {
				return option.Invalid(given.field, "%v: the column %s has been given another use (%s)",
					given.field, lines.Quote(l.columns[j].Name), role)
			}
			l.columns[j].Role = given.role
		}
		if given.field == option.Features {
			l.kept = positions
		}
	}
	return l.resolveExtras()
}

func (l *Layout) declared(j int) Type {
	if l.head.Declared == nil {
		return Type{}
	}
	return l.head.Declared[j]
}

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
