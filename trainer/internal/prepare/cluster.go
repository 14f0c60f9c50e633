package prepare

import (
	"context"
	"encoding/json"

	"gputrain/dataset"
	"gputrain/internal/columns"
	"gputrain/trainer/internal/job"
)

// Ask is that of trainer.Cluster.
type Ask func(ctx context.Context, setup, query []byte) (answer []byte, err error)

// Template says how to count a partition, so that its Counts can be merged with the others'.
type Template struct {
	Columns *dataset.Template
	Targets *columns.Histogram // blank
}

// Counts is what the transform and the clipping of targets come from.
type Counts struct {
	Columns *dataset.Counts
	Targets *columns.Histogram
	Zeros   int
}

// Count counts the rows of a partition.
func (t *Template) Count(ctx context.Context, j *job.Job, rows *dataset.Dataset) (*Counts, error) {
	s := &survey{job: j, targets: *t.Targets.Blank()}
	s.addTargets(rows.Labels)
	counted, err := t.Columns.Count(ctx, rows, j.Pool.Threads())
	return &Counts{counted, &s.targets, s.zeros}, err
}

// Merge adds the counts of another partition.
func (c *Counts) Merge(other *Counts) {
	c.Columns.Merge(other.Columns)
	c.Targets.Merge(other.Targets)
	c.Zeros += other.Zeros
}

// Sampled prepares a sample of so many rows, which lie in partitions. The job gives the task and the classes.
// The transform is that of all rows, which count passes over if there is anything to fit.
func Sampled(
	ctx context.Context, j *job.Job, sample *dataset.Dataset, allRows int, count func(*Template) (*Counts, error), check CheckTask,
) (*Data, error) {
	if j.Notice != nil && sample.Schema != nil {
		j.Notices(sample.Schema.Describe())
	}
	s := newSurvey(j, false)
	sample, _, err := s.add(ctx, sample)
	if err != nil {
		return nil, err
	}
	s.training.Rows = allRows
	if sample.Schema != nil || scalingRule(j).Scale != dataset.ScaleNone {
		counts, err := count(&Template{s.fitter.Template(), s.targets.Blank()})
		if err != nil {
			return nil, err
		}
		s.fitter.Replace(counts.Columns)
		s.targets, s.zeros = *counts.Targets, counts.Zeros
	}
	d, err := s.finish(ctx, check, func(use func(*dataset.Dataset) error) error { return use(sample) })
	if err != nil {
		return nil, err
	}
	d.Source = sample
	d.Chunk, err = d.chunkOf(ctx, j, sample)
	return d, err
}

// Recipe is what it takes to make a Chunk of a partition.
type Recipe struct {
	Task        dataset.Task
	Classes     dataset.Classes
	Transform   []byte // in JSON
	TargetRange *[2]float64
}

// Recipe returns that of the data's own Chunk, which must have no class weights.
func (d *Data) Recipe() (*Recipe, error) {
	transform, err := json.Marshal(d.Transform)
	return &Recipe{d.Task, d.Classes, transform, d.targetRange}, err
}

// Chunk transforms rows that all have weight.
func (r *Recipe) Chunk(ctx context.Context, j *job.Job, rows *dataset.Dataset) (Chunk, error) {
	d := &Data{Task: r.Task, Classes: r.Classes, targetRange: r.TargetRange}
	if err := json.Unmarshal(r.Transform, &d.Transform); err != nil {
		return Chunk{}, err
	}
	return d.chunkOf(ctx, j, rows)
}
