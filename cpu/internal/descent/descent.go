// Package descent takes the steps of gradient descent on the CPU. Package cpu offers it as part of its device.
package descent

import (
	"context"
	"math"
	"sync"
	"unsafe"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/internal/hugepage"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
	"gputrain/matrix"
)

const (
	// Up to so many outputs of dense rows are faster one by one than as the elements of a vector.
	singleOutputs = 3
	// A float32 sum moves to float64 after this many terms.
	sumTerms = 256
)

// Descender implements backend.Descender.
type Descender struct {
	pool  *parallel.Pool
	level simd.Level
}

// New returns a Descender that uses the threads of a pool, and one of simd.Levels.
func New(pool *parallel.Pool, level simd.Level) *Descender { return &Descender{pool, level} }

// held implements backend.Held. The rows are used where they lie.
type held struct {
	*backend.Examples
	data *byte
	bits func() *maskRows // nil for dense rows; it makes them when first asked
}

// Hold keeps examples for the descents on them.
func (d *Descender) Hold(_ context.Context, e *backend.Examples) (backend.Held, error) {
	if e.Dense != nil {
		return &held{Examples: e, data: (*byte)(unsafe.Pointer(&e.Dense.Float32s()[0]))}, nil
	}
	bits := sync.OnceValue(func() *maskRows { return newMaskRows(d.pool, e) })
	return &held{e, (*byte)(unsafe.Pointer(unsafe.SliceData(e.Entries))), bits}, nil
}

// bitsOf returns the rows as bits, or nil if this descent does not take so many at once that way.
func (d *descent) bitsOf(h *held, together int) *maskRows {
	if h.bits == nil || d.width > 1 || 2*together < simd.BitRows || d.routines.Descent.Bits.Score == nil {
		return nil
	}
	return h.bits()
}

// prepareBits makes the bits, if they will be needed, while the other threads are free to help.
func (d *descent) prepareBits(h *held, together int) error {
	return parallel.Guard(func() error {
		d.bitsOf(h, together)
		return nil
	})
}

func (*held) Close() error { return nil }

// descent implements backend.Descent.
//
// Outputs go in panels of `width`, up to a vector. Whatever has a value for each weight is laid
// out by panel, then column, then element, and whatever has one for each score by panel, row and element.
type descent struct {
	*Descender
	*backend.Objective
	routines      *simd.Routines[float32]
	width, panels int
	vectorRows    int // whose scores fill one vector
	product       simd.Product
	fused         func(out, scores, targets *float32, epsilon float32, n int) // the derivative of a built-in loss

	weights, drift, trend []float32
	decay, threshold      []float32 // of the penalty, for a rate of 1; threshold is nil where it would be 0
	average               runningSum
	terms                 int     // of the average, since it was flushed
	elapsed               float64 // the sum of the rates since every weight was last touched
	own                   *ownPenalty

	anchors  []float32 // by row, then output
	measured []float32 // the weights of a Measure
	parts    []*part
	slab     hugepage.Slab[float32]
}

// NewDescent starts a descent on an objective.
func (d *Descender) NewDescent(_ context.Context, o *backend.Objective) (backend.Descent, error) {
	s := &descent{Descender: d, Objective: o, routines: simd.For[float32](d.level), width: 1}
	switch routines, outputs := &s.routines.Descent, o.AllOutputs(); {
	case !o.Sparse && outputs <= singleOutputs:
		s.product = routines.DenseSingle
	case !o.Sparse:
		s.product, s.width = routines.DensePanel, s.routines.Width
	case outputs == 1:
		s.product = routines.SparseSingle
	case outputs <= simd.QuadWidth:
		s.product, s.width = routines.SparseQuad, simd.QuadWidth
	default:
		s.product, s.width = routines.SparsePanel, s.routines.Width
	}
	if o.Lowered.BuiltIn(o.Loss.Name) {
		s.fused = s.routines.Descent.Slopes[o.Loss.Name]
	}
	s.panels, s.vectorRows = (o.AllOutputs()+s.width-1)/s.width, s.routines.Width/s.width
	s.weights, s.drift, s.measured, s.average = s.newWeights(), s.newWeights(), s.newWeights(), s.newSum()
	s.decay = s.byUnit(func(lambda, unit float64) float64 { return lambda * o.Penalty.Decay * unit * unit })
	if o.Penalty.Absolute != 0 {
		s.threshold = s.byUnit(func(lambda, unit float64) float64 { return lambda * o.Penalty.Absolute * unit })
	}
	if o.Penalty.Inner != nil {
		s.own = newOwnPenalty(s)
	}
	return s, nil
}

