// Package family is the interface between the trainer and a family of models: SVMs, or models that are
// fitted by gradient descent. Training, cross-validation, tuning and calibration know this interface alone.
//
// A job goes through three steps. A Solver checks the options. Its Plan settles the defaults, from all
// rows. The plan's Fitter holds rows on a device, and fits models to all or some of them.
package family

import (
	"context"
	"time"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/model"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/search"
)

// Solver is one value of the option Solver.
type Solver interface {
	Name() string
	// Streams reports whether it can train on rows that are not held in memory.
	Streams() bool
	// Inherit fills in the options that the job leaves open from the model that it resumes.
	Inherit(j *job.Job) error
	// Check returns an option.Error if the solver lacks the task, or would ignore an option.
	Check(j *job.Job, task dataset.Task) error
	Plan(ctx context.Context, j *job.Job, data *prepare.Data) (Plan, error)
}

// Plan is a model's hyper-parameters, with those that come from the data chosen.
type Plan interface {
	// Traits says how a fit uses a device.
	Traits() Traits
	// Footprint says how much memory fits to all rows take.
	Footprint() Footprint
	// Seconds estimates the time of one fit to all rows, on the CPU with the job's threads. That may take
	// a trial run. A time that is plainly less than ofInterest is only estimated roughly.
	Seconds(ctx context.Context, ofInterest float64) (float64, error)
	// Axes returns the default search axis of each parameter that applies.
	Axes() []search.Axis
	// Open makes rows resident on a device: those that the plan came from, or one fold's.
	Open(ctx context.Context, device Device, data *prepare.Data, use Use) (Fitter, error)
}

// Device returns an open device. Ask as late as possible: a GPU may still be starting.
type Device func() (backend.Device, error)

// Traits are what the trainer must know of a fit to place it on a device.
type Traits struct {
	Problems int // parts of it that run side by side
	// CalibratesOnFolds says that probabilities take a further fit for each fold.
	CalibratesOnFolds bool
	// SmallSteps says that it comes in steps too small or too slow to read for a GPU to gain on.
	SmallSteps bool
	// HostOnly is empty if it can run on any device, and otherwise says why it runs on the CPU.
	HostOnly string
}

// Use says what a Fitter is opened for.
type Use struct {
	Final      bool         // it makes the model that the user gets, which is kept even if it is stopped
	Paths      int          // about how many calls of Fit it serves
	Highest    search.Point // the highest value that each searched parameter may take
	CacheBytes int64        // for the caches of each call; 0 leaves that to the device
	WorkBytes  int64        // of host memory, for the problems in progress and the caches of each call
	TableBytes int64        // for what all calls share
}

// Fitter fits models to resident rows. It is safe for concurrent use.
type Fitter interface {
	// Fit fits a model at each point of a path to the given rows, which rise, or to all if that is nil.
	// The points differ in C or λ alone, which rises. A 0 in a point stands for the plan's own value.
	// At the job's deadline, or if ctx ends, it returns the models so far if there are any.
	Fit(ctx context.Context, rows []int32, path []search.Point) ([]Fit, error)
	Close() error
}

// Fit is the outcome at one point.
type Fit struct {
	Model *model.Model // nil if the point admits none
	// Trouble is nil if the fit converged. Otherwise it says why not, or why there is no model.
	Trouble error
	Report  // of a fit to all rows
}

// Report holds the figures of a training.
type Report struct {
	// For sgd and gd:
	History []Record      // the objective wherever it was measured
	Reading time.Duration // of a stream's first pass

	// For an SVM:
	// SupportRows lists the training rows that became support vectors, in the order of the model's
	// Vectors. A vector that stands for several identical rows has one entry for each of its Copies.
	SupportRows []int32
	Problems    []Problem // as the model's scores
	Gap         float64   // the largest of theirs
	// Entries counts the kernel values that were computed. FloorEntries is what no solver can avoid:
	// distinct rows times distinct support vectors, summed over the problems.
	Entries, FloorEntries int64
	// Flops counts the multiplications and additions in the products behind Entries.
	Flops float64
}

// Record is the objective of a descent after an epoch.
type Record struct {
	Epoch     int
	Objective float64
}

// Problem reports on one quadratic program: a pair of classes, or the whole of another task.
type Problem struct {
	Objective      float64 // the dual, as LIBSVM prints it
	Gap            float64
	Steps          int64
	Rows           int
	SupportVectors int // rows with a coefficient, duplicates included
	Bounded        int // those of them whose coefficient is at its bound
	// Implied is the parameter that the solution settles: ν for C-SVC and ε-SVR, C for ν-SVC, and ε
	// for ν-SVR.
	Implied float64
}
