// Package job holds what every part of the trainer knows of one call: its settings, its threads, and
// the way back to the user.
package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/option"
)

// ErrTimeLimit is the cause of a stop at the time limit.
var ErrTimeLimit = errors.New("the time limit was reached")

const defaultFolds = 5

// Settings are the options that decide which model is trained. They are a plain value, and their JSON
// form identifies a search. trainer.Options describes each.
type Settings struct {
	Task         dataset.Task
	Solver       string
	Scale        dataset.Scale
	Degree       *int
	Epsilon      *float64
	Tolerance    float64
	Classes      *dataset.Classes `json:",omitempty"`
	ClassWeights map[string]float64
	Balanced     bool
	Seed         uint64
	LIBSVMRules  bool

	// Of the SVM family:
	Kernel          kernels.Kind
	Gamma, Cost, Nu float64
	Coef0           *float64
	WorkingSet      int
	MaxSteps        int            `json:",omitempty"`
	LoweredKernel   *graph.Program `json:",omitempty"` // of OwnKernel

	// Of the descent family:
	Loss, Penalty       string
	Lambda, L1Ratio     *float64
	Batch, Epochs       int
	Landmarks           int `json:",omitempty"`
	Sampling            backend.Sampling
	Schedule            string
	Rate, Decay, Power  float64
	Plain               bool
	MaxEpochs, Patience int  `json:",omitempty"`
	NoIntercept, Online bool `json:",omitempty"`
}

// Job is one call of the trainer.
type Job struct {
	Settings
	OwnLoss    *graph.Loss
	OwnPenalty *graph.Penalty
	Resume     *model.Model
	// InheritedWeights says that ClassWeights are the resumed model's, and may name classes that are absent.
	InheritedWeights bool

	Probability    bool
	History        bool
	Folds          int  // as given
	GammaGrid      bool // a search tries values of γ that do not come from the data
	Races          bool // it chooses among many models, and so solves for no more digits than a score needs
	CrossValidates bool // the folds score the model, and do not just calibrate it

	Validation     *dataset.Dataset // nil, or the rows to hold out in place of folds
	FeatureWeights *WeightCache     // for dataset.ScaleLearned

	Pool     *parallel.Pool
	Memory   int64
	Deadline time.Time // zero for none

	Notice   func(line string) // may be nil
	Spelling option.Speller
	Progress *Progress
}

// FoldCount returns the number of folds.
func (j *Job) FoldCount() int { return cmp.Or(j.Folds, defaultFolds) }

// TrainingFits returns the time of a training, in fits to all rows. If probabilities are wanted and are calibrated
// on folds, each of those adds a fit, whose time falls with the square of its rows.
func (j *Job) TrainingFits(calibratesOnFolds bool) float64 {
	if !j.Probability || !calibratesOnFolds || j.Validation != nil {
		return 1
	}
	folds := float64(j.FoldCount())
	return 1 + (folds-1)*(folds-1)/folds
}

// Noticef tells the user one line. Its arguments are those of option.Textf.
func (j *Job) Noticef(format string, arguments ...any) {
	if j.Notice != nil {
		j.Notice(j.Spelling.Text(option.Textf(format, arguments...)))
	}
}

// GivesNonlinearKernel reports whether the options name a kernel other than the linear one.
func (j *Job) GivesNonlinearKernel() bool {
	return j.LoweredKernel != nil || j.Kernel != "" && j.Kernel != kernels.Linear
}

// Notices tells the user some lines.
func (j *Job) Notices(lines []string) {
	for _, line := range lines {
		j.Noticef("%s", line)
	}
}

// WithTimeLimit returns a context that ends at the deadline, or so long after it.
func (j *Job) WithTimeLimit(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	if j.Deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadlineCause(ctx, j.Deadline.Add(grace), ErrTimeLimit)
}

// Cause returns why a context ended, if err is that context's error. It returns any other err as it is.
func Cause(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}

// ValueOr returns the value of an option that is a pointer, or its default.
func ValueOr[T any](given *T, otherwise T) T {
	if given != nil {
		return *given
	}
	return otherwise
}

// SettingsOf decodes the Training.Settings of a model to resume from, once it has checked the model.
func SettingsOf[T any](m *model.Model) (settings T, err error) {
	text, err := json.Marshal(m.Training.Settings)
	if err = cmp.Or(err, json.Unmarshal(text, &settings), m.Validate()); err != nil {
		return settings, fmt.Errorf("the model to resume from: %w", err)
	}
	return settings, nil
}
