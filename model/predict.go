package model

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/internal/memory"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/option"
)

const (
	rowsPerTask    = 256
	scoresPerBatch = 1 << 21
	leastBatch     = 16 // rows, so that vector instructions have work however many scores a row has

	// float32 is used where the bound on its error is below these shares of the scores' scale. A class
	// that such an error could change is always computed again in float64.
	bearableInClass = 1e-2
	bearableInValue = 1e-4
)

var errScoreOverflow = errors.New("a row's values are so large that its score overflows")

// PredictOptions says how to predict, and what to return besides classes or values.
type PredictOptions struct {
	Device  backend.Device // nil for the CPU
	Threads int            // 0 for all processors
	Memory  int64          // bytes for a batch of scores; 0 for a default

	Scores        bool // return the decision values
	Probabilities bool // return a probability for each class
	// Vote takes the class from the scores even if the model is calibrated, as LIBSVM does by default.
	// That changes nothing where Calibration.KeepsVote is set, as it is in the SVMs that Train calibrates.
	Vote bool
	// Threshold, unless 0, is the probability from which the later of two classes is predicted.
	Threshold float64
	// Rough lets the scores and probabilities be only as exact as the classes need, which is enough for a metric.
	Rough bool
	// Keep leaves the model's layout for the CPU in the model, where the next predictor with Keep and as many
	// threads finds it. That spares many small predictions most of their time. It does not apply to a GPU.
	Keep bool
}

// Predictions holds the results for some rows. What was not asked for, or does not apply, is nil.
type Predictions struct {
	Classes       []int32   // by row: a place in the model's Classes
	Values        []float64 // by row, for regression
	Scores        []float64 // by row, then as the model's ScoreNames
	Probabilities []float64 // by row, then by class
	Unseen        dataset.Unseen
}

// Rows returns the number of rows.
func (p *Predictions) Rows() int { return max(len(p.Classes), len(p.Values)) }

// scorer computes a model's scores, less their bias, by row and then by output.
type scorer interface {
	// estimate may trade accuracy for speed. It then returns a bound on the error of each output, and
	// leaves a score that is not finite in the rows to which that bound does not apply.
	estimate(ctx context.Context, queries *matrix.Matrix, out []float64, bearable errorBound) (noise []float64, err error)
	exact(ctx context.Context, queries *matrix.Matrix, out []float64) error
	close() error
}

// errorBound returns the largest error in a score that is acceptable, given some scores less their bias.
type errorBound func(sample []float64) float64

// Predictor is a model made ready on a device. It is safe for concurrent use.
type Predictor struct {
	// models has one model, or several that share their transform, kernel and vectors.
	models  []*Model
	options PredictOptions
	pool    *parallel.Pool
	scorer  scorer
	sums    int       // the scorer's outputs
	sumOf   [][]int32 // by model, then by score: the scorer's output that gives it
}

// Predict predicts on the CPU, with probabilities if the model has them.
func (m *Model) Predict(ctx context.Context, data *dataset.Dataset) (*Predictions, error) {
	p, err := m.NewPredictor(ctx, PredictOptions{Probabilities: m.HasProbabilities(), Keep: true})
	if err != nil {
		return nil, err
	}
	return p.Predict(ctx, data) // It holds nothing but memory, so it needs no closing.
}

// HasProbabilities reports whether the model gives a probability for each class.
func (m *Model) HasProbabilities() bool { return m.Calibration != nil && !m.regresses() }

// NewPredictor makes the model ready on a device. Close the predictor before the device.
func (m *Model) NewPredictor(ctx context.Context, options PredictOptions) (*Predictor, error) {
	if options.Keep && (options.Device == nil || options.Device.Name() == cpu.Name) {
		return m.keptPredictor(ctx, options)
	}
	return newPredictor(ctx, []*Model{m}, options)
}

// keptPredictor returns a predictor on the layout that the model keeps.
func (m *Model) keptPredictor(ctx context.Context, options PredictOptions) (_ *Predictor, err error) {
	kept, threads := m.kept.Load(), parallel.NewPool(options.Threads).Threads()
	if kept == nil || kept.pool.Threads() != threads {
		if kept, err = newPredictor(ctx, []*Model{m}, PredictOptions{Threads: threads, Keep: true}); err != nil {
			return nil, err
		}
		m.kept.Store(kept)
	}
	if err := m.checkOptions(options); err != nil {
		return nil, err
	}
	p := *kept
	p.options = options
	return &p, nil
}

