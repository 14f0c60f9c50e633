package dataset

import (
	"errors"
	"fmt"
	"slices"

	"gputrain/internal/branchless"
	"gputrain/internal/columns"
)

// Scale is a rule for scaling numeric features. The empty Scale is ScaleAuto.
type Scale string

// The rules for scaling. Only ScaleLearned touches the 0/1 columns that encode categories. All but
// ScaleNone drop the columns that are constant.
const (
	// ScaleAuto clips wild cells, and leaves data alone that is scaled already. Otherwise it divides each
	// mostly-zero column by its largest magnitude, and standardises the others, except those of 0 and 1.
	ScaleAuto Scale = "auto"
	// ScaleNone leaves all values as they are.
	ScaleNone Scale = "none"
	// ScaleStandard gives each column mean 0 and variance 1.
	ScaleStandard Scale = "standard"
	// ScaleMinMax maps each column onto [0, 1].
	ScaleMinMax Scale = "minmax"
	// ScaleLearned is ScaleAuto, and then a weight for each feature. The weights depend on the targets, so
	// package trainer learns them, and [Fit] leaves them out.
	ScaleLearned Scale = "learned"
)

// Shifting a column fills in its zeros. Mostly-zero columns are only divided, whatever the rule, where
// the data has more than wideColumns columns in use and shifting would make it maxFill times larger.
const (
	wideColumns = 512
	maxFill     = 8
)

const (
	leastSpan = 0.5 // of each column of data that is scaled already
	// More mostly-zero columns than this share a unit, as words and pixels do. The heaviest word of a
	// long text has only a small part of the row's length, so less is asked of their largest value.
	manyColumns, leastShared = 100, 0.1
)

// ParseScale returns the Scale of a name.
func ParseScale(name string) (Scale, error) {
	switch scale := Scale(name); scale {
	case "":
		return ScaleAuto, nil
	case ScaleAuto, ScaleNone, ScaleStandard, ScaleMinMax, ScaleLearned:
		return scale, nil
	}
	return "", fmt.Errorf("unknown scale %q: use auto, none, standard, minmax or learned", name)
}

// Scaling maps x in Columns[k] to (x − Centre[k]) / Spread[k]. It leaves other columns as they are,
// unless it drops them, which makes them 0.
type Scaling struct {
	Columns []int32   `json:"columns,omitempty"` // rising
	Centre  []float64 `json:"centre,omitempty"`
	Spread  []float64 `json:"spread,omitempty"`

	Clips   []Clip  `json:"clips,omitempty"`   // by rising column
	Dropped []int32 `json:"dropped,omitempty"` // rising; they were constant in training
	Closed  bool    `json:"closed,omitempty"`  // all that are not among the Columns are dropped
}

// Drops reports whether a column becomes 0, whatever it holds.
func (s Scaling) Drops(column int32) bool {
	_, scaled := slices.BinarySearch(s.Columns, column)
	_, dropped := slices.BinarySearch(s.Dropped, column)
	return dropped || s.Closed && !scaled
}

// Of returns the centre and the spread of any column.
func (s Scaling) Of(column int32) (centre, spread float64) {
	if k, found := slices.BinarySearch(s.Columns, column); found {
		return s.Centre[k], s.Spread[k]
	}
	return 0, 1
}

func (s Scaling) validate() error {
	if len(s.Centre) != len(s.Columns) || len(s.Spread) != len(s.Columns) {
		return errors.New("a scaling needs a centre and a spread for each column")
	}
	previous := int32(-1)
	for k, column := range s.Columns {
		if column <= previous || column == maxColumns || s.Spread[k] == 0 || !finite(s.Spread[k]) || !finite(s.Centre[k]/s.Spread[k]) {
			return fmt.Errorf("the scaling of column %d is out of order or out of range", column)
		}
		previous = column
	}
	previous = -1
	for _, c := range s.Clips {
		if c.Column <= previous || c.Column == maxColumns || !slices.IsSorted([]float64{c.Below, c.Low, c.High, c.Above}) {
			return fmt.Errorf("the clipping of column %d is out of order or out of range", c.Column)
		}
		previous = c.Column
	}
	if !slices.IsSorted(s.Dropped) || len(s.Dropped) > 0 && s.Dropped[0] < 0 {
		return errors.New("the dropped columns are out of order or out of range")
	}
	return nil
}

