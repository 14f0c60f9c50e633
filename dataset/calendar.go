package dataset

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"gputrain/internal/columns"
	"gputrain/internal/dates"
)

// Cycle gives a date's place in a period as sines and cosines, so that its end meets its start. Those of
// the second harmonic go round twice in the period, and so on.
type Cycle struct {
	Period    string `json:"period"`
	Harmonics int    `json:"harmonics"`
}

// The periods of a Cycle.
const (
	PeriodYear = "year"
	PeriodWeek = "week"
	PeriodDay  = "day"
)

// A day has sharp peaks, such as rush hours, which need more harmonics than the seasons do.
var (
	yearCycle = Cycle{PeriodYear, 1}
	weekCycle = Cycle{PeriodWeek, 1}
	dayCycle  = Cycle{PeriodDay, 4}
)

const maxHarmonics = 100 // in a saved model

func (c Cycle) invalid() bool {
	known := c.Period == yearCycle.Period || c.Period == weekCycle.Period || c.Period == dayCycle.Period
	return !known || c.Harmonics < 1 || c.Harmonics > maxHarmonics
}

// The least span of training dates that supports each cycle. With less, a later date would have a place
// in the cycle that training never had.
const (
	leastForYear = 360 * dates.Day
	leastForWeek = 13 * dates.Day
	leastForDay  = 2 * dates.Day
)

// place returns how far a time is into the cycle, from 0 up to 1.
func (c Cycle) place(t time.Time) float64 {
	switch c.Period {
	case yearCycle.Period:
		days := time.Date(t.Year(), time.December, 31, 0, 0, 0, 0, time.UTC).YearDay()
		return float64(t.YearDay()-1) / float64(days)
	case weekCycle.Period:
		return float64(t.Weekday()) / 7
	default:
		hour, minute, second := t.Clock()
		return float64(3600*hour+60*minute+second) / dates.Day
	}
}

func timeOf(seconds float64) time.Time { return time.Unix(int64(math.Floor(seconds)), 0).UTC() }

// Calendar turns the seconds of a date or a time into features. They come scaled, and a missing cell has all
// of them 0. Saved models depend on its JSON form.
type Calendar struct {
	// The trend is (seconds − Centre) / Spread. There is none if Spread is 0.
	Centre float64 `json:"centre"`
	Spread float64 `json:"spread"`
	// It stays level before First and after Last.
	First float64 `json:"first"`
	Last  float64 `json:"last"`

	Cycles []Cycle `json:"cycles,omitempty"`
}

func (c *Calendar) validate() error {
	if c == nil || c.Spread < 0 || c.First > c.Last || slices.ContainsFunc(c.Cycles, Cycle.invalid) {
		return errors.New("a feature of dates needs a trend and cycles that are in range")
	}
	return nil
}

// names returns a name for each column, such as "trend" or "week sin".
func (c *Calendar) names() (names []string) {
	if c.Spread != 0 {
		names = append(names, "trend")
	}
	for _, cycle := range c.Cycles {
		names = append(names, cycle.Period+" sin", cycle.Period+" cos")
		for k := 2; k <= cycle.Harmonics; k++ {
			names = append(names, fmt.Sprintf("%s sin %d", cycle.Period, k), fmt.Sprintf("%s cos %d", cycle.Period, k))
		}
	}
	return names
}

func (c *Calendar) describe() string {
	var parts []string
	if c.Spread != 0 {
		parts = append(parts, "trend")
	}
	for _, cycle := range c.Cycles {
		parts = append(parts, cycle.Period)
	}
	if len(parts) == 0 {
		return "constant"
	}
	return strings.Join(parts, ", ")
}

// encode adds the features of a cell to a row, from a column on.
func (c *Calendar) encode(seconds float64, column int32, out *entries) {
	if math.IsNaN(seconds) {
		return
	}
	if c.Spread != 0 {
		held := seconds
		if finite(seconds) { // An infinity stays an error.
			held = min(max(seconds, c.First), c.Last)
		}
		out.add(column, (held-c.Centre)/c.Spread)
		column++
	}
	t := timeOf(seconds)
	for _, cycle := range c.Cycles {
		angle := 2 * math.Pi * cycle.place(t)
		for k := range cycle.Harmonics {
			sin, cos := math.Sincos(float64(k+1) * angle)
			out.add(column, sin)
			out.add(column+1, cos)
			column += 2
		}
	}
}

// datePlaces notes which places in the cycles the training cells have. Each set has a bit for each place.
type datePlaces struct {
	Months, DaysOfMonth, Weekdays uint32
	Clock                         columns.Moments
}

func (p *datePlaces) add(seconds float64) {
	t := timeOf(seconds)
	_, month, day := t.Date()
	p.Months |= 1 << month
	p.DaysOfMonth |= 1 << day
	p.Weekdays |= 1 << t.Weekday()
	p.Clock.Add(dayCycle.place(t))
}

func (p *datePlaces) merge(other *datePlaces) {
	p.Months |= other.Months
	p.DaysOfMonth |= other.DaysOfMonth
	p.Weekdays |= other.Weekdays
	p.Clock.Merge(other.Clock)
}

// calendar returns the features that vary, and that the span of the cells supports.
func (p *datePlaces) calendar(role Role, cells columns.Moments, extendTrend bool) *Calendar {
	const monthEnds = 4 // Monthly dates fall on so many days of the month, and on any day of the week.
	c := &Calendar{First: cells.Low, Last: cells.High}
	c.Centre, c.Spread = cells.Summary()
	span := cells.High - cells.Low
	if extendTrend {
		c.First, c.Last = c.First-span, c.Last+span
	}
	if span >= leastForYear && bits.OnesCount32(p.Months) > 1 {
		c.Cycles = append(c.Cycles, yearCycle)
	}
	if span >= leastForWeek && bits.OnesCount32(p.Weekdays) > 1 && bits.OnesCount32(p.DaysOfMonth) > monthEnds {
		c.Cycles = append(c.Cycles, weekCycle)
	}
	if (span >= leastForDay || role == TimeOfDay) && !p.Clock.Constant() {
		c.Cycles = append(c.Cycles, dayCycle)
	}
	return c
}

// addDates notes the places of a table's dates and times.
func (f *Fitter) addDates(d *Dataset, features []*Column) {
	var dated []int
	for j, feature := range features {
		if feature.HoldsDates() {
			dated = append(dated, j)
			if f.dates[j] == nil {
				f.dates[j] = &datePlaces{}
			}
		}
	}
	var buffer RowBuffer
	for i := 0; i < d.Rows() && dated != nil; i++ {
		cells := cellsOf(d, i, &buffer)
		for _, j := range dated {
			if !math.IsNaN(cells[j]) {
				f.dates[j].add(cells[j])
			}
		}
	}
}
