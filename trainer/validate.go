package trainer

import (
	"context"
	"errors"
	"time"

	"gonum.org/v1/gonum/stat"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/option"
	"gputrain/trainer/internal/validate"
	"gputrain/trainer/search"
)

// MaxFolds is the largest number of folds.
const MaxFolds = 10_000

// Metric is a way to score predictions.
type Metric = validate.Metric

// The metrics. RMSE and MAE are for regression, and the others for classes. Lower is better for those two
// and LogLoss, and higher for the rest.
const (
	Accuracy         = validate.Accuracy
	BalancedAccuracy = validate.BalancedAccuracy // the mean of the classes' recalls
	F1               = validate.F1               // of the later of two classes; with more, the mean over them
	AUC              = validate.AUC              // the mean over the model's scores, each on its own classes
	AveragePrecision = validate.AveragePrecision // of the later of two classes; with more, the mean over them
	LogLoss          = validate.LogLoss          // of the probabilities, so it implies Options.Probability
	RMSE             = validate.RMSE
	MAE              = validate.MAE // the mean absolute error
)

// Metrics lists the metrics.
func Metrics() []Metric { return validate.Metrics() }

// UsualMetric returns a task's default metric.
func UsualMetric(task dataset.Task) Metric { return validate.UsualMetric(task) }

// Validation is the outcome of a cross-validation.
type Validation struct {
	Task   dataset.Task
	Metric Metric
	// Score is by the metric, over all held-out rows, and Usual is by the task's UsualMetric.
	Score, Usual float64
	// FoldScores has the score of each fold, and Spread is their standard deviation.
	FoldScores []float64
	Spread     float64
	// Baseline is the score of always predicting the commonest class, the classes' shares, the mean or the median.
	Baseline float64
	// Folds lists the rows that each fold holds out. Rows of weight 0 are not counted. Under
	// Options.Validation there is one fold, of those rows.
	Folds [][]int32

	Fits         int
	FitsByDevice []int // those on folds
	Device       string
	Startup      time.Duration
	Elapsed      time.Duration // less Startup
}

// CrossValidate scores the model that Train would fit, on Options.Folds shuffled folds that keep the
// classes' shares. The data's Groups or Times, or Options.Validation, make other folds.
//
// Encoding and scaling are fitted inside each fold. An empty metric is LogLoss under
// Options.Probability, and otherwise the task's usual one. If a fit stops before convergence, the error
// wraps ErrStopped.
func CrossValidate(ctx context.Context, data *dataset.Dataset, options Options, metric Metric) (v *Validation, err error) {
	err = performScoring(ctx, options, metric, func(ctx context.Context, r *run) error {
		scorer, err := r.newScorer(ctx, data, metric)
		if err != nil {
			return err
		}
		if r.Probability && r.data.Task != dataset.Classify {
			return option.Invalid(option.Probability, "%s changes no score of the task %s", option.Probability, r.data.Task)
		}
		plan, err := r.openSearch(ctx, scorer, 1)
		if err != nil {
			return err
		}
		outcome, err := search.Grid(ctx, plan, search.Model{}, nil, scorer.Evaluate)
		if err == nil {
			err = scorer.Rescore(ctx, &plan, outcome.Best)
		}
		switch {
		case errors.Is(err, search.ErrNoModel) && scorer.FirstTrouble != nil:
			return scorer.FirstTrouble
		case err != nil:
			return err
		case scorer.FirstTrouble != nil:
			return stopped(scorer.FirstTrouble)
		}
		v = r.validation(scorer, &plan, outcome.Best)
		return nil
	})
	return unlessFailed(v, err)
}

// performScoring is perform for work that scores models by a metric. The log loss asks for probabilities.
func performScoring(ctx context.Context, options Options, metric Metric, work func(context.Context, *run) error) error {
	implied := metric == LogLoss && !options.Probability
	options.Probability = options.Probability || implied
	err := perform(ctx, &options, true, work)
	if invalid, found := errors.AsType[*OptionError](err); found && implied && invalid.Field == option.Probability {
		return option.Invalid(option.Metric, "%s needs probabilities, and %v", option.Metric.Is(metric), err)
	}
	return err
}

// newScorer prepares the data, and deals it into folds.
func (r *run) newScorer(ctx context.Context, data *dataset.Dataset, metric Metric) (*validate.Scorer, error) {
	count := r.FoldCount()
	switch {
	case count > MaxFolds:
		return nil, option.Invalid(option.Folds, "%s must be from 2 to %d, not %d", option.Folds, MaxFolds, count)
	case r.Resume != nil:
		return nil, option.Invalid(option.Resume, "%s does not apply to cross-validation", option.Resume)
	case r.History:
		return nil, option.Invalid(option.History, "%s does not apply to cross-validation", option.History)
	}
	if err := r.prepare(ctx, data); err != nil {
		return nil, err
	}
	rows := r.data.X.Rows()
	if rows < count && r.given == nil {
		return nil, option.Errorf("%d rows are too few for %d folds: lower %s", rows, count, option.Folds)
	}
	split, err := r.split(ctx, buffer.Sequence(rows))
	if err != nil {
		return nil, err
	}
	loop := r.loop(split)
	loop.Refit = r.given == nil
	return validate.NewScorer(loop, metric)
}

// openSearch opens the devices for about so many fits to each fold, and returns the plan of a search on those.
func (r *run) openSearch(ctx context.Context, scorer *validate.Scorer, points float64) (search.Plan, error) {
	r.Progress.Fits = points * float64(len(scorer.Folds))
	if err := r.openDevices(ctx); err != nil {
		return search.Plan{}, err
	}
	scorer.Devices = r.devices.Devices
	return scorer.SearchPlan()
}

// validation reports on a candidate.
func (r *run) validation(scorer *validate.Scorer, plan *search.Plan, c *search.Candidate) *Validation {
	v := &Validation{
		Task: r.data.Task, Metric: scorer.Metric, Score: c.Mean.Chosen, Usual: c.Mean.Usual, Baseline: plan.Baseline,
		Folds: scorer.Folds, FitsByDevice: scorer.FitsByDevice,
		Device: r.devices.Names(), Startup: r.devices.Startup, Elapsed: r.elapsed(),
	}
	for _, fits := range scorer.FitsByDevice {
		v.Fits += fits
	}
	for _, score := range c.Scores {
		v.FoldScores = append(v.FoldScores, score.Chosen)
	}
	if len(v.FoldScores) > 1 {
		v.Spread = stat.StdDev(v.FoldScores, nil)
	}
	return v
}
