//go:build gpu

package gpu_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"gputrain/gpu/gputest"
	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/graph"
)

func TestPrintedProgramMatchesItsEvaluation(t *testing.T) {
	program := &graph.Program{Inputs: []string{"a */ #error", "b"}, Code: make([]graph.Instruction, 2)}
	add := func(in graph.Instruction) {
		program.Outputs, program.Code = append(program.Outputs, len(program.Code)), append(program.Code, in)
	}
	for op := graph.Add; op < graph.Ops; op++ {
		add(graph.Instruction{Op: op, B: op.Operands() - 1})
	}
	for _, value := range []float64{-0.1, 1e300, 5e-324, math.Inf(-1), math.NaN()} {
		add(graph.Instruction{Op: graph.Constant, Value: value})
	}
	text := source.Function("formula", program) + `extern "C" __global__ void run(const double *in, double *out) { formula(in[0], in[1]`
	for i := range program.Outputs {
		text += fmt.Sprintf(", out[%d]", i)
	}

	device, err := cuda.Open(0, cuda.Settings{})
	require.NoError(t, err)
	defer func() { require.NoError(t, device.Close()) }()
	module, err := device.Module(text+"); }", "run")
	require.NoError(t, err)
	s := device.Stream()
	defer func() { require.NoError(t, s.Release()) }()
	for _, inputs := range [][]float64{{2.5, -1.25}, {-3, 7}, {4, 4}, {math.NaN(), 1}, {1, math.NaN()}} {
		got, out := cuda.Reserve[float64](&s.Outbox, len(program.Outputs))
		s.Launch(cuda.Products, module.Kernel("run"), cuda.Grid{X: 1, Y: 1, Z: 1}, 1, cuda.Send(s, inputs), out)
		require.NoError(t, s.Wait())
		for i, want := range program.Eval(inputs...) {
			same := got[i] == want || math.IsNaN(want) && math.IsNaN(got[i]) || math.Abs(got[i]/want-1) < 1e-15
			require.True(t, same, "%v of %v: got %v, want %v", program.Code[2+i].Op, inputs, got[i], want)
		}
	}
}

func TestKernelCache(t *testing.T) {
	gputest.Need(t)
	folder := filepath.Join(t.TempDir(), "kernels")
	t.Setenv(cuda.CacheVariable, folder)
	load := func() error {
		device, err := cuda.Open(0, cuda.Settings{})
		if err != nil {
			return err
		}
		defer device.Close()
		module, err := device.Module(`extern "C" __global__ void nothing() {}`, "nothing")
		if err != nil {
			return err
		}
		return module.Load()
	}
	compilations := func() int64 { return gputest.Count(func() { require.NoError(t, load()) })[gputest.Compilations] }

	var racers errgroup.Group
	for range 4 {
		racers.Go(load)
	}
	require.NoError(t, racers.Wait())
	require.Zero(t, compilations())
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Len(t, entries, 1)

	path := filepath.Join(folder, entries[0].Name())
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	content[len(content)/2] ^= 1
	for _, damaged := range [][]byte{content, content[:len(content)/3], nil} {
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		require.EqualValues(t, 1, compilations())
		require.Zero(t, compilations())
	}
	gputest.Architecture.Set(t, 80)
	require.EqualValues(t, 1, compilations())
}

func TestCompilerErrorsNameTheCause(t *testing.T) {
	_, err := cuda.Count()
	require.NoError(t, err)
	_, _, err = cuda.Compile("int f() { return undeclared; }", "sm_90")
	require.ErrorContains(t, err, "undeclared")
}