func (m *Model) checkOptions(options PredictOptions) error {
	if options.Probabilities && !m.HasProbabilities() {
		return option.Errorf("the model gives no class probabilities: train a classifier with %s", option.Probability)
	}
	return m.CheckThreshold(options.Threshold)
}

func newPredictor(ctx context.Context, models []*Model, options PredictOptions) (*Predictor, error) {
	for _, m := range models {
		if err := m.Validate(); err != nil {
			return nil, err
		}
		if err := m.checkOptions(options); err != nil {
			return nil, err
		}
	}
	p := &Predictor{models: models, options: options, pool: parallel.NewPool(options.Threads)}
	if err := parallel.Guard(func() error { return p.layOut(ctx) }); err != nil {
		return nil, err
	}
	return p, nil
}

// layOut gives the predictor its scorer.
func (p *Predictor) layOut(ctx context.Context) error {
	kernel, vectors, weights, err := p.models[0].expansion()
	if err != nil {
		return err
	}
	if weights, p.sumOf, err = stackWeights(weights, p.models[1:]); err != nil {
		return err
	}
	p.sums = weights.Rows()
	p.scorer, err = p.newScorer(ctx, kernel, vectors, weights)
	return err
}

// Linear reports whether the scores are linear in the transformed row, and so need no device.
func (m *Model) Linear() bool {
	return m.Vectors == nil || m.Vectors.Rows() == 0 || m.Kernel.Kind == kernels.Linear || m.Kernel.Kind == kernels.Precomputed
}

func (p *Predictor) newScorer(ctx context.Context, kernel kernels.Kernel, vectors, weights *matrix.Matrix) (_ scorer, err error) {
	if p.models[0].Linear() {
		linear, err := newLinearScorer(ctx, p.pool, vectors, weights)
		if p.models[0].Polynomial != nil { // Its table is always small enough.
			return polynomialScorer{linear, p.models[0].Polynomial.NewExpander()}, err
		}
		if linear != nil || err != nil {
			return linear, err
		}
		kernel = kernels.Kernel{Kind: kernels.Linear}
	}
	s := &kernelScorer{pool: p.pool, weights: weights, kept: p.options.Keep && p.options.Device == nil}
	if s.space, err = backend.NewSpace(ctx, p.pool, vectors, kernel); err != nil {
		return nil, err
	}
	device := p.options.Device
	if device == nil {
		device = cpu.New(p.pool)
	}
	s.gram, err = device.Open(ctx, s.space, 0)
	return s, err
}

// bearable is the errorBound that the options call for.
func (p *Predictor) bearable(sample []float64) float64 {
	scale := 1.0 // of a classifier's margin
	if p.models[0].regresses() {
		scale = floats.Max(sample) - floats.Min(sample)
	} else if p.models[0].detects() {
		scale = math.Abs(p.models[0].Bias[0])
	}
	if p.models[0].regresses() || (p.options.Scores || p.options.Probabilities) && !p.options.Rough {
		return bearableInValue * scale
	}
	return bearableInClass * scale
}

// Device returns the name of the device that computes the scores. Linear ones never leave the CPU.
func (p *Predictor) Device() string {
	if _, onDevice := p.scorer.(*kernelScorer); onDevice && p.options.Device != nil {
		return p.options.Device.Name()
	}
	return "cpu"
}

// Close frees what the predictor holds on its device.
func (p *Predictor) Close() error { return p.scorer.close() }

