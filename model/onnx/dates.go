package onnx

import (
	"math"
	"time"

	"gputrain/dataset"
	"gputrain/internal/dates"
	"gputrain/model/onnx/internal/tensors"
)

const (
	daysBefore1970 = 719162   // from the start of the year 1
	meanYear       = 365.2425 // days
)

// dateFeatures returns the columns that a calendar makes of seconds. A missing cell is NaN in all of them.
func (e *exporter) dateFeatures(seconds value, c *dataset.Calendar) (columns []value) {
	if c.Spread != 0 {
		first, last := e.Number(c.First), e.Number(c.Last)
		held := e.Where(e.Op("Less", seconds, first), first, e.Where(e.Op("Greater", seconds, last), last, seconds))
		columns = append(columns, e.Div(e.Sub(held, e.Number(c.Centre)), e.Number(c.Spread)))
	}
	for _, cycle := range c.Cycles {
		var frequencies, phases []float64
		for harmonic := 1; harmonic <= cycle.Harmonics; harmonic++ {
			frequency := 2 * math.Pi * float64(harmonic)
			frequencies = append(frequencies, frequency, frequency)
			phases = append(phases, 0, math.Pi/2) // onnxruntime has no float64 Cos.
		}
		angles := e.Mul(e.placeInCycle(seconds, cycle.Period), tensors.Constant(e.Graph, frequencies))
		columns = append(columns, e.Op("Sin", e.Add(angles, tensors.Constant(e.Graph, phases))))
	}
	return columns
}

// placeInCycle returns how far a time is into a period, from 0 up to 1.
func (e *exporter) placeInCycle(seconds value, period string) value {
	seconds = e.Op("Floor", seconds)
	days := e.quotient(seconds, dates.Day)
	switch period {
	case dataset.PeriodYear:
		return e.placeInYear(e.Add(days, e.Number(daysBefore1970)))
	case dataset.PeriodWeek:
		return e.fraction(e.Add(days, e.Number(float64(time.Thursday))), 7) // 1970 began on one.
	}
	return e.fraction(seconds, dates.Day)
}

// placeInYear takes the days since the start of the year 1.
func (e *exporter) placeInYear(days value) value {
	// A year starts less than two days before its multiple of meanYear, so the guess is right or one too high.
	guess := e.quotient(e.Add(days, e.Number(2)), meanYear)
	years := e.Sub(guess, e.Indicator("Less", days, e.daysIn(guess)))
	start, end := e.daysIn(years), e.daysIn(e.Add(years, e.Number(1)))
	return e.Div(e.Sub(days, start), e.Sub(end, start))
}

// daysIn returns the length of the first so many years of the Gregorian calendar.
func (e *exporter) daysIn(years value) value {
	leapDays := e.Add(e.Sub(e.quotient(years, 4), e.quotient(years, 100)), e.quotient(years, 400))
	return e.Add(e.Mul(years, e.Number(365)), leapDays)
}

// quotient returns ⌊x/divisor⌋.
func (e *exporter) quotient(x value, divisor float64) value {
	return e.Op("Floor", e.Div(x, e.Number(divisor)))
}

// fraction returns what quotient rounds away.
func (e *exporter) fraction(x value, divisor float64) value {
	return e.Sub(e.Div(x, e.Number(divisor)), e.quotient(x, divisor))
}
