package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"gputrain/backend"
	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/trainer/internal/solver/sgd"
	"gputrain/trainer/search"
)

// MaxFolds is the largest number of folds.
const MaxFolds = 10_000

// Validation is the outcome of a cross-validation.
type Validation struct {
	Task   dataset.Task
	Metric Metric
	// Score is by the metric, over all held-out rows, and Usual is by the task's UsualMetric.
	Score, Usual float64
	// FoldScores has the score of each fold, and Spread is their standard deviation.
	FoldScores []float64
	Spread     float64
	// Baseline is the score of always predicting the commonest class, or the mean.
	Baseline float64
	// Folds lists the rows that each fold holds out. Rows of weight 0 are not counted.
	Folds [][]int32

	Fits         int
	FitsByDevice []int // those on folds
	Device       string
	Startup      time.Duration
	Elapsed      time.Duration // less Startup
}

// CrossValidate scores the model that Train would fit, on Options.Folds shuffled folds that keep the
// classes' shares. Encoding and scaling are fitted inside each fold. An empty metric is the task's usual
// one. If a fit stops before convergence, the error wraps ErrStopped.
func CrossValidate(ctx context.Context, data *dataset.Dataset, options Options, metric Metric) (_ *Validation, err error) {
	if options.Probability {
		return nil, optionError("--probability does not apply to cross-validation, which scores the uncalibrated model")
	}
	v, err := newValidator(ctx, data, options, metric)
	if err != nil {
		return nil, stoppedBy(ctx, err)
	}
	defer func() { err = errors.Join(err, v.close()) }()
	outcome, err := v.search(ctx, search.Plan{})
	if cause := v.trouble.Load(); cause != nil {
		if errors.Is(err, search.ErrNoModel) {
			return nil, *cause
		}
		err = cmp.Or(err, fmt.Errorf("%w: %w", ErrStopped, *cause))
	}
	if err != nil {
		return nil, err
	}
	return v.validation(outcome.Best), nil
}

// validator scores hyper-parameters on folds of one data set.
type validator struct {
	*run
	metric  Metric
	folds   [][]int32
	base    parameters   // an SVM's, as chosen from all rows
	descent sgd.Settings // a linear model's, likewise
	plan    search.Plan
	devices []backend.Device
	owned   []backend.Device // those to close
	seats   seats

	fits     []atomic.Int64 // by device
	unsolved atomic.Int64
	trouble  atomic.Pointer[error] // why the first unsolved fit failed or did not converge
	progress progress
}

func newValidator(ctx context.Context, data *dataset.Dataset, options Options, metric Metric) (v *validator, err error) {
	count := options.folds()
	if count < 2 || count > MaxFolds {
		return nil, optionError("--folds must be from 2 to %d, not %d", MaxFolds, count)
	}
	if options.Resume != nil || options.History {
		return nil, optionError("--resume and --history do not apply to cross-validation")
	}
	options.Folds, options.Probability = 0, false
	v = &validator{}
	if v.run, err = newRun(ctx, data, &options); err != nil {
		return nil, err
	}
	rows := v.data.x.Rows()
	if rows < count {
		return nil, fmt.Errorf("%d rows are too few for %d folds: lower --folds", rows, count)
	}
	v.folds, v.progress.report = assignFolds(v.data, buffer.Sequence(rows), count, options.Seed), options.Progress
	if err := v.chooseMetric(metric); err != nil {
		return nil, err
	}
	if v.solver.program != nil {
		v.base, err = chooseParameters(ctx, v.data, &options)
	} else {
		v.descent, err = options.descentSettings(v.data.task, v.data.classes.Len(), rows, v.data.deviation)
	}
	return v, err
}

func (v *validator) chooseMetric(metric Metric) error {
	task, labels := v.data.task, v.data.source.Labels
	v.metric = cmp.Or(metric, UsualMetric(task))
	if !slices.Contains(Metrics(), v.metric) || (v.metric == RMSE) != (task == dataset.Regress) {
		return optionError("--metric %s does not apply to the task %s", v.metric, task)
	}
	if task == dataset.Regress {
		return nil
	}
	var truth []int32
	if labels != nil {
		truth = v.data.classes.Index(labels)
	}
	if !slices.Contains(truth, 0) || !slices.Contains(truth, 1) || slices.Contains(truth, -1) {
		return errors.New("scoring a one-class model needs labels: 1 for the normal rows and -1 for the outliers, with some of each")
	}
	for _, fold := range v.folds {
		mixed := slices.ContainsFunc(fold, func(row int32) bool { return truth[row] != truth[fold[0]] })
		if !mixed && v.metric != Accuracy {
			return fmt.Errorf("a fold holds one class only, so it has no %s: lower --folds", v.metric)
		}
	}
	return nil
}