// Predict returns the predictions for all rows of data.
func (p *Predictor) Predict(ctx context.Context, data *dataset.Dataset) (*Predictions, error) {
	all := &Predictions{}
	err := p.Each(ctx, data, func(_ int, batch *Predictions) error {
		all.Classes, all.Values = append(all.Classes, batch.Classes...), append(all.Values, batch.Values...)
		all.Scores, all.Probabilities = append(all.Scores, batch.Scores...), append(all.Probabilities, batch.Probabilities...)
		all.Unseen.Add(batch.Unseen)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Each hands use the predictions for consecutive batches of rows, each with the number of its first
// row. A batch is of bounded size however many scores a row has, and is valid until use returns.
func (p *Predictor) Each(ctx context.Context, data *dataset.Dataset, use func(first int, batch *Predictions) error) error {
	return p.each(ctx, data, func(_, first int, batch *Predictions) error { return use(first, batch) })
}

// each is Each for every model.
func (p *Predictor) each(ctx context.Context, data *dataset.Dataset, use func(model, first int, batch *Predictions) error) error {
	var x *matrix.Matrix
	var unseen dataset.Unseen
	err := parallel.Guard(func() (err error) {
		x, unseen, err = p.models[0].Transform.Apply(ctx, data, p.pool.Threads())
		return err
	})
	if err != nil {
		return err
	}
	if err := p.models[0].checkColumns(data); err != nil {
		return err
	}
	return p.eachBatch(ctx, x, unseen, use)
}

// eachBatch is each for rows that are transformed.
func (p *Predictor) eachBatch(ctx context.Context, x *matrix.Matrix, unseen dataset.Unseen,
	use func(model, first int, batch *Predictions) error,
) error {
	size, err := p.batchRows(x.Rows())
	if err != nil {
		return err
	}
	sums, rows := make([]float64, size*p.sums), buffer.Sequence(x.Rows())
	batches := make([]Predictions, len(p.models))
	for first := 0; first < x.Rows(); first += size {
		err := parallel.Guard(func() error {
			queries := x
			if size < x.Rows() {
				queries = x.Take(rows[first:min(first+size, x.Rows())])
			}
			return p.predictBatch(ctx, queries, sums[:queries.Rows()*p.sums], batches)
		})
		if err != nil {
			return err
		}
		for model := range batches {
			batches[model].Unseen = unseen
			if err := use(model, first, &batches[model]); err != nil {
				return err
			}
		}
		unseen = nil
	}
	return nil
}

// batchRows returns how many of so many rows go into a batch.
func (p *Predictor) batchRows(rows int) (int, error) {
	rowBytes := 2 * 8 * int64(p.sums) // in float32's accuracy, and perhaps again in float64's
	if p.options.Scores {
		rowBytes += 8 * int64(len(p.models)*len(p.models[0].Bias))
	}
	room, err := memory.Spare(rowBytes)
	room /= 2
	if p.options.Memory > 0 {
		room = min(room, p.options.Memory)
	}
	return min(rows, max(leastBatch, scoresPerBatch/p.sums), int(max(1, room/rowBytes))), err
}

// predictBatch fills a batch for each model. sums is room for the scorer's outputs.
func (p *Predictor) predictBatch(ctx context.Context, queries *matrix.Matrix, sums []float64, batches []Predictions) error {
	rows := queries.Rows()
	for i, m := range p.models {
		batch := &batches[i]
		if m.regresses() {
			batch.Values = buffer.Resize(batch.Values, rows)
		} else {
			batch.Classes = buffer.Resize(batch.Classes, rows)
		}
		if p.options.Scores {
			batch.Scores = buffer.Resize(batch.Scores, rows*len(m.Bias))
		}
		if p.options.Probabilities {
			batch.Probabilities = buffer.Resize(batch.Probabilities, rows*m.Classes.Len())
		}
	}
	noise, err := p.scorer.estimate(ctx, queries, sums, p.bearable)
	if err != nil {
		return err
	}
	doubtful, err := p.decideRows(ctx, batches, sums, buffer.Sequence(rows), noise)
	if err == nil && noise != nil && len(doubtful) > 0 {
		exact := make([]float64, len(doubtful)*p.sums)
		if err := p.scorer.exact(ctx, queries.Take(doubtful), exact); err != nil {
			return err
		}
		for i, row := range doubtful {
			copy(sums[int(row)*p.sums:], exact[i*p.sums:][:p.sums])
		}
		doubtful, err = p.decideRows(ctx, batches, sums, doubtful, nil)
	}
	if err == nil && len(doubtful) > 0 {
		err = errScoreOverflow
	}
	return err
}

// decideRows fills in the results of the given rows. It returns those rows whose scores are not finite,
// or whose class the noise could change, under any of the models.
func (p *Predictor) decideRows(ctx context.Context, batches []Predictions, sums []float64, rows []int32, noise []float64) ([]int32, error) {
	doubtful := make([]bool, len(sums)/p.sums)
	// Each task sets up arrays as long as the scores, so a thread takes only a few tasks.
	grain := 1 + max(16*rowsPerTask/len(p.models[0].Bias), len(rows)/(4*p.pool.Threads()))
	err := p.pool.For(ctx, len(rows), grain, func(from, to int) {
		for i, m := range p.models {
			d := newRowDecider(m, p.options, p.sumOf[i], noise)
			for _, row := range rows[from:to] {
				if !d.fill(&batches[i], int(row), sums[int(row)*p.sums:][:p.sums]) {
					doubtful[row] = true
				}
			}
		}
	})
	return slices.DeleteFunc(rows, func(row int32) bool { return !doubtful[row] }), err
}
