package trainer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/internal/memory"
	"gputrain/internal/parallel"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/calibrate"
	"gputrain/trainer/internal/devices"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/internal/prepare"
	"gputrain/trainer/internal/validate"
	"gputrain/trainer/search"
)

// preparationGrace is how far the work before a solver may run past the time limit. A short limit then
// still leaves a model of small data.
const preparationGrace = 500 * time.Millisecond

// run is one call of the package's API, and what it has settled so far.
type run struct {
	*job.Job
	options *Options
	started time.Time
	solver  family.Solver
	data    *prepare.Data
	given   *prepare.Data // the rows of Options.Validation, or nil
	plan    family.Plan
	devices devices.Set    // those that it computes on
	closers []func() error // of what it opened

	choosesKernel bool // a search does, so that the data implies none
}

// perform checks the options, does the work of a call, and closes what that opened.
func perform(ctx context.Context, options *Options, crossValidates bool, work func(context.Context, *run) error) (err error) {
	r := &run{Job: options.job(), options: options, started: time.Now()}
	r.CrossValidates = crossValidates
	if r.solver, err = options.check(r.Job); err != nil {
		return err
	}
	ctx, cancel := r.WithTimeLimit(ctx, preparationGrace)
	defer cancel()
	err = memory.Watch(ctx, func(ctx context.Context) error {
		return parallel.Guard(func() error { return work(ctx, r) })
	})
	if memory.Exceeded(err) {
		err = r.withWayOut(err)
	} else if cause := stopCause(ctx, err); cause != nil {
		err = stopped(cause)
	}
	for _, closer := range r.closers {
		err = errors.Join(err, closer())
	}
	return err
}

// withWayOut adds advice to the error of a job that does not fit in memory.
func (r *run) withWayOut(err error) error {
	if r.Landmarks != 0 {
		return option.Errorf("%v: take fewer %s, rows or classes", err, option.Landmarks)
	}
	if r.data != nil && r.data.Stream != nil {
		return option.Errorf("%v: set %s to half of what is at hand, or take fewer features or classes", err, option.Memory)
	}
	return option.Errorf("%v: take fewer rows, features or classes, or train with %s and %s, which holds few rows at a time",
		err, option.Solver.Is("sgd"), option.Stream)
}

// stopCause returns why the work was stopped, or nil if err is no stop or has been reported as one.
func stopCause(ctx context.Context, err error) error {
	if unfinished, found := errors.AsType[validate.Unfinished](err); found {
		return unfinished.Cause
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) && !errors.Is(err, ErrStopped) {
		return context.Cause(ctx)
	}
	return nil
}

func stopped(cause error) error { return fmt.Errorf("%w: %w", ErrStopped, cause) }

// prepare prepares rows in memory, and settles the defaults.
func (r *run) prepare(ctx context.Context, data *dataset.Dataset) (err error) {
	onKernel := r.suitKernelToText(data) // The scaling follows the kernel.
	if r.data, err = prepare.Rows(ctx, r.Job, data, r.solver.Check); err != nil {
		return err
	}
	r.Notices(onKernel)
	if err := r.prepareSplit(ctx); err != nil {
		return err
	}
	r.plan, err = r.solver.Plan(ctx, r.Job, r.data)
	return err
}

// openDevices opens the devices, unless they are open. The job's size comes from Progress.Fits.
func (r *run) openDevices(ctx context.Context) error {
	if r.devices.Devices != nil {
		return nil
	}
	traits := r.plan.Traits()
	if r.options.Backend != nil {
		r.devices.Devices = []backend.Device{r.options.Backend}
	} else {
		request := devices.Request{Name: r.options.Device, Pool: r.Pool, Several: r.CrossValidates, Opening: r.options.Opening}
		request.Seconds = func(crossover float64) (float64, error) {
			if traits.HostOnly != "" || traits.SmallSteps {
				return 0, nil
			}
			seconds, err := r.plan.Seconds(ctx, crossover/r.Progress.Fits)
			return r.Progress.Fits * seconds, err
		}
		set, err := devices.Open(ctx, request)
		if err != nil {
			return err
		}
		r.devices, r.closers = *set, append(r.closers, set.Close)
		r.Noticef("device: %s", set)
	}
	// A GPU that was asked for must be there, and the user is told if it goes unused.
	if host := cpu.New(r.Pool); traits.HostOnly != "" && r.devices.Names() != host.Name() {
		r.devices.Devices, r.devices.Reason = []backend.Device{host}, traits.HostOnly
		r.Noticef("training on the CPU: %s", traits.HostOnly)
	}
	return nil
}

// elapsed returns the time so far, less that of waiting for the devices.
func (r *run) elapsed() time.Duration { return time.Since(r.started) - r.devices.Startup }

// loop returns a loop over folds, on the run's devices.
func (r *run) loop(split validate.Split) *validate.Loop {
	return &validate.Loop{Job: r.Job, Data: r.data, Plan: r.plan, Devices: r.devices.Devices, Split: split}
}

// fitAll fits a model to all rows, and calibrates it if that is wanted. A partial model comes with an error.
func (r *run) fitAll(ctx context.Context, point search.Point) (*Result, error) {
	device := func() (backend.Device, error) {
		if err := r.openDevices(ctx); err != nil {
			return nil, err
		}
		return r.devices.Devices[0], nil
	}
	use, err := r.plan.Footprint().Alone(r.Memory)
	if err != nil {
		return nil, err
	}
	use.Final, use.Highest = true, point
	fitter, err := r.plan.Open(ctx, device, r.data, use)
	if err != nil {
		return nil, err
	}
	var fits []family.Fit
	err = parallel.Guard(func() (err error) { // A refused allocation must not leave the rows on the device.
		fits, err = fitter.Fit(ctx, nil, []search.Point{point})
		return err
	})
	if err = errors.Join(err, fitter.Close()); err != nil {
		return nil, err
	}
	m, trouble := fits[0].Model, fits[0].Trouble
	if m == nil {
		return nil, trouble
	}
	if r.Probability && m.Calibration == nil && trouble == nil {
		err := r.calibrate(ctx, m, point, buffer.Sequence(r.data.X.Rows()))
		if trouble = stopCause(ctx, err); trouble == nil && err != nil {
			return nil, err
		}
	}
	if err := m.Validate(); err != nil {
		return nil, fmt.Errorf("training gave no usable model: %w", err)
	}
	if trouble == nil && r.Notice != nil {
		if err := validate.NoticeMissedClasses(ctx, r.Job, r.data, m); err != nil && ctx.Err() == nil {
			return nil, err
		}
	}
	result := &Result{
		Model: m, Report: fits[0].Report,
		Device: r.devices.Devices[0].Name(), DeviceReason: r.devices.Reason, Startup: r.devices.Startup, Elapsed: r.elapsed(),
	}
	if trouble != nil {
		m.Training.Partial = r.Spelling.Error(trouble)
		if r.Probability && m.Calibration == nil && m.Formulation != "" { // Resuming it adds them.
			m.Training.Settings["probability"] = true
		}
		return result, stopped(trouble)
	}
	return result, nil
}

// calibrate gives probabilities to a model that was fitted to some rows, at a point.
func (r *run) calibrate(ctx context.Context, m *model.Model, point search.Point, rows []int32) (err error) {
	split, err := r.split(ctx, rows)
	if err != nil {
		return err
	}
	r.Progress.Expect(float64(len(split.Folds)))
	loop := r.loop(split)
	loop.Highest = point
	calibration, err := calibrate.Fit(ctx, m, loop, point)
	if err = errors.Join(err, loop.Close()); err == nil {
		m.Calibration = calibration
	}
	return err
}
