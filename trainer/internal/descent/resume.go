package descent

import (
	"cmp"
	"encoding/json"

	"gputrain/backend"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/solver/landmark"
	"gputrain/trainer/internal/solver/sgd"
)

// saved is a model's Training.Settings. Saved models depend on its JSON form.
type saved struct {
	Loss         string             `json:"loss"`
	Epsilon      *float64           `json:"epsilon,omitempty"`
	Penalty      string             `json:"penalty"`
	Lambda       *float64           `json:"lambda,omitempty"`
	L1Ratio      *float64           `json:"l1_ratio,omitempty"`
	Degree       *int               `json:"degree,omitempty"`
	NoIntercept  bool               `json:"no_intercept,omitempty"`
	ClassWeights map[string]float64 `json:"class_weight,omitempty"`

	Batch       int              `json:"batch,omitempty"`
	Sampling    backend.Sampling `json:"sampling,omitempty"`
	Plain       bool             `json:"plain,omitempty"`
	Schedule    sgd.Schedule     `json:"schedule,omitempty"`
	Rate        float64          `json:"rate,omitempty"`
	Conditioned bool             `json:"conditioned,omitempty"` // the rate was chosen, and applies to conditioned features
	Decay       float64          `json:"decay,omitempty"`
	Power       float64          `json:"power,omitempty"`
	Epochs      int              `json:"epochs"`
	Steps       int              `json:"steps,omitempty"`
	// FinishSteps is there, if only as 0, where all of the steps were left to the solver.
	FinishSteps *int `json:"second_order_steps,omitempty"`

	// Growing is nil unless a kernel model was stopped while landmarks were being added.
	Growing   *growth `json:"growing,omitempty"`
	ForResume notes   `json:"for_resume,omitzero"`
}

// notes are what resuming needs beside the settings.
type notes struct {
	LambdaChosen bool           `json:"lambda_chosen,omitempty"` // from the data, and so for the model's loss alone
	Tolerance    float64        `json:"tol,omitempty"`           // as given to a run that was stopped
	Stage        landmark.Stage `json:"stage,omitzero"`
}

// growth is what was left open when a kernel model was stopped.
type growth struct {
	Landmarks    int  `json:"landmarks,omitempty"` // as given
	ChooseLambda bool `json:"choose_lambda,omitempty"`
}

// recode copies a value into one of another type that has the same JSON form.
func recode[T any](value any) (recoded T, err error) {
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &recoded)
	}
	return recoded, err
}

// describe returns the Training.Settings of a descent's model at one λ.
func (f *fitter) describe(result *sgd.Result, lambda float64, chosen bool) (map[string]any, error) {
	j, s := f.job, &result.Settings
	record := saved{
		Loss: s.Loss.Name, Penalty: s.Penalty.Name, Degree: j.Degree, ClassWeights: f.data.NamedClassWeights(j),
		Plain: s.Plain, Schedule: s.Schedule, Rate: s.Rate, Conditioned: j.Rate == 0, Decay: s.Decay, Power: s.Power,
		Epochs: result.Epochs, Steps: result.Steps, FinishSteps: result.FinishSteps, NoIntercept: j.NoIntercept,
	}
	if s.Penalty.Inner != nil {
		record.Lambda, record.ForResume.LambdaChosen = &lambda, chosen || f.lambdaFrom == chosenEarlier
	}
	if result.Unfinished != nil {
		record.ForResume.Tolerance = j.Tolerance
	}
	if s.Penalty.Name == "elastic" {
		record.L1Ratio = cmp.Or(j.L1Ratio, new(defaultL1Ratio))
	}
	if usesEpsilon(s.Loss) || j.Epsilon != nil {
		record.Epsilon = &s.Epsilon
	}
	if !s.FullBatch {
		record.Batch, record.Sampling = s.Batch, s.Sampling
	}
	return recode[map[string]any](record)
}

func savedIn(m *model.Model) (saved, error) { return job.SettingsOf[saved](m) }

func (s solver) Inherit(j *job.Job) error {
	m := j.Resume
	old, err := savedIn(m)
	oldSolver, degree := solver(m.Training.Solver), 0
	if m.Polynomial != nil {
		degree = m.Polynomial.Degree
	}
	switch {
	case err != nil:
		return err
	case oldSolver != miniBatch && oldSolver != fullBatch:
		return option.Invalid(option.Resume, "%s needs a model that sgd or gd trained", option.Resume)
	case j.ChangesScale():
		return option.Invalid(option.Scale, "%s differs from the model's, which %s keeps", option.Scale, option.Resume)
	case cmp.Or(j.Task, m.Task) != m.Task, !m.HasLandmarks() && job.ValueOr(j.Degree, degree) != degree:
		return option.Invalid(option.Resume, "%s cannot change the model's task or degree", option.Resume)
	case m.HasLandmarks():
		if err := inheritKernel(j); err != nil {
			return err
		}
	case j.GivesNonlinearKernel():
		return option.Invalid(option.Resume, "%s cannot give a kernel to a model that has none", option.Resume)
	}
	j.Task, j.Scale = m.Task, ""
	if degree > 0 {
		j.Degree = &degree
	}
	old.inheritObjective(j)
	if j.Epochs == 0 {
		j.Tolerance = cmp.Or(j.Tolerance, old.ForResume.Tolerance)
	}
	if s == oldSolver {
		old.inheritSteps(j)
	}
	return nil
}

func (old *saved) inheritObjective(j *job.Job) {
	j.NoIntercept = j.NoIntercept || old.NoIntercept
	if j.OwnLoss == nil && cmp.Or(j.Loss, old.Loss) == old.Loss {
		j.Loss, j.Epsilon = old.Loss, cmp.Or(j.Epsilon, old.Epsilon)
	}
	// A polynomial that was given a penalty for lack of rows may now have enough.
	penaltyOpen := j.Resume.Polynomial != nil && old.ForResume.LambdaChosen && j.Lambda == nil
	if j.OwnPenalty == nil && cmp.Or(j.Penalty, old.Penalty) == old.Penalty && !penaltyOpen {
		j.Penalty, j.L1Ratio = old.Penalty, cmp.Or(j.L1Ratio, old.L1Ratio)
	}
	if j.ClassWeights == nil && !j.Balanced {
		j.ClassWeights, j.InheritedWeights = old.ClassWeights, true
	}
}

func (old *saved) inheritSteps(j *job.Job) {
	j.Sampling, j.Plain = cmp.Or(j.Sampling, old.Sampling), j.Plain || old.Plain
	if old.FinishSteps == nil { // Otherwise the batch was not given, and must not seem so now.
		j.Batch = cmp.Or(j.Batch, old.Batch)
	}
	scheduleGiven := j.Schedule != "" || j.Rate != 0 || j.Decay != 0 || j.Power != 0
	if scheduleGiven || old.Schedule == sgd.Adaptive {
		return
	}
	j.Schedule, j.Decay, j.Power = string(old.Schedule), old.Decay, old.Power
	if !old.Conditioned {
		j.Rate = old.Rate
	}
}

// resumedState returns where so many models start from, in terms of the solver's features.
func resumedState(j *job.Job, features featureMap, models int) (*sgd.State, error) {
	old, err := savedIn(j.Resume)
	if err != nil {
		return nil, err
	}
	start, err := features.weightsOf(j.Resume)
	state := &sgd.State{Epochs: old.Epochs}
	for range models {
		state.Models = append(state.Models, start)
	}
	if j.Resume.Training.Solver == j.Solver {
		state.Steps = old.Steps
	}
	return state, err
}
