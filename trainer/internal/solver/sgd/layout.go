package sgd

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/branchless"
	"gputrain/internal/buffer"
	"gputrain/internal/columns"
	"gputrain/matrix"
)

const (
	denseShare = 0.25 // from this share of non-zeros, dense rows are the faster
	// MaxWeights is the largest number of weights: used columns times outputs, over all models.
	MaxWeights = 1 << 27
	// Values are squared and summed in float32, whose largest number is 3e38.
	largestValue = 1e16
	// sparseInterceptValue gives the intercept a hundredth of the rate in online steps on sparse rows, as in Bottou's
	// sgd. Every row moves it, and few move any one weight, so at the full rate its noise would drown them.
	sparseInterceptValue = 0.1
)

// layout maps the user's rows to packed ones. Packed column j holds (x − centres[j])·units[j] for a
// column x that is in use. A column of ones follows, whose weight is the intercept.
//
// Since the intercept has no penalty, and the penalty sees weight·unit, this is a change of variables
// that leaves the objective as it is.
type layout struct {
	rows, width int // of the user's data
	classes     int
	outputs     int
	dense       bool
	columns     int // packed, with the intercept and the padding

	sources   []int32   // by packed column: the user's
	head      int       // leading packed columns that every packed row has
	centres   []float64 // of the head, and then one 0
	units     []float64
	stiffness []float64 // a bound on the loss's second derivative in each weight; only under an L1 penalty
	shift     float64   // taken off each target
	one       float32   // the value in the intercept's column: 1 as a rule, and 0 if there is no intercept

	largestUnit float64
	scratch     []float64

	places columns.Table[int32] // packed column + 1, by the user's column
}

// newLayout lays out the surveyed columns. Unless the rate is given, it centres those that are mostly non-zero
// and brings all to one size, so that one rate suits every weight.
func newLayout(s *survey, o *backend.Objective, settings *Settings, curvature float64) (*layout, error) {
	conditioned := settings.Rate == 0
	l := &layout{rows: s.Rows, width: s.width, classes: s.classes, outputs: o.Outputs, one: 1}
	centred := conditioned // Only an intercept makes up for a shift.
	if settings.NoIntercept {
		l.one, centred = 0, false
	}
	used, common, nonZeros := 0, 0, 0
	for _, m := range s.Used {
		used++
		common += branchless.Count(s.common(m))
		nonZeros += m.Count
	}
	if l.dense = float64(nonZeros) >= denseShare*float64(used)*float64(s.Rows); l.dense {
		l.head = used
	} else if centred {
		l.head = common
	}
	if l.columns = used + 1; !l.dense {
		l.columns += backend.EntryGroup - 1
	}
	l.columns = buffer.RoundUp(l.columns, backend.ColumnGroup)
	if l.columns*o.AllOutputs() > MaxWeights {
		return nil, fmt.Errorf("%d features and %d outputs make more than %d weights, which is the limit", used, o.AllOutputs(), MaxWeights)
	}
	mean, deviation := s.targets.Summary()
	if s.classes == 0 && o.Loss.Degree > 0 && centred {
		l.shift = mean
	}
	if !(math.Abs(mean-l.shift)+deviation < largestValue) || deviation > 0 && deviation < 1/largestValue {
		return nil, fmt.Errorf("the targets must be of a size from %g to %g: rescale them", 1/largestValue, largestValue)
	}

	// A unit is never so large that the penalty becomes stiffer than the loss. For wide rows it keeps the
	// penalty so soft that a weight remembers a step for much of an epoch, until its few rows come again.
	fades := 2.0 // in an epoch; a short run cannot wait so long
	if settings.Epochs > 0 {
		fades = max(fades, 16/float64(settings.Epochs))
	}
	floor := slices.Max(o.Lambdas) * penaltyCurvature(o) / curvature
	if l.wide() && !settings.FullBatch {
		floor *= max(1, float64(s.Rows/cmp.Or(settings.Batch, usualBatch))/fades)
	}
	floor = max(floor, 1/(largestValue*largestValue))
	l.sources = make([]int32, used)
	l.places.Cover(s.width, s.Stored)
	l.centres, l.units = make([]float64, l.head+1), make([]float64, used)
	if o.Penalty.Absolute != 0 {
		l.stiffness = make([]float64, used)
	}
	nextInHead, nextInTail, tooLarge := 0, l.head, false
	for source, m := range s.Used {
		next, moment, unit := &nextInTail, m.SumOfSquares()/float64(s.Rows), 1.0
		if l.dense || centred && s.common(m) {
			mean, deviation := m.Padded(s.Rows).Summary()
			if next = &nextInHead; centred {
				l.centres[*next], moment = mean, deviation*deviation
			}
			// A mean that a few far values set would round away the other values, in float32.
			if s.common(m) && math.Abs(mean) < deviation/4 && m.MayBeWild() {
				l.centres[*next] = 0
			}
		}
		tooLarge = tooLarge || !(moment < math.Inf(1)) || !conditioned && moment > largestValue*largestValue
		if conditioned && moment > 0 {
			// Rare columns are raised halfway to the common ones, or their few rows would be very long.
			unit = 1 / math.Sqrt(moment/math.Sqrt(float64(m.Count)/float64(s.Rows))+floor)
		}
		if l.sources[*next], l.units[*next] = source, unit; l.stiffness != nil {
			l.stiffness[*next] = curvature * moment * unit * unit
		}
		*next++
		*l.places.At(source) = int32(*next)
	}
	if tooLarge {
		return nil, errors.New("the features are too large to descend on: scale them")
	}
	if used > 0 {
		if o.Penalty.Norm != 0 { // Its proximal step is simple only if all columns are alike.
			l.units = slices.Repeat([]float64{floats.Min(l.units)}, used)
		}
		l.largestUnit = floats.Max(l.units)
	}
	return l, nil
}

