//go:build unix

package bench

import (
	"bytes"
	"flag"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/require"

	"gputrain/bench/cases"
	"gputrain/bench/internal/harness"
)

var (
	oneThreadData  = flag.String("data", "gauss(1e5,20,2)", "BenchmarkOneThread's shape, or NAME for the file NAME.train")
	oneThreadFlags = flag.String("flags", "-c 1 -g 0.05", "its flags of svm-train")
)

// BenchmarkOneThread measures the share of a training's work that runs on one thread while the others wait.
// It needs an idle machine with two or more cores.
//
// Threads wait by polling, so CPU time alone does not show it. A profile tells work from polling. Whatever
// else the threads had time for was spent waiting, and is put down to one thread's work.
func BenchmarkOneThread(b *testing.B) {
	threads := runtime.GOMAXPROCS(0)
	if threads < 2 {
		b.Skip("there is only one thread")
	}
	list, err := cases.Read(strings.NewReader("case\tdata\tlibsvm_flags\none\t" + *oneThreadData + "\t" + *oneThreadFlags + "\n"))
	require.NoError(b, err)
	env := &harness.Env{Config: harness.Config{Threads: threads, Limit: time.Hour}, Dir: b.TempDir()}
	files, err := env.Files(b.Context(), list[0].Data, env.Dir)
	require.NoError(b, err)
	data, err := env.Load(b.Context(), files.Train)
	require.NoError(b, err)

	var samples bytes.Buffer
	require.NoError(b, pprof.StartCPUProfile(&samples))
	start := cpuSeconds(b)
	for b.Loop() {
		_, err := env.Train(b.Context(), data, list[0].Problem, nil)
		require.NoError(b, err)
	}
	used := cpuSeconds(b) - start
	pprof.StopCPUProfile()

	work := used * workingShare(b, &samples)
	waiting := float64(threads)*b.Elapsed().Seconds() - work
	b.ReportMetric(work/float64(b.N), "work-s/op")
	b.ReportMetric(100*waiting/float64(threads-1)/work, "%-on-one-thread")
}

func cpuSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// workingShare returns the share of a profile's samples that lie in this module, but not in its polling.
func workingShare(b *testing.B, encoded *bytes.Buffer) float64 {
	parsed, err := profile.Parse(encoded)
	require.NoError(b, err)
	var all, working int64
	for _, sample := range parsed.Sample {
		all += sample.Value[0]
		if calls(sample, "gputrain/") && !calls(sample, "gputrain/internal/parallel.poll") {
			working += sample.Value[0]
		}
	}
	return float64(working) / float64(all)
}

// calls reports whether a sample's stack holds a function whose name starts with the prefix.
func calls(sample *profile.Sample, prefix string) bool {
	for _, location := range sample.Location {
		for _, line := range location.Line {
			if strings.HasPrefix(line.Function.Name, prefix) {
				return true
			}
		}
	}
	return false
}
