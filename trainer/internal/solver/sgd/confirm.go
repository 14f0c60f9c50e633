package sgd

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/internal/symmetric"
	"gputrain/option"
)

const (
	leastFall     = 1e-3 // the share of H, or ten tolerances if that is more, that refutes convergence
	maxNewton     = 200  // steps
	metricRows    = 512  // in the sample that the curvature comes from
	metricColumns = 96   // leading columns whose correlations count
)

var errStalled = errors.New("the descent stalled above the optimum")

// confirm checks a descent whose objective has levelled off. That also happens far from the optimum, where
// a few long rows or two nearly equal columns leave a direction in which steps hardly move. So the
// gradient is measured against the curvature of typical rows, as in Newton's method. If it promises a
// fall, and a line search finds one, Newton steps finish the descent.
func (s *solver) confirm(ctx context.Context) error {
	metric, err := newMetric(ctx, s.rows.pool, &s.rows.sample, s.layout)
	if err != nil {
		return err
	}
	wanted := max(leastFall, 10*s.Tolerance)
	for range maxNewton {
		here, err := s.best, error(nil)
		if here.gradient == nil {
			if here, err = s.measure(ctx, here.weights, withGradient); err != nil {
				return err
			}
		}
		s.reclaim(here.gradient)
		// An exact fit has H = 0, and no fall is small beside that.
		size := math.Abs(here.total()) + 1e-6*math.Abs(s.judged[0].total())
		direction, promised := s.newtonStep(ctx, metric, here)
		if !(promised > wanted*size/10) { // The curvature is a bound, and may be far too high.
			return nil
		}
		// A far row can put more into the gradient than all of H could give.
		floats.Scale(min(1, math.Sqrt(size/promised)), direction)
		next, err := s.lineSearch(ctx, here, direction)
		if err != nil || !(here.total()-next.total() > wanted*size) {
			return err
		}
		if s.givenRate {
			return option.Errorf("%v, since steps of this rate no longer lower the objective: "+
				"scale the features, leave out %s, or give %s", errStalled, option.Rate, option.Epochs)
		}
		s.best, wanted = next, max(s.Tolerance, leastFall/maxNewton)
		s.advance()
		s.record(next)
	}
	return option.Errorf("%v: scale the features, or raise %s", errStalled, option.Lambda)
}

// newtonStep returns the step that is best under a metric, and the fall of H that it promises.
func (s *solver) newtonStep(ctx context.Context, metric *metric, from *point) (direction []float64, promised float64) {
	gradient, direction := s.trend(from, s.safeRate), s.newWeights()
	penalty := penaltyCurvature(s.objective) / s.lossCurvature
	var solve func(direction, gradient []float64)
	s.outputs(func(_, first int, lambda float64) {
		if first%(s.objective.Outputs*s.layout.columns) == 0 {
			solve = metric.solver(ctx, lambda*penalty, s.layout.units)
		}
		solve(direction[first:], gradient[first:])
	})
	floats.Scale(-1/s.lossCurvature, direction)
	return direction, -floats.Dot(direction, gradient) / 2
}

// lineSearch returns the lowest point that it finds along a direction, or else the start.
func (s *solver) lineSearch(ctx context.Context, from *point, direction []float64) (*point, error) {
	const factor, mostShortenings, mostLengthenings = 4.0, 2, 12
	best, length, change := from, 1.0, factor
	for tried := range mostLengthenings {
		next, err := s.measure(ctx, floats.AddScaledTo(s.newWeights(), from.weights, length, direction), objectiveOnly)
		switch {
		case err != nil:
			return nil, err
		case next.total() < best.total():
			best = next
		case best != from || tried == mostShortenings:
			return best, nil
		default:
			change = 1 / factor
		}
		length *= change
	}
	return best, nil
}

// metric is the mean of xxᵀ over typical packed rows: the means and the covariance of the leading columns,
// and the mean square of each other column.
type metric struct {
	means              []float64
	covariance, factor *symmetric.Matrix
	squares            []float64 // by column
}

func newMetric(ctx context.Context, pool *parallel.Pool, p *packed, l *layout) (*metric, error) {
	rows := typicalRows(p)
	leading, share := min(l.head, metricColumns), 1/float64(len(rows))
	m := &metric{means: make([]float64, l.head), squares: make([]float64, p.Columns)}
	for _, row := range rows {
		for _, e := range row[:l.head] {
			m.means[e.Column] += share * float64(e.Value*l.one) // Without an intercept, nothing is centred.
		}
	}
	centred := make([]float64, 0, leading*len(rows))
	for _, row := range rows {
		for k, e := range row {
			value := float64(e.Value)
			if k < l.head {
				value -= m.means[k]
			}
			if k < leading {
				centred = append(centred, value)
			}
			m.squares[e.Column] += share * value * value
		}
	}
	m.covariance, m.factor = symmetric.New(pool, leading), symmetric.New(pool, leading)
	for column, square := range m.squares {
		if square < 1e-60 || column < l.head && square < 1e-20*m.means[column]*m.means[column] {
			m.squares[column] = 1 // The sample misses this column's rows.
		}
	}
	if leading == 0 {
		return m, nil
	}
	return m, m.covariance.AddOuter(ctx, centred, slices.Repeat([]float64{share}, len(rows)))
}

// typicalRows returns a sample of the rows, without the longest twentieth.
func typicalRows(p *packed) [][]backend.Entry {
	type measured struct {
		row    []backend.Entry
		length float64
	}
	var sample []measured
	for _, i := range p.sampleOf(metricRows) {
		m := measured{row: p.row(i, new([]backend.Entry))}
		for _, e := range m.row {
			m.length += float64(e.Value) * float64(e.Value)
		}
		sample = append(sample, m)
	}
	slices.SortStableFunc(sample, func(a, b measured) int { return cmp.Compare(a.length, b.length) })
	rows := make([][]backend.Entry, len(sample)-len(sample)/20)
	for i := range rows {
		rows[i] = sample[i].row
	}
	return rows
}

// solver returns a function that divides one output's gradient by the metric, to which a penalty adds
// ridge·unit² for each column. The function holds until the next call.
func (m *metric) solver(ctx context.Context, ridge float64, units []float64) func(direction, gradient []float64) {
	const damping = 1e-12 // of the diagonal, against columns that are equal
	diagonal := func(column int) float64 { return m.squares[column]*(1+damping) + ridge*units[column]*units[column] }
	leading := m.factor.Size
	copy(m.factor.Values, m.covariance.Values)
	for column := range leading {
		m.factor.Row(column)[column] = diagonal(column)
	}
	if m.factor.Factor(context.WithoutCancel(ctx)) != nil { // Then the diagonal must do.
		leading = 0
	}
	return func(direction, gradient []float64) {
		intercept := len(units)
		copy(direction, gradient[:intercept])
		floats.AddScaled(direction[:len(m.means)], -gradient[intercept], m.means)
		if leading > 0 {
			m.factor.Solve(direction[:leading])
		}
		for column := leading; column < intercept; column++ {
			direction[column] /= diagonal(column)
		}
		direction[intercept] = gradient[intercept] - floats.Dot(direction[:len(m.means)], m.means)
	}
}
