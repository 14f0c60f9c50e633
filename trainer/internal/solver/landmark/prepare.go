package landmark

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/matrix"
	"gputrain/trainer/internal/smooth"
)

const (
	// firstLandmarks is about how many the first fit to the sample has. Each later one has twice as many.
	firstLandmarks = 64
	// leastLandmarks is how many a model takes before a small gain ends their growth.
	leastLandmarks = 256
	// worthwhileGain is the share of H by which twice the landmarks must lower it, for more to be tried.
	worthwhileGain = 0.01
	// Up to cheapLandmarks, a fit to the sample costs little.
	cheapLandmarks = 512
	// growthTolerance is that of the fits to the sample.
	growthTolerance = 3e-3
	// firstSmoothing is the width over which a kink is at first rounded off, in the scale of the scores.
	firstSmoothing = 0.5
)

// Descent is a model on its way to the minimum, with the sample that its preconditioner comes from.
type Descent struct {
	Settings
	device backend.LandmarkDevice
	pool   *parallel.Pool
	random *rand.Rand

	sample   Sample
	firsts   []int32 // by row of the sample: the first with the same features
	taken    []bool  // by such a first row: it is a landmark
	distinct int     // the most landmarks that there can be
	// scale is a typical size of the scores' errors, and baseline is H on the sample at zero weights.
	scale, baseline float64

	basis
	weights   []float64
	value     float64 // H at the weights, on the rows of the last pass
	lambda    float64 // for those rows
	smoothing float64
	stage     Stage
	precision backend.Precision
	growing   bool
	stopped   error // why Prepare ended early
}

// Prepare chooses landmarks among the rows of a sample, and fits their weights to it. If it is stopped once
// there is a first model, it gives no error, and Minimise returns that model.
func Prepare(ctx context.Context, device backend.LandmarkDevice, pool *parallel.Pool, sample Sample, settings Settings) (*Descent, error) {
	d := &Descent{Settings: settings, device: device, pool: pool, sample: sample, random: rand.New(rand.NewPCG(settings.Seed, 3))}
	if err := parallel.Guard(func() error { return d.prepare(ctx) }); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Landmarks returns the landmarks. Problem has the Centre that goes with them.
func (d *Descent) Landmarks() *matrix.Matrix { return d.space.Rows }

// Close frees what the device holds.
func (d *Descent) Close() error { return d.close() }

func (d *Descent) prepare(ctx context.Context) (err error) {
	if err := d.check(); err != nil {
		return err
	}
	if err := d.surveySample(ctx); err != nil {
		return err
	}
	// A chosen λ stands for a prior, which weighs more against fewer rows.
	share := 1.0
	if d.ChooseLambda {
		d.Lambda *= d.sample.meanWeight() // The unit of the weights is then of no account.
		share = float64(d.sample.X.Rows()) / float64(d.sample.AllRows)
	}
	d.lambda = d.Lambda / share
	if d.Resume != nil && d.ChooseLambda {
		d.lambda = cmp.Or(d.Resume.Lambda, d.Lambda) / share
	}
	if d.Resume != nil {
		err = d.resume(ctx)
	}
	sizes := d.sizes()
	if err == nil && d.space == nil {
		err = d.setLandmarks(ctx, d.take(d.draw(make([]float64, d.sample.X.Rows()), sizes[0])))
	}
	if err == nil {
		err = d.measureStart(ctx)
	}
	if err != nil {
		return err
	}
	ctx, cancel := d.withDeadline(ctx)
	defer cancel()
	err = d.grow(ctx, sizes)
	d.lambda *= share
	if d.growing = err != nil; ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		d.stopped, err = err, nil
	}
	return err
}

// surveySample finds the sample's duplicates, and the scale of its targets.
func (d *Descent) surveySample(ctx context.Context) (err error) {
	rows := d.sample.X.Rows()
	if err := d.findDuplicates(ctx); err != nil {
		return err
	}
	d.scale = 1
	if d.Classes == 0 && d.Loss.Degree > 0 {
		d.Centre = stat.Mean(d.sample.Targets, d.sample.Weights)
		distances := 0.0
		for _, target := range d.sample.Targets {
			distances += math.Abs(target - d.Centre)
		}
		d.scale = cmp.Or(distances/float64(rows)/2, 1)
	}
	lowered, err := d.Loss.Lower()
	if err == nil && smooth.Applies(lowered) {
		d.smoothing = firstSmoothing * d.scale
	}
	return err
}

// resume takes the landmarks and the weights of a model.
func (d *Descent) resume(ctx context.Context) error {
	m := d.Resume
	if err := d.setLandmarks(ctx, m.Landmarks); err != nil {
		return err
	}
	if len(m.Bias) != d.Outputs() {
		return errors.New("the loss has another number of scores than the model to resume from")
	}
	for output, bias := range m.Bias {
		weights := d.weights[output*d.columns():][:d.columns()]
		columns, values := m.Weights.Row(output, new([]float64))
		for k, value := range values {
			weights[columns[k]] = value
		}
		weights[len(weights)-1] = bias - d.Centre
	}
	d.centre(d.weights)
	return nil
}

