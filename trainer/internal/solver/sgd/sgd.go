// Package sgd trains linear models by gradient descent, on any backend.Descender. It minimises
//
//	H(w, b) = (1/m) Σᵢ cᵢ·Loss(w·xᵢ + b, yᵢ) + λ·Penalty(w)
//
// by one of three methods. Where the caller gives a rate or a schedule, mini-batch steps follow them to
// the letter, and the iterates are averaged (plain.go). Otherwise each row's gradient is anchored at a
// recent full gradient, which takes the noise out of the steps (anchored.go). Full-batch descent is in
// full.go. If the caller leaves all steps open, second-order ones may finish the descent (finish.go).
package sgd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/graph"
	"gputrain/internal/parallel"
	"gputrain/matrix"
	"gputrain/trainer/internal/secondorder"
)

// Schedule is a rule for the rate of step i, from 1.
type Schedule string

// The schedules.
const (
	// Adaptive anchors the gradients, and changes the rate as the objective responds.
	Adaptive Schedule = "adaptive"
	Constant Schedule = "constant" // Rate
	Inverse  Schedule = "inverse"  // Rate / (1 + Decay·i)
	Power    Schedule = "power"    // Rate / (1 + Decay·i^Power)
)

// Settings says what to minimise, and how. A zero field after Lambdas is chosen from the data.
type Settings struct {
	Loss    graph.Loss
	Epsilon float64
	Penalty graph.Penalty
	// Lambdas has a λ for each model. The models share every pass over the rows, and one rate.
	Lambdas     []float64
	NoIntercept bool // b stays 0

	FullBatch bool // every step takes all rows
	// Plain turns off Nesterov's acceleration of full-batch steps, or the averaging of the others.
	Plain    bool
	Batch    int
	Sampling backend.Sampling
	Schedule Schedule
	// A given Rate applies to the features as they are. A chosen one applies to features that are
	// centred and brought to one size, which changes the path but not the objective.
	Rate, Decay, Power float64
	Seed               uint64

	// Epochs is the exact number of passes over the rows. With 0, descent ends when the last quarter of
	// its epochs have lowered H by less than Tolerance times H, and the gradient promises little more.
	Epochs    int
	Tolerance float64
	MaxEpochs int // that a descent may take to converge
	Patience  int // the fewest epochs that count as the last quarter

	// Deadline, unless zero, ends the descent as a cancellation does, but leaves time to prepare it.
	Deadline time.Time

	History  bool               // measure H after every epoch
	Progress func(done float64) // may be nil
	Resume   *State             // where to start; nil for zero weights
	// Online says that the rows are one part of a longer run. Columns that they leave empty keep their weights,
	// but for the penalty's steps, and H may rise on them. See also sparseInterceptValue.
	Online bool
}

// Chunk is some rows of training data.
type Chunk struct {
	X       *matrix.Matrix
	Targets []float64 // values, or the numbers of classes
	Weights []float64 // cᵢ; nil for all 1
}

// Stream passes all rows to use, a chunk at a time and in bounded memory. Each chunk must be a fair
// sample of the rows, which the seed decides.
type Stream func(ctx context.Context, seed uint64, use func(Chunk) error) error

// Data is the training rows: in one Chunk, or else in a Stream.
type Data struct {
	Chunk
	Stream  Stream
	Classes int // 0 for regression
	// Survey, unless nil, is that of more rows, of which the Chunk is a part or a sample.
	Survey *Survey
}

// Model is a linear model. Two classes share one output, which is positive for the second, unless the
// loss is joint.
type Model struct {
	Weights   *matrix.Matrix // a row for each output
	Bias      []float64
	Objective float64
}

// State is how far a descent has come.
type State struct {
	Models        []Model // by λ
	Epochs, Steps int     // since the weights were zero
}

// Record is the objective of each model after an epoch.
type Record struct {
	Epoch      int
	Objectives []float64
}

// Result is the end of a descent.
type Result struct {
	State
	Settings Settings // with every choice filled in
	// FinishSteps counts the second-order steps, each of which is an epoch. It is nil if the settings
	// asked for certain steps, and so ruled those out.
	FinishSteps *int
	History     []Record // from before the first epoch; complete if it was asked for
	// Unfinished is nil if the descent converged or ran its Epochs, and otherwise the cause: the
	// context's error, or one for users to read.
	Unfinished error
}

