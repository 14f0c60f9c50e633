package cpu_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
)

func TestLandmarkConformance(t *testing.T) {
	for _, level := range simd.Levels() {
		t.Run(string(level), func(t *testing.T) {
			backendtest.RunLandmarks(t, cpu.NewAt(parallel.NewPool(3), level).(backend.LandmarkDevice))
		})
	}
}

func TestLandmarkStepsDoNotDependOnTheThreads(t *testing.T) {
	load := backendtest.LandmarkLoad{Rows: 3000, Columns: 5, Landmarks: 200, Outputs: 2, Batch: 1500}
	var results [2][]float64
	for i, threads := range []int{1, 3} {
		open := load.Open(t, cpu.New(parallel.NewPool(threads)).(backend.LandmarkDevice))
		open.Epoch()
		results[i] = open.Weights()
	}
	require.NotZero(t, results[0][0])
	require.Equal(t, results[0], results[1])
}

func BenchmarkLandmarks(b *testing.B) {
	for _, load := range []backendtest.LandmarkLoad{
		{Rows: 1_000_000, Columns: 20, Landmarks: 1000, Outputs: 1, Batch: 8192},
		{Rows: 200_000, Columns: 20, Landmarks: 4096, Outputs: 1, Batch: 32768},
		{Rows: 200_000, Columns: 54, Landmarks: 1000, Outputs: 10, Batch: 8192},
		{Rows: 100_000, Columns: 16, Landmarks: 1000, Outputs: 26, Batch: 8192},
	} {
		b.Run(load.String(), func(b *testing.B) {
			load.Benchmark(b, cpu.New(parallel.NewPool(0)).(backend.LandmarkDevice))
		})
	}
}
