// Package explain measures how much a model depends on each column of its data. A column's permutation
// importance is how much worse the model scores once that column's cells are shuffled among the rows.
package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/validate"
)

// MaxColumns is the largest number of columns that can be explained.
const MaxColumns = 2000

// By default, the rows are as many as make defaultPredictions in all, within these bounds.
const (
	defaultRepeats      = 5
	defaultPredictions  = 500_000
	leastRows, mostRows = 200, 10_000
)

// Options says how to measure. The zero value of each field asks for its default.
type Options struct {
	Metric  validate.Metric // a trainer.Metric: by default the log loss if the model has one, else the task's usual one
	Rows    int             // the most rows to use, drawn at random; by default fewer where there are more columns
	Repeats int             // shuffles of each column; 5 by default
	Seed    uint64

	Predict  model.PredictOptions // for its Device, Threads and Memory
	Progress func(done float64)   // may be nil
}

// Result is the importance of each column.
type Result struct {
	Metric        validate.Metric
	Score         float64 // of the rows as they are
	Rows, Repeats int
	Columns       []Importance // the most important first
}

// Importance is how much worse the score gets when a column is shuffled, in the metric's unit.
type Importance struct {
	Column     string  `json:"column"`
	Importance float64 `json:"importance"` // the mean over the shuffles
	Spread     float64 `json:"spread"`     // their standard deviation
}

// Size returns how many rows of some data are used, and how many are predicted in all.
func (o Options) Size(data *dataset.Dataset) (rows, predictions int) {
	passes := 1 + len(usedColumns(data))*cmp.Or(o.Repeats, defaultRepeats)
	rows = min(data.Rows(), cmp.Or(o.Rows, min(max(defaultPredictions/passes, leastRows), mostRows)))
	return rows, rows * passes
}

// Permutation measures the importance of each column on labelled rows, which are best new to the model.
// It shuffles columns as they were read, so all categories of one count together.
func Permutation(ctx context.Context, m *model.Model, data *dataset.Dataset, options Options) (_ *Result, err error) {
	result := &Result{Metric: cmp.Or(options.Metric, defaultMetric(m)), Repeats: cmp.Or(options.Repeats, defaultRepeats)}
	if err := check(m, data, result.Metric, options); err != nil {
		return nil, err
	}
	columns := usedColumns(data)
	if len(columns) > MaxColumns {
		return nil, fmt.Errorf("at most %d columns can be explained, and the rows have %d", MaxColumns, len(columns))
	}
	random := rand.New(rand.NewPCG(options.Seed, 0))
	result.Rows, _ = options.Size(data)
	data = data.Take(shuffled(random, data.Rows())[:result.Rows])

	s, err := newScorer(ctx, m, result.Metric, options.Predict)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.predictor.Close()) }()
	if result.Score, err = s.score(ctx, data); err != nil {
		return nil, err
	}
	if math.IsNaN(result.Score) {
		return nil, fmt.Errorf("the %d rows are of one class only, so they have no %s", result.Rows, result.Metric)
	}
	names := columnNames(m, data, columns)
	for i, column := range columns {
		losses := make([]float64, result.Repeats)
		for repeat := range losses {
			score, err := s.scoreShuffled(ctx, data, column, shuffled(random, data.Rows()))
			if err != nil {
				return nil, err
			}
			losses[repeat] = result.Metric.Kind().Merit(result.Score - score)
		}
		mean, spread := stat.PopMeanStdDev(losses, nil)
		result.Columns = append(result.Columns, Importance{Column: names[i], Importance: mean, Spread: spread})
		if options.Progress != nil {
			options.Progress(float64(i+1) / float64(len(columns)))
		}
	}
	slices.SortStableFunc(result.Columns, func(a, b Importance) int { return cmp.Compare(b.Importance, a.Importance) })
	return result, nil
}

func defaultMetric(m *model.Model) validate.Metric {
	if m.Task == dataset.Classify && m.HasProbabilities() {
		return validate.LogLoss
	}
	return validate.UsualMetric(m.Task)
}

func check(m *model.Model, data *dataset.Dataset, metric validate.Metric, options Options) error {
	if err := data.Validate(); err != nil {
		return err
	}
	switch {
	case options.Rows < 0 || options.Repeats < 0:
		return errors.New("the rows and the repeats cannot be negative")
	case !metric.AppliesTo(m.Task):
		return option.Invalid(option.Metric, "%s does not apply to the task %s", option.Metric.Is(metric), m.Task)
	case m.Kernel.Kind == kernels.Precomputed:
		return errors.New("a precomputed kernel has no columns to explain")
	case data.Labels == nil:
		return errors.New("importance is a change of score, so every row needs a label")
	case m.Task == dataset.OneClass && slices.Contains(m.Classes.Index(data.Labels), -1):
		return errors.New("scoring a one-class model needs labels: 1 for the normal rows and -1 for the outliers")
	case data.Rows() < 2 || options.Rows == 1:
		return errors.New("shuffling needs at least two rows")
	}
	return nil
}

func shuffled(random *rand.Rand, count int) []int32 {
	order := buffer.Sequence(count)
	random.Shuffle(count, func(i, j int) { order[i], order[j] = order[j], order[i] })
	return order
}

// scorer scores a model on many versions of the rows.
type scorer struct {
	model     *model.Model
	metric    validate.Metric
	predictor *model.Predictor
}

func newScorer(ctx context.Context, m *model.Model, metric validate.Metric, where model.PredictOptions) (*scorer, error) {
	options := metric.Needs()
	options.Device, options.Threads, options.Memory, options.Rough = where.Device, where.Threads, where.Memory, true
	predictor, err := m.NewPredictor(ctx, options)
	return &scorer{m, metric, predictor}, err
}

func (s *scorer) score(ctx context.Context, data *dataset.Dataset) (float64, error) {
	accumulator, rows := validate.NewAccumulator(s.metric, s.model), buffer.Sequence(data.Rows())
	err := s.predictor.Each(ctx, data, func(first int, batch *model.Predictions) error {
		return accumulator.Add(batch, data.Labels.Take(rows[first:][:batch.Rows()]))
	})
	return accumulator.Score().Chosen, err
}

// scoreShuffled scores the rows with one column's cells, and the marks of its missing ones, in another order.
func (s *scorer) scoreShuffled(ctx context.Context, data *dataset.Dataset, column int32, order []int32) (_ float64, err error) {
	changed := *data
	if changed.X, err = withColumnFrom(data.X, column, order); err != nil {
		return 0, err
	}
	if data.Missing != nil {
		if changed.Missing, err = withColumnFrom(data.Missing, column, order); err != nil {
			return 0, err
		}
	}
	return s.score(ctx, &changed)
}
