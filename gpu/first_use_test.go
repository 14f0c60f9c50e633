//go:build gpu

package gpu_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend/backendtest"
	"gputrain/gpu"
	"gputrain/gpu/gputest"
	"gputrain/gpu/internal/cuda"
	"gputrain/internal/qp/qptest"
	"gputrain/trainer"
)

// A process opens each library once. So these tests of what it opens, and when, each run in a new one.

const childVariable = "GPUTRAIN_TEST_CHILD"

// inChild runs the calling test again in a new process for each of the environments, which are added to its
// own. It reports whether this is such a process.
func inChild(t *testing.T, environments ...[]string) bool {
	if variables, isChild := os.LookupEnv(childVariable); isChild {
		for variable := range strings.Lines(variables) { // They replace those that TestMain has set.
			name, value, _ := strings.Cut(strings.TrimSuffix(variable, "\n"), "=")
			t.Setenv(name, value)
		}
		return true
	}
	for _, environment := range environments {
		command := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), childVariable+"="+strings.Join(environment, "\n"))
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "--- PASS")
	}
	return false
}

func TestColdStartCompilesSideBySideAndWarmStartNotAtAll(t *testing.T) {
	gputest.Need(t)
	cache := cuda.CacheVariable + "=" + t.TempDir()
	if !inChild(t, []string{cache}, []string{cache, "WARM=1"}) {
		return
	}
	_, err := trainer.Train(t.Context(), examples(t, 60, 2), trainer.Options{Backend: open(t, gpu.Options{})})
	require.NoError(t, err)
	if os.Getenv("WARM") == "" {
		require.EqualValues(t, 3, gputest.Compilations.Get(), "the common kernels, and the products in each precision")
		require.GreaterOrEqual(t, gputest.PeakCompilations.Get(), int64(2))
	} else {
		require.Zero(t, gputest.Compilations.Get())
		require.Zero(t, gputest.NVRTC.Get(), "NVRTC was opened")
	}
}

func TestCuBLASIsOpenedOnlyForWideRows(t *testing.T) {
	gputest.Need(t)
	if !inChild(t, nil) {
		return
	}
	device := open(t, gpu.Options{Tuning: gpu.Tuning{WideWork: 1}})
	narrow := noisyClasses(t, backendtest.DenseRows(seeded(), 60, 12, 0))
	wide := noisyClasses(t, backendtest.DenseRows(seeded(), 60, 400, 0))

	_, err := trainer.Train(t.Context(), narrow, trainer.Options{Backend: device})
	require.NoError(t, err)
	_, err = trainer.Train(t.Context(), wide, trainer.Options{Backend: device, Solver: "sgd", Descent: trainer.Descent{Epochs: 1}})
	require.NoError(t, err)
	require.Zero(t, gputest.CuBLAS.Get())

	_, err = trainer.Train(t.Context(), wide, trainer.Options{Backend: device})
	require.NoError(t, err)
	require.EqualValues(t, 13, gputest.CuBLAS.Get())
	require.Positive(t, gputest.Products.Get())
}

func TestWideRowsTrainWithoutAUsableCuBLAS(t *testing.T) {
	gputest.Need(t)
	if hasCUDA() {
		t.Skip("this machine has CUDA libraries of its own")
	}
	only := func(names ...string) string { return cuda.PathVariable + "=" + installLibraries(t, "", names...) }
	missing := []string{"CUDA_HOME=", only("libcuda.so.1", "libnvrtc.so.13")}
	tooNew := []string{"CUDA_HOME=", only("libcuda.so.1", "libnvrtc.so.12", "libcublas.so.13"), "GPUTRAIN_SIM_ARCHITECTURE=70"}
	if !inChild(t, missing, tooNew) {
		return
	}
	device, rows := open(t, gpu.Options{Tuning: throughBLAS}), backendtest.DenseRows(seeded(), 60, 30, 0)
	problem := qptest.NewProblem(seeded(), qptest.Classify, rows, rbf(0.03), 1)
	qptest.RequireOptimal(t, rows, problem, solve(t, device, rows, problem)[0])
	_, err := device.ProductRate(t.Context())
	require.ErrorContains(t, err, "cuBLAS")
}

// installLibraries makes a prefix with some of the simulator's libraries in a folder of it.
func installLibraries(t *testing.T, folder string, names ...string) string {
	driver, err := filepath.EvalSymlinks(filepath.Join(os.Getenv(cuda.PathVariable), "libcuda.so.1"))
	require.NoError(t, err)
	prefix := filepath.Join(t.TempDir(), "odd [name]")
	require.NoError(t, os.MkdirAll(filepath.Join(prefix, folder), 0o700))
	for _, name := range names {
		found, err := filepath.Glob(filepath.Join(filepath.Dir(driver), "cuda*", name))
		require.NoError(t, err)
		require.NoError(t, os.Symlink(found[0], filepath.Join(prefix, folder, name)))
	}
	return prefix
}

func TestInterruptDuringTheFirstCompileReachesTheProgram(t *testing.T) {
	gputest.Need(t)
	if !inChild(t, []string{fmt.Sprint("GPUTRAIN_SIM_SIGNAL_IN_COMPILE=", int(syscall.SIGINT))}) {
		return
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	_, _, err := cuda.Compile(`extern "C" __global__ void nothing() {}`, "sm_90")
	require.NoError(t, err)
	<-interrupted.Done()
}

func TestCompilerLeavesSignalHandlersAlone(t *testing.T) {
	if !inChild(t, nil) {
		return
	}
	before := gputest.SignalHandlers()
	_, _, err := cuda.Compile(`extern "C" __global__ void nothing() {}`, "sm_90")
	require.NoError(t, err)
	require.Equal(t, before, gputest.SignalHandlers())
}
