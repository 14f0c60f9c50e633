package landmark

import (
	"context"
	"math"
	"slices"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/internal/buffer"
	"gputrain/matrix"
	"gputrain/trainer/internal/smooth"
)

// scored is the scores of the first rows of the sample, under the present weights.
type scored struct {
	*Descent
	loss   graph.LoweredLoss
	rows   int
	scores []float64 // row by row, output by output
}

// score scores as many rows as suit so many landmarks.
func (d *Descent) score(ctx context.Context, landmarks int) (s *scored, err error) {
	const leastRows = 1 << 14
	s = &scored{Descent: d, rows: min(d.sample.X.Rows(), max(leastRows, rowsPerLandmark*landmarks))}
	if s.loss, err = smooth.Loss(d.Loss, d.smoothing).Lower(); err != nil {
		return nil, err
	}
	weights, bias, err := d.split()
	if err != nil {
		return nil, err
	}
	queries := d.sample.X
	if s.rows < queries.Rows() {
		queries = matrix.TakeInParallel(d.pool, queries, buffer.Sequence(s.rows))
	}
	s.scores = make([]float64, s.rows*len(bias))
	err = d.gram.Expand(ctx, backend.Arithmetic{Kernel: d.Kernel, Precision: d.precision}, queries, weights, s.scores)
	for i := range s.scores {
		s.scores[i] += bias[i%len(bias)]
	}
	return s, err
}

// derivatives returns the first and second derivatives of each row's weighted loss in each of its scores, laid
// out as the scores are. The second are differences of the first, over so much to either side.
func (s *scored) derivatives(ctx context.Context, reach float64) (slopes, curvatures []float64, err error) {
	outputs := s.Outputs()
	slopes, curvatures = make([]float64, len(s.scores)), make([]float64, len(s.scores))
	err = s.pool.For(ctx, s.rows, 1+2048/outputs, func(from, to int) {
		loss := newHostLoss(s.loss, s.Epsilon)
		targets := make([]float64, outputs)
		for row := from; row < to; row++ {
			s.fillTargets(targets, s.sample.Targets[row])
			first, last := row*outputs, (row+1)*outputs
			loss.differentiate(s.scores[first:last], targets, reach, slopes[first:last], curvatures[first:last])
			for i := first; i < last; i++ {
				slopes[i] = sizeOrZero(s.sample.weight(row) * math.Abs(slopes[i]))
				curvatures[i] = sizeOrZero(s.sample.weight(row) * curvatures[i])
			}
		}
	})
	return slopes, curvatures, err
}

// sizeOrZero returns x if that is positive and finite. A user's loss need be neither convex nor defined everywhere.
func sizeOrZero(x float64) float64 {
	if x > 0 && x <= math.MaxFloat64 {
		return x
	}
	return 0
}

// fillTargets sets the target of each output, from a row's value or class.
func (p *Problem) fillTargets(targets []float64, target float64) {
	switch {
	case p.Classes == 0:
		targets[0] = target - p.Centre
	case len(targets) == 1:
		targets[0] = 2*target - 1
	default:
		for class := range targets {
			targets[class] = -1
		}
		targets[int(target)] = 1
	}
}

// hostLoss evaluates a loss in float64. It belongs to one goroutine.
type hostLoss struct {
	graph.LoweredLoss
	epsilon float64
	values  []float64
}

func newHostLoss(loss graph.LoweredLoss, epsilon float64) *hostLoss {
	return &hostLoss{LoweredLoss: loss, epsilon: epsilon}
}

func (l *hostLoss) run(program *graph.Program, x, target float64) (value, slope float64) {
	l.values = buffer.Resize(l.values, max(3, len(program.Code)))
	l.values[0], l.values[1], l.values[2] = x, target, l.epsilon
	program.Run(l.values)
	return l.values[program.Outputs[0]], l.values[program.Outputs[1]]
}

// differentiate finds the derivatives of one row's loss.
func (l *hostLoss) differentiate(scores, targets []float64, reach float64, slopes, curvatures []float64) {
	top := 0.0
	if l.Map != nil {
		top = slices.Max(scores)
	}
	for k, score := range scores {
		_, below := l.run(l.Term, score-top-reach, targets[k])
		_, above := l.run(l.Term, score-top+reach, targets[k])
		slopes[k], curvatures[k] = (below+above)/2, (above-below)/(2*reach)
	}
	if l.Map != nil {
		l.addJoint(scores, top, slopes, curvatures)
	}
}

// addJoint adds the derivatives of Finish(Σ Map), by the chain rule.
func (l *hostLoss) addJoint(scores []float64, top float64, slopes, curvatures []float64) {
	const step = 1e-5
	sum := 0.0
	for _, score := range scores {
		value, _ := l.run(l.Map, score-top, 0)
		sum += value
	}
	_, outer := l.run(l.Finish, sum, 0)
	_, outerAbove := l.run(l.Finish, sum+step, 0)
	for k, score := range scores {
		_, inner := l.run(l.Map, score-top, 0)
		_, innerAbove := l.run(l.Map, score-top+step, 0)
		slopes[k] += outer * inner
		curvatures[k] += (outer*(innerAbove-inner) + (outerAbove-outer)*inner*inner) / step
	}
}
