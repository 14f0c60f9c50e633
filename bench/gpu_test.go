//go:build gpu

package bench_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gputrain/bench"
	"gputrain/bench/cases"
	"gputrain/bench/internal/profile"
	"gputrain/bench/internal/steps"
	"gputrain/gpu/gputest"
)

func TestGPUSuiteSplitsAndSweeps(t *testing.T) {
	gputest.Use(t)
	config := bench.Config{Suites: []string{"gpu"}, Devices: []string{"gpu"}, Limit: time.Minute, Repeats: 1, PeerCacheMB: 1}
	for _, text := range []string{"classes(840,4,3) -w1 2", "wave(530,2,0.1) -s 4 -t 1 -d 2"} { // Up to 512 rows need no selection.
		c, err := cases.FromShape(text)
		require.NoError(t, err)
		config.Cases = append(config.Cases, c)
	}
	report, err := bench.Run(t.Context(), config)
	require.NoError(t, err)
	require.Empty(t, report.Faults())

	findings := report.Suites["gpu"].(*profile.Findings)
	require.Positive(t, findings.CuBLASRate)
	require.Len(t, findings.Cases, 2)
	for _, measured := range findings.Cases {
		require.Len(t, measured.Split, 5)
		for phase, seconds := range measured.Split {
			require.Positive(t, seconds, phase)
		}
		require.Equal(t, "WorkingSet=256", measured.Sweep[0].Setting)
		require.Len(t, measured.Sweep, len(findings.Tables()[0].Rows))
	}
	require.Contains(t, report.String(), "its times mean nothing")
}

func TestStepsOnTheGPUAreTimedAtEachBatch(t *testing.T) {
	gputest.Use(t)
	report, err := bench.Run(t.Context(), bench.Config{Suites: []string{"steps"}, Devices: []string{"gpu"}, Limit: time.Minute, Repeats: 1, PeerCacheMB: 1})
	require.NoError(t, err)
	require.Empty(t, report.Faults())
	timings := report.Suites["steps"].(*steps.Findings).Timings
	require.Len(t, timings, 3)
	require.Positive(t, timings[0].MemoryRate)
	require.Contains(t, report.String(), "its times mean nothing")
}
