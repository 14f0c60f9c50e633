package trainer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/graph"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/descent"
	"gputrain/trainer/internal/devices"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/learned"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/internal/svm"
)

// Options says what to train, and how. The zero value of each field asks for its default; fields for
// which zero is a real choice are pointers. Setting a field that the solver, the task or the kernel would
// ignore is an OptionError.
//
// Options survive JSON, under the names of their fields. The devices, callbacks, graphs and models in
// them are no settings, and are left out.
type Options struct {
	Task   dataset.Task  // by default, what the labels call for
	Solver string        // one of Solvers; smo by default
	Scale  dataset.Scale // by default ScaleAuto, but an error if that would change what Gamma means

	Kernel kernels.Kind // RBF by default, but linear for a table that is mostly free text
	Gamma  float64      // by default, 1 over the sum of the scaled columns' variances, or over a typical distance
	Degree *int         // 3 by default
	Coef0  *float64     // by default 0, or 1 for a polynomial that the scaling would blind
	// OwnKernel is a graph to use instead of Kernel. It is saved in the model.
	OwnKernel kernels.Graph `json:"-"`

	// Cost is LIBSVM's C: by default 1, and for regression the target's standard deviation.
	Cost float64
	// Nu selects the ν formulation of the task. A one-class model has 0.5 by default.
	Nu float64
	// Epsilon is the error that regression ignores: by default a tenth of the target's deviation.
	Epsilon *float64
	// Tolerance is by default 0.001, times the target's deviation in a regression where that is below 1.
	// Targets that spread over more than a million raise it in proportion.
	Tolerance float64
	// WorkingSet is the number of variables that svmlight and bsvm take at once: 512 by default.
	WorkingSet int
	// MaxSteps ends each problem of smo after so many steps, solved or not. That is no error: Problem.Gap tells.
	MaxSteps int

	Descent

	// Classes, unless nil, are a classifier's classes in their order. Some of them may have no rows.
	Classes *dataset.Classes
	// ClassWeights multiplies the weights of the rows of the named classes. Balanced first gives every
	// class the same total weight.
	ClassWeights map[string]float64
	Balanced     bool

	Probability bool   // calibrate probabilities
	Folds       int    // of a cross-validation, or of the one that calibrates; 5 by default
	Seed        uint64 // of every random choice
	// Validation is labelled rows to score or calibrate on, in place of folds. No model is fitted to them.
	Validation *dataset.Dataset `json:"-"`

	Device    string         // auto (the default), cpu, gpu or gpu:N
	Opening   *Opening       `json:"-"` // that device, if StartDevice has begun to open it
	Backend   backend.Device `json:"-"` // an open device to use instead, which stays open
	Threads   int            // all processors by default
	Memory    int64          // bytes for all but the data and one model; by default, chosen to fit
	TimeLimit time.Duration  // from the call; none by default

	// LIBSVMRules orders classes as LIBSVM does, by their first rows, and ends ν-SVC as it does, when the
	// gap before rescaling is within the tolerance. Up to 200 rows, smo also takes pair steps in float64 under every kernel.
	LIBSVMRules bool

	// Notice receives lines on how the data was read and what was chosen. Progress receives estimates of
	// the share of the work that is done. Either may be nil; neither is called concurrently.
	Notice   func(line string)  `json:"-"`
	Progress func(done float64) `json:"-"`
	// Spelling writes the options that a notice mentions; nil for the names of their fields.
	Spelling option.Speller `json:"-"`
}

// Descent holds the options of the solvers sgd and gd. They also take Degree, which makes the model a
// polynomial, and Epsilon, Tolerance and the class weights. With a Kernel other than the linear one, or an
// OwnKernel, they fit a kernel model on landmarks, and Gamma, Degree and Coef0 are that kernel's.
type Descent struct {
	// Landmarks is the most rows that a kernel model is built on. By default it is chosen from the data.
	Landmarks int

	// Loss names one of graph.Losses: by default logistic for two classes, softmax for more, and squared
	// for regression. OwnLoss is a graph to use instead.
	Loss    string
	OwnLoss *graph.Loss `json:"-"`
	// Penalty names one of graph.Penalties: by default l2, but none for polynomial regression
	// with at least as many rows as terms.
	// OwnPenalty is a graph to use instead.
	Penalty    string
	OwnPenalty *graph.Penalty `json:"-"`
	Lambda     *float64       // by default 1/(2·rows), but chosen from the data for a kernel model
	L1Ratio    *float64       // of the elastic penalty; 0.5 by default
	// NoIntercept holds a linear model's bias at 0, for the scaled features.
	NoIntercept bool

	Batch    int              // rows in a step of sgd
	Sampling backend.Sampling // one of Samplings
	// Schedule is one of Schedules. Step i of a fixed one has the rate Rate / (1 + Decay·i^Power).
	Schedule           string
	Rate, Decay, Power float64
	Epochs             int  // exactly so many passes; by default until convergence
	MaxEpochs          int  // the passes after which it stops unconverged; by default 10,000, or 100,000 for gd
	Patience           int  // the fewest epochs over which progress is judged, unless the gradient shows the optimum
	Plain              bool // no averaging of sgd's iterates, and no acceleration of gd
	History            bool // fill Result.History for every epoch

	// Resume is a model to continue from, under any solver but lsvm. Its task, classes, scaling, kernel and
	// degree stay, and its solver and other settings are the defaults. An SVM needs the rows that it was
	// trained on.
	Resume *model.Model `json:"-"`
	// Online says that the rows are one part of a longer run. Columns that they leave empty keep their resumed
	// weights, and an objective that rises on them is no error. With a Rate and Epochs, the intercept of sparse
	// rows steps at a hundredth of that rate.
	Online bool
}