// wide reports whether touching every weight would cost more than a step on a few rows.
func (l *layout) wide() bool { return !l.dense && l.columns > 512 }

// intercept returns the packed column of ones.
func (l *layout) intercept() int { return len(l.sources) }

// find returns the packed column, or −1 for one that is not in use.
func (l *layout) find(column int32) int { return int(l.places.Get(column)) - 1 }

// unscaled returns the user's weights for the packed ones of one output, by packed column. They
// hold until the next call.
func (l *layout) unscaled(packed []float64) []float64 {
	l.scratch = buffer.Resize(l.scratch, len(l.units))
	return floats.MulTo(l.scratch, l.units, packed[:len(l.units)])
}

// offset returns the packed intercept less the user's, for the user's weights by packed column.
func (l *layout) offset(weights []float64) float64 {
	offset := -l.shift
	for j, centre := range l.centres[:l.head] {
		offset += centre * weights[j]
	}
	return offset
}

// models returns the user's form of a point.
func (s *solver) models(p *point) ([]Model, error) {
	l, models := s.layout, make([]Model, len(s.Lambdas))
	rising := make([]int32, 0, len(l.sources)) // the packed columns, in the user's order
	for _, place := range l.places.All {
		if *place > 0 {
			rising = append(rising, *place-1)
		}
	}
	for i := range models {
		m, stored := &models[i], 0
		rows := matrix.CSR{Start: []int{0}, Index: make([]int32, l.outputs*len(rising)), Values: make([]float64, l.outputs*len(rising))}
		for output := range l.outputs {
			packed := p.weights[(i*l.outputs+output)*l.columns:]
			weights := l.unscaled(packed)
			for _, j := range rising {
				rows.Index[stored], rows.Values[stored] = l.sources[j], weights[j]
				stored += branchless.Count(weights[j] != 0)
			}
			bias := float64(l.one)*packed[l.intercept()] - l.offset(weights)
			rows.Start, m.Bias = append(rows.Start, stored), append(m.Bias, bias)
		}
		rows.Index, rows.Values = rows.Index[:stored], rows.Values[:stored]
		var err error
		if m.Weights, err = matrix.NewSparse(l.width, rows); err != nil {
			return nil, err
		}
		m.Objective = p.objectives[i]
	}
	return models, nil
}

// startingWeights packs the models to resume from. It drops the weights of columns that are not in use.
func (s *solver) startingWeights() ([]float64, error) {
	l := s.layout
	start := s.newWeights()
	if s.Resume == nil {
		return start, nil
	}
	s.epoch, s.firstEpoch, s.steps = s.Resume.Epochs, s.Resume.Epochs, s.Resume.Steps
	misfit := func(m Model) bool {
		return m.Weights == nil || m.Weights.Rows() != l.outputs || len(m.Bias) != l.outputs
	}
	if len(s.Resume.Models) != len(s.Lambdas) || slices.ContainsFunc(s.Resume.Models, misfit) || s.epoch < 0 || s.steps < 0 {
		return nil, fmt.Errorf("resuming needs a model with %d outputs for each lambda", l.outputs)
	}
	s.outputs(func(model, first int, _ float64) {
		m, output, packed := s.Resume.Models[model], first/l.columns%l.outputs, start[first:]
		columns, weights := m.Weights.Row(output, new([]float64))
		for k, column := range columns {
			if j := l.find(column); j >= 0 {
				packed[j] = weights[k] / l.units[j]
			}
		}
		if l.one != 0 {
			packed[l.intercept()] = (m.Bias[output] + l.offset(l.unscaled(packed))) / float64(l.one)
		}
	})
	return start, nil
}
