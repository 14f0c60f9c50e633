package search

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gputrain/option"
)

// Parameter is a hyper-parameter that can be searched.
type Parameter int

// The parameters.
const (
	Cost Parameter = iota
	Gamma
	Epsilon
	Nu
	Lambda
	Degree // of a polynomial
	// Parameters is their number.
	Parameters
)

// Field returns the option that fixes the parameter.
func (p Parameter) Field() option.Field {
	return [...]option.Field{option.Cost, option.Gamma, option.Epsilon, option.Nu, option.Lambda, option.Degree}[p]
}

// ValuesField returns the option that lists the parameter's values to try.
func (p Parameter) ValuesField() option.Field { return option.Values + "[" + p.Field() + "]" }

// String returns the parameter's name.
func (p Parameter) String() string { return strings.ToLower(string(p.Field())) }

// Point gives each parameter a value. Those that are not searched are 0.
type Point [Parameters]float64

// Axis is the values to try for one parameter.
type Axis struct {
	Parameter Parameter
	Values    []float64 // rising
	// Step, if not 0, is the ratio between the values, and lets the search add more from Lowest to Highest.
	Step, Lowest, Highest float64
}

// Given returns an axis with just these values.
func Given(parameter Parameter, values ...float64) Axis {
	return Axis{Parameter: parameter, Values: slices.Compact(slices.Sorted(slices.Values(values)))}
}

// Around returns an open axis that starts with centre·step^i for i from first to last, and may go on for
// so many more steps either way.
func Around(parameter Parameter, centre, step float64, first, last, more int) Axis {
	at := func(i int) float64 { return centre * math.Pow(step, float64(i)) }
	axis := Axis{Parameter: parameter, Step: step, Lowest: at(first - more), Highest: at(last + more)}
	for i := first; i <= last; i++ {
		axis.Values = append(axis.Values, at(i))
	}
	return axis
}

// LIBSVMGrid returns the 110 points of LIBSVM's grid.py: C = 2⁻⁵, 2⁻³, …, 2¹⁵ and γ = 2⁻¹⁵, 2⁻¹³, …, 2³.
func LIBSVMGrid() []Axis {
	return []Axis{Given(Cost, Around(Cost, 2, 4, -3, 7, 0).Values...), Given(Gamma, Around(Gamma, 2, 4, -8, 1, 0).Values...)}
}

// beside returns the value that lies so many steps from another, if the axis goes that far. On an axis of
// given values, any step leads to the next one.
func (a Axis) beside(value, steps float64) (_ float64, found bool) {
	if a.Step == 0 {
		place := slices.Index(a.Values, value) + cmp.Compare(steps, 0)
		if place < 0 || place >= len(a.Values) {
			return 0, false
		}
		return a.Values[place], true
	}
	value *= math.Pow(a.Step, steps)
	return value, a.Lowest <= value && value <= a.Highest
}

// grid returns every point that takes one of the values of each axis.
func grid(axes []Axis) []Point {
	points := []Point{{}}
	for _, axis := range axes {
		var longer []Point
		for _, point := range points {
			for _, value := range axis.Values {
				point[axis.Parameter] = value
				longer = append(longer, point)
			}
		}
		points = longer
	}
	return points
}

// simpler orders points that score the same: the more regularised first.
func simpler(a, b Point) int {
	return cmp.Or(cmp.Compare(a[Degree], b[Degree]), cmp.Compare(a[Cost], b[Cost]), cmp.Compare(b[Lambda], a[Lambda]),
		cmp.Compare(a[Gamma], b[Gamma]), cmp.Compare(b[Nu], a[Nu]), cmp.Compare(b[Epsilon], a[Epsilon]))
}