// numericColumn is a numeric feature, with the moments of its cells.
type numericColumn struct {
	feature, index int32 // before and after encoding
	nonZeros       int
	columns.Moments
}

func (c *numericColumn) mostlyZero() bool { return 2*c.nonZeros < c.Count }

// indicator reports whether all cells are 0 or 1. No other values in [0, 1] have so large a variance.
func (c *numericColumn) indicator() bool {
	mean, deviation := c.Summary()
	return c.Low == 0 && c.High == 1 && mean*(1-mean)-deviation*deviation < 1e-9
}

func (c *numericColumn) withinUnit() bool { return c.Low >= -1 && c.High <= 1 }

func withinUnit(numeric []numericColumn) bool {
	return !slices.ContainsFunc(numeric, func(c numericColumn) bool { return !c.withinUnit() })
}

// commonUnit returns what to divide all columns in [-1, 1] by, which is 1 for data that is scaled
// already. It returns 0 if each column needs a unit of its own.
func commonUnit(numeric []numericColumn) float64 {
	var inside, outside, narrow, mostlyZero int
	largest := 0.0
	for i := range numeric {
		switch c := &numeric[i]; {
		case c.Constant() || c.indicator():
		case !c.withinUnit():
			outside++
		default:
			inside++
			narrow += branchless.Count(c.High-c.Low < leastSpan)
			mostlyZero += branchless.Count(c.mostlyZero())
			largest = max(largest, -c.Low, c.High)
		}
	}
	shared := mostlyZero > max(manyColumns, inside/2) && outside <= inside/manyColumns
	switch {
	case shared && largest < leastShared:
		return largest
	case shared || outside+narrow == 0:
		return 1
	}
	return 0
}

// fitScaling applies a rule to the columns. Of numbered features, those that are all zeros are not listed.
func fitScaling(found findings, numeric []numericColumn, numbered bool) (scaling Scaling) {
	stored, cells := 0, 0
	for i := range numeric {
		stored, cells = stored+numeric[i].nonZeros, cells+numeric[i].Count
	}
	wide := len(numeric) > wideColumns && cells > maxFill*stored
	clips := found.clips
	scaling.Closed = numbered && found.unit != 1
	for i := range numeric {
		c := &numeric[i]
		if c.Constant() {
			scaling.Dropped = append(scaling.Dropped, c.index)
			continue
		}
		for ; len(clips) > 0 && clips[0].Column <= c.feature; clips = clips[1:] {
			if clip := clips[0]; clip.Column == c.feature {
				clip.Column = c.index
				scaling.Clips = append(scaling.Clips, clip)
			}
		}
		centre, spread := 0.0, found.unit
		if found.unit == 0 || !c.withinUnit() || c.indicator() {
			centre, spread = found.rule.centreAndSpread(c)
		}
		if wide && c.mostlyZero() {
			centre = 0
		}
		if centre != 0 || spread != 1 || scaling.Closed {
			scaling.Columns = append(scaling.Columns, c.index)
			scaling.Centre, scaling.Spread = append(scaling.Centre, centre), append(scaling.Spread, spread)
		}
	}
	return scaling
}

func (r Rule) centreAndSpread(c *numericColumn) (centre, spread float64) {
	switch {
	case r.Scale == ScaleMinMax:
		return c.Low, c.High - c.Low
	case r.Scale == ScaleAuto && (r.KeepOrigin || c.mostlyZero() || c.indicator()):
		return 0, max(-c.Low, c.High)
	}
	return c.Summary()
}
