package sgd

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/option"
)

const usualBatch = 32

// Samplings lists the ways of sampling, the default first.
func Samplings() []backend.Sampling {
	return []backend.Sampling{backend.Shuffle, backend.Random, backend.Cyclic}
}

// Schedules lists the schedules.
func Schedules() []Schedule { return []Schedule{Adaptive, Constant, Inverse, Power} }

// Validate reports an unknown choice, or a setting that the schedule would ignore.
func (s *Settings) Validate() error {
	ignored := func(field option.Field) error {
		return option.Invalid(field, "%s does not apply to %s", field, option.Schedule.Is(s.Schedule))
	}
	switch {
	case s.Sampling != "" && !slices.Contains(Samplings(), s.Sampling):
		return option.Invalid(option.Sampling, "unknown sampling %q: use shuffle, random or cyclic", s.Sampling)
	case s.Schedule != "" && !slices.Contains(Schedules(), s.Schedule):
		return option.Invalid(option.Schedule, "unknown schedule %q: use adaptive, constant, inverse or power", s.Schedule)
	case s.Power != 0 && cmp.Or(s.Schedule, Power) != Power:
		return ignored(option.Power)
	case s.Decay != 0 && (s.Schedule == Constant || s.Schedule == Adaptive):
		return ignored(option.Decay)
	case s.Rate != 0 && s.Schedule == Adaptive:
		return ignored(option.Rate)
	}
	return nil
}

func (s *Settings) validate() error {
	if len(s.Lambdas) == 0 {
		return errors.New("there must be at least one lambda")
	}
	return s.Validate()
}

// curvature returns a bound on the loss's second derivative, and notes whether it has a kink. A kink
// counts as the same change of slope over the scale of the scores.
func (s *solver) curvature(survey *survey) float64 {
	scale, targets := s.scale, []float64{-1, 1}
	if mean, _ := survey.targets.Summary(); survey.classes == 0 {
		targets = []float64{mean, mean + scale}
	}
	// steepest returns the largest change of slope over a step, divided by the step, around 0 and the targets.
	steepest := func(steps int) (most float64) {
		term := s.objective.Lowered.Term
		values := make([]float64, len(term.Code))
		for _, target := range targets {
			centre, step, before := 0.0, 4*scale/float64(steps), math.NaN()
			if s.Loss.Degree > 0 {
				centre = target
			}
			for i := range steps + 1 {
				copy(values, []float64{centre + (float64(i)-float64(steps)/2+0.3)*step, target, s.Epsilon})
				term.Run(values)
				slope := values[term.Outputs[1]]
				if change := math.Abs(slope-before) / step; change > most && change < math.Inf(1) {
					most = change
				}
				before = slope
			}
		}
		return most
	}
	curvature := s.Loss.Curvature
	if curvature == 0 {
		if curvature = steepest(2048); curvature > 8*steepest(64) {
			curvature = math.Inf(1)
		} else if s.Loss.Joint() {
			curvature++ // allows for a finish as curved as softmax's
		}
	}
	if s.kinked = math.IsInf(curvature, 1); s.kinked {
		curvature = steepest(4)
	}
	return cmp.Or(curvature, 1/scale)
}

// penaltyCurvature estimates the second derivative of the penalty's smooth part, near 0.
func penaltyCurvature(o *backend.Objective) float64 {
	const reach = 0.5
	gradient := make([]float64, 2)
	o.Penalty.Gradient(gradient, []float64{-reach, reach})
	return math.Abs(gradient[1]-gradient[0]) / (2 * reach)
}

