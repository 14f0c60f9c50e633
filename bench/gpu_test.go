//go:build gpu

package bench_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gputrain/bench"
	"gputrain/bench/cases"
	"gputrain/bench/internal/epoch"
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
		require.Equal(t, "unchecked", measured.Status)
	}
	require.Contains(t, report.String(), "its times mean nothing")
}

func TestStepsOnTheGPUAreTimedAtEachBatch(t *testing.T) {
	gputest.Use(t)
	report, err := bench.Run(t.Context(), bench.Config{Suites: []string{"steps"}, Devices: []string{"gpu"}, Limit: time.Minute, Repeats: 1, PeerCacheMB: 1})
	require.NoError(t, err)
	require.Empty(t, report.Faults())
	timings := report.Suites["steps"].(*steps.Findings).Timings
	require.Len(t, timings, 4)
	require.Positive(t, timings[0].MemoryRate)
	require.Contains(t, report.String(), "its times mean nothing")
}

func TestAnEpochOnLandmarksIsTimedOnTheGPU(t *testing.T) {
	gputest.Use(t)
	report, err := bench.Run(t.Context(), bench.Config{Suites: []string{"epoch"}, Devices: []string{"gpu"}, Limit: time.Minute, Repeats: 1, PeerCacheMB: 1})
	require.NoError(t, err)
	require.Empty(t, report.Faults())
	timings := report.Suites["epoch"].(*epoch.Findings).Timings
	require.Len(t, timings, 3)
	require.Positive(t, timings[0].Seconds)
	require.Contains(t, report.String(), "its times mean nothing")
}

// Two rows at x = ±1 have a dual of −½ under a linear kernel.
func TestGPUSuitesCheckStoredObjectives(t *testing.T) {
	gputest.Use(t)
	config := bench.Config{Suites: []string{"answers", "gpu"}, Devices: []string{"gpu"}, Limit: time.Minute, Repeats: 1, PeerCacheMB: 1}
	config.DataDir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(config.DataDir, "line.train"), []byte("-1 1:-1\n1 1:1\n"), 0o600))
	var err error
	config.Cases, err = cases.Read(strings.NewReader("case\tdata\tlibsvm_flags\tobjective\noff\tline\t-t 0\t-0.6\non\tline\t-t 0\t-0.5\n"))
	require.NoError(t, err)
	report, err := bench.Run(t.Context(), config)
	require.NoError(t, err)
	require.Len(t, report.Faults(), 2)
	require.Regexp(t, "^case off: gpu:0 gives .* the reference is objective -0.6$", report.Faults()[0])
	require.Regexp(t, "^case off: the objective is .*, not -0.6$", report.Faults()[1])
	require.Equal(t, "right", report.Suites["gpu"].(*profile.Findings).Cases[0].Status)
}
