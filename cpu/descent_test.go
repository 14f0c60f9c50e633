package cpu_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/cpu"
	"gputrain/graph"
	"gputrain/internal/parallel"
	"gputrain/internal/simd"
)

func TestDescentConformance(t *testing.T) {
	softmax, err := graph.LossNamed("softmax")
	require.NoError(t, err)
	for _, level := range simd.Levels() {
		t.Run(string(level), func(t *testing.T) {
			device := cpu.NewAt(parallel.NewPool(3), level).(backend.Descender)
			backendtest.RunDescents(t, device)
			// Only a batch of this size is shared among threads.
			backendtest.DescentCase{Rows: 1500, Features: 100, Outputs: 5, Loss: softmax, Lambdas: []float64{0}}.Run(t, device)
			// These classes fill whole vectors of any width, and a part of one more.
			backendtest.DescentCase{Rows: 90, Features: 12, Outputs: 35, Loss: softmax, Lambdas: []float64{0}}.Run(t, device)
		})
	}
}
