package landmark

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/option"
	"gputrain/trainer/internal/lbfgs"
	"gputrain/trainer/internal/solver/sgd"
)

const (
	defaultTolerance = 1e-3
	// mostEpochs is what a descent may take to converge, and mostSampleEpochs what a fit in Prepare may.
	mostEpochs, mostSampleEpochs = 2000, 60
	// sharpening is the ratio of one width of smoothing to the next.
	sharpening = 3
)

var (
	errEpochsOver = errors.New("the epochs ran out")
	errStalled    = errors.New("no step lowers the objective, though it may not be at its minimum")
)

func unconverged(err error) bool { return errors.Is(err, errEpochsOver) || errors.Is(err, errStalled) }

func (d *Descent) notFinite() error {
	return fmt.Errorf("the loss %q is not finite at the starting weights", d.Loss.Name)
}

// run is a descent on one set of rows: the sample, or all of them.
type run struct {
	*Descent
	sum       Sum
	rows      int
	tolerance float64 // 0 to go on until the epochs run out
	// epoch counts the passes that tried other weights, up to lastEpoch.
	epoch, lastEpoch int
	onAllRows        bool
	history          []sgd.Record
	start            *lbfgs.Point // nil, or what a pass has already found at the weights
}

func (d *Descent) newRun(sum Sum, rows int, tolerance float64) *run {
	return &run{Descent: d, sum: sum, rows: rows, tolerance: tolerance, lastEpoch: mostSampleEpochs}
}

// Minimise descends to the minimum of H over all rows, by preconditioned L-BFGS. If the context ends, the
// result holds the model so far.
func (d *Descent) Minimise(ctx context.Context, sum Sum) (*Result, error) {
	return d.minimise(ctx, sum, func(context.Context, *run) error { return nil })
}

// minimise is Minimise with a way to take the first epochs.
func (d *Descent) minimise(ctx context.Context, sum Sum, begin func(context.Context, *run) error) (*Result, error) {
	r := d.newRun(sum, d.sample.AllRows, 0)
	if r.onAllRows = true; d.Resume != nil {
		r.epoch = d.Resume.Epochs
	}
	if r.lastEpoch = r.epoch + cmp.Or(d.Epochs, d.MaxEpochs, mostEpochs); d.Epochs == 0 {
		r.tolerance = cmp.Or(d.Tolerance, defaultTolerance)
	}
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	err := d.stopped
	if err == nil {
		err = r.descend(ctx, begin)
	}
	switch {
	case errors.Is(err, errEpochsOver):
		err = option.Errorf("%v at %d, and the objective is still falling: raise %s or %s, or give %s",
			err, cmp.Or(d.MaxEpochs, mostEpochs), option.Lambda, option.Tolerance, option.Epochs)
	case errors.Is(err, errStalled):
		err = option.Errorf("%v: raise %s or %s", err, option.Lambda, option.Tolerance)
	case err != nil && d.stopped == nil && (ctx.Err() == nil || !errors.Is(err, ctx.Err())):
		return nil, err
	}
	result := &Result{History: r.history, Unfinished: err}
	result.Model = Model{Landmarks: d.space.Rows, Lambda: d.lambda, Objective: d.value, Epochs: r.epoch, Growing: d.growing, Stage: d.stage}
	if result.Weights, result.Bias, err = d.split(); err != nil {
		return nil, err
	}
	floats.AddConst(d.Centre, result.Bias)
	return result, nil
}

// descend minimises H. A loss with kinks is minimised in smoothed forms, each sharper than the last.
func (r *run) descend(ctx context.Context, begin func(context.Context, *run) error) error {
	if err := r.resumeStage(ctx); err != nil {
		return err
	}
	if err := begin(ctx, r); err != nil {
		return err
	}
	for ; ; r.smoothing /= sharpening {
		err := r.converge(ctx)
		over := r.Epochs > 0 && errors.Is(err, errEpochsOver)
		if err != nil && !unconverged(err) {
			return err
		}
		if r.smoothing > 0 {
			exact, err := r.exactObjective(ctx)
			if err != nil {
				return err
			}
			r.value = exact
			r.record(exact)
		}
		switch {
		case over:
			return nil
		case err != nil || r.smoothing == 0:
			return err
		}
		if enough, err := r.sharpEnough(ctx); enough || err != nil {
			return err
		}
	}
}

