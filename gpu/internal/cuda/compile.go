//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorgonia.org/cu/nvrtc"
)

// A float32 quotient may be off by two units in the last place. The exact one takes a subroutine, whose
// calls spill the registers of a tile.
const compilerOptions = "--std=c++17 --prec-div=false"

// tegra lists the architectures of NVIDIA's embedded chips, whose machine code no other card runs.
var tegra = []int32{53, 62, 72, 87, 88, 101, 110}

// target opens NVRTC, and returns the architecture that the device's modules are compiled for.
func (d *Device) target() (string, error) {
	if err := openCompiler(); err != nil {
		return "", err
	}
	target, err := chooseTarget(d.Architecture, compilerArchitectures())
	if err != nil {
		return "", fmt.Errorf("NVRTC %s cannot compile for %s: %w", compilerVersion(), d.Name, err)
	}
	return target, nil
}

func compilerVersion() string {
	major, minor, _ := nvrtc.Version() // It fails only on a nil pointer.
	return fmt.Sprintf("%d.%d", major, minor)
}

// chooseTarget picks the newest architecture that a device runs, among those that NVRTC knows. Machine
// code, which no driver refuses as too new, runs within one major version. A later device gets PTX.
func chooseTarget(device int, known []int32) (string, error) {
	best := 0
	for _, architecture := range known {
		if int(architecture) <= device && !slices.Contains(tegra, architecture) {
			best = max(best, int(architecture))
		}
	}
	switch {
	case best == 0:
		return "", fmt.Errorf("compute capability %d.%d needs an earlier version of CUDA", device/10, device%10)
	case best/10 == device/10:
		return fmt.Sprintf("sm_%d", best), nil
	}
	return fmt.Sprintf("compute_%d", best), nil
}

// ErrNoCompiler marks the failure to open NVRTC.
var ErrNoCompiler = errors.New("cannot compile kernels")

// Compile turns CUDA C into machine code for a target such as sm_90, or into PTX for one such as
// compute_90. It needs no device.
func Compile(source, target string, options ...string) (image []byte, log string, err error) {
	if err := openCompiler(); err != nil {
		return nil, "", fmt.Errorf("%w: %w", ErrNoCompiler, err)
	}
	program, err := nvrtc.CreateProgram(source, "gputrain.cu")
	if err != nil {
		return nil, "", fmt.Errorf("starting NVRTC: %w", err)
	}
	defer func() { err = first(err, program.Destroy()) }()
	err = program.Compile(append(strings.Fields(compilerOptions+" --gpu-architecture="+target), options...)...)
	log, _ = program.GetLog() // The log only adds detail.
	log = strings.TrimRight(log, "\x00\n")
	if err != nil {
		return nil, log, fmt.Errorf("compiling the kernels for %s: NVRTC error %w: %s", target, err, log)
	}
	if strings.HasPrefix(target, "compute_") {
		text, err := program.GetPTX()
		return []byte(text), log, err
	}
	image, err = machineCode(&program)
	return image, log, err
}