func (d *descent) newWeights() []float32 {
	return d.slab.Make(d.panels * d.Columns * d.width)
}

func (d *descent) newSum() runningSum { return runningSum{descent: d, recent: d.newWeights()} }

// place returns where an output's values start, in an array with so many lines to a panel.
func (d *descent) place(output, lines int) int { return output/d.width*lines*d.width + output%d.width }

// byUnit returns an array that is 0 but for the penalised weights.
func (d *descent) byUnit(value func(lambda, unit float64) float64) []float32 {
	values := d.newWeights()
	for output := range d.AllOutputs() {
		line, lambda := values[d.place(output, d.Columns):], d.Lambdas[output/d.Outputs]
		for j, unit := range d.Units {
			line[j*d.width] = float32(value(lambda, unit))
		}
	}
	return values
}

// eachLine calls use with each output's values, in the descent's layout and flat, a few columns at a time.
// The outputs that share a cache line then find it in the cache.
func eachLine[T matrix.Float](d *descent, values []T, flat []float64, use func(line []T, flat []float64)) {
	const lineValues, taskValues = 1 << 12, 1 << 15
	columns := lineValues / d.width
	d.pool.Do(d.Columns, max(columns, taskValues/d.AllOutputs()), func(from, to int) {
		for ; from < to; from += columns {
			for output := range d.AllOutputs() {
				use(values[d.place(output, d.Columns)+from*d.width:], flat[output*d.Columns:][from:min(from+columns, to)])
			}
		}
	})
}

// narrow copies flat values into the descent's layout. Nil stands for zeros.
func (d *descent) narrow(to []float32, flat []float64) {
	if flat == nil || d.AllOutputs() < d.panels*d.width {
		clear(to)
	}
	if width := d.width; flat != nil {
		eachLine(d, to, flat, func(line []float32, flat []float64) {
			for j, v := range flat {
				line[j*width] = float32(v)
			}
		})
	}
}

// addFlat adds values in the descent's layout to flat ones.
func addFlat[T matrix.Float](d *descent, flat []float64, values []T) {
	width := d.width
	eachLine(d, values, flat, func(line []T, flat []float64) {
		for j := range flat {
			flat[j] += float64(line[j*width])
		}
	})
}

func (d *descent) Start(weights, drift, trend []float64) error {
	if trend != nil && d.trend == nil {
		d.trend = d.newWeights()
	}
	if d.trend != nil {
		d.narrow(d.trend, trend)
	}
	d.narrow(d.weights, weights)
	d.narrow(d.drift, drift)
	d.average.reset()
	d.terms = 0
	return nil
}

func (d *descent) Read(weights, sum []float64) error {
	clear(weights)
	if weights != nil {
		addFlat(d, weights, d.weights)
	}
	d.average.addTo(sum)
	d.average.reset()
	d.terms = 0
	return nil
}

func (*descent) Close() error { return nil }

