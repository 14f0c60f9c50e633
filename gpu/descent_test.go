//go:build gpu

package gpu_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/dataset"
	"gputrain/gpu"
	"gputrain/gpu/gputest"
	"gputrain/gpu/internal/source"
	"gputrain/internal/parallel"
	"gputrain/matrix"
	"gputrain/trainer"
)

func descentCase(t *testing.T, name string) backendtest.DescentCase {
	for _, c := range backendtest.DescentCases() {
		if c.Name == name {
			return c
		}
	}
	require.FailNow(t, "there is no case "+name)
	return backendtest.DescentCase{}
}

func TestDescentConformance(t *testing.T) {
	if gputest.Simulated() { // Enough blocks for several threads to add up a weight's parts.
		gputest.Multiprocessors.Set(t, 6)
	}
	backendtest.RunDescents(t, open(t, gpu.Options{Tuning: gpu.Tuning{KeptBytes: keepNothing}}))
}

// The last block of a step reads the gradient of all others, which only their fences make safe. That is
// at risk when every multiprocessor holds its two blocks.
func TestDescentConformanceOnAFullGrid(t *testing.T) {
	names := []string{"narrow", "sparse"}
	if gputest.Simulated() {
		names = names[:1] // Sparse gradients are added atomically, which the simulator never delays.
		gputest.Multiprocessors.Set(t, 132)
		gputest.WeakOrdering.Set(t, 1)
		gputest.Memory.Set(t, 1<<30) // Small arenas are quick to compare.
	}
	infos, err := gpu.Devices()
	require.NoError(t, err)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			c := descentCase(t, name)
			c.Rows = 2*infos[0].Multiprocessors*source.TileRows + 100
			c.Run(t, open(t, gpu.Options{}))
		})
	}
}

func TestDescentOnRowsLargerThanTheDevice(t *testing.T) {
	for name, rows := range map[string]int{"narrow": 3000, "sparse": 2500} {
		t.Run(name, func(t *testing.T) {
			c := descentCase(t, name)
			c.Rows = rows
			c.Run(t, crowded{open(t, gpu.Options{FreeBytes: 128 << 10}), t})
		})
	}
}

// crowded is a device that must find no room for the rows that it is asked to hold.
type crowded struct {
	backend.Descender
	t *testing.T
}

func (c crowded) Hold(ctx context.Context, e *backend.Examples) (held backend.Held, err error) {
	assert.Zero(c.t, gputest.Count(func() { held, err = c.Descender.Hold(ctx, e) })[gputest.UploadBytes])
	return held, err
}

func TestTrafficOfAnEpoch(t *testing.T) {
	gputest.Need(t)
	for _, name := range []string{"narrow", "sparse"} {
		c := descentCase(t, name)
		c.Rows = 4096
		objective, examples := c.Make(rand.New(rand.NewPCG(1, 1)))
		device := open(t, gpu.Options{})
		held, err := device.Hold(t.Context(), examples)
		require.NoError(t, err)
		descent, err := device.NewDescent(t.Context(), objective)
		require.NoError(t, err)

		for batch, launches := range map[int]int64{32: 1, 128: 1, 1024: 4} {
			steps := &backend.Steps{
				Order: backend.Order{Sampling: backend.Shuffle}, Count: c.Rows / batch, Batch: batch, Period: 1, Schedule: backend.Schedule{First: 0.1},
			}
			counts := gputest.Count(func() { require.NoError(t, descent.Step(t.Context(), held, steps)) })
			assert.Equal(t, launches, counts[gputest.Launches], "%s, batch %d", name, batch)
			assert.EqualValues(t, 1, counts[gputest.Waits])
			assert.EqualValues(t, 1, counts[gputest.Uploads])
			assert.LessOrEqual(t, counts[gputest.UploadBytes], int64(512), "the record of the steps alone")
			assert.Zero(t, counts[gputest.Downloads]+counts[gputest.Allocations])
		}
		require.NoError(t, errors.Join(descent.Close(), held.Close()))
	}
}

