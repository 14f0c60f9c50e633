// Package descent is the family of models that are linear in their weights, and are fitted by gradient
// descent. A feature map says what they are linear in: the row itself, the terms of a polynomial, or a
// kernel's values at landmarks.
package descent

import (
	"cmp"
	"context"
	"maps"

	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/internal/cost"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/search"
)

// solver is a family.Solver, by its name.
type solver string

const (
	miniBatch solver = "sgd"
	fullBatch solver = "gd"
)

const defaultL1Ratio = 0.5

// Solvers lists the family's solvers.
func Solvers() []family.Solver { return []family.Solver{miniBatch, fullBatch} }

// OwnOptions lists the options that only this family has.
func OwnOptions() []option.Field {
	return []option.Field{
		option.Loss, option.Penalty, option.Lambda, option.L1Ratio, option.Batch, option.Sampling,
		option.Schedule, option.Rate, option.Decay, option.Power, option.Epochs, option.Plain, option.Landmarks,
		option.MaxEpochs, option.Patience, option.NoIntercept, option.Online,
	}
}

func (s solver) Name() string { return string(s) }
func (solver) Streams() bool  { return true }

func (s solver) Check(j *job.Job, task dataset.Task) error {
	settings, err := s.settings(j, task, 2)
	if err != nil {
		return err
	}
	if j.Tolerance != 0 && j.Epochs != 0 {
		return option.Invalid(option.Tolerance, "%s does not apply to %s, which runs exactly so many", option.Tolerance, option.Epochs)
	}
	if j.GivesNonlinearKernel() {
		return s.checkLandmarks(j, task, settings)
	}
	if j.Plain && s == miniBatch && settings.Schedule == sgd.Adaptive {
		return option.Invalid(option.Plain, "%s does not apply to %s", option.Plain, option.Schedule.Is(sgd.Adaptive))
	}
	if j.Landmarks != 0 {
		return option.Invalid(option.Landmarks, "%s needs a kernel that is not linear, such as %s", option.Landmarks, option.Kernel.Is(kernels.RBF))
	}
	loss, penalty := settings.Loss, settings.Penalty
	described := option.Textf("%s with %s and %s", option.Solver.Is(s), option.Loss.Is(loss.Name), option.Penalty.Is(penalty.Name))
	applies := s.commonOptions(j, task, settings)
	maps.Copy(applies, map[option.Field]bool{
		option.Degree: true, option.Schedule: true, option.Rate: true, option.Decay: true, option.Power: true, option.Plain: true,
		option.NoIntercept: j.Degree == nil,
		option.Patience:    j.Epochs == 0,
		option.Kernel:      j.Degree == nil,
		option.L1Ratio:     penalty.Name == "elastic",
	})
	return j.RefuseIgnored(described, applies)
}

// commonOptions says which options apply, among those of every model of the family.
func (s solver) commonOptions(j *job.Job, task dataset.Task, settings sgd.Settings) map[option.Field]bool {
	return map[option.Field]bool{
		option.Loss: true, option.Penalty: true, option.Epochs: true, option.History: true, option.Online: true,
		option.MaxEpochs:    j.Epochs == 0,
		option.Classes:      task == dataset.Classify,
		option.Batch:        s == miniBatch,
		option.Sampling:     s == miniBatch,
		option.Lambda:       settings.Penalty.Inner != nil,
		option.Epsilon:      usesEpsilon(settings.Loss) || j.OwnLoss != nil,
		option.ClassWeights: task == dataset.Classify,
		option.Probability:  calibration(j, settings.Loss, 1) != nil,
	}
}

func usesEpsilon(loss graph.Loss) bool { return loss.Name == "huber" || loss.Name == "epsilon" }

