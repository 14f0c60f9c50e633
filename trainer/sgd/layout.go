package sgd

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gputrain/backend"
)

const (
	denseShare = 0.25 // from this share of non-zeros, dense rows are the faster
	// MaxWeights is the largest number of weights: used columns times outputs, over all models.
	MaxWeights = 1 << 27
	// Values are squared and summed in float32, whose largest number is 3e38.
	largestValue = 1e16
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

	sources   []int32 // by packed column: the user's
	head      int     // leading packed columns that every packed row has; the others have the centre 0
	centres   []float64
	units     []float64
	stiffness []float64 // a bound on the loss's second derivative in each weight
	shift     float64   // taken off each target

	largestUnit float64
	scratch     []float64

	near []int32         // packed column + 1, by the user's column
	far  map[int32]int32 // the same, past tableColumns
}

// newLayout lays out the surveyed columns. Unless the rate is given, it centres those that are mostly non-zero
// and brings all to one size, so that one rate suits every weight.
func newLayout(s *survey, o *backend.Objective, settings *Settings, curvature float64) (*layout, error) {
	conditioned := settings.Rate == 0
	type column struct {
		source                int32
		share, mean, variance float64
	}
	used := make([]column, 0, len(s.columns.near))
	nonZeros := 0.0
	s.columns.each(func(source int32, m *moments) {
		if m.nonZero > 0 {
			mean, variance := m.summary(s.rows)
			used = append(used, column{source, float64(m.nonZero) / float64(s.rows), mean, variance})
			nonZeros += used[len(used)-1].share
		}
	})
	l := &layout{rows: s.rows, width: s.width, classes: s.classes, outputs: o.Outputs, far: map[int32]int32{}}
	l.dense = nonZeros >= denseShare*float64(len(used))
	if l.columns = len(used) + 1; !l.dense {
		l.columns += backend.EntryGroup - 1
	}
	l.columns = backend.RoundUp(l.columns, backend.ColumnGroup)
	if l.columns*o.AllOutputs() > MaxWeights {
		return nil, fmt.Errorf("%d features and %d outputs make more than %d weights, which is the limit", len(used), o.AllOutputs(), MaxWeights)
	}
	mean, variance := s.targets.summary(s.rows)
	if s.classes == 0 && o.Loss.Degree > 0 && conditioned {
		l.shift = mean
	}
	if !(math.Abs(mean-l.shift)+math.Sqrt(variance) < largestValue) || variance > 0 && variance < 1/(largestValue*largestValue) {
		return nil, fmt.Errorf("the targets must be of a size from %g to %g: rescale them", 1/largestValue, largestValue)
	}

	centred := func(c column) bool { return l.dense || conditioned && c.share > 0.5 }
	ordered := make([]column, 0, len(used))
	for _, first := range []bool{true, false} {
		for _, c := range used {
			if centred(c) == first {
				ordered = append(ordered, c)
			}
		}
	}
	// A unit is never so large that the penalty becomes stiffer than the loss. For wide rows it keeps the
	// penalty so soft that some doses an epoch will do.
	const doses = 32
	floor := slices.Max(o.Lambdas) * penaltyCurvature(o) / curvature
	if l.wide() && !settings.FullBatch {
		floor *= max(1, float64(s.rows/cmp.Or(settings.Batch, usualBatch))/doses)
	}
	floor = max(floor, 1/(largestValue*largestValue))
	l.sources, l.near = make([]int32, 0, len(used)), make([]int32, len(s.columns.near))
	l.centres, l.units, l.stiffness = make([]float64, 0, len(used)), make([]float64, 0, len(used)), make([]float64, 0, len(used))
	for j, c := range ordered {
		centre, moment, unit := 0.0, c.variance+c.mean*c.mean, 1.0
		if conditioned && centred(c) {
			centre, moment = c.mean, c.variance
		}
		if !(moment < math.Inf(1)) || !conditioned && moment > largestValue*largestValue {
			return nil, errors.New("the features are too large to descend on: scale them")
		}
		if conditioned && moment > 0 {
			// Rare columns are raised halfway to the common ones, or their few rows would be very long.
			unit = 1 / math.Sqrt(moment/math.Sqrt(c.share)+floor)
		}
		if centred(c) {
			l.head++
		}
		l.centres = append(l.centres, centre)
		l.sources, l.units, l.stiffness = append(l.sources, c.source), append(l.units, unit), append(l.stiffness, curvature*moment*unit*unit)
		if c.source >= tableColumns {
			l.far[c.source] = int32(j) + 1
		} else {
			l.near[c.source] = int32(j) + 1
		}
	}
	if o.Penalty.Norm != 0 && len(used) > 0 { // Its proximal step is simple only if all columns are alike.
		l.units = slices.Repeat([]float64{slices.Min(l.units)}, len(used))
	}
	for _, unit := range l.units {
		l.largestUnit = max(l.largestUnit, unit)
	}
	return l, nil
}

// wide reports whether touching every weight would cost more than a step on a few rows.
func (l *layout) wide() bool { return !l.dense && l.columns > 512 }

// intercept returns the packed column of ones.
func (l *layout) intercept() int { return len(l.sources) }

// find returns the packed column, or −1 for one that is not in use.
func (l *layout) find(column int32) int {
	if int(column) < len(l.near) {
		return int(l.near[column]) - 1
	}
	return int(l.far[column]) - 1
}

// unscaled returns the user's weights for the packed ones of one output, by packed column. They
// hold until the next call.
func (l *layout) unscaled(packed []float64) []float64 {
	l.scratch = backend.Resize(l.scratch, len(l.units))
	weights := l.scratch
	for j, unit := range l.units {
		weights[j] = packed[j] * unit
	}
	return weights
}

// offset returns the packed intercept less the user's, for the user's weights by packed column.
func (l *layout) offset(weights []float64) float64 {
	offset := -l.shift
	for j, centre := range l.centres {
		offset += centre * weights[j]
	}
	return offset
}

// models returns the user's form of a point.
func (s *solver) models(p *point) ([]Model, error) {
	l, models := s.layout, make([]Model, len(s.Lambdas))
	rising := slices.Clone(l.sources)
	slices.Sort(rising)
	for i := range models {
		m, rows := &models[i], backend.CSR{Start: []int{0}}
		rows.Index, rows.Values = slices.Grow(rows.Index, l.outputs*len(rising)), slices.Grow(rows.Values, l.outputs*len(rising))
		for output := range l.outputs {
			packed := p.weights[(i*l.outputs+output)*l.columns:]
			weights := l.unscaled(packed)
			for _, column := range rising {
				if weight := weights[l.find(column)]; weight != 0 {
					rows.Index, rows.Values = append(rows.Index, column), append(rows.Values, weight)
				}
			}
			rows.Start, m.Bias = append(rows.Start, len(rows.Index)), append(m.Bias, packed[l.intercept()]-l.offset(weights))
		}
		var err error
		if m.Weights, err = backend.NewSparse(l.width, rows); err != nil {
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
		packed[l.intercept()] = m.Bias[output] + l.offset(l.unscaled(packed))
	})
	return start, nil
}
