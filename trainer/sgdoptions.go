package trainer

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/internal/solver/sgd"
)

// Descent holds the options of the solvers sgd and gd. They also take Degree, which makes the model a
// polynomial, and Epsilon, Tolerance and the class weights.
type Descent struct {
	// Loss names one of graph.Losses: by default logistic for two classes, softmax for more, and squared
	// for regression. OwnLoss is a graph to use instead.
	Loss    string      `flag:"loss"`
	OwnLoss *graph.Loss `flag:"loss"`
	// Penalty names one of graph.Penalties: by default l2, but none for polynomial regression.
	// OwnPenalty is a graph to use instead.
	Penalty    string         `flag:"penalty"`
	OwnPenalty *graph.Penalty `flag:"penalty"`
	Lambda     *float64       `flag:"lambda"`   // by default 1/(2·rows)
	L1Ratio    *float64       `flag:"l1-ratio"` // of the elastic penalty; 0.5 by default

	// See sgd.Settings for these.
	Batch    int              `flag:"batch"`
	Sampling backend.Sampling `flag:"sampling"`
	Schedule sgd.Schedule     `flag:"schedule"`
	Rate     float64          `flag:"rate"`
	Decay    float64          `flag:"decay"`
	Power    float64          `flag:"power"`
	Epochs   int              `flag:"epochs"`
	Plain    bool             `flag:"plain"`
	History  bool             `flag:"history"` // fill Result.History for every epoch

	// Resume is a model of sgd or gd to continue from. Its task, classes, scaling and degree stay, and
	// its other settings are the defaults.
	Resume *model.Model `flag:"resume"`
}

func descentSolver(name string) solver {
	return solver{name: name, train: trainDescent, check: func(o *Options, task dataset.Task) error {
		_, err := o.descentSettings(task, 2, 1, 1)
		return err
	}}
}

// The keys of a model's Training.Settings that are not the names of flags.
const (
	stepsKey       = "steps"
	conditionedKey = "conditioned" // the rate was chosen, and applies to conditioned features
	classWeightKey = "class_weight"
)

// inherit sets an option that was left open to a resumed model's setting. A loaded model holds every
// number as a float64.
func inherit[T comparable](option *T, settings map[string]any, key string) {
	var open T
	if saved, found := settings[key]; found && *option == open {
		target := reflect.ValueOf(option).Elem()
		if target.Kind() == reflect.Pointer {
			target.Set(reflect.New(target.Type().Elem()))
			target = target.Elem()
		}
		if value := reflect.ValueOf(saved); value.IsValid() && value.CanConvert(target.Type()) {
			target.Set(value.Convert(target.Type()))
		}
	}
}

// resumed returns the options with those of the model to resume from filled in.
func (o Options) resumed() (*Options, error) {
	m := o.Resume
	if m == nil {
		return &o, nil
	}
	if err := m.Validate(); err != nil {
		return nil, fmt.Errorf("the model to resume from: %w", err)
	}
	saved, degree := m.Training.Settings, 0
	if m.Polynomial != nil {
		degree = m.Polynomial.Degree
	}
	switch {
	case m.Training.Solver != "sgd" && m.Training.Solver != "gd":
		return nil, optionError("--resume needs a model that sgd or gd trained")
	case o.Scale != "":
		return nil, optionError("--scale does not apply to --resume, which keeps the model's scaling")
	case cmp.Or(o.Task, m.Task) != m.Task, valueOr(o.Degree, degree) != degree:
		return nil, optionError("--resume cannot change the model's task or degree")
	}
	if o.Task = m.Task; degree > 0 {
		o.Degree = &degree
	}
	if o.OwnLoss == nil {
		if inherit(&o.Loss, saved, "loss"); o.Loss == saved["loss"] {
			inherit(&o.Epsilon, saved, "epsilon")
		}
	}
	if o.OwnPenalty == nil {
		if inherit(&o.Penalty, saved, "penalty"); o.Penalty == saved["penalty"] {
			inherit(&o.L1Ratio, saved, "l1_ratio")
		}
	}
	if o.Penalty != "none" {
		inherit(&o.Lambda, saved, "lambda")
	}
	if weights, _ := saved[classWeightKey].(map[string]any); o.ClassWeights == nil && !o.Balanced && weights != nil {
		o.ClassWeights = map[string]float64{}
		for name, weight := range weights {
			o.ClassWeights[name], _ = weight.(float64)
		}
	}
	if o.Solver != m.Training.Solver {
		return &o, nil
	}
	inherit(&o.Batch, saved, "batch")
	inherit(&o.Sampling, saved, "sampling")
	inherit(&o.Plain, saved, "plain")
	if o.Schedule == "" && o.Rate == 0 && o.Decay == 0 && o.Power == 0 && saved["schedule"] != string(sgd.Adaptive) {
		inherit(&o.Schedule, saved, "schedule")
		inherit(&o.Decay, saved, "decay")
		inherit(&o.Power, saved, "power")
		if saved[conditionedKey] != true {
			inherit(&o.Rate, saved, "rate")
		}
	}
	return &o, nil
}