// settings returns the solver's settings for a task with so many classes, without λ and ε.
func (s solver) settings(j *job.Job, task dataset.Task, classes int) (settings sgd.Settings, err error) {
	settings = sgd.Settings{
		FullBatch: s == fullBatch, Plain: j.Plain, Batch: j.Batch, Sampling: j.Sampling, Seed: j.Seed,
		Schedule: sgd.Schedule(j.Schedule), Rate: j.Rate, Decay: j.Decay, Power: j.Power,
		Epochs: j.Epochs, Tolerance: j.Tolerance, Deadline: j.Deadline, History: j.History,
		MaxEpochs: j.MaxEpochs, Patience: j.Patience, NoIntercept: j.NoIntercept, Online: j.Online,
	}
	loss, penalty := "logistic", "l2"
	switch {
	case task == dataset.Regress && j.Degree != nil && !j.GivesNonlinearKernel():
		loss, penalty = "squared", "none"
	case task == dataset.Regress:
		loss = "squared"
	case classes > 2:
		loss = "softmax"
	}
	if settings.Loss, err = graph.LossNamed(cmp.Or(j.Loss, loss)); err != nil {
		return settings, option.Invalid(option.Loss, "%v", err)
	}
	if settings.Penalty, err = graph.PenaltyNamed(cmp.Or(j.Penalty, penalty), job.ValueOr(j.L1Ratio, defaultL1Ratio)); err != nil {
		return settings, option.Invalid(option.Penalty, "%v", err)
	}
	switch degree := job.ValueOr(j.Degree, 1); {
	case task == dataset.OneClass:
		return settings, option.Invalid(option.Solver, "%s has no one-class model", option.Solver.Is(s))
	case j.OwnLoss != nil && j.Loss != "":
		return settings, option.Invalid(option.Loss, "give a loss by name or as a graph, not both")
	case j.OwnPenalty != nil && j.Penalty != "":
		return settings, option.Invalid(option.Penalty, "give a penalty by name or as a graph, not both")
	case task == dataset.Regress && j.OwnLoss == nil && settings.Loss.Degree == 0:
		return settings, option.Invalid(option.Loss, "%s is for classes: regression takes squared, huber or epsilon", option.Loss.Is(j.Loss))
	case !j.GivesNonlinearKernel() && (degree < 1 || degree >= model.MaxTerms):
		return settings, option.Invalid(option.Degree, "%s must be from 1 to %d, not %d", option.Degree, model.MaxTerms-1, degree)
	}
	settings.Loss, settings.Penalty = job.ValueOr(j.OwnLoss, settings.Loss), job.ValueOr(j.OwnPenalty, settings.Penalty)
	return settings, settings.Validate()
}

// plan is a family.Plan.
type plan struct {
	job        *job.Job
	allRows    *prepare.Data
	settings   sgd.Settings
	lambda     float64
	lambdaFrom lambdaSource
}

func (s solver) Plan(ctx context.Context, j *job.Job, data *prepare.Data) (family.Plan, error) {
	settings, err := s.settings(j, data.Task, data.Classes.Len())
	settings.Epsilon = job.ValueOr(j.Epsilon, data.Deviation/10)
	p := &plan{job: j, allRows: data, settings: settings}
	if err == nil {
		err = p.settleLambda()
	}
	if err != nil || !j.GivesNonlinearKernel() {
		return p, err
	}
	return newLandmarkPlan(ctx, p)
}

func (p *plan) Traits() family.Traits {
	const leastGPUBatch = 256 // rows in a step that is large enough to spread over a GPU
	batch, streams := p.settings.Batch, p.allRows.Stream != nil
	return family.Traits{Problems: 1, SmallSteps: streams || batch > 0 && batch < leastGPUBatch}
}

func (p *plan) Seconds(context.Context, float64) (float64, error) {
	epochs := 20 // as a rule
	if p.settings.FullBatch {
		epochs = 500
	}
	seconds := cost.DescentSeconds(p.allRows.X.Stored(), p.allRows.Classes.Len(), cmp.Or(p.settings.Epochs, epochs))
	return seconds / float64(p.job.Pool.Threads()), nil
}

func (p *plan) Axes() []search.Axis {
	if p.settings.Penalty.Inner == nil || p.lambda == 0 {
		return nil
	}
	return []search.Axis{search.Around(search.Lambda, p.lambda, 4, -1, 5, 4)}
}
