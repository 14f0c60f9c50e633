//go:build gpu

package gpu_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/gpu"
	"gputrain/gpu/gputest"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/trainer"
)

func TestLandmarkConformance(t *testing.T) {
	backendtest.RunLandmarks(t, open(t, gpu.Options{Tuning: gpu.Tuning{KeptBytes: keepNothing}}))
}

func TestLandmarkConformanceInPieces(t *testing.T) {
	tuning := inPieces
	tuning.ScratchBytes = 12 << 10
	backendtest.RunLandmarks(t, open(t, gpu.Options{Tuning: tuning}), "narrow", "wide", "very wide")
}

// requireEpochAsOnTheCPU compares the weights after one epoch.
func requireEpochAsOnTheCPU(t *testing.T, load backendtest.LandmarkLoad, onGPU *backendtest.OpenLoad) {
	onCPU := load.Open(t, cpu.New(parallel.NewPool(0)).(backend.LandmarkDevice))
	onCPU.Epoch()
	onGPU.Epoch()
	want := onCPU.Weights()
	require.LessOrEqual(t, floats.Distance(want, onGPU.Weights(), math.Inf(1)), 1e-4*floats.Norm(want, math.Inf(1)))
}

// On hardware the sizes are those of real use, with every multiprocessor at work.
func TestLandmarkStepsOnAFullGrid(t *testing.T) {
	loads := []backendtest.LandmarkLoad{
		{Rows: 200_000, Columns: 20, Landmarks: 4096, Outputs: 1, Batch: 65536},
		{Rows: 40_000, Columns: 400, Landmarks: 1000, Outputs: 10, Batch: 20_000},
	}
	if gputest.Simulated() {
		gputest.Multiprocessors.Set(t, 40) // More blocks than a warp has lanes.
	}
	infos, err := gpu.Devices()
	require.NoError(t, err)
	if infos[0].Simulated { // That holds for the bundle on the simulator too.
		loads = []backendtest.LandmarkLoad{
			{Rows: 2700, Columns: 20, Landmarks: 20, Outputs: 1, Batch: 2700},
			{Rows: 2700, Columns: 5, Landmarks: 20, Outputs: 3, Batch: 2700},
		}
	}
	for _, load := range loads {
		t.Run(load.String(), func(t *testing.T) { requireEpochAsOnTheCPU(t, load, load.Open(t, open(t, gpu.Options{}))) })
	}
}

func TestLandmarksOnRowsLargerThanTheDevice(t *testing.T) {
	for _, outputs := range []int{1, 3} {
		t.Run(fmt.Sprint(outputs, " outputs"), func(t *testing.T) {
			load := backendtest.LandmarkLoad{Rows: 1500, Columns: 20, Landmarks: 20, Outputs: outputs, Batch: 750}
			var onGPU *backendtest.OpenLoad
			counts := gputest.Count(func() { onGPU = load.Open(t, open(t, gpu.Options{FreeBytes: 200 << 10})) })
			assert.Less(t, counts[gputest.UploadBytes], int64(load.Rows*load.Columns), "the rows stay on the host")
			requireEpochAsOnTheCPU(t, load, onGPU)
		})
	}
}

func TestLandmarksGiveTheModelOfTheCPU(t *testing.T) {
	for name, c := range map[string]struct {
		classes int
		kernel  kernels.Kind
		loss    string
	}{
		"two classes": {2, kernels.RBF, "logistic"},
		"softmax":     {3, kernels.Laplacian, "softmax"},
		"regression":  {0, kernels.RBF, "epsilon"},
	} {
		t.Run(name, func(t *testing.T) {
			data := examples(t, 300, c.classes)
			options := trainer.Options{Solver: "sgd", Kernel: c.kernel, Descent: trainer.Descent{Landmarks: 16, Loss: c.loss, Batch: 100}}
			var objectives [2]float64
			for i, device := range []string{"cpu", "gpu:0"} {
				options.Device = device
				result, err := trainer.Train(t.Context(), data, options)
				require.NoError(t, err)
				require.Equal(t, device, result.Device)
				objectives[i] = result.Model.Training.Objective
			}
			require.InEpsilon(t, objectives[0], objectives[1], 2e-3) // twice the solver's tolerance
		})
	}
}

// The solver smooths the epsilon loss in widths that depend on the data.
func TestOtherDataCompilesNothingForLandmarks(t *testing.T) {
	gputest.Need(t)
	options := trainer.Options{Solver: "sgd", Kernel: kernels.RBF, Device: "gpu", Descent: trainer.Descent{Landmarks: 8, Loss: "epsilon"}}
	train := func(rows int) {
		_, err := trainer.Train(t.Context(), examples(t, rows, 0), options)
		require.NoError(t, err)
	}
	t.Setenv("GPUTRAIN_KERNEL_CACHE", t.TempDir())
	train(100)
	assert.Zero(t, gputest.Count(func() { train(90) })[gputest.Compilations])
}

func TestLandmarksSurviveAFailureAtAnyCall(t *testing.T) {
	gputest.Need(t)
	data := examples(t, 40, 2)
	options := trainer.Options{Solver: "sgd", Kernel: kernels.RBF, Threads: 1, Descent: trainer.Descent{Landmarks: 4, Epochs: 1, Batch: 20}}
	train := func() (err error) {
		if options.Backend, err = gpu.OpenWith(t.Context(), 0, gpu.Options{Threads: 1}); err != nil {
			return err
		}
		_, err = trainer.Train(t.Context(), data, options)
		return errors.Join(err, options.Backend.Close())
	}
	live := gputest.Live.Get()
	calls := gputest.Count(func() { require.NoError(t, train()) })[gputest.Calls]
	for call := int64(1); call <= calls; call += 3 {
		gputest.FailAt.Set(t, gputest.Calls.Get()+call)
		require.ErrorContains(t, train(), "CUDA error", "call %d of %d", call, calls)
		require.Equal(t, live, gputest.Live.Get(), "a leak after call %d", call)
	}
}

func TestTrafficOfAnEpochOnLandmarks(t *testing.T) {
	gputest.Need(t)
	const steps = 4
	for outputs, launches := range map[int]int64{1: 9, 3: 8} {
		load := backendtest.LandmarkLoad{Rows: steps * 256, Columns: 20, Landmarks: 30, Outputs: outputs, Batch: 256}
		onGPU := load.Open(t, open(t, gpu.Options{}))
		onGPU.Epoch()
		counts := gputest.Count(onGPU.Epoch)
		assert.Equal(t, 2+steps*launches, counts[gputest.Launches])
		assert.EqualValues(t, 1, counts[gputest.Waits])
		assert.EqualValues(t, 1, counts[gputest.Uploads])
		assert.LessOrEqual(t, counts[gputest.UploadBytes], int64(steps*1500), "the records of the steps alone")
		assert.Zero(t, counts[gputest.Downloads]+counts[gputest.Allocations])
	}
}