// sharpEnough reports whether the minimum under the present smoothing is within the tolerance of that of H.
//
// Let S(w) be H at the present weights, under the smoothing w. At that minimum, the slopes of the smoothed loss are a
// feasible point of H's dual, whose value is S(w) − w·S′(w). So the duality gap is S(0) − S(w) + w·S′(w).
func (r *run) sharpEnough(ctx context.Context) (bool, error) {
	const gapShare = 0.6 // of the tolerance. The rest is for the distance from the smoothed minimum.
	const widening = 0.25
	allowed, added := gapShare*r.tolerance*r.size(r.value), r.stage.Objective-r.value
	if r.Epochs > 0 || added > allowed { // What the smoothing adds is about the gap, and takes no pass to find.
		return false, nil
	}
	// S is convex, so a difference to the right errs on the safe side.
	wider, err := r.objective(ctx, Query{Weights: r.weights, Smoothing: (1 + widening) * r.smoothing, Precision: r.precision}, nil)
	gap := (wider-r.stage.Objective)/widening - added
	return gap <= allowed, err
}

// resumeStage goes on at the smoothing of a resumed model, if H is still what it was there. A wider one would undo
// that model's work, but is the quicker way to the minimum for other rows, another λ or more landmarks.
func (r *run) resumeStage(ctx context.Context) error {
	const rounding = 1e-4
	if r.Resume == nil || r.Resume.Stage.Smoothing == 0 || r.smoothing == 0 {
		return nil
	}
	if r.roundingShows() {
		r.precision = backend.Double
	}
	stage := r.Resume.Stage
	value, err := r.objective(ctx, Query{Weights: r.weights, Smoothing: stage.Smoothing, Precision: r.precision}, nil)
	if err == nil && math.Abs(value-stage.Objective) <= rounding*stage.Objective {
		r.smoothing, r.stage = stage.Smoothing, stage
	}
	return err
}

// objective returns H, and sets gradient to its gradient unless that is nil.
func (r *run) objective(ctx context.Context, q Query, gradient []float64) (float64, error) {
	clear(gradient)
	loss, err := r.sum(ctx, q, gradient)
	floats.Scale(1/float64(r.rows), gradient)
	return loss/float64(r.rows) + r.addPenalty(q.Weights, gradient), err
}

// exactObjective returns H at the present weights, with no smoothing.
func (r *run) exactObjective(ctx context.Context) (float64, error) {
	return r.objective(ctx, Query{Weights: r.weights, Precision: r.precision}, nil)
}

// record notes H after the present epoch, and for any before it that left the weights as they were.
func (r *run) record(value float64) {
	n := len(r.history)
	if n > 0 && r.history[n-1].Epoch == r.epoch {
		r.history, n = r.history[:n-1], n-1
	}
	for ; r.History && n > 0 && r.history[n-1].Epoch < r.epoch-1; n++ {
		r.history = append(r.history, sgd.Record{Epoch: r.history[n-1].Epoch + 1, Objectives: r.history[n-1].Objectives})
	}
	r.history = append(r.history, sgd.Record{Epoch: r.epoch, Objectives: []float64{value}})
}

// moveTo makes a point the present one.
func (r *run) moveTo(ctx context.Context, p lbfgs.Point) error {
	r.weights, r.value = p.X, p.Value
	if r.onAllRows && r.smoothing > 0 {
		r.stage = Stage{r.smoothing, p.Value}
	}
	switch {
	case !r.onAllRows:
	case r.smoothing == 0:
		r.record(p.Value)
	case r.History:
		exact, err := r.exactObjective(ctx)
		if err != nil {
			return err
		}
		r.record(exact)
	}
	return nil
}

// newMinimiser starts L-BFGS at the present weights.
func (r *run) newMinimiser(ctx context.Context) (*lbfgs.Minimiser, error) {
	started := false
	function := func(ctx context.Context, x, gradient []float64) (float64, error) {
		if known := r.start; known != nil {
			r.start = nil
			copy(gradient, known.Gradient)
			return known.Value, nil
		}
		if started && r.epoch == r.lastEpoch {
			return 0, errEpochsOver
		}
		value, err := r.objective(ctx, r.query(x), gradient)
		if started && err == nil {
			r.epoch++
		}
		return value, err
	}
	m, err := lbfgs.Start(ctx, function, r.precondition, r.weights)
	if errors.Is(err, lbfgs.ErrNotFinite) {
		err = r.notFinite()
	}
	if err != nil {
		return nil, err
	}
	started = true
	return m, r.moveTo(ctx, m.Point)
}

