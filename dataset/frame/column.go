package frame

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"gputrain/dataset"
	"gputrain/dataset/internal/table"
)

// Kind is the type of a column's cells.
type Kind string

// The kinds, and the Values that each takes.
const (
	Number         Kind = "number"          // floats, integers, or strings of decimal digits
	Boolean        Kind = "boolean"         // []uint8
	String         Kind = "string"          // []string
	Untyped        Kind = "untyped"         // []string, read as the cells of a CSV file are
	Date           Kind = "date"            // []int64: ticks since 1970
	Timestamp      Kind = "timestamp"       // the same, in no time zone
	ZonedTimestamp Kind = "zoned timestamp" // the same, in UTC
	TimeOfDay      Kind = "time of day"     // []int64: ticks since midnight
	Duration       Kind = "duration"        // []int64: ticks
	Empty          Kind = "empty"           // none: every cell is missing
	Nested         Kind = "nested"          // none: the column is refused unless it is left out
)

// Column is one column of a Table. NaN, an empty string and the least int64 of ticks are missing cells.
type Column struct {
	Name string
	Kind Kind
	// Values is a slice of float64, float32, int64, int32, uint8 or string. It has a value for each row,
	// unless there are Codes.
	Values any
	// Codes, unless nil, gives each row's place in Values, or −1 for a missing cell.
	Codes []int32

	PerSecond   int64 // how many ticks make a second
	Length      int   // unless 0, each cell is a list of so many numbers, which lie together in Values
	Categorical bool  // the values are categories, exactly as they are written
	Index       bool  // it is the index of a pandas table
}

// width returns the number of the table's columns that this one stands for.
func (c *Column) width() int { return max(1, c.Length) }

// declare returns what the column says about itself.
func (c *Column) declare() (declared table.Type) {
	switch c.Kind {
	case Number, Boolean:
		declared = table.NumberType()
	case Duration:
		declared = table.NumberType()
		declared.Unit = "seconds"
	case String:
		declared.Text = true
	case Date, Timestamp, ZonedTimestamp:
		declared = table.DatesType(dataset.Date)
	case TimeOfDay:
		declared = table.DatesType(dataset.TimeOfDay)
	case Empty:
		declared = table.NumberType()
		declared.Ignore = table.ReasonEmpty
	case Nested:
		declared.Err = table.ErrNested
	case Untyped:
	}
	if c.Categorical {
		declared.Role = dataset.Categorical
	}
	if c.Index {
		return declared.AsIndex()
	}
	return declared
}

// cellReader returns the value at a place as a text, or else as a number.
type cellReader func(place int) (float64, string)

// cells returns the reader of the column's values, and their number. Where rounded is set, the nearest
// float64 will do.
func (c *Column) cells(rounded bool) (_ cellReader, count int) {
	stored := c.Values
	if c.Kind == Empty || c.Kind == Nested {
		stored = nil
	}
	switch values := stored.(type) {
	case []float64:
		return readNumbers(values), len(values)
	case []float32:
		return readNumbers(values), len(values)
	case []int32:
		return readNumbers(values), len(values)
	case []uint8:
		if c.Kind == Boolean {
			return readBooleans(values, rounded), len(values)
		}
		return readNumbers(values), len(values)
	case []int64:
		return c.readIntegers(values, rounded), len(values)
	case []string:
		return func(place int) (float64, string) { return math.NaN(), table.Trim(values[place]) }, len(values)
	}
	return func(int) (float64, string) { return math.NaN(), "" }, 0
}

func readNumbers[T float64 | float32 | int32 | uint8](values []T) cellReader {
	return func(place int) (float64, string) { return float64(values[place]), "" }
}

func readBooleans(values []uint8, rounded bool) cellReader {
	if rounded {
		return func(place int) (float64, string) { return float64(min(1, values[place])), "" }
	}
	return func(place int) (float64, string) { return 0, strconv.FormatBool(values[place] != 0) }
}

func (c *Column) readIntegers(values []int64, rounded bool) cellReader {
	layout, isTime := timeLayouts[c.Kind]
	switch {
	case isTime:
		return func(place int) (float64, string) {
			if values[place] == table.NoTime {
				return math.NaN(), ""
			}
			return math.NaN(), table.Moment(values[place], c.PerSecond).Format(layout)
		}
	case c.Kind == Duration:
		return func(place int) (float64, string) { return table.Seconds(values[place], c.PerSecond), "" }
	}
	return func(place int) (float64, string) { return table.Integer(values[place], rounded) }
}

var timeLayouts = map[Kind]string{
	Date: time.DateOnly, Timestamp: table.MomentLayout, ZonedTimestamp: table.ZonedLayout, TimeOfDay: table.ClockLayout,
}

// place returns where a row's cell starts in Values, or a negative number if it is missing.
func (c *Column) place(row int) int {
	if c.Codes != nil {
		row = int(c.Codes[row])
	}
	return row * c.width()
}

// check refuses a column whose parts do not fit together, or do not make so many rows.
func (c *Column) check(rows int) error {
	_, count := c.cells(false)
	_, hasTicks := c.Values.([]int64)
	_, isTime := timeLayouts[c.Kind]
	needsTicks := isTime || c.Kind == Duration
	switch {
	case c.Length < 0 || c.Length > table.MaxColumns:
		return table.ErrTooWide
	case c.Kind == Empty || c.Kind == Nested:
		count = rows * c.width()
	case !needsTicks && !slices.Contains([]Kind{Number, Boolean, String, Untyped}, c.Kind):
		return fmt.Errorf("there is no kind of column called %q", c.Kind)
	case needsTicks && (!hasTicks || c.PerSecond < 1 || c.PerSecond > 1e9):
		return errors.New("times need ticks in int64, of a second down to a nanosecond")
	}
	cells := count / c.width()
	if slices.ContainsFunc(c.Codes, func(code int32) bool { return int(code) >= cells }) {
		return errors.New("a code stands for no value")
	}
	if c.Codes != nil {
		cells = len(c.Codes)
	}
	if cells != rows {
		return fmt.Errorf("there are %d cells for %d rows", cells, rows)
	}
	return nil
}
