//go:build gpu

package cuda

import (
	"errors"
	"fmt"
	"sync"

	"gorgonia.org/cu"

	"gputrain/internal/parallel"
)

// Module is CUDA C on a device. It is compiled in the background, and loaded when it is first used.
type Module struct {
	device  *Device
	source  string
	kernels []string
	entry   cacheEntry

	compiled     chan struct{} // closed when image and compileError are set
	image        []byte
	compileError error
	fromCache    bool

	loading   sync.Mutex // guards the rest
	handle    cu.Module
	functions map[string]cu.Function // nil until the module is loaded
}

// Kernel is a function of a module.
type Kernel struct {
	module *Module
	name   string
}

// Kernel returns one of the module's named kernels.
func (m *Module) Kernel(name string) Kernel { return Kernel{m, name} }

// Module returns a source's module with the named kernels, which are extern "C". It does not wait for the
// compiler, so modules that are asked for together compile side by side. A source is compiled once for each
// machine, and NVRTC is opened only then.
func (d *Device) Module(source string, kernels ...string) (*Module, error) {
	d.modulesMutex.Lock()
	defer d.modulesMutex.Unlock()
	if m := d.modules[source]; m != nil {
		return m, nil
	}
	m := &Module{device: d, source: source, kernels: kernels, compiled: make(chan struct{})}
	m.entry = newCacheEntry(compilerFile(), d.Driver, fmt.Sprint(d.Architecture), compilerOptions, source)
	m.image = m.entry.read()
	m.fromCache = m.image != nil
	if m.fromCache {
		close(m.compiled)
	} else {
		if _, err := d.target(); err != nil {
			return nil, err
		}
		go func() { // It does not touch the device, so it may outlive it.
			defer close(m.compiled)
			m.compileError = parallel.Guard(m.compile)
		}()
	}
	d.modules[source] = m
	return m, nil
}

func (m *Module) compile() error {
	target, err := m.device.target()
	if err != nil {
		return err
	}
	image, _, err := Compile(m.source, target)
	if err != nil {
		return err
	}
	m.image, m.fromCache = image, false
	m.entry.write(image)
	return nil
}

// WaitForCompiler returns when the module is in the cache, or has failed to compile.
func (m *Module) WaitForCompiler() { <-m.compiled }

// Load waits for the compiler, and puts the module on the device. Its first launch would do that too.
func (m *Module) Load() error {
	m.WaitForCompiler()
	m.loading.Lock()
	defer m.loading.Unlock()
	if m.compileError != nil || m.functions != nil {
		return m.compileError
	}
	err := m.device.do(m.loadImage)
	if m.fromCache && errors.Is(err, cu.InvalidImage) {
		if err := m.compile(); err != nil {
			return err
		}
		return m.device.do(m.loadImage)
	}
	return err
}

func (m *Module) loadImage() error {
	handle, err := cu.LoadData(string(m.image))
	if err != nil {
		return explain("loading the kernels", err)
	}
	functions := map[string]cu.Function{}
	for _, name := range m.kernels {
		functions[name], err = handle.Function(name)
		if err != nil {
			return first(explain("finding the kernel "+name, err), handle.Unload())
		}
	}
	m.handle, m.functions = handle, functions
	return nil
}

func (m *Module) unload() error {
	if m.functions == nil {
		return nil
	}
	return m.device.do(func() error { return explain("unloading a module", m.handle.Unload()) })
}