// choose fills in the settings that were left open.
func (s *solver) choose(curvature float64) {
	const mostAnchors = 1 << 26 // values, unless the rows themselves are larger
	rows, sample := s.layout.rows, &s.rows.sample
	if s.Sampling = cmp.Or(s.Sampling, backend.Shuffle); s.FullBatch {
		s.Batch = rows
	}
	var shared, own float64
	if s.Batch == 0 || s.Rate == 0 || s.Epochs == 0 { // Otherwise nothing depends on them, and they cost more than an epoch.
		shared, own = rowCurvatures(sample, s.Batch)
	}
	if s.Batch == 0 {
		// Up to about own/shared rows, a batch twice as large can take a step twice as long.
		for s.Batch = usualBatch; s.Batch < 1024 && float64(2*s.Batch)*shared < own && 1024*s.Batch < rows; {
			s.Batch *= 2
		}
		s.Batch = min(s.Batch, max(1, rows/32))
	}
	s.Batch = min(s.Batch, rows)

	anchorsFit := sample.Rows*s.objective.AllOutputs() <= max(mostAnchors, sample.Rows*sample.RowCost())
	switch open := s.Rate == 0 && s.Decay == 0 && s.Power == 0; {
	case s.Schedule != "":
	case open && (s.FullBatch || anchorsFit && !s.Plain):
		s.Schedule = Adaptive
	case s.FullBatch && !s.kinked && s.Decay == 0 && s.Power == 0:
		s.Schedule = Constant
	default:
		s.Schedule = Power
	}
	// By default the rate has halved after one epoch, or after some steps if an epoch has few.
	halving := max(float64(rows/s.Batch), 16)
	switch s.Schedule {
	case Inverse:
		s.Decay = cmp.Or(s.Decay, 1/(4*halving))
	case Power:
		s.Power = cmp.Or(s.Power, 0.75)
		s.Decay = cmp.Or(s.Decay, math.Pow(halving, -s.Power))
	}

	if !s.Loss.Bounded && !s.FullBatch {
		own = max(own, sample.longest)
	}
	lipschitz, boldness := shared+own/float64(s.Batch), 2.0
	if s.FullBatch {
		lipschitz, boldness = shared, 1
	} else if !s.Loss.Bounded {
		boldness = 1
	}
	penalty := slices.Max(s.Lambdas) * penaltyCurvature(s.objective) * s.layout.largestUnit * s.layout.largestUnit
	if s.safeRate = 1 / (curvature*lipschitz/boldness + penalty); s.Rate == 0 {
		if s.Rate = s.safeRate; s.Schedule == Constant && !s.FullBatch { // Nothing later takes the noise out of its steps.
			s.Rate /= 1 + math.Sqrt(float64(rows/s.Batch))/4
		}
	}
	if s.Tolerance == 0 {
		switch s.Tolerance = 1e-5; {
		case s.kinked && s.Schedule != Adaptive:
			s.Tolerance = 1e-3
		case s.kinked:
			s.Tolerance = 2e-4
		case s.FullBatch:
			s.Tolerance = 1e-7
		case s.Schedule != Adaptive:
			s.Tolerance = 1e-4
		}
	}
}

// rowCurvatures returns two numbers such that shared + own/batch estimates the largest eigenvalue of the
// mean of c·xxᵀ over a batch. The first comes from power iterations on a sample, and the second is the
// squared length of a typical row.
func rowCurvatures(p *packed, batch int) (shared, own float64) {
	const iterations = 8
	list := p.sampleOf(max(256, min(4*batch, 4096)))
	var scratch []backend.Entry
	each := func(use func(row []backend.Entry, weight float64)) {
		for _, i := range list {
			entries := p.row(i, &scratch)
			if p.Weights == nil {
				use(entries, 1)
			} else {
				use(entries, float64(p.Weights[i]))
			}
		}
	}

	// Long rows count for more: they are the ones that a rate must be safe for.
	var lengths, squares float64
	v, next := make([]float64, p.Columns), make([]float64, p.Columns)
	each(func(row []backend.Entry, weight float64) {
		length := 0.0
		for _, e := range row {
			length += weight * float64(e.Value) * float64(e.Value)
			v[e.Column] = 1 + float64(uint32(e.Column)*2654435761>>24)/128 // uneven, to be orthogonal to nothing
		}
		lengths, squares = lengths+length, squares+length*length
	})
	if lengths == 0 {
		return p.longest / float64(len(list)), p.longest
	}
	for range iterations {
		floats.Scale(1/math.Sqrt(floats.Dot(v, v)), v)
		clear(next)
		each(func(row []backend.Entry, weight float64) {
			score := 0.0
			for _, e := range row {
				score += float64(e.Value) * v[e.Column]
			}
			for _, e := range row {
				next[e.Column] += score * weight * float64(e.Value)
			}
		})
		v, next = next, v
	}
	return floats.Norm(v, 2) / float64(len(list)), squares / lengths
}
