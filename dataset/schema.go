package dataset

import (
	"fmt"
	"strconv"
)

// Role is what a table's column is used for.
type Role string

// The roles of a column. All but Label, Weight and Ignored are features.
const (
	Numeric     Role = "numeric"
	Categorical Role = "categorical"
	Date        Role = "date"        // with or without a time; X holds the seconds since 1970, in UTC
	TimeOfDay   Role = "time of day" // X holds the seconds since midnight
	Text        Role = "text"        // free text; X holds places in the Texts of the Column
	Label       Role = "label"
	Weight      Role = "weight"
	Ignored     Role = "ignored"
)

// Column describes one column of a table.
type Column struct {
	Name       string   `json:"name"` // "column 3" where the table gives none
	Role       Role     `json:"role"`
	Categories []string `json:"categories,omitempty"` // sorted in a Transform, and in no particular order in a Dataset
	Texts      []string `json:"-"`                    // only in a Dataset, and in no particular order
	Reason     string   `json:"reason,omitempty"`     // why the column is ignored, or is the label

	// A model keeps the rest, so that later tables are read as its training table was.

	// Verbatim marks categories or labels that are kept as written: 1.10 is not 1.1, and NA may be one of
	// the Categories. A column of labels lists its Categories only if it is Verbatim.
	Verbatim  bool   `json:"verbatim,omitempty"`
	Decimal   string `json:"decimal,omitempty"`    // the mark that numbers were read with: point or comma
	Unit      string `json:"unit,omitempty"`       // seconds, if the file declared durations
	DateOrder string `json:"date_order,omitempty"` // dmy or mdy, if the dates needed one
}

// IsFeature reports whether the column is one of a Dataset's X.
func (c *Column) IsFeature() bool {
	return c.Role == Numeric || c.Role == Categorical || c.Role == Text || c.HoldsDates()
}

// HoldsDates reports whether the column is a feature of dates or of times of day.
func (c *Column) HoldsDates() bool { return c.Role == Date || c.Role == TimeOfDay }

// Schema is the layout of a table.
type Schema struct {
	Columns []Column `json:"columns"` // in the file's order
	Named   bool     `json:"named"`   // the names are the file's own
}

// Features returns the columns of X, in order.
func (s *Schema) Features() []*Column {
	features := make([]*Column, 0, len(s.Columns))
	for i := range s.Columns {
		if s.Columns[i].IsFeature() {
			features = append(features, &s.Columns[i])
		}
	}
	return features
}

// Having returns the first column that has a role, or nil.
func (s *Schema) Having(role Role) *Column {
	for i := range s.Columns {
		if s.Columns[i].Role == role {
			return &s.Columns[i]
		}
	}
	return nil
}

// PositionName names the column at a position, counted from 0, of a table without a header.
func PositionName(position int) string { return "column " + strconv.Itoa(position+1) }

// FindFeatures returns the position in columns of each of the schema's features. No column stands for
// two of them.
func (s *Schema) FindFeatures(columns []string) ([]int, error) {
	wanted := Names(s.Features())
	positions, taken := Find(columns, wanted...), make([]bool, len(columns))
	for j, position := range positions {
		if position < 0 || taken[position] {
			return nil, fmt.Errorf("the model needs the column %q, which is missing", wanted[j])
		}
		taken[position] = true
	}
	return positions, nil
}

// Names returns the names of columns.
func Names(columns []*Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}
