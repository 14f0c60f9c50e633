package capi

import (
	"context"
	"errors"
	"math"

	"gputrain/backend"
	"gputrain/capi/internal/call"
	"gputrain/capi/internal/sklearn"
	"gputrain/capi/internal/source"
	"gputrain/dataset"
	"gputrain/trainer"
)

// clusterRequest is the fit of an SGD estimator to partitions. Its rows are the sample, or one partition.
type clusterRequest struct {
	sgdRequest
	Table *source.Request // in place of X
	Scale dataset.Scale
	// The rows of all partitions, with and without those of weight 0, and the mean number of values in one.
	AllRows, WeightedRows int
	RowValues             float64
}

func (r *clusterRequest) options(c *call.Call) (o trainer.Options, cluster trainer.Cluster, err error) {
	c.Spelling = sklearn.Spell
	cluster.Rows = r.WeightedRows
	o, cluster.Gamma, err = r.Parameters.ClusterOptions(float64(r.WeightedRows) / float64(r.AllRows))
	if o.Scale = r.Scale; r.Classes != nil {
		o.Classes = new(r.classes())
	}
	return o, cluster, err
}

// read returns the request's rows. It reads a table as one of the given layout, unless that is nil.
func (r *clusterRequest) read(ctx context.Context, c *call.Call, like *dataset.Schema) (*dataset.Dataset, error) {
	if r.Table == nil {
		return r.borrow(c)
	}
	y, yErr := call.Borrow[float64](c, r.Y)
	weights, weightsErr := call.Borrow[float64](c, r.Weights)
	table, release, tableErr := r.Table.Borrow(c)
	if err := errors.Join(yErr, weightsErr, tableErr); err != nil {
		return nil, err
	}
	defer release()
	reading := dataset.Options{Threads: r.Parameters.Threads, Unlabelled: true, Predicting: like != nil, Like: like}
	data, err := dataset.ReadAll(ctx, reading, func(o dataset.Options) (dataset.Stream, error) { return table.Open(ctx, o) })
	if err == nil {
		data.Labels, data.Weights = dataset.Numbers(y), weights
	}
	return data, err
}

// drawSample returns the numbers of the rows that fitOnCluster needs. Its request has no rows.
func drawSample(_ context.Context, c *call.Call, request clusterRequest) (call.Array, error) {
	options, cluster, err := request.options(c)
	if err != nil {
		return call.Array{}, err
	}
	rows, err := trainer.ClusterSample(options, cluster.Rows, request.RowValues)
	return call.Return(c, rows), err
}

// fitOnCluster is fitSGD on partitions. Each question is a setup and a query, and each reply the merged answer.
func fitOnCluster(ctx context.Context, c *call.Call, request clusterRequest) (*sgdResult, error) {
	options, cluster, optionsErr := request.options(c)
	start, startErr := request.start(c)
	if err := errors.Join(optionsErr, startErr); err != nil {
		return nil, err
	}
	var like *dataset.Schema
	if start != nil {
		request.Parameters.Resume(&options, start)
		like = start.Transform.Schema()
	}
	sample, err := request.read(ctx, c, like)
	if err != nil {
		return nil, err
	}
	cluster.Ask = func(ctx context.Context, setup, query []byte) ([]byte, error) {
		reply, err := c.AskFor(ctx, 1, setup, query)
		if err != nil {
			return nil, err
		}
		return reply[0], nil
	}
	trained, err := request.trainBy(ctx, c, options, func(o trainer.Options) (*trainer.Result, error) {
		return trainer.TrainOnCluster(ctx, sample, cluster, o)
	})
	if err != nil {
		return nil, err
	}
	result := newSGDResult(c, trained.Model)
	if start != nil {
		result.Epochs -= epochsOf(start)
	}
	return result, nil
}

// openDevice opens the device that the partitions of one worker share. For auto, that is a GPU if there is one.
func openDevice(ctx context.Context, c *call.Call, request sklearn.Common) (call.Handle, error) {
	c.Spelling = sklearn.Spell
	choice, err := trainer.OpenDevice(ctx, request.Device, request.Threads, math.Inf(1))
	if err != nil {
		return 0, err
	}
	return c.Keep(choice.Device), nil
}

type partitionRequest struct {
	clusterRequest
	Backend call.Handle // from openDevice
}

// servePartition answers for one partition until it is cancelled. Each reply is a setup and a query, and the next
// question is their answer.
func servePartition(ctx context.Context, c *call.Call, request partitionRequest) (none struct{}, err error) {
	options, _, err := request.options(c)
	if err != nil {
		return none, err
	}
	if options.Backend, err = call.Find[backend.Device](c.Handles, request.Backend); err != nil {
		return none, err
	}
	read := func(ctx context.Context, like *dataset.Schema) (*dataset.Dataset, error) {
		return request.read(ctx, c, like)
	}
	partition, err := trainer.NewPartition(read, options)
	if err != nil {
		return none, err
	}
	defer func() { err = errors.Join(err, partition.Close()) }()
	var answer []byte
	for {
		round, err := c.AskFor(ctx, 2, answer)
		if err != nil {
			return none, err
		}
		if answer, err = partition.Answer(ctx, round[0], round[1]); err != nil {
			return none, err
		}
	}
}

// mergeAnswers is trainer.MergeAnswers.
func mergeAnswers(_ context.Context, c *call.Call, request struct{ Answers []call.Array }) (call.Array, error) {
	answers, err := call.CopyBytes(c, request.Answers)
	if err != nil {
		return call.Array{}, err
	}
	merged, err := trainer.MergeAnswers(answers)
	return call.Return(c, merged), err
}