// measureStart finds H on the sample, at zero weights and at the present ones.
func (d *Descent) measureStart(ctx context.Context) (err error) {
	r := d.newRun(d.onSample.Sum, d.sample.X.Rows(), growthTolerance)
	if d.value, err = r.objective(ctx, d.query(make([]float64, len(d.weights))), nil); err != nil {
		return err
	}
	d.baseline = d.value
	if d.Resume != nil {
		d.value, err = r.objective(ctx, d.query(d.weights), nil)
	}
	if err == nil && (math.IsNaN(d.value) || math.IsInf(d.value, 0)) {
		return d.notFinite()
	}
	return err
}

// sizes returns the numbers of landmarks to fit the sample on, one after another.
func (d *Descent) sizes() (sizes []int) {
	present := 0
	most := min(cmp.Or(d.Settings.Landmarks, d.shape().MostLandmarks()), d.distinct)
	if d.Resume != nil {
		present = d.Resume.Landmarks.Rows()
		if d.Settings.Landmarks == 0 && !d.Resume.Growing {
			most = present
		}
	}
	for size := most; size > present; size = (size + 1) / 2 {
		if sizes = append(sizes, size); size < firstLandmarks*3/2 {
			break
		}
	}
	if present > 0 {
		sizes = append(sizes, present)
	}
	slices.Reverse(sizes)
	return sizes
}

// grow fits the sample on more and more landmarks. Each fit shows where the next landmarks are needed.
func (d *Descent) grow(ctx context.Context, sizes []int) error {
	for i, size := range sizes {
		before, added := d.value, size-(d.columns()-1)
		if added > 0 {
			if err := d.addLandmarks(ctx, added); err != nil {
				return err
			}
		}
		// A last, dear fit is better spent on all rows. A resumed model may be better than any fit to the sample.
		lambdaOpen := i == 0 && d.ChooseLambda
		leftToMinimise := i == len(sizes)-1 && size > cheapLandmarks && (d.sample.Whole() || d.stepsFollow) && !lambdaOpen
		alreadyFitted := i == 0 && d.Resume != nil && !d.Resume.Growing && !d.ChooseLambda
		if leftToMinimise || alreadyFitted {
			continue
		}
		fitted, err := d.fitSample(ctx, lambdaOpen)
		if err != nil {
			return err
		}
		d.reportGrowth(size, sizes[len(sizes)-1])
		if d.Settings.Landmarks == 0 && added > 0 && size >= leastLandmarks && before-fitted < d.worthwhile(added) {
			break
		}
	}
	return nil
}

// fitSample fits the weights to the sample, and then λ if that is to be chosen. While fits are cheap, or if λ may
// be far off, it repeats both until they agree. It returns H after the first fit.
func (d *Descent) fitSample(ctx context.Context, farOff bool) (first float64, err error) {
	const mostRounds, cheapWork = 5, 1e9
	for round := range mostRounds {
		r := d.newRun(d.onSample.Sum, d.sample.X.Rows(), growthTolerance)
		if err := r.converge(ctx); err != nil && !unconverged(err) {
			return 0, err
		}
		if round == 0 {
			first = d.value
		}
		if !d.ChooseLambda {
			break
		}
		if settled, err := d.chooseLambda(ctx); settled || err != nil || !farOff && d.passWork(r.rows) > cheapWork {
			return first, err
		}
	}
	return first, nil
}

// worthwhile returns by how much so many further landmarks must lower H on the sample, for more to be tried.
func (d *Descent) worthwhile(added int) float64 {
	// Each weight also fits some of the sample's noise, which all rows would not share. That is about H/rows for
	// a squared loss, twice as much for classes, and twice again since the landmarks were chosen for it.
	noise := 2 * math.Abs(d.value)
	if d.Classes > 0 {
		noise *= 2
	}
	rows := float64(d.sample.X.Rows())
	byChance := noise * float64(added) / rows * (1 - rows/float64(d.sample.AllRows))
	return worthwhileGain*d.size(d.value) + byChance
}

// size returns what a tolerance is a share of: H, or the model's gain over zero weights if that is less.
func (d *Descent) size(value float64) float64 {
	const leastShare, rounding = 0.1, 1e-5 // An exact fit has H = 0, and no error is small beside that.
	h := math.Abs(value)
	return max(min(h, d.baseline-value), leastShare*h) + rounding*math.Abs(d.baseline) + math.SmallestNonzeroFloat32
}

// query returns the query of some weights, in the present form.
func (d *Descent) query(weights []float64) Query {
	return Query{Weights: weights, Smoothing: d.smoothing, Precision: d.precision}
}
