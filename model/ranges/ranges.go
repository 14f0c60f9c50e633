// Package ranges is the scaling of LIBSVM's svm-scale, and its range files.
//
// It differs from a dataset.Transform in what scripts rely on: it can scale the target too, and it
// drops each feature that has no range.
package ranges

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"gputrain/internal/columns"
	"gputrain/internal/finite"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

// Interval is the numbers from Low to High.
type Interval struct{ Low, High float64 }

// Onto maps a value linearly, so that the ends of i become exactly those of limits.
func (i Interval) Onto(limits Interval, value float64) float64 {
	switch value {
	case i.Low:
		return limits.Low
	case i.High:
		return limits.High
	}
	return limits.Low + (limits.High-limits.Low)*(value-i.Low)/(i.High-i.Low)
}

// Feature is the range of one feature.
type Feature struct {
	Index int32
	Interval
}

// Ranges maps the range of each feature onto Limits, and that of the target onto TargetLimits.
type Ranges struct {
	Limits   Interval
	Features []Feature // by rising index

	TargetLimits *Interval // nil if the target is left alone
	Target       Interval
}

// Measure returns the range of each column that is not constant.
func Measure(m *matrix.Matrix) []Feature {
	var statistics columns.Statistics
	_ = statistics.Add(context.Background(), parallel.NewPool(1), m) // Only a cancellation makes it fail.
	var features []Feature
	for index, nonZeros := range statistics.Used {
		if all := nonZeros.Padded(m.Rows()); all.Low != all.High {
			features = append(features, Feature{index, Interval{all.Low, all.High}})
		}
	}
	return features
}

// Scaler returns a function that scales one row, and hands emit each result that is not zero.
func (r *Ranges) Scaler() func(columns []int32, values []float64, emit func(index int32, value float64)) {
	// Only the features whose zero moves need a visit in the rows that leave them out.
	moved := slices.DeleteFunc(slices.Clone(r.Features), func(f Feature) bool { return f.Onto(r.Limits, 0) == 0 })
	return func(columns []int32, values []float64, emit func(int32, float64)) {
		scale := func(f Feature, value float64) {
			if scaled := f.Onto(r.Limits, value); scaled != 0 {
				emit(f.Index, scaled)
			}
		}
		rest := moved
		for k, column := range columns {
			for ; len(rest) > 0 && rest[0].Index < column; rest = rest[1:] {
				scale(rest[0], 0)
			}
			if len(rest) > 0 && rest[0].Index == column {
				scale(rest[0], values[k])
				rest = rest[1:]
			} else if values[k] != 0 {
				if f, found := r.Find(column); found {
					scale(f, values[k])
				}
			}
		}
		for _, f := range rest {
			scale(f, 0)
		}
	}
}

// Find returns the range of a feature, if it has one.
func (r *Ranges) Find(index int32) (Feature, bool) {
	place, found := slices.BinarySearchFunc(r.Features, index, func(f Feature, index int32) int { return int(f.Index - index) })
	if found {
		return r.Features[place], true
	}
	return Feature{}, false
}

// Write writes a range file.
func (r *Ranges) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	if r.TargetLimits != nil {
		fmt.Fprintf(out, "y\n%.17g %.17g\n%.17g %.17g\n", r.TargetLimits.Low, r.TargetLimits.High, r.Target.Low, r.Target.High)
	}
	fmt.Fprintf(out, "x\n%.17g %.17g\n", r.Limits.Low, r.Limits.High)
	for _, f := range r.Features {
		fmt.Fprintf(out, "%d %.17g %.17g\n", f.Index, f.Low, f.High)
	}
	return out.Flush()
}

// ErrNotRanges reports a file that is no range file at all, as opposed to a damaged one.
var ErrNotRanges = errors.New("not a range file of svm-scale")

// Load reads a range file.
func Load(path string) (*Ranges, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r, err := Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// Parse reads the text of a range file.
func Parse(text string) (*Ranges, error) {
	if first, _, _ := strings.Cut(text, "\n"); !slices.Contains([]string{"x", "y"}, strings.TrimSpace(first)) {
		return nil, ErrNotRanges
	}
	words, r := strings.Fields(text), &Ranges{}
	malformed := !strings.HasSuffix(text, "\n")
	take := func() (word string) {
		if len(words) > 0 {
			word, words = words[0], words[1:]
		}
		return word
	}
	number := func() float64 {
		value, err := finite.Parse(take())
		malformed = malformed || err != nil
		return value
	}
	section := take()
	if section == "y" {
		r.TargetLimits = &Interval{number(), number()}
		r.Target = Interval{number(), number()}
		section = take()
	}
	if section != "x" {
		return nil, ErrNotRanges
	}
	r.Limits = Interval{number(), number()}
	for previous := int64(-1); len(words) > 0 && !malformed; {
		index, err := strconv.ParseInt(take(), 10, 32)
		malformed = err != nil || index <= previous
		previous = index
		if f := (Feature{int32(index), Interval{number(), number()}}); f.Low != f.High {
			r.Features = append(r.Features, f)
		}
	}
	if malformed {
		return nil, errors.New("the range file is cut short or altered")
	}
	return r, nil
}
