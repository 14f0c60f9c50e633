//go:build gpu

package bench_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gputrain/bench"
	"gputrain/gpu/gputest"
)

func TestStepsOnTheGPUAreTimedAtEachBatch(t *testing.T) {
	gputest.Use(t)
	report, err := bench.Run(t.Context(), bench.Config{Suites: []string{"steps"}, Devices: []string{"gpu"}, Limit: time.Minute, Repeats: 1, PeerCacheMB: 1})
	require.NoError(t, err)
	require.Empty(t, report.Faults())
	timings := report.Suites["steps"].(*bench.StepFindings).Timings
	require.Len(t, timings, 3)
	require.Positive(t, timings[0].MemoryRate)
	require.Contains(t, report.String(), "its times mean nothing")
}
