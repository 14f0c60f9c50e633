// Package prepare turns rows as they were read into rows as a solver takes them. It settles the task, the
// classes and their weights, and fits the transform, in one way for rows in memory and for streams.
package prepare

import (
	"context"
	"fmt"

	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/matrix"
	"gputrain/model"
	"gputrain/option"
	"gputrain/trainer/internal/job"
)

// Data is training data, transformed and without the rows of weight 0.
type Data struct {
	Task         dataset.Task
	Classes      dataset.Classes
	ClassWeights []float64 // by class; nil for all ones
	// The standard deviation of a regression's targets, without and with the wild ones; 1 if they are all the same.
	Deviation, FullDeviation float64
	Transform                *dataset.Transform
	Training                 model.Training // as far as the data tells it

	targetRange *[2]float64 // what targets are clipped to; nil for none

	// The rows are in the Chunk, or else in the Stream.
	Chunk
	Stream Stream
	// Ask, unless nil, reaches the partitions of a cluster. The Chunk is then a sample of their rows.
	Ask Ask

	// For rows in memory:
	Source *dataset.Dataset // the same rows, as they were read
	Kept   []int32          // each row's number among those that the user gave; nil if none was left out
	// KernelColumns is, under a precomputed kernel, the column of a query that goes with each row.
	KernelColumns []int32
}

// Chunk is some transformed rows.
type Chunk struct {
	X *matrix.Matrix
	// Targets holds each row's target, or the number of its class; for one-class data, zeros.
	Targets []float64
	// Weights holds the factor on each row's loss: its own weight times its class's. Nil is all ones.
	Weights []float64
}

// Stream passes all rows to use, a chunk at a time. Each chunk is a fair sample, which the seed decides.
type Stream func(ctx context.Context, seed uint64, use func(Chunk) error) error

// CheckTask is asked whether the solver and the options suit the task that the labels call for.
type CheckTask func(*job.Job, dataset.Task) error

// Rows prepares rows that are in memory.
func Rows(ctx context.Context, j *job.Job, source *dataset.Dataset, check CheckTask) (*Data, error) {
	if err := source.Validate(); err != nil {
		return nil, err
	}
	if j.Notice != nil {
		j.Notices(source.Describe())
	}
	s := newSurvey(j, true)
	rows, kept, err := s.add(ctx, source)
	if err != nil {
		return nil, err
	}
	d, err := s.finish(ctx, check, func(use func(*dataset.Dataset) error) error { return use(rows) })
	if err != nil {
		return nil, err
	}
	d.Source, d.Kept = rows, kept
	if d.Chunk, err = d.chunkOf(ctx, j, rows); err != nil {
		return nil, err
	}
	if j.Kernel == kernels.Precomputed {
		err = d.takeKernel(ctx, j, source)
	}
	return d, err
}

// chunkOf transforms rows that all have weight, and numbers their classes.
func (d *Data) chunkOf(ctx context.Context, j *job.Job, rows *dataset.Dataset) (c Chunk, err error) {
	c.Weights = rows.Weights
	switch d.Task {
	case dataset.OneClass:
		c.Targets = make([]float64, rows.Rows())
	case dataset.Regress:
		c.Targets, err = rows.Labels.Targets()
		c.Targets = d.clipped(c.Targets)
	default:
		c.Targets, err = d.numberClasses(rows.Labels)
	}
	if err != nil {
		return c, err
	}
	if d.ClassWeights != nil {
		c.Weights = make([]float64, rows.Rows())
		for row, class := range c.Targets {
			c.Weights[row] = weightOf(rows.Weights, row) * d.ClassWeights[int(class)]
		}
	}
	c.X, _, err = d.Transform.Apply(ctx, rows, j.Pool.Threads())
	return c, err
}

func (d *Data) numberClasses(labels *dataset.Labels) ([]float64, error) {
	targets := make([]float64, labels.Len())
	for row, class := range d.Classes.Index(labels) {
		if class < 0 {
			return nil, fmt.Errorf("the label %q is none of the model's classes: %s", labels.Text(row), Abridged(d.Classes.Names))
		}
		targets[row] = float64(class)
	}
	return targets, nil
}

// Refit returns some of the rows under a transform that is fitted to them alone. All else stays as it
// was chosen from all rows.
func (d *Data) Refit(ctx context.Context, j *job.Job, rows []int32) (_ *Data, err error) {
	part := *d
	part.Source, part.Kept = d.Source.Take(rows), nil
	if part.Transform, err = d.Transform.Refit(ctx, part.Source, j.Pool.Threads()); err != nil {
		return nil, err
	}
	part.Chunk, err = part.chunkOf(ctx, j, part.Source)
	return &part, err
}

// Beside returns other rows under the same task, classes and transform, without those of weight 0.
func (d *Data) Beside(ctx context.Context, j *job.Job, source *dataset.Dataset) (_ *Data, err error) {
	other := *d
	if other.Source, other.Kept, err = withWeight(j, source, map[string]string{}); err != nil {
		return nil, err
	}
	if other.Source.Rows() == 0 {
		return nil, dataset.ErrEmpty
	}
	other.Chunk, err = other.chunkOf(ctx, j, other.Source)
	return &other, err
}

// CheckGammaUnits refuses a given γ where the default scaling would change what it means.
func (d *Data) CheckGammaUnits(j *job.Job) error {
	if j.Scale != "" || !d.Transform.Rescales() {
		return nil
	}
	return option.Invalid(option.Gamma, "%s depends on the units of the features, which would be rescaled by default: "+
		"add %s to keep them, or %s if gamma is meant for scaled features",
		option.Gamma, option.Scale.Is(dataset.ScaleNone), option.Scale.Is(dataset.ScaleAuto))
}

// NewModel returns a model that has all but its weights.
func (d *Data) NewModel() *model.Model {
	return &model.Model{Task: d.Task, Classes: d.Classes, Transform: d.Transform, Training: d.Training}
}

// NamedClassWeights returns the class weights as a model records them, with those of 0 that left a class out.
func (d *Data) NamedClassWeights(j *job.Job) map[string]float64 {
	named := map[string]float64{}
	for class, weight := range d.ClassWeights {
		named[d.Classes.Names[class]] = weight
	}
	for name, weight := range j.ClassWeights {
		if weight == 0 {
			named[name] = 0
		}
	}
	return named
}

// ByClass splits rows by their class, and keeps their order.
func (d *Data) ByClass(rows []int32) [][]int32 {
	groups := make([][]int32, d.Classes.Len())
	for _, row := range rows {
		groups[d.Class(row)] = append(groups[d.Class(row)], row)
	}
	return groups
}

// Class returns the number of a row's class.
func (c *Chunk) Class(row int32) int { return int(c.Targets[row]) }

// Weight returns the factor on a row's loss.
func (c *Chunk) Weight(row int32) float64 { return weightOf(c.Weights, int(row)) }

// Take returns a copy of the given rows.
func (c *Chunk) Take(rows []int32) Chunk {
	taken := Chunk{X: c.X.Take(rows)}
	for _, row := range rows {
		taken.Targets = append(taken.Targets, c.Targets[row])
		if c.Weights != nil {
			taken.Weights = append(taken.Weights, c.Weights[row])
		}
	}
	return taken
}

func weightOf(weights []float64, row int) float64 {
	if weights == nil {
		return 1
	}
	return weights[row]
}
