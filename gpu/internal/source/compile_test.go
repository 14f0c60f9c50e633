//go:build gpu

package source_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gputrain/backend"
	"gputrain/backend/backendtest"
	"gputrain/gpu/gputest"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/kernels"
)

// modules lists every kernel in each form that its code takes.
func modules(t *testing.T) map[string]source.Module {
	all := map[string]source.Module{"common": source.Common(), "bandwidth": source.Bandwidth()}
	all["outer-single"], all["outer-double"] = source.OuterProducts(false), source.OuterProducts(true)
	functions := []kernels.Kernel{backendtest.OwnKernel()}
	for _, kind := range kernels.Kinds() {
		if kind != kernels.Precomputed { // It has the code of the linear kernel.
			functions = append(functions, kernels.Kernel{Kind: kind, Degree: 7})
		}
	}
	for _, kernel := range functions {
		program, err := kernel.Program()
		require.NoError(t, err)
		for width, precision := range map[string]backend.Precision{"single": backend.Single, "double": backend.Double} {
			for layout, dense := range map[string]bool{"dense": true, "sparse": false} {
				space := &backend.Space{Kernel: kernel, Program: program, Dense: dense}
				all[fmt.Sprint(kernel.Kind, "-", layout, "-", width)] = source.Products(source.VariantFor(space, precision))
			}
		}
	}
	for _, c := range backendtest.DescentCases() {
		objective, _ := c.Make(rand.New(rand.NewPCG(1, 1)))
		all["descent-"+strings.ReplaceAll(c.Name, " ", "-")] = source.Descents(objective)
		all["landmarks-"+strings.ReplaceAll(c.Name, " ", "-")], _ = source.LandmarkDescents(objective, false)
		if !objective.Sparse {
			all["landmarks-double-"+strings.ReplaceAll(c.Name, " ", "-")], _ = source.LandmarkDescents(objective, true)
		}
	}
	return all
}

var usage = regexp.MustCompile(`Function properties for (\w+)\n.*?(\d+ bytes stack frame, \d+ bytes spill stores, \d+ bytes spill loads)`)

// Real NVRTC goes for the handlers at the first compile of a process, so this test comes first.
func TestNVRTCLeavesSignalHandlersAlone(t *testing.T) {
	before := gputest.SignalHandlers()
	compile(t, source.Bandwidth(), "sm_90")
	require.Equal(t, before, gputest.SignalHandlers())
}

// compile skips the test where there is no NVRTC.
func compile(t *testing.T, module source.Module, target string) (image []byte, log string) {
	image, log, err := cuda.Compile(module.Text, target, "--ptxas-options=-v")
	if errors.Is(err, cuda.ErrNoCompiler) && os.Getenv("REQUIRE_GPU_TESTS") != "1" {
		t.Skip(err)
	}
	require.NoError(t, err)
	return image, log
}

// With SAVE_CUBINS set to a folder, this also leaves the machine code there for cuobjdump.
func TestEveryKernelCompilesWithoutSpills(t *testing.T) {
	for name, module := range modules(t) {
		for _, target := range []string{"sm_75", "sm_80", "sm_90"} {
			t.Run(name+"-"+target, func(t *testing.T) {
				t.Parallel()
				image, log := compile(t, module, target)
				require.True(t, strings.HasPrefix(string(image), "\x7fELF"))
				assert.NotContains(t, log, "warning")

				found := map[string]string{}
				for _, match := range usage.FindAllStringSubmatch(log, -1) {
					found[match[1]] = match[2]
				}
				for _, kernel := range module.Kernels {
					assert.Equal(t, "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads", found[kernel], kernel)
				}
				if folder := os.Getenv("SAVE_CUBINS"); folder != "" {
					require.NoError(t, os.WriteFile(filepath.Join(folder, name+"-"+target+".cubin"), image, 0o600))
				}
			})
		}
	}
}
