package dataset

import (
	"errors"
	"fmt"
	"slices"

	"gputrain/internal/columns"
)

// Scale is a rule for scaling numeric features. The empty Scale is ScaleAuto.
type Scale string

// The rules for scaling. None of them touches the 0/1 columns that encode categories.
const (
	// ScaleAuto leaves data that lies in [-1, 1] alone. Otherwise it divides each mostly-zero column
	// by its largest magnitude, and standardises the others.
	ScaleAuto Scale = "auto"
	// ScaleNone leaves all values as they are.
	ScaleNone Scale = "none"
	// ScaleStandard gives each column mean 0 and variance 1.
	ScaleStandard Scale = "standard"
	// ScaleMinMax maps each column onto [0, 1].
	ScaleMinMax Scale = "minmax"
)

// Shifting a column fills in its zeros. Mostly-zero columns are only divided, whatever the rule, where
// the data has more than wideColumns columns in use and shifting would make it maxFill times larger.
const (
	wideColumns = 512
	maxFill     = 8
)

// ParseScale returns the Scale of a name.
func ParseScale(name string) (Scale, error) {
	switch scale := Scale(name); scale {
	case "":
		return ScaleAuto, nil
	case ScaleAuto, ScaleNone, ScaleStandard, ScaleMinMax:
		return scale, nil
	}
	return "", fmt.Errorf("unknown scale %q: use auto, none, standard or minmax", name)
}

// Scaling maps x in Columns[k] to (x − Centre[k]) / Spread[k]. It leaves other columns as they are.
type Scaling struct {
	Columns []int32   `json:"columns,omitempty"` // rising
	Centre  []float64 `json:"centre,omitempty"`
	Spread  []float64 `json:"spread,omitempty"`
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
	return nil
}

// usedColumn is a column that is not all zeros, with the moments of its non-zeros.
type usedColumn struct {
	index int32
	*columns.Moments
}

// fitScaling applies a rule to columns of so many rows.
func fitScaling(scale Scale, used []usedColumn, rows int) Scaling {
	stored, small := 0, true
	for _, column := range used {
		stored, small = stored+column.Count, small && column.Low >= -1 && column.High <= 1
	}
	var scaling Scaling
	if scale == ScaleNone || scale == ScaleAuto && small {
		return scaling
	}
	wide := len(used) > wideColumns && len(used)*rows > maxFill*stored
	for _, column := range used {
		all, mostlyZero := column.Padded(rows), 2*column.Count < rows
		centre, spread := all.Summary()
		switch {
		case scale == ScaleAuto && mostlyZero:
			centre, spread = 0, max(-all.Low, all.High)
		case scale == ScaleMinMax:
			centre, spread = all.Low, all.High-all.Low
		}
		if wide && mostlyZero {
			centre = 0
		}
		if spread == 0 {
			spread = 1
		}
		if centre != 0 || spread != 1 {
			scaling.Columns = append(scaling.Columns, column.index)
			scaling.Centre, scaling.Spread = append(scaling.Centre, centre), append(scaling.Spread, spread)
		}
	}
	return scaling
}