func (d *descent) Step(ctx context.Context, rows backend.Held, s *backend.Steps) error {
	h := rows.(*held)
	order := s.Order.Over(h.Rows)
	if err := d.prepareBits(h, s.Batch); err != nil {
		return err
	}
	d.elapsed = 0
	if d.partsFor(h, s.Batch) > 1 {
		return d.sharedSteps(ctx, h, order, s)
	}
	// Small steps cannot be shared. While one thread takes a run of them, another gathers the next run.
	// The first run is gathered with nothing beside it, so there must be many.
	const runValues, leastRuns = 1 << 12, 8
	run := max(1, min(s.Count/leastRuns, runValues/(s.Batch*d.panels*min(d.width, simd.QuadWidth))))
	d.part(1)
	for first := -run; first < s.Count; first += run {
		err := d.pool.For(ctx, 2, 1, func(ahead, _ int) {
			from := first + ahead*run
			switch w, count := d.parts[from/run&1].stepper, min(run, s.Count-from); {
			case from < 0 || count <= 0:
			case ahead == 1:
				w.gather(h, order, from*s.Batch, count*s.Batch, s.Batch, s.Anchored)
			default:
				for k := range count {
					w.score(d.weights, k*s.Batch, s.Batch)
					w.differentiate(k*s.Batch, s.Batch)
					d.move(s, from+k, func(factor float64) { w.add(d.weights, k*s.Batch, s.Batch, float32(factor)) })
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sharedSteps takes steps whose batches are large enough for threads to share.
func (d *descent) sharedSteps(ctx context.Context, h *held, order *backend.Sampler, s *backend.Steps) error {
	for t := range s.Count {
		batch := rowSum{weights: d.weights, order: order, from: t * s.Batch, rows: s.Batch, gradient: true, anchored: s.Anchored}
		if err := d.sumRows(ctx, h, batch); err != nil {
			return err
		}
		d.move(s, t, func(factor float64) {
			for i, g := range d.parts[0].gradient.earlier {
				d.weights[i] += float32(factor * g)
			}
		})
	}
	return nil
}

// move finishes step t. add adds a multiple of the batch's summed gradient to the weights.
func (d *descent) move(s *backend.Steps, t int, add func(factor float64)) {
	rate, settles, waiting := s.Schedule.Rate(t), s.Settles(t), float32(d.elapsed)
	d.elapsed += rate
	if settles > 0 {
		drift, trend := d.drift, d.trend
		if d.own != nil {
			drift = d.own.gradient(d)
		}
		if !s.Anchored || trend == nil {
			trend, waiting = drift, 0 // Any array will do then.
		}
		d.routines.Descent.Shrink(&d.weights[0], &d.decay[0], &drift[0], &trend[0], float32(d.elapsed), waiting, len(d.weights))
	}
	add(-rate / float64(s.Batch))
	if settles > 0 {
		d.settle(float32(d.elapsed), settles, t >= s.AverageFrom)
		d.elapsed = 0
	}
}

// settle takes the proximal step, and adds the weights to the average.
func (d *descent) settle(rate float32, steps int, averaged bool) {
	if d.Penalty.Norm != 0 && len(d.Units) > 0 {
		d.shorten(float64(rate) * d.Penalty.Norm * d.Units[0])
	}
	threshold := d.threshold
	if threshold == nil {
		threshold, rate = d.decay, 0 // Any array will do at this rate.
	}
	if !averaged {
		steps = 0
		if d.threshold == nil {
			return
		}
	}
	d.routines.Descent.Settle(&d.weights[0], &threshold[0], &d.average.recent[0], rate, float32(steps), len(d.weights))
	d.terms++
	if d.terms == sumTerms {
		d.average.flush()
		d.terms = 0
	}
}

// shorten takes λ·by off the length of each output's penalised weights.
func (d *descent) shorten(by float64) {
	for output := range d.AllOutputs() {
		line, squares := d.weights[d.place(output, d.Columns):], 0.0
		for j := range d.Units {
			squares += float64(line[j*d.width]) * float64(line[j*d.width])
		}
		if squares > 0 {
			factor := float32(max(0, 1-by*d.Lambdas[output/d.Outputs]/math.Sqrt(squares)))
			for j := range d.Units {
				line[j*d.width] *= factor
			}
		}
	}
}

// ownPenalty runs the program of a penalty that is not quadratic.
type ownPenalty struct {
	inner                            *simd.Interpreter[float32]
	units, strengths, values, slopes []float32
}

func newOwnPenalty(d *descent) *ownPenalty {
	p := &ownPenalty{
		inner: simd.NewInterpreter(d.routines, d.Penalty.Inner, 1), values: d.newWeights(), slopes: d.newWeights(),
		units:     d.byUnit(func(_, unit float64) float64 { return unit }),
		strengths: d.byUnit(func(lambda, unit float64) float64 { return lambda * unit }),
	}
	p.inner.Bind()
	return p
}

// gradient returns the penalty's gradient plus the drift.
func (p *ownPenalty) gradient(d *descent) []float32 {
	n, apply := len(d.weights), &d.routines.Elementwise
	scaled := d.measured // free between two measures
	apply[graph.Mul](&scaled[0], &d.weights[0], &p.units[0], n)
	p.inner.Run([][]float32{p.values, p.slopes}, [][]float32{scaled}, n)
	for output := 0; d.Penalty.Outer != nil && output < d.AllOutputs(); output++ {
		first, sum := d.place(output, d.Columns), 0.0
		for j := range d.Units {
			sum += float64(p.values[first+j*d.width])
		}
		factor := float32(d.Penalty.OuterSlope(sum))
		for j := range d.Units {
			p.slopes[first+j*d.width] *= factor
		}
	}
	apply[graph.Mul](&p.slopes[0], &p.slopes[0], &p.strengths[0], n)
	apply[graph.Add](&p.slopes[0], &p.slopes[0], &d.drift[0], n)
	return p.slopes
}