func usesEpsilon(loss graph.Loss) bool { return loss.Name == "huber" || loss.Name == "epsilon" }

// calibration returns how a loss's scores become probabilities, or nil if they do not.
func (o *Options) calibration(loss graph.Loss, scores int) *model.Calibration {
	switch {
	case o.OwnLoss != nil:
	case loss.Name == "softmax":
		return &model.Calibration{Method: model.Softmax}
	case loss.Name == "logistic":
		return &model.Calibration{Method: model.Sigmoid, Slopes: slices.Repeat([]float64{1}, scores), Intercepts: make([]float64, scores)}
	}
	return nil
}

// descentSettings checks the options, and settles those that depend on the labels: so many classes and
// rows, and targets of that deviation.
func (o *Options) descentSettings(task dataset.Task, classes, rows int, deviation float64) (s sgd.Settings, err error) {
	if o, err = o.resumed(); err != nil {
		return s, err
	}
	task = cmp.Or(o.Task, task)
	s = sgd.Settings{
		FullBatch: o.Solver == "gd", Plain: o.Plain, Batch: o.Batch, Sampling: o.Sampling, Schedule: o.Schedule, Rate: o.Rate,
		Decay: o.Decay, Power: o.Power, Seed: o.Seed, Epochs: o.Epochs, Tolerance: o.Tolerance, History: o.History, Progress: o.Progress,
	}
	loss, penalty, ratio := "logistic", "l2", valueOr(o.L1Ratio, 0.5)
	if task == dataset.Regress {
		if loss = "squared"; o.Degree != nil {
			penalty = "none"
		}
	} else if classes > 2 {
		loss = "softmax"
	}
	if s.Loss, err = graph.LossNamed(cmp.Or(o.Loss, loss)); err == nil {
		s.Penalty, err = graph.PenaltyNamed(cmp.Or(o.Penalty, penalty), ratio)
	}
	switch {
	case err != nil:
		return s, optionError("%v", err)
	case task == dataset.OneClass:
		return s, optionError("--solver %s has no one-class model", o.Solver)
	case o.OwnLoss != nil && o.Loss != "", o.OwnPenalty != nil && o.Penalty != "":
		return s, optionError("give a loss or a penalty by name or as a graph, not both")
	case task == dataset.Regress && o.OwnLoss == nil && s.Loss.Degree == 0:
		return s, optionError("--loss %s is for classes: regression takes squared, huber or epsilon", s.Loss.Name)
	case valueOr(o.Degree, 1) < 1 || valueOr(o.Degree, 1) >= model.MaxTerms:
		return s, optionError("--degree must be from 1 to %d, not %d", model.MaxTerms-1, *o.Degree)
	}
	s.Loss, s.Penalty = valueOr(o.OwnLoss, s.Loss), valueOr(o.OwnPenalty, s.Penalty)

	// The default λ gives the same fit whatever the unit of the target.
	lambda := 0.5 / float64(rows)
	if task == dataset.Regress && s.Loss.Degree > 0 {
		degree := s.Loss.Degree - 2
		if s.Penalty.Name == "l1" || s.Penalty.Name == "norm" {
			degree++
		}
		lambda *= math.Pow(deviation, float64(degree))
	}
	s.Lambdas, s.Epsilon = []float64{valueOr(o.Lambda, lambda)}, valueOr(o.Epsilon, cmp.Or(deviation, 1)/10)
	if err := s.Validate(); err != nil {
		return s, optionError("%v", err)
	}
	return s, o.refuseIgnoredByDescent(task, &s)
}

