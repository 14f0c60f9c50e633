package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"gputrain/dataset"
	"gputrain/option"
)

// This file has the rules for cells that are stored with a type, as in Parquet, an array or a data frame.

// How such cells of dates and times are written as text.
const (
	ClockLayout  = "15:04:05.999999999"
	MomentLayout = time.DateOnly + " " + ClockLayout
	ZonedLayout  = MomentLayout + "-07:00"
)

// ErrNested is the Err of a column of lists or records that cannot be features.
var ErrNested = option.Errorf("only lists of numbers, all of one length, can be features, and no other nested column: "+
	"make a column of each value, or give %v", option.Ignore)

// SampleRows returns how many rows make the sample of a table with so many cells in a row.
func SampleRows(width int) int {
	const (
		usualCells, mostCells = 1 << 15, 1 << 19
		usualRows, leastRows  = 200, 16
	)
	return min(max(usualRows, usualCells/width), max(leastRows, mostCells/width))
}

// NumberType is the type of a column that stores numbers.
func NumberType() Type { return Type{Role: dataset.Numeric, Binary: true} }

// DatesType is the type of a column that stores a Date or a TimeOfDay.
func DatesType(role dataset.Role) Type {
	return Type{Role: dataset.Categorical, Ignore: ReasonDates, Dates: role}
}

// AsIndex returns the type that a column has as the index of a pandas table.
func (t Type) AsIndex() Type {
	t.Index = true
	if t.Dates == "" {
		t.Ignore = "a saved row index"
	}
	return t
}

// Elements returns the columns that stand for one column of lists.
func (t Type) Elements(list string, length int) (names []string, types []Type) {
	for k := range length {
		t.List, t.Element = list, k
		names, types = append(names, fmt.Sprintf("%s[%d]", list, k)), append(types, t)
	}
	return names, types
}

// Integer gives text where float64 would lose digits, which an id needs, unless a rounded number will do.
func Integer(n int64, rounded bool) (float64, string) {
	if !rounded && (n >= 1<<53 || n <= -1<<53) {
		return 0, strconv.FormatInt(n, 10)
	}
	return float64(n), ""
}

// NoTime is NumPy's NaT, as a count of ticks.
const NoTime = math.MinInt64

// Seconds returns the length of a duration, or NaN for NoTime.
func Seconds(ticks, perSecond int64) float64 {
	if ticks == NoTime {
		return math.NaN()
	}
	return float64(ticks/perSecond) + float64(ticks%perSecond)/float64(perSecond)
}

// Moment returns the time that is so many ticks after the start of 1970, in UTC.
func Moment(ticks, perSecond int64) time.Time {
	return time.Unix(ticks/perSecond, ticks%perSecond*(1e9/perSecond)).UTC()
}

// ArrayNeedsLayout reports whether an array of so many columns is more than numeric features. It may hold
// the label too, as a model's training table did.
func ArrayNeedsLayout(options dataset.Options, columns int) bool {
	if options.NamesColumns() || options.Like == nil {
		return options.NamesColumns()
	}
	features := options.Like.Features()
	isEncoded := func(c *dataset.Column) bool { return c.Role != dataset.Numeric }
	return columns != len(features) || slices.ContainsFunc(features, isEncoded)
}

// ArraySchema returns the schema of an array that needs no layout.
func ArraySchema(columns int) *dataset.Schema {
	schema := &dataset.Schema{Columns: make([]dataset.Column, columns)}
	for j := range schema.Columns {
		schema.Columns[j] = dataset.Column{Name: dataset.PositionName(j), Role: dataset.Numeric}
	}
	return schema
}