// trainingRows returns the rows that a fold does not hold out, rising.
func (v *validator) trainingRows(fold int) []int32 {
	rows := buffer.Sequence(v.data.x.Rows())
	for _, row := range v.folds[fold] {
		rows[row] = -1
	}
	return slices.DeleteFunc(rows, func(row int32) bool { return row < 0 })
}

// search opens the devices and runs a plan on the folds, within the time limit.
func (v *validator) search(ctx context.Context, plan search.Plan) (*search.Outcome, error) {
	plan.Errors = v.metric == RMSE
	baselines := make([]search.Score, len(v.folds))
	for fold, rows := range v.folds {
		plan.FoldRows = append(plan.FoldRows, len(rows))
		var err error
		if baselines[fold], err = v.baseline(fold); err != nil {
			return nil, err
		}
	}
	plan.Baseline = plan.Pool(baselines).Chosen
	v.plan, v.progress.total = plan, float64(len(v.folds))
	for _, axis := range plan.Axes {
		v.progress.total *= float64(len(axis.Values))
	}
	if err := v.openDevices(ctx); err != nil {
		return nil, stoppedBy(ctx, err)
	}
	v.fits = make([]atomic.Int64, len(v.devices))
	ctx, cancel := v.withTimeLimit(ctx)
	defer cancel()
	outcome, err := search.Run(ctx, plan, v.evaluate)
	return outcome, stoppedBy(ctx, err)
}

func (v *validator) openDevices(ctx context.Context) error {
	indices, err := ParseDevices(v.options.Device)
	onHost := v.solver.linearOnHost && v.base.kernel.Kind == kernels.Linear
	if err != nil || len(indices) < 2 || v.options.Backend != nil || onHost {
		if len(indices) > 1 {
			v.options.Device = fmt.Sprint("gpu:", indices[0])
		}
		work := v.progress.total * KernelSeconds(v.data.x, v.data.x.Rows()) / 2
		if v.solver.program == nil {
			work = v.progress.total * descentSeconds(&v.descent, v.data.x.Stored(), v.data.classes.Len())
		}
		v.devices = make([]backend.Device, 1)
		v.devices[0], err = v.deviceFor(ctx, v.base.kernel, work)
		return err
	}
	var names []string
	for _, index := range indices {
		choice, err := chooseDevice(ctx, fmt.Sprint("gpu:", index), v.pool, 0)
		if err != nil {
			return err
		}
		v.devices, v.owned, names = append(v.devices, choice.Device), append(v.owned, choice.Device), append(names, choice.Device.Name())
		v.result.Startup += choice.Startup
	}
	v.result.Device = strings.Join(names, ", ")
	v.options.notice("devices: %s", v.result.Device)
	return nil
}

func (v *validator) close() error {
	err := v.seats.close()
	for _, device := range v.owned {
		err = errors.Join(err, device.Close())
	}
	return errors.Join(err, v.run.close())
}

// validation reports on a candidate that has a score on every fold.
func (v *validator) validation(c *search.Candidate) *Validation {
	report := &Validation{
		Task: v.data.task, Metric: v.metric, Score: c.Mean.Chosen, Usual: c.Mean.Usual, Baseline: v.plan.Baseline, Folds: v.folds,
		Device: v.result.Device, Startup: v.result.Startup, Elapsed: time.Since(v.started) - v.result.Startup,
	}
	for device := range v.fits {
		count := int(v.fits[device].Load())
		report.Fits, report.FitsByDevice = report.Fits+count, append(report.FitsByDevice, count)
	}
	for _, score := range c.Scores {
		report.FoldScores = append(report.FoldScores, score.Chosen)
	}
	report.Spread = stat.StdDev(report.FoldScores, nil)
	return report
}

// blank returns a model with nothing but the task and the classes.
func (v *validator) blank() *model.Model {
	return &model.Model{Task: v.data.task, Classes: v.data.classes}
}

// baseline scores a fold by what its training rows say with no features.
func (v *validator) baseline(fold int) (search.Score, error) {
	heldOut, training := v.folds[fold], v.trainingRows(fold)
	mean, counts := 0.0, make([]float64, max(1, v.data.classes.Len()))
	for _, row := range training {
		if mean += v.data.targets[row] / float64(len(training)); v.data.task == dataset.Classify {
			counts[int(v.data.targets[row])]++
		}
	}
	if v.data.task == dataset.OneClass {
		counts[1] = 1
	}
	constant := &model.Predictions{
		Values: slices.Repeat([]float64{mean}, len(heldOut)), Classes: slices.Repeat([]int32{int32(floats.MaxIdx(counts))}, len(heldOut)),
	}
	if v.metric == AUC { // Equal scores rank nothing.
		return search.Score{Chosen: 0.5}, nil
	}
	marks := newMarking(v.metric, v.blank())
	err := marks.add(constant, v.data.source.Labels.Take(heldOut))
	return marks.score(), err
}
