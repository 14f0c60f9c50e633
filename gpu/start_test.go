//go:build gpu

package gpu_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/gpu"
	"gputrain/gpu/gputest"
)

// A process opens the libraries once, so each case of TestStartUp runs this in a new one.
func report() {
	maps, _ := os.ReadFile("/proc/self/maps")
	fmt.Printf("%s\n", maps)
	infos, err := gpu.Devices()
	if err == nil {
		var device gpu.Device
		device, err = gpu.OpenWith(context.Background(), len(infos)-1, gpu.Options{})
		if err == nil {
			_, err = device.MemoryRate(context.Background(), 1024) // It loads and runs a kernel.
			err = errors.Join(err, device.Close())
		}
	}
	fmt.Printf("%+v error: %v\n", infos, err)
}

const reportVariable = "GPUTRAIN_TEST_REPORT"

func TestStartUp(t *testing.T) {
	gputest.Need(t)
	cuda13 := os.Getenv("GPUTRAIN_CUDA_PATH")
	cuda12 := filepath.Join(cuda13, "..", "cuda12")
	install := func(folder string, names ...string) string { return installLibraries(t, folder, names...) }
	driver, toolkit := "GPUTRAIN_CUDA_PATH="+install("", "libcuda.so.1"), []string{"libcublas.so.13", "libnvrtc.so.13"}
	home12 := "CUDA_HOME=" + install("lib64", "libcublas.so.12", "libnvrtc.so.12")
	both := "GPUTRAIN_CUDA_PATH=" + cuda13 + ":" + cuda12
	noCache := "GPUTRAIN_KERNEL_CACHE=" + os.DevNull
	const works = "Simulated:true}] error: <nil>"

	for name, c := range map[string]struct {
		environment []string
		want        string
		bare        bool // The case needs a machine without CUDA.
	}{
		"CUDA 13":                          {nil, "Capability:9.0 Driver:13.0 CUBLAS:13.0 NVRTC:13.0 " + works, false},
		"CUDA 12":                          {[]string{"GPUTRAIN_CUDA_PATH=" + cuda12, "GPUTRAIN_SIM_CUDA=12040"}, "Driver:12.4 CUBLAS:12.0 NVRTC:12.8 " + works, false},
		"both toolkits":                    {[]string{both}, "CUBLAS:13.0 NVRTC:13.0 " + works, false},
		"both on Volta":                    {[]string{both, "GPUTRAIN_SIM_ARCHITECTURE=70"}, "CUBLAS:12.0 NVRTC:12.8 " + works, false},
		"CUDA_HOME before a newer toolkit": {[]string{driver, home12, "CONDA_PREFIX=" + install("lib", toolkit...)}, "CUBLAS:12.0 NVRTC:12.8 " + works, false},
		"card next to a Tegra":             {[]string{"GPUTRAIN_CUDA_PATH=" + cuda12, "GPUTRAIN_SIM_ARCHITECTURE=103", noCache}, works, false},
		"older toolkit":                    {[]string{"GPUTRAIN_CUDA_PATH=" + cuda12}, works, false},
		"newer card":                       {[]string{"GPUTRAIN_SIM_ARCHITECTURE=130"}, works, false},
		"CUDA_HOME":                        {[]string{driver, "CUDA_HOME=" + install("lib64", toolkit...)}, works, false},
		"conda":                            {[]string{driver, "CONDA_PREFIX=" + install("lib", toolkit...)}, works, true},
		"wheels":                           {[]string{driver, "VIRTUAL_ENV=" + install("lib/python3.12/site-packages/nvidia/cu13/lib", toolkit...)}, works, true},
		"no driver":                        {[]string{"GPUTRAIN_CUDA_PATH="}, "no NVIDIA driver: libcuda.so.1 was not found", true},
		"no device":                        {[]string{"GPUTRAIN_SIM_DEVICES=0"}, "no CUDA device", false},
		"broken driver":                    {[]string{"GPUTRAIN_SIM_START_ERROR=803"}, "does not start: a simulated failure (CUDA error 803)", false},
		"old driver":                       {[]string{"GPUTRAIN_SIM_CUDA=11080"}, "too old: it supports CUDA 11.8", false},
		"old card":                         {[]string{"GPUTRAIN_SIM_ARCHITECTURE=61"}, "compute capability 6.1 needs an earlier version", true},
		"newer toolkit":                    {[]string{"GPUTRAIN_SIM_CUDA=12040"}, "no NVRTC that this driver supports", true},
		"no cuBLAS":                        {[]string{driver, "CUDA_HOME=" + install("lib", toolkit[1])}, "CUBLAS:none NVRTC:13.0 " + works, true},
		"no cache":                         {[]string{noCache}, works, false},
	} {
		t.Run(name, func(t *testing.T) {
			if c.bare && hasCUDA() {
				t.Skip("this machine has CUDA libraries of its own")
			}
			command := exec.Command(os.Args[0])
			command.Env = append(append(os.Environ(), reportVariable+"=1", "CUDA_HOME=", "CUDA_PATH=", "CONDA_PREFIX=", "VIRTUAL_ENV="), c.environment...)
			output, err := command.CombinedOutput()
			require.NoError(t, err, "%s", output)
			require.Contains(t, string(output), "libc.so")
			require.NotContains(t, string(output), "simulator.so", "CUDA was opened before it was asked for")
			require.Contains(t, string(output), c.want)
		})
	}
}

// hasCUDA reports whether a process finds any of CUDA without being told where.
func hasCUDA() bool {
	for _, pattern := range []string{"/usr/local/cuda*", "/opt/cuda", "/usr/lib*/libcuda.so*", "/usr/lib/*/libcuda.so*", "/usr/lib/*/*/libcuda.so*"} {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return true
		}
	}
	return exec.Command("python3", "-c", "import nvidia").Run() == nil
}

func TestOpenRefusesWhatDoesNotExist(t *testing.T) {
	_, err := gpu.Open(t.Context(), 99)
	require.ErrorContains(t, err, "there is no gpu:99")
	_, err = gpu.OpenWith(t.Context(), 0, gpu.Options{Tuning: gpu.Tuning{Lanes: -1}})
	require.ErrorContains(t, err, "Lanes is negative")
}
