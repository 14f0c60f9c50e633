//go:build gpu

package gpu_test

import (
	"context"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/gpu"
	"gputrain/gpu/gputest"
	"gputrain/internal/parallel"
	"gputrain/kernels"
	"gputrain/matrix"
)

func TestMain(m *testing.M) {
	if os.Getenv(reportVariable) != "" {
		report()
		return
	}
	// Starting a real card's context takes about a second, so this one stays open under all the tests.
	if gputest.OnHardware() {
		if _, err := gpu.Open(context.Background(), 0); err != nil {
			log.Fatal(err)
		}
	}
	gputest.Main(m)
}

// open returns a device that is closed with the test. The simulator then checks for leaks.
func open(t *testing.T, options gpu.Options) gpu.Device {
	device, err := gpu.OpenWith(t.Context(), 0, options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, device.Close()) })
	return device
}

func newSpace(t *testing.T, rows *matrix.Matrix, kernel kernels.Kernel) *backend.Space {
	space, err := backend.NewSpace(t.Context(), parallel.NewPool(0), rows, kernel)
	require.NoError(t, err)
	return space
}

func openGram(t *testing.T, device backend.Device, space *backend.Space, cacheBytes int64) backend.Gram {
	gram, err := device.Open(t.Context(), space, cacheBytes)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, gram.Close()) })
	return gram
}

func openLane(t *testing.T, gram backend.Gram, plan backend.Plan) backend.Lane {
	lane, err := gram.NewLane(plan)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, lane.Close()) })
	return lane
}

func rbf(gamma float64) kernels.Kernel { return kernels.Kernel{Kind: kernels.RBF, Gamma: gamma} }

// The suite's data is small, so these tunings bring it onto the routes that large data takes.
var (
	throughBLAS   = gpu.Tuning{WideColumns: 1, WideWork: 1}
	throughCaches = gpu.Tuning{CacheCost: 1, CacheLines: 70}
	inPieces      = gpu.Tuning{WideColumns: 100, WideWork: 1, CacheCost: 100, ScratchBytes: 48 << 10, LaunchWork: 500, KeptBytes: keepNothing}
)

// keepNothing shows every allocation and free to the simulator, or to compute-sanitizer.
const keepNothing = 1

func TestConformance(t *testing.T) {
	both := throughCaches
	both.WideColumns, both.WideWork, both.KeptBytes = throughBLAS.WideColumns, throughBLAS.WideWork, keepNothing
	for name, tuning := range map[string]gpu.Tuning{"default": {}, "cuBLAS and caches": both, "pieces": inPieces} {
		t.Run(name, func(t *testing.T) {
			if gputest.Simulated() {
				gputest.Seed.Set(t, int64(len(name)))
			}
			backendtest.Run(t, open(t, gpu.Options{Tuning: tuning}))
		})
	}
}
