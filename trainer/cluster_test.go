package trainer_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/internal/buffer"
	"gputrain/kernels"
	"gputrain/trainer"
	"gputrain/trainer/search"
)

// sortedRows returns rows of two classes, sorted by class, in columns of unlike sizes. One cell is wild.
func sortedRows(t *testing.T, count int) *dataset.Dataset {
	random := rand.New(rand.NewPCG(1, 2))
	var byClass [2][][]float64
	for range count {
		a, b, c := random.NormFloat64(), random.NormFloat64(), random.NormFloat64()
		class := 0
		if a+math.Sin(2*b)+random.NormFloat64()/2 > 0 {
			class = 1
		}
		byClass[class] = append(byClass[class], []float64{500 + 100*a, b / 10, c})
	}
	byClass[1][0][2] = 1e7
	labels := append(make([]float64, len(byClass[0])), slices.Repeat([]float64{1}, len(byClass[1]))...)
	data, err := dataset.FromRows(slices.Concat(byClass[:]...), dataset.Numbers(labels))
	require.NoError(t, err)
	return data
}

// trainInParts trains on uneven partitions in this process. If they are forgetful, each is made anew for every round.
func trainInParts(t *testing.T, data *dataset.Dataset, options trainer.Options, forgetful bool) (_ *trainer.Result, rounds int) {
	rows := buffer.Sequence(data.Rows())
	parts := [][]int32{rows[:1], rows[1 : len(rows)/3], rows[len(rows)/3:]}
	partitions := make([]*trainer.Partition, len(parts))
	ask := func(ctx context.Context, setup, query []byte) (_ []byte, err error) {
		rounds++
		answers := make([][]byte, len(parts))
		for i, part := range parts {
			if partitions[i] == nil || forgetful {
				read := func(context.Context, *dataset.Schema) (*dataset.Dataset, error) { return data.Take(part), nil }
				partition, err := trainer.NewPartition(read, options)
				require.NoError(t, err)
				t.Cleanup(func() { assert.NoError(t, partition.Close()) })
				partitions[i] = partition
			}
			if answers[i], err = partitions[i].Answer(ctx, setup, query); err != nil {
				return nil, err
			}
		}
		return trainer.MergeAnswers(answers)
	}
	sample, err := trainer.ClusterSample(options, data.Rows(), float64(data.X.Columns()))
	require.NoError(t, err)
	require.Less(t, len(sample), data.Rows())
	result, err := trainer.TrainOnCluster(t.Context(), data.Take(sample), trainer.Cluster{Rows: data.Rows(), Ask: ask}, options)
	require.NoError(t, err)
	return result, rounds
}

func TestAClusterReachesTheObjectiveOfOneMachine(t *testing.T) {
	data := sortedRows(t, 70_000)
	for name, options := range map[string]trainer.Options{
		"hinge":     {Descent: trainer.Descent{Loss: "hinge"}},
		"softmax":   {Descent: trainer.Descent{Loss: "softmax"}},
		"l1":        {Descent: trainer.Descent{Penalty: "l1", Lambda: new(0.01)}},
		"no bias":   {Descent: trainer.Descent{Penalty: "elastic", NoIntercept: true}},
		"landmarks": {Kernel: kernels.Laplacian, Gamma: 0.3, Scale: dataset.ScaleAuto, Descent: trainer.Descent{Landmarks: 24, Lambda: new(1e-4)}},
	} {
		t.Run(name, func(t *testing.T) {
			options.Solver, options.Task, options.Device = "sgd", dataset.Classify, "cpu"
			options.Classes = &dataset.Classes{Names: []string{"0", "1"}, Values: []float64{0, 1}}
			alone, err := trainer.Train(t.Context(), data, options)
			require.NoError(t, err)
			inParts, rounds := trainInParts(t, data, options, false)
			assert.InEpsilon(t, alone.Model.Training.Objective, inParts.Model.Training.Objective, 1e-3)
			assert.Less(t, rounds, 30)

			want, got := alone.Model.Transform.Scaling(), inParts.Model.Transform.Scaling()
			assert.InEpsilonSlice(t, want.Spread, got.Spread, 1e-9)
			assert.InDeltaSlice(t, want.Centre, got.Centre, 1e-9)
			assert.Len(t, got.Clips, 1)

			again, _ := trainInParts(t, data, options, true)
			assert.Equal(t, inParts.Model.Bias, again.Model.Bias)
		})
	}
}

func TestAClusterRefusesWhatItCannotHonour(t *testing.T) {
	for field, options := range map[string]trainer.Options{
		"Solver":   {Task: dataset.Regress},
		"Task":     {Solver: "sgd"},
		"Schedule": {Solver: "sgd", Task: dataset.Regress, Descent: trainer.Descent{Rate: 0.1}},
		"Degree":   {Solver: "sgd", Task: dataset.Regress, Degree: new(2)},
	} {
		_, err := trainer.ClusterSample(options, 100, 3)
		invalid, found := errors.AsType[*trainer.OptionError](err)
		require.True(t, found, field)
		assert.EqualValues(t, field, invalid.Field)
	}
}

func TestADealtSearchHasTheScoresOfOneMachine(t *testing.T) {
	data, options := sortedRows(t, 200), trainer.Options{Kernel: kernels.RBF, Folds: 3, Device: "cpu"}
	alone, err := trainer.Tune(t.Context(), data, options, trainer.Search{})
	require.NoError(t, err)

	tasks, outcomes := make(chan []byte, search.MaxPoints), make(chan []byte)
	for threads := range 2 {
		own := options
		own.Threads = threads + 1
		go func() {
			_ = trainer.ServeSearch(t.Context(), data, own, trainer.Search{}, func(_ context.Context, outcome []byte) ([]byte, error) {
				if outcome != nil {
					outcomes <- outcome
				}
				select {
				case task := <-tasks:
					return task, nil
				case <-t.Context().Done():
					return nil, context.Canceled
				}
			})
			if t.Context().Err() == nil { // It has failed, and Tune must not wait for it.
				outcomes <- nil
			}
		}()
	}
	deal := func(_ context.Context, dealt [][]byte) ([][]byte, error) {
		for _, task := range dealt {
			tasks <- task
		}
		return [][]byte{<-outcomes}, nil
	}
	dealt, err := trainer.Tune(t.Context(), data, options, trainer.Search{Deal: deal})
	require.NoError(t, err)
	assert.Equal(t, alone.Candidates, dealt.Candidates)
	assert.Equal(t, alone.Best, dealt.Best)
	assert.Equal(t, alone.Fits, dealt.Fits)
}