// ErrDiverged marks the failure of a rate that is too large.
var ErrDiverged = errors.New("the descent diverged")

// Solve trains a model for each λ. If the context ends once the descent has begun, the result holds
// the models so far.
func Solve(ctx context.Context, device backend.Descender, pool *parallel.Pool, data Data, settings Settings) (_ *Result, err error) {
	s := &solver{Settings: settings}
	if err := s.prepare(ctx, device, pool, data); err != nil {
		return nil, errors.Join(err, s.close())
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if !s.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, s.Deadline)
		defer cancel()
	}

	err = s.descend(ctx)
	if err == nil && s.Epochs == 0 && !s.proven && !s.finishedSeparated() {
		err = s.confirm(ctx)
	}
	if err == nil {
		err = s.prune(ctx)
	}
	unfinished := err
	unconverged := errors.Is(err, errTooSlow) || errors.Is(err, errStalled)
	if err != nil && !unconverged && (s.best == nil || !errors.Is(err, ctx.Err())) {
		return nil, err
	}
	models, err := s.models(s.best)
	if err != nil {
		return nil, err
	}
	return &Result{State{models, s.epoch, s.steps}, s.Settings, s.finishSteps, s.history, unfinished}, nil
}

// descend runs the method that the settings call for.
func (s *solver) descend(ctx context.Context) error {
	method := s.descendPlain
	if s.FullBatch {
		method = s.descendFull
	} else if s.Schedule == Adaptive {
		method = s.descendAnchored
	}
	if err := method(ctx, s.start); !errors.Is(err, errHandOver) {
		return err
	}
	if err := s.finish(ctx); !errors.Is(err, secondorder.ErrUnconverged) {
		return err
	}
	if s.remaining() == 0 { // The first method has no epoch left to take.
		_, err := s.finished(s.best, 1)
		return err
	}
	s.finishAfter = math.Inf(1)
	return method(ctx, s.best.weights)
}

// solver is one call of Solve. Its weights are flat, as backend.Objective lays them out.
type solver struct {
	Settings
	layout        *layout
	objective     *backend.Objective
	rows          *rows
	descent       backend.Descent
	kinked        bool    // the loss has no Lipschitz gradient
	lossCurvature float64 // a bound on its second derivative
	scale         float64 // of a score that matters
	givenRate     bool
	safeRate      float64 // about the largest that the rows allow
	finishAfter   float64 // so many epochs, second-order steps take over
	finishSteps   *int

	vectors      vectors
	start        []float64
	epoch, steps int // taken so far, those before a resumed start included
	firstEpoch   int
	best         *point // the answer so far
	roughStart   bool   // the start is the best, and its objective is that of one chunk
	proven       bool   // the gradient at the best leaves nothing to confirm
	history      []Record
	judged       []point  // the objectives that the method judged its progress by
	lows         []Record // the lowest objectives up to each of those
}

// point is some weights, and what a pass over the rows found there.
type point struct {
	weights    []float64
	objectives []float64 // by model
	gradient   []float64 // of the mean loss; nil if not asked for
}

func (p *point) total() (sum float64) {
	for _, h := range p.objectives {
		sum += h
	}
	if math.IsNaN(sum) {
		return math.Inf(1)
	}
	return sum
}