// converge minimises H under the present smoothing.
func (r *run) converge(ctx context.Context) error {
	if r.roundingShows() {
		r.precision, r.start = backend.Double, nil
	}
	if _, err := r.refresh(ctx, r.rows); err != nil {
		return err
	}
	m, err := r.newMinimiser(ctx)
	if err != nil {
		return err
	}
	values, refreshed := []float64{m.Value}, r.epoch
	for !r.roundingShows() {
		if r.settled(m, values) {
			return nil
		}
		r.reportProgress(m)
		// The curvature is looked at again once the passes since have cost as much as a new preconditioner.
		if float64(r.epoch-refreshed)*r.passWork(r.rows) >= r.hessianWork(r.rows) {
			refreshed = r.epoch
			if changed, err := r.refresh(ctx, r.rows); err != nil {
				return err
			} else if changed {
				m.Restart(r.precondition)
			}
		}
		err := m.Step(ctx)
		values = append(values, m.Value)
		if err := r.moveTo(ctx, m.Point); err != nil {
			return err
		}
		if errors.Is(err, lbfgs.ErrStalled) {
			return r.recover(ctx, m)
		} else if err != nil {
			return err
		}
	}
	return r.converge(ctx) // in float64
}

// roundingShows reports whether the present weights need float64. On landmarks that lie close together, they grow
// large and cancel each other. In float32 the steps would then fit the rounding, and H would seem lower than it is.
func (r *run) roundingShows() bool {
	const resolution = 1e-7 // of a score, over the length of its weights: see backend.LandmarkDevice
	const mostShare = 0.02  // of the tolerance. From five times as much, line searches were seen to fail.
	ofScore := resolution * r.kernelSize * floats.Norm(r.weights, 2) / r.scale
	ofMean := ofScore / math.Sqrt(float64(r.rows*r.Outputs()))
	return r.precision == backend.Single && ofMean > mostShare*cmp.Or(r.tolerance, defaultTolerance)
}

// settled reports whether H is within the tolerance of its minimum. values holds H after each step.
func (r *run) settled(m *lbfgs.Minimiser, values []float64) bool {
	const caution, leastSteps, sharpest = 0.5, 4, 1e-3
	tolerance := r.tolerance
	if tolerance == 0 && r.smoothing > sharpest*r.scale { // Further epochs are better spent on a sharper form.
		tolerance = defaultTolerance
	}
	kinked := r.smoothing > 0 && r.onAllRows
	if kinked { // The smoothing takes its share, and a kink hides some of the rest.
		tolerance /= sharpening
	}
	allowed, steps := caution*tolerance*r.size(m.Value), len(values)-1
	if tolerance == 0 || m.Promise() > allowed {
		return false
	}
	// Steps that keep running into kinks gain and promise little, however far the minimum is. The gradient shows that.
	if kinked && m.NewtonPromise() > allowed {
		return false
	}
	// With a factor for each output, Newton's step shows what is left. A shared factor may hide much more.
	trusted := len(r.factors) == r.Outputs() && m.NewtonPromise() <= allowed
	if trusted && steps <= 2 {
		return true
	}
	recent := max(leastSteps, steps/2)
	if trusted {
		recent = (steps + 3) / 4
	}
	return steps >= recent && values[steps-recent]-m.Value <= allowed
}

// recover goes on from a point at which no step lowers H. Unless that is the minimum, the cause is rounding,
// or a kink in a user's loss.
func (r *run) recover(ctx context.Context, m *lbfgs.Minimiser) error {
	const singleResolution = 1e-6
	nearlyThere := m.NewtonPromise() <= max(r.tolerance, singleResolution)*r.size(m.Value)
	switch {
	case nearlyThere && r.tolerance >= singleResolution:
		return nil
	case r.precision == backend.Single && !(nearlyThere && r.tolerance == 0):
		r.precision = backend.Double
		return r.converge(ctx)
	case r.tolerance == 0: // Further epochs would leave the weights as they are.
		r.epoch = r.lastEpoch
		return cmp.Or(r.moveTo(ctx, m.Point), errEpochsOver)
	case m.Promise() <= r.tolerance*r.size(m.Value):
		return nil
	}
	return errStalled
}
