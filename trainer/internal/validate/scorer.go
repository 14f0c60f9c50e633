package validate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"gputrain/dataset"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/family"
	"gputrain/trainer/internal/job"
	"gputrain/trainer/search"
)

// Scorer scores trials by a metric, through a loop.
type Scorer struct {
	*Loop
	Metric Metric
	*Tally
	// Keep, if not nil, is handed each model of the first fold, calibrated if the metric takes probabilities.
	// It is called concurrently.
	Keep func(search.Trial, *model.Model)
}

// Tally counts fits.
type Tally struct {
	lock         sync.Mutex
	FitsByDevice []int
	Troubles     int   // fits that failed or did not converge
	FirstTrouble error // of those
}

// NewScorer refuses a metric that the loop's folds cannot give. An empty metric is the log loss for a
// classifier whose probabilities are wanted, and otherwise the task's usual one.
func NewScorer(loop *Loop, metric Metric) (*Scorer, error) {
	loop.samples = &sync.Map{}
	data := loop.HeldOut()
	if metric == "" && loop.Job.Probability && data.Task == dataset.Classify {
		metric = LogLoss
	}
	s := &Scorer{Loop: loop, Tally: &Tally{}, Metric: cmp.Or(metric, UsualMetric(data.Task))}
	if !s.Metric.AppliesTo(data.Task) {
		return nil, option.Invalid(option.Metric, "%s does not apply to the task %s", option.Metric.Is(s.Metric), data.Task)
	}
	if data.Task == dataset.Regress {
		return s, nil
	}
	var truth []int32
	if data.Source.Labels != nil {
		truth = data.Classes.Index(data.Source.Labels)
	}
	labelled := slices.Contains(truth, 0) && slices.Contains(truth, 1) && !slices.Contains(truth, -1)
	if data.Task == dataset.OneClass && !labelled {
		return nil, errors.New("scoring a one-class model needs labels: 1 for the normal rows and -1 for the outliers, with some of each")
	}
	for _, fold := range loop.Folds {
		mixed := slices.ContainsFunc(fold, func(row int32) bool { return truth[row] != truth[fold[0]] })
		switch {
		case mixed || s.Metric == Accuracy || s.Metric == LogLoss:
		case loop.Given != nil:
			return nil, option.Errorf("the rows of %s are of one class only, so they have no %s", option.Validation, s.Metric)
		default:
			return nil, option.Errorf("a fold holds one class only, so it has no %s: lower %s", s.Metric, option.Folds)
		}
	}
	return s, nil
}

// SearchPlan returns what a search needs to know of the folds and the metric.
func (s *Scorer) SearchPlan() (plan search.Plan, err error) {
	plan.Chosen, plan.Usual = s.Metric.Kind(), UsualMetric(s.Data.Task).Kind()
	baselines := make([]search.Score, len(s.Folds))
	for fold, rows := range s.Folds {
		plan.FoldRows = append(plan.FoldRows, len(rows))
		if baselines[fold], err = s.baseline(fold); err != nil {
			return plan, err
		}
	}
	plan.Baseline = plan.Pool(baselines).Chosen
	return plan, nil
}

// For returns a scorer of another model on the same folds, which trains on samples of so many rows, or on all
// if that is 0. The two keep one Tally.
func (s *Scorer) For(j *job.Job, plan family.Plan, sampleRows int) *Scorer {
	loop := &Loop{Job: j, Data: s.Data, Plan: plan, Devices: s.Devices, Split: s.Split, Refit: s.Refit, SampleRows: sampleRows}
	loop.samples = s.samples
	return &Scorer{Loop: loop, Metric: s.Metric, Tally: s.Tally}
}

// Evaluate is a search.Evaluate.
func (s *Scorer) Evaluate(ctx context.Context, trials []search.Trial, report func([]search.Trial, []search.Score) error) error {
	for _, trial := range trials {
		for p, value := range trial.Point {
			s.Highest[p] = max(s.Highest[p], value)
		}
	}
	err := s.Run(ctx, trials, func(ctx context.Context, path *Path) error {
		scores, err := s.score(ctx, path)
		if err != nil {
			return err
		}
		s.count(path)
		return report(path.Trials, scores)
	})
	return errors.Join(err, s.Close())
}