// OptionError reports an option that is out of range, or that does not suit the others or the data. Its
// Field names the option.
type OptionError = option.Error

func solvers() []family.Solver { return slices.Concat(svm.Solvers(), descent.Solvers()) }

// Solvers lists the values of Options.Solver, the default first.
func Solvers() (names []string) {
	for _, solver := range solvers() {
		names = append(names, solver.Name())
	}
	return names
}

// Samplings lists the values of Descent.Sampling, the default first.
func Samplings() []backend.Sampling { return sgd.Samplings() }

// Schedules lists the values of Descent.Schedule, the default first.
func Schedules() (names []string) {
	for _, schedule := range sgd.Schedules() {
		names = append(names, string(schedule))
	}
	return names
}

// Validate returns an OptionError for whatever is wrong with the options of a training, on any data.
func (o *Options) Validate() error {
	_, err := o.check(o.job())
	return err
}

// solver returns the solver that was asked for, or else that of the model to resume, or else the default.
func (o *Options) solver() string {
	if o.Resume != nil {
		return cmp.Or(o.Solver, o.Resume.Training.Solver, Solvers()[0])
	}
	return cmp.Or(o.Solver, Solvers()[0])
}

// job returns the options as the trainer's parts take them. The time limit runs from now.
func (o *Options) job() *job.Job {
	j := &job.Job{
		Settings: job.Settings{
			Task: o.Task, Solver: o.solver(), Scale: o.Scale, Seed: o.Seed, LIBSVMRules: o.LIBSVMRules,
			Degree: o.Degree, Epsilon: o.Epsilon, Tolerance: o.Tolerance, ClassWeights: o.ClassWeights, Balanced: o.Balanced,
			Kernel: o.Kernel, Gamma: o.Gamma, Coef0: o.Coef0, Cost: o.Cost, Nu: o.Nu, WorkingSet: o.WorkingSet,
			Loss: o.Loss, Penalty: o.Penalty, Lambda: o.Lambda, L1Ratio: o.L1Ratio, Batch: o.Batch, Sampling: o.Sampling,
			Schedule: o.Schedule, Rate: o.Rate, Decay: o.Decay, Power: o.Power, Epochs: o.Epochs, Plain: o.Plain,
			Landmarks: o.Landmarks, Classes: o.Classes, MaxSteps: o.MaxSteps, MaxEpochs: o.MaxEpochs,
			NoIntercept: o.NoIntercept, Online: o.Online, Patience: o.Patience,
		},
		OwnLoss: o.OwnLoss, OwnPenalty: o.OwnPenalty, Resume: o.Resume,
		Probability: o.Probability, History: o.History, Folds: o.Folds, Validation: o.Validation,
		Pool: parallel.NewPool(o.Threads), Memory: o.Memory, FeatureWeights: job.NewWeightCache(),
		Notice: o.Notice, Spelling: o.Spelling, Progress: &job.Progress{Report: o.Progress},
	}
	if o.TimeLimit > 0 {
		j.Deadline = time.Now().Add(o.TimeLimit)
	}
	return j
}

// check returns the solver of the options' job, once that has inherited from any model that it resumes.
func (o *Options) check(j *job.Job) (family.Solver, error) {
	place := slices.Index(Solvers(), j.Solver)
	if place < 0 {
		return nil, option.Invalid(option.Solver, "unknown solver %q: choose from %s", j.Solver, strings.Join(Solvers(), ", "))
	}
	solver := learned.Solver{Solver: solvers()[place]}
	_, err := devices.Parse(o.Device)
	err = cmp.Or(j.CheckRanges(), err,
		job.CheckAmount(option.Threads, option.Threads, float64(o.Threads)),
		job.CheckAmount(option.TimeLimit, option.TimeLimit, o.TimeLimit.Seconds()))
	if err == nil && o.OwnKernel != nil {
		j.LoweredKernel, err = o.OwnKernel.Lower()
	}
	if err == nil && j.Resume != nil {
		err = solver.Inherit(j)
	}
	if err != nil {
		return nil, err
	}
	if j.Task != "" {
		return solver, solver.Check(j, j.Task)
	}
	// The labels will call for one of these.
	if solver.Check(j, dataset.Regress) == nil {
		return solver, nil
	}
	return solver, solver.Check(j, dataset.Classify)
}
