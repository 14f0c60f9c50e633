package trainer

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/kernels"
)

// Options says what to train, and how. The zero value of each field asks for its default, which is
// that of the command's flag of the same meaning; fields for which zero is a real choice are pointers.
//
// A field with a flag tag applies to some solvers, tasks or kernels only. Setting it for another is
// an OptionError.
type Options struct {
	Task   dataset.Task  // by default, what the labels call for
	Solver string        // one of Solvers; smo by default
	Scale  dataset.Scale // by default ScaleAuto, but an error if that would change what Gamma means

	Kernel kernels.Kind `flag:"kernel"` // RBF by default
	Gamma  float64      `flag:"gamma"`  // by default, 1 over the sum of the scaled columns' variances
	Degree *int         `flag:"degree"` // 3 by default
	Coef0  *float64     `flag:"coef0"`  // 0 by default

	// Cost is LIBSVM's C: by default 1, and for regression the target's standard deviation.
	Cost float64 `flag:"cost"`
	// Nu selects the ν formulation of the task. A one-class model has 0.5 by default.
	Nu float64 `flag:"nu"`
	// Epsilon is the error that regression ignores: by default a tenth of the target's deviation.
	Epsilon *float64 `flag:"epsilon"`
	// Tolerance is by default 0.001, times the target's deviation in a regression where that is below 1.
	// Targets that spread over more than a million raise it in proportion.
	Tolerance float64 `flag:"tol"`
	// WorkingSet is the number of variables that svmlight and bsvm take at once: 512 by default.
	WorkingSet int `flag:"working-set"`

	Descent

	// ClassWeights multiplies the weights of the rows of the named classes. Balanced first gives every
	// class the same total weight.
	ClassWeights map[string]float64 `flag:"class-weight"`
	Balanced     bool               `flag:"class-weight"`

	Probability bool   `flag:"probability"` // calibrate probabilities
	Folds       int    `flag:"folds"`       // of the cross-validation that calibrates them; 5 by default
	Seed        uint64 // of every random choice

	Device    string         // auto (the default), cpu, gpu or gpu:N
	Backend   backend.Device // an open device to use instead, which stays open
	Threads   int            // all processors by default
	Memory    int64          // bytes of cached kernel values; by default the device chooses
	TimeLimit time.Duration  // from the call; none by default

	// LIBSVMRules orders classes as LIBSVM does, by their first rows, and ends ν-SVC as it does, when the
	// gap before rescaling is within the tolerance.
	LIBSVMRules bool

	// Notice receives lines on how the data was read and what was chosen. Progress receives estimates of
	// the share of the work that is done. Either may be nil; neither is called concurrently.
	Notice   func(line string)
	Progress func(done float64)
}

// OptionError reports options that are out of range, or that do not suit each other or the data.
type OptionError struct{ message string }

func (e *OptionError) Error() string { return e.message }

func optionError(format string, arguments ...any) error {
	return &OptionError{fmt.Sprintf(format, arguments...)}
}

func (o *Options) notice(format string, arguments ...any) {
	if o.Notice != nil {
		o.Notice(fmt.Sprintf(format, arguments...))
	}
}

func (o *Options) notices(lines []string) {
	for _, line := range lines {
		o.notice("%s", line)
	}
}

const (
	defaultFolds  = 5
	maxWorkingSet = 1024
)

func (o *Options) folds() int { return cmp.Or(o.Folds, defaultFolds) }

func valueOr[T any](given *T, otherwise T) T {
	if given != nil {
		return *given
	}
	return otherwise
}

func tasks() []dataset.Task {
	return []dataset.Task{dataset.Classify, dataset.Regress, dataset.OneClass}
}

// Validate returns an OptionError for whatever is wrong with the options on any data.
func (o *Options) Validate() error {
	solver, err := findSolver(o.Solver)
	if err != nil {
		return err
	}
	if err := o.checkRanges(); err != nil {
		return err
	}
	if _, err := ParseDevices(o.Device); err != nil {
		return err
	}
	if o.Task != "" {
		return solver.check(o, o.Task)
	}
	// The labels will call for one of these.
	if err = solver.check(o, dataset.Classify); err != nil && solver.check(o, dataset.Regress) == nil {
		return nil
	}
	return err
}

func (o *Options) checkRanges() error {
	amounts := map[string]float64{
		"--cost": o.Cost, "--gamma": o.Gamma, "--tol": o.Tolerance, "--nu": o.Nu, "--epsilon": valueOr(o.Epsilon, 0),
		"--threads": float64(o.Threads), "--memory": float64(o.Memory), "--time-limit": o.TimeLimit.Seconds(),
	}
	for class, weight := range o.ClassWeights {
		amounts["the weight of class "+class] = weight
	}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amount := amounts[name]; !(amount >= 0) || math.IsInf(amount, 0) {
			return optionError("%s must be finite and not negative, not %v", name, amount)
		}
	}
	if _, err := dataset.ParseScale(string(o.Scale)); err != nil {
		return optionError("%v", err)
	}
	switch {
	case o.Task != "" && !slices.Contains(tasks(), o.Task):
		return optionError("unknown task %q: use auto, classify, regress or one-class", o.Task)
	case o.Nu > 1:
		return optionError("--nu must be above 0 and at most 1, not %v", o.Nu)
	case o.WorkingSet < 0 || o.WorkingSet == 1 || o.WorkingSet > maxWorkingSet:
		return optionError("--working-set must be from 2 to %d, not %d", maxWorkingSet, o.WorkingSet)
	case o.Folds < 0 || o.Folds == 1:
		return optionError("--folds must be at least 2, not %d", o.Folds)
	}
	return nil
}

// refuseIgnored returns an error for the first tagged option that is set and is not among the flags
// that apply to a setting, such as "c-svc with the rbf kernel".
func (o *Options) refuseIgnored(setting string, apply ...string) error {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Options]()) {
		flag := field.Tag.Get("flag")
		if flag != "" && !slices.Contains(apply, flag) && !reflect.ValueOf(o).Elem().FieldByIndex(field.Index).IsZero() {
			return optionError("--%s does not apply to %s", flag, setting)
		}
	}
	return nil
}
