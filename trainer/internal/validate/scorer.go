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
	"gputrain/trainer/search"
)

// Scorer scores trials by a metric, through a loop.
type Scorer struct {
	*Loop
	Metric Metric

	lock         sync.Mutex
	FitsByDevice []int
	Troubles     int   // fits that failed or did not converge
	FirstTrouble error // of those
}

// NewScorer refuses a metric that the loop's folds cannot give. An empty metric is the task's usual one.
func NewScorer(loop *Loop, metric Metric) (*Scorer, error) {
	data := loop.Data
	s := &Scorer{Loop: loop, Metric: cmp.Or(metric, UsualMetric(data.Task))}
	if !slices.Contains(Metrics(), s.Metric) || (s.Metric == RMSE) != (data.Task == dataset.Regress) {
		return nil, option.Invalid(option.Metric, "%s does not apply to the task %s", option.Metric.Is(s.Metric), data.Task)
	}
	if data.Task == dataset.Regress {
		return s, nil
	}
	var truth []int32
	if data.Source.Labels != nil {
		truth = data.Classes.Index(data.Source.Labels)
	}
	if !slices.Contains(truth, 0) || !slices.Contains(truth, 1) || slices.Contains(truth, -1) {
		return nil, errors.New("scoring a one-class model needs labels: 1 for the normal rows and -1 for the outliers, with some of each")
	}
	for _, fold := range loop.Folds {
		mixed := slices.ContainsFunc(fold, func(row int32) bool { return truth[row] != truth[fold[0]] })
		if !mixed && s.Metric != Accuracy {
			return nil, option.Errorf("a fold holds one class only, so it has no %s: lower %s", s.Metric, option.Folds)
		}
	}
	return s, nil
}

// Search runs a plan on the folds. It fills in what the plan needs to know of them.
func (s *Scorer) Search(ctx context.Context, plan *search.Plan) (*search.Outcome, error) {
	plan.Errors = s.Metric == RMSE
	baselines := make([]search.Score, len(s.Folds))
	for fold, rows := range s.Folds {
		plan.FoldRows = append(plan.FoldRows, len(rows))
		var err error
		if baselines[fold], err = s.baseline(fold); err != nil {
			return nil, err
		}
	}
	plan.Baseline = plan.Pool(baselines).Chosen
	for _, axis := range plan.Axes {
		s.Highest[axis.Parameter] = max(axis.Highest, slices.Max(axis.Values))
	}
	s.FitsByDevice = make([]int, len(s.Devices))
	outcome, err := search.Run(ctx, *plan, s.evaluate)
	return outcome, errors.Join(err, s.Close())
}

// evaluate is a search.Evaluate.
func (s *Scorer) evaluate(ctx context.Context, trials []search.Trial, report func([]search.Trial, []search.Score) error) error {
	return s.Run(ctx, trials, func(ctx context.Context, path *Path) error {
		scores, err := s.score(ctx, path)
		if err != nil {
			return err
		}
		s.count(path)
		return report(path.Trials, scores)
	})
}

// score scores each fit of a path by its class or value, leaving any calibration aside.
func (s *Scorer) score(ctx context.Context, path *Path) ([]search.Score, error) {
	accumulators := make([]*metricAccumulator, len(path.Fits))
	options := model.PredictOptions{Vote: true, Scores: s.Metric == AUC}
	err := path.Predict(ctx, options, func(fit int, rows []int32, batch *model.Predictions) error {
		if accumulators[fit] == nil {
			accumulators[fit] = newMetricAccumulator(s.Metric, path.Fits[fit].Model)
		}
		return accumulators[fit].add(batch, s.Data.Source.Labels.Take(rows))
	})
	scores := slices.Repeat([]search.Score{failed()}, len(path.Fits))
	for fit, accumulator := range accumulators {
		if accumulator != nil {
			scores[fit] = accumulator.score()
		}
	}
	return scores, err
}

func (s *Scorer) count(path *Path) {
	s.lock.Lock()
	defer s.lock.Unlock()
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
	if s.Metric == AUC { // Equal scores rank nothing.
		return search.Score{Chosen: 0.5}, nil
	}
	data, heldOut, training := s.Data, s.Folds[fold], s.Folds.Others(fold)
	mean, counts := 0.0, make([]float64, max(1, data.Classes.Len()))
	for _, row := range training {
		mean += data.Targets[row] / float64(len(training))
		if data.Task == dataset.Classify {
			counts[data.Class(row)]++
		}
	}
	if data.Task == dataset.OneClass {
		counts[1] = 1
	}
	constant := &model.Predictions{
		Values:  slices.Repeat([]float64{mean}, len(heldOut)),
		Classes: slices.Repeat([]int32{int32(floats.MaxIdx(counts))}, len(heldOut)),
	}
	accumulator := newMetricAccumulator(s.Metric, data.NewModel())
	err := accumulator.add(constant, data.Source.Labels.Take(heldOut))
	return accumulator.score(), err
}