func (o *Options) refuseIgnoredByDescent(task dataset.Task, s *sgd.Settings) error {
	setting := fmt.Sprintf("--solver %s with --loss %s and --penalty %s", o.Solver, s.Loss.Name, s.Penalty.Name)
	if o.Tolerance != 0 && o.Epochs != 0 {
		return optionError("--tol does not apply to --epochs, which runs exactly so many")
	}
	if o.Plain && !s.FullBatch && o.Schedule == sgd.Adaptive {
		return optionError("--plain does not apply to --schedule adaptive")
	}
	apply := []string{"loss", "penalty", "degree", "schedule", "rate", "decay", "power", "epochs", "tol", "plain", "history", "resume"}
	for flag, applies := range map[string]bool{
		"batch": !s.FullBatch, "sampling": !s.FullBatch, "kernel": o.Kernel == kernels.Linear && o.Degree == nil,
		"lambda": s.Penalty.Inner != nil, "l1-ratio": s.Penalty.Name == "elastic", "epsilon": usesEpsilon(s.Loss) || o.OwnLoss != nil,
		"class-weight": task == dataset.Classify, "probability": o.calibration(s.Loss, 1) != nil,
	} {
		if applies {
			apply = append(apply, flag)
		}
	}
	return o.refuseIgnored(setting, apply...)
}

// describeDescent returns a model's Training.Settings.
func (r *run) describeDescent(result *sgd.Result, lambda float64) map[string]any {
	o, s := r.options, &result.Settings
	settings := map[string]any{
		"loss": s.Loss.Name, "penalty": s.Penalty.Name, "schedule": string(s.Schedule), "rate": s.Rate, "epochs": result.Epochs, stepsKey: result.Steps,
	}
	weights := map[string]any{}
	for class, weight := range r.data.classWeights {
		weights[r.data.classes.Names[class]] = weight
	}
	for name, weight := range o.ClassWeights {
		if weight == 0 {
			weights[name] = weight
		}
	}
	set := func(applies bool, key string, value any) {
		if applies {
			settings[key] = value
		}
	}
	set(s.Penalty.Inner != nil, "lambda", lambda)
	set(s.Penalty.Name == "elastic", "l1_ratio", valueOr(o.L1Ratio, 0.5))
	set(usesEpsilon(s.Loss) || o.Epsilon != nil, "epsilon", s.Epsilon)
	set(o.Degree != nil, "degree", valueOr(o.Degree, 0))
	set(!s.FullBatch, "batch", s.Batch)
	set(!s.FullBatch, "sampling", string(s.Sampling))
	set(s.Decay != 0, "decay", s.Decay)
	set(s.Power != 0, "power", s.Power)
	set(s.Plain, "plain", true)
	set(o.Rate == 0, conditionedKey, true)
	set(len(weights) > 0, classWeightKey, weights)
	return settings
}

// Samplings lists the values of Descent.Sampling, the default first.
func Samplings() []backend.Sampling { return sgd.Samplings() }

// Schedules lists the values of Descent.Schedule, the default first.
func Schedules() []sgd.Schedule { return sgd.Schedules() }