func (s *solver) prepare(ctx context.Context, device backend.Descender, pool *parallel.Pool, data Data) (err error) {
	if err := s.validate(); err != nil {
		return err
	}
	o := &backend.Objective{Loss: s.Loss, Epsilon: s.Epsilon, Lambdas: s.Lambdas, Outputs: 1}
	if data.Classes > 2 || s.Loss.Joint() {
		o.Outputs = data.Classes
	}
	if o.Outputs == 0 {
		return fmt.Errorf("the loss %q needs classes", s.Loss.Name)
	}
	if o.Lowered, err = s.Loss.Lower(); err != nil {
		return err
	}
	if o.Penalty, err = s.Penalty.Lower(); err != nil {
		return err
	}
	survey, err := surveyRows(ctx, pool, data)
	if err != nil {
		return err
	}
	if s.Online && s.Resume != nil {
		survey.useColumnsOf(s.Resume.Models)
	}
	s.objective, s.givenRate, s.scale = o, s.Rate != 0, survey.targetScale()
	s.lossCurvature = s.curvature(survey)
	if s.layout, err = newLayout(survey, o, &s.Settings, s.lossCurvature); err != nil {
		return err
	}
	if s.Online && s.givenRate && s.Epochs > 0 && data.X != nil && data.X.Sparse() != nil {
		s.layout.one *= sparseInterceptValue
	}
	o.Columns, o.Units, o.Sparse = s.layout.columns, s.layout.units, !s.layout.dense
	if s.rows, err = openRows(ctx, device, pool, data, s.layout); err != nil {
		return err
	}
	open := s.leavesStepsOpen()
	s.choose(s.lossCurvature)
	s.finishAfter = math.Inf(1)
	if open {
		s.finishAfter, s.finishSteps = s.epochsBeforeFinish(), new(0)
	}
	if s.start, err = s.startingWeights(); err != nil {
		return err
	}
	s.descent, err = device.NewDescent(ctx, o)
	return err
}

func (s *solver) close() (err error) {
	if s.descent != nil {
		err = s.descent.Close()
	}
	if s.rows != nil {
		err = errors.Join(err, s.rows.close())
	}
	return err
}

// outputs yields each output's part of flat weights, with its λ.
func (s *solver) outputs(use func(model, first int, lambda float64)) {
	for output := range s.objective.AllOutputs() {
		model := output / s.objective.Outputs
		use(model, output*s.layout.columns, s.Lambdas[model])
	}
}

// What a pass over the rows is to find.
type need int

const (
	objectiveOnly need = iota
	withGradient
	withAnchors
)

// measure passes over all rows.
func (s *solver) measure(ctx context.Context, weights []float64, need need) (*point, error) {
	m := &backend.Measure{Weights: weights, Losses: make([]float64, len(s.Lambdas)), Anchor: need == withAnchors && !s.rows.streamed()}
	if need != objectiveOnly {
		m.Gradient = s.newWeights()
	}
	err := s.rows.pass(ctx, 0, func(held backend.Held, _ int) error { return s.descent.Measure(ctx, held, m) })
	if err != nil {
		return nil, err
	}
	return s.pointOf(m, s.layout.rows), nil
}

// estimate is measure on one chunk of a stream. It is quick, and so ignores a cancellation.
func (s *solver) estimate(ctx context.Context, weights []float64) (*point, error) {
	m := &backend.Measure{Weights: weights, Losses: make([]float64, len(s.Lambdas))}
	if err := s.descent.Measure(context.WithoutCancel(ctx), s.rows.held, m); err != nil {
		return nil, err
	}
	return s.pointOf(m, s.rows.sample.Rows), nil
}

// pointOf turns sums over so many rows into means, and adds the penalty.
func (s *solver) pointOf(m *backend.Measure, rows int) *point {
	floats.Scale(1/float64(rows), m.Losses)
	floats.Scale(1/float64(rows), m.Gradient)
	size := len(m.Weights) / len(s.Lambdas)
	for model := range s.Lambdas {
		m.Losses[model] += s.penalty(m.Weights[model*size:][:size], model)
	}
	return &point{m.Weights, m.Losses, m.Gradient}
}

// prune makes exact zeros of the weights that an L1 penalty would hold at 0 if each moved alone. An
// average of iterates has few, since any iterate that strays from 0 leaves its trace.
func (s *solver) prune(ctx context.Context) error {
	absolute := s.objective.Penalty.Absolute
	if absolute == 0 || s.FullBatch && !s.kinked || s.Plain {
		return nil
	}
	here, err := s.measure(ctx, s.best.weights, withGradient)
	if err != nil {
		return err
	}
	weights := slices.Clone(here.weights)
	s.outputs(func(_, first int, lambda float64) {
		for j, unit := range s.layout.units {
			if pull := weights[first+j]*s.layout.stiffness[j] - here.gradient[first+j]; math.Abs(pull) <= lambda*absolute*unit {
				weights[first+j] = 0
			}
		}
	})
	pruned, err := s.measure(ctx, weights, objectiveOnly)
	if err == nil && pruned.total() <= here.total()+s.Tolerance*math.Abs(here.total()) {
		s.best = pruned
	}
	return err
}
