//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"strings"

	"gorgonia.org/cu"
	"gorgonia.org/cu/nvrtc"
)

// A float32 quotient may be off by two units in the last place. The exact one takes a subroutine, whose
// calls spill the registers of a tile.
const compilerOptions = "--std=c++17 --prec-div=false"

// Module is compiled CUDA C on a device.
type Module struct {
	handle  cu.Module
	kernels map[string]Kernel
}

// Kernel is a function of a module.
type Kernel struct {
	function cu.Function
	doing    string
}

// Kernel returns one of the kernels that the module was loaded with.
func (m *Module) Kernel(name string) Kernel { return m.kernels[name] }

// Module returns a source's module with the named kernels, which are extern "C". A source is loaded
// once for each device, and compiled once for each machine.
func (d *Device) Module(source string, kernels ...string) (*Module, error) {
	d.compiling.Lock()
	defer d.compiling.Unlock()
	if m := d.modules[source]; m != nil {
		return m, nil
	}
	entry := newCacheEntry(compilerPath(), compilerVersion(), compilerOptions, d.target, source)
	if image := entry.read(); image != nil {
		if m, err := d.load(source, image, kernels); !errors.Is(err, cu.InvalidImage) {
			return m, err
		}
	}
	image, _, err := Compile(source, d.target)
	if err != nil {
		return nil, err
	}
	entry.write(image)
	return d.load(source, image, kernels)
}

func (d *Device) load(source string, image []byte, kernels []string) (*Module, error) {
	m := &Module{kernels: map[string]Kernel{}}
	err := d.do(func() (err error) {
		m.handle, err = cu.LoadData(string(image))
		if err != nil {
			return explain("loading the kernels", err)
		}
		for _, name := range kernels {
			function, err := m.handle.Function(name)
			if err != nil {
				return first(explain("finding the kernel "+name, err), m.handle.Unload())
			}
			m.kernels[name] = Kernel{function, "launching " + name}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	d.modules[source] = m
	return m, nil
}

// chooseTarget picks the newest architecture that a device runs, among those that NVRTC knows. Machine
// code, which no driver refuses as too new, runs within one major version. A later device gets PTX.
func chooseTarget(device int, known []int32) (string, error) {
	best := 0
	for _, architecture := range known {
		if int(architecture) <= device {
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
	if err := openCompiler(newestMajor); err != nil {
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