// noisyClasses returns rows whose class is the largest of their first three values, with some noise.
func noisyClasses(t *testing.T, x *matrix.Matrix) *dataset.Dataset {
	random, labels := rand.New(rand.NewPCG(2, 2)), make([]float64, x.Rows())
	for i := range labels {
		scores := []float64{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()}
		columns, values := x.Row(i, nil)
		for k, column := range columns {
			scores[column%3] += values[k]
		}
		labels[i] = float64(floats.MaxIdx(scores))
	}
	data, err := dataset.New(x, dataset.Numbers(labels))
	require.NoError(t, err)
	return data
}

func TestDescentGivesTheModelOfTheCPU(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	dense, wide := noisyClasses(t, backendtest.DenseRows(random, 600, 12, 5)), noisyClasses(t, backendtest.SparseRows(random, 600, 20000, 12))
	for name, c := range map[string]struct {
		data    *dataset.Dataset
		options trainer.Options
	}{
		"defaults":      {dense, trainer.Options{Solver: "sgd", Descent: trainer.Descent{Epochs: 4}}},
		"large batches": {dense, trainer.Options{Solver: "sgd", Descent: trainer.Descent{Epochs: 4, Batch: 200, Schedule: "inverse"}}},
		"full batch":    {dense, trainer.Options{Solver: "gd", Descent: trainer.Descent{Epochs: 8}}},
		"lazy penalty":  {wide, trainer.Options{Solver: "sgd", Descent: trainer.Descent{Epochs: 4}}},
	} {
		t.Run(name, func(t *testing.T) {
			var scores [2][]float64
			for i, device := range []backend.Device{cpu.New(parallel.NewPool(0)), open(t, gpu.Options{})} {
				c.options.Backend = device
				result, err := trainer.Train(t.Context(), c.data, c.options)
				require.NoError(t, err)
				predictions, err := result.Model.Predict(t.Context(), c.data)
				require.NoError(t, err)
				scores[i] = append(predictions.Probabilities, result.Model.Training.Objective)
			}
			assert.Less(t, floats.Distance(scores[0], scores[1], math.Inf(1)), 1e-4)
		})
	}
}

func TestSecondOrderStepsReachTheObjectiveOfTheCPU(t *testing.T) {
	data := noisyClasses(t, backendtest.DenseRows(rand.New(rand.NewPCG(3, 3)), 600, 12, 5))
	var objectives [2]float64
	for i, device := range []backend.Device{cpu.New(parallel.NewPool(0)), open(t, gpu.Options{})} {
		result, err := trainer.Train(t.Context(), data, trainer.Options{Solver: "sgd", Backend: device})
		require.NoError(t, err)
		require.Positive(t, result.Model.Training.Settings["second_order_steps"])
		objectives[i] = result.Model.Training.Objective
	}
	assert.InEpsilon(t, objectives[0], objectives[1], 2e-5)
}

func TestSparseDivergenceIsAnError(t *testing.T) {
	data := noisyClasses(t, backendtest.SparseRows(rand.New(rand.NewPCG(4, 4)), 300, 90, 9))
	_, err := trainer.Train(t.Context(), data, trainer.Options{
		Solver: "sgd", Task: dataset.Regress, Backend: open(t, gpu.Options{}), Descent: trainer.Descent{Rate: 50, Epochs: 2},
	})
	require.ErrorIs(t, err, trainer.ErrDiverged)
}

func TestDescentSurvivesAFailureAtAnyCall(t *testing.T) {
	gputest.Need(t)
	data := noisyClasses(t, backendtest.DenseRows(rand.New(rand.NewPCG(5, 5)), 40, 12, 0))
	train := func() error {
		device, err := gpu.Open(t.Context(), 0)
		if err != nil {
			return err
		}
		_, err = trainer.Train(t.Context(), data, trainer.Options{Solver: "sgd", Backend: device, Descent: trainer.Descent{Epochs: 4, Batch: 32}})
		return errors.Join(err, device.Close())
	}
	live := gputest.Live.Get()
	calls := gputest.Count(func() { require.NoError(t, train()) })[gputest.Calls]
	for call := int64(1); call <= calls; call++ {
		gputest.FailAt.Set(t, gputest.Calls.Get()+call)
		require.Error(t, train(), "call %d of %d", call, calls)
		require.Equal(t, live, gputest.Live.Get(), "a leak after call %d", call)
	}
}