// score scores each fit of a path.
func (s *Scorer) score(ctx context.Context, path *Path) ([]search.Score, error) {
	accumulators := make([]*Accumulator, len(path.Fits))
	estimates := make([]*logLossEstimate, len(path.Fits))
	options := s.Metric.Needs()
	options.Vote = true
	for i, fit := range path.Fits {
		if fit.Model == nil {
			continue
		}
		accumulators[i] = NewAccumulator(s.Metric, fit.Model)
		if s.Metric == LogLoss && !fit.Model.HasProbabilities() {
			estimates[i] = newLogLossEstimate(s.HeldOut(), len(s.heldOutRows(path.Fold)))
			options.Scores, options.Probabilities, options.Rough = true, false, true
		}
	}
	err := path.Predict(ctx, options, func(fit int, rows []int32, batch *model.Predictions) error {
		if estimates[fit] != nil {
			estimates[fit].add(rows, batch.Scores)
		}
		return accumulators[fit].Add(batch, s.labelsOf(rows))
	})
	if err != nil {
		return nil, err
	}
	scores := slices.Repeat([]search.Score{failed()}, len(path.Fits))
	return scores, s.Job.Pool.For(ctx, len(scores), 1, func(fit, _ int) {
		if accumulators[fit] != nil {
			scores[fit] = accumulators[fit].Score()
		}
		if estimates[fit] != nil {
			scores[fit].Chosen = estimates[fit].logLoss()
		}
		if m := path.Fits[fit].Model; m != nil && path.Fold == 0 && s.Keep != nil {
			if estimates[fit] != nil {
				m.Calibration = estimates[fit].calibrationWithout(noPart)
			}
			s.Keep(path.Trials[fit], m)
		}
	})
}

// labelsOf returns what held-out rows are scored against. Wild targets are clipped as in training, since
// their errors would drown all others. A validation file's targets may honestly lie further out, and stay.
func (s *Scorer) labelsOf(rows []int32) *dataset.Labels {
	labels := s.HeldOut().Source.Labels.Take(rows)
	if s.Data.Task == dataset.Regress && s.Given == nil {
		for i, row := range rows {
			labels.Values[i] = s.Data.Targets[row]
		}
	}
	return labels
}

func (s *Scorer) count(path *Path) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.FitsByDevice == nil {
		s.FitsByDevice = make([]int, len(s.Devices))
	}
	s.FitsByDevice[path.Device] += len(path.Fits)
	for _, fit := range path.Fits {
		if fit.Trouble != nil {
			s.Troubles++
			s.FirstTrouble = cmp.Or(s.FirstTrouble, fit.Trouble)
		}
	}
}

// baseline scores a fold by what its training rows say with no features.
func (s *Scorer) baseline(fold int) (search.Score, error) {
	data, training := s.HeldOut(), s.Training(fold)
	labels := s.labelsOf(s.Folds[fold])
	m, rows := data.NewModel(), labels.Len()
	constant := &model.Predictions{}
	if data.Task == dataset.Regress {
		constant.Values = slices.Repeat([]float64{s.bestConstant(training)}, rows)
	} else {
		shares := s.classShares(training)
		constant.Classes = slices.Repeat([]int32{int32(floats.MaxIdx(shares))}, rows)
		if s.Metric == LogLoss {
			constant.Probabilities = slices.Repeat(shares, rows)
		}
		if s.Metric.ranks() { // All scores are equal.
			m.AgainstRest = len(shares) > 2
			constant.Scores = make([]float64, rows*len(shares))
		}
	}
	accumulator := NewAccumulator(s.Metric, m)
	err := accumulator.Add(constant, labels)
	return accumulator.Score(), err
}

// bestConstant returns the value with the least error on some rows: their median for the MAE, or their mean.
func (s *Scorer) bestConstant(rows []int32) float64 {
	targets := make([]float64, len(rows))
	for i, row := range rows {
		targets[i] = s.Data.Targets[row]
	}
	if s.Metric == MAE {
		slices.Sort(targets)
		return targets[len(targets)/2]
	}
	floats.Scale(1/float64(len(targets)), targets) // Their sum could overflow.
	return floats.Sum(targets)
}

// classShares returns the share of some rows that each class has. A one-class model takes all for normal.
func (s *Scorer) classShares(rows []int32) []float64 {
	if s.Data.Task == dataset.OneClass {
		return []float64{0, 1}
	}
	shares := make([]float64, s.Data.Classes.Len())
	for _, row := range rows {
		shares[s.Data.Class(row)] += 1 / float64(len(rows))
	}
	return shares
}
