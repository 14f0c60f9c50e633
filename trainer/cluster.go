package trainer

import (
	"context"
	"fmt"

	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/internal/memory"
	"gputrain/internal/parallel"
	"gputrain/matrix"
	"gputrain/trainer/internal/descent"
	"gputrain/trainer/internal/partition"
)

// Cluster is training rows that lie in partitions on other machines. Every row must have a weight above 0.
// The caller moves the bytes between the machines, which all run one version of this package.
type Cluster struct {
	Rows int
	// Ask hands the setup and the query to the Answer of every Partition, and returns the answers, merged by
	// MergeAnswers. The setup stays the same over many calls. If the answers are always merged in the same
	// order, the model does not depend on where the partitions lie, or on how often one is made again.
	Ask func(ctx context.Context, setup, query []byte) ([]byte, error)
	// Gamma, if not nil, chooses Options.Gamma from the transformed rows: from their number of columns, and the
	// standard deviation of all their values together.
	Gamma func(columns int, deviation float64) (float64, error)
}

// ClusterSample returns the rows that TrainOnCluster needs at hand, out of so many with about so many values each.
// Their number is bounded, and they are counted through all partitions.
func ClusterSample(options Options, rows int, rowValues float64) ([]int32, error) {
	j := options.job()
	if _, err := options.check(j); err != nil {
		return nil, err
	}
	if _, err := descent.ClusterSettings(j); err != nil {
		return nil, err
	}
	if rows > matrix.MaxSize {
		return nil, fmt.Errorf("there are more than %d rows, which is the limit", matrix.MaxSize)
	}
	return descent.ClusterSample(j, rows, rowValues), nil
}

// TrainOnCluster is Train for the solver sgd, with a linear model or one on landmarks. The sample has the rows of
// ClusterSample, in that order. The options must give the Task, and for a classifier the Classes.
func TrainOnCluster(ctx context.Context, sample *dataset.Dataset, cluster Cluster, options Options) (result *Result, err error) {
	err = perform(ctx, &options, false, func(ctx context.Context, r *run) (err error) {
		if _, err := descent.ClusterSettings(r.Job); err != nil {
			return err
		}
		if r.data, err = partition.Prepare(ctx, r.Job, sample, cluster.Rows, cluster.Ask, r.solver.Check); err != nil {
			return err
		}
		if cluster.Gamma != nil && r.Resume == nil {
			survey, err := partition.Survey(ctx, r.data)
			if err != nil {
				return err
			}
			if r.Gamma, err = cluster.Gamma(survey.Width, survey.Columns.Deviation(survey.Width)); err != nil {
				return err
			}
		}
		if r.plan, err = r.solver.Plan(ctx, r.Job, r.data); err != nil {
			return err
		}
		result, err = r.train(ctx)
		return err
	})
	return unlessFailed(result, err)
}

// Partition answers for some rows of a Cluster. It belongs to one goroutine at a time.
type Partition struct{ rows partition.Partition }

// NewPartition returns a partition of at least one row, which read returns. That reads a table with
// dataset.Options.Like set to like. The options are those of TrainOnCluster, but for the Threads and the Backend,
// which are this machine's own. Without a Backend, it computes on the CPU.
func NewPartition(read func(ctx context.Context, like *dataset.Schema) (*dataset.Dataset, error), options Options) (*Partition, error) {
	j := options.job()
	settings, err := descent.ClusterSettings(j)
	if err != nil {
		return nil, err
	}
	device := cpu.New(j.Pool)
	if options.Backend != nil {
		device = options.Backend
	}
	return &Partition{partition.Partition{Job: j, Settings: settings, Device: device, Read: read}}, nil
}

// Answer answers a call of Cluster.Ask. It keeps the setup, which must not change afterwards.
func (p *Partition) Answer(ctx context.Context, setup, query []byte) (answer []byte, err error) {
	err = memory.Watch(ctx, func(ctx context.Context) error {
		return parallel.Guard(func() (err error) {
			answer, err = p.rows.Answer(ctx, setup, query)
			return err
		})
	})
	return answer, err
}

// Close frees what the partition holds on its device.
func (p *Partition) Close() error { return p.rows.Close() }

// MergeAnswers returns one answer for several to the same query, any of which may have been merged already.
func MergeAnswers(answers [][]byte) ([]byte, error) { return partition.Merge(answers) }

// Deal hands tasks, if there are any, to machines that run ServeSearch. It returns the outcomes that have come back
// since its last call, in any order. It may return none, but should wait a little first. Each task must give
// exactly one outcome, and may be run again if its machine is lost.
type Deal = func(ctx context.Context, tasks [][]byte) (outcomes [][]byte, err error)

// ServeSearch scores tasks for a call of Tune that has the same data, options and search, and a Deal. The options'
// Device, Threads and Memory are this machine's own.
//
// It calls next for each task, with the outcome of the one before, or at first nil. It ends with next's error.
func ServeSearch(
	ctx context.Context, data *dataset.Dataset, options Options, s Search, next func(ctx context.Context, outcome []byte) ([]byte, error),
) error {
	s.Results, s.Deal, options.TimeLimit = "", nil, 0
	return s.perform(ctx, options, func(ctx context.Context, r *run) error {
		c, _, err := r.newChooser(ctx, data, s)
		var task, outcome []byte
		for err == nil {
			if task, err = next(ctx, outcome); err == nil {
				outcome, err = c.ScoreTask(ctx, task)
			}
		}
		return err
	})
}
