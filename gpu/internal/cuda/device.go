//go:build gpu

package cuda

import (
	"fmt"
	"runtime"
	"sync"

	"gorgonia.org/cu"
	"gorgonia.org/cu/nvrtc"
)

// Properties describes a device and its libraries.
type Properties struct {
	Name                  string
	Memory                int64
	Multiprocessors       int
	Architecture          int // the compute capability, as 10·major + minor
	Driver, CUBLAS, NVRTC string

	device  cu.Device
	unified bool
}

// Count opens the libraries and returns the number of devices, which is at least 1.
func Count() (int, error) {
	if err := start(); err != nil {
		return 0, err
	}
	count, err := cu.NumDevices()
	if err == nil && count == 0 {
		return 0, errNoDevice
	}
	return count, explain("counting devices", err)
}

// Describe reads a device's properties without starting it.
func Describe(index int) (p Properties, err error) {
	count, err := Count()
	if err != nil {
		return p, err
	}
	if index < 0 || index >= count {
		return p, fmt.Errorf("there is no gpu:%d: the last one is gpu:%d", index, count-1)
	}
	attribute := func(which cu.DeviceAttribute) (value int) {
		if err == nil {
			value, err = p.device.Attribute(which)
		}
		return value
	}
	p.device, err = cu.GetDevice(index)
	p.Multiprocessors, p.unified = attribute(cu.MultiprocessorCount), attribute(cu.UnifiedAddressing) != 0
	p.Architecture = 10*attribute(cu.ComputeCapabilityMajor) + attribute(cu.ComputeCapabilityMinor)
	if err == nil {
		p.Name, err = p.device.Name()
	}
	if err == nil {
		p.Memory, err = p.device.TotalMem()
	}
	p.Driver, p.CUBLAS, p.NVRTC = versionText(cu.Version()), blasVersion(), compilerVersion()
	return p, explain("reading the device's properties", err)
}

func compilerVersion() string {
	major, minor, _ := nvrtc.Version() // It fails only on a nil pointer.
	return fmt.Sprintf("%d.%d", major, minor)
}

// Device is a started GPU. It is safe for concurrent use.
type Device struct {
	Properties
	settings Settings
	context  cu.CUContext
	target   string // the architecture that modules are compiled for
	kept     freeList

	compiling sync.Mutex
	modules   map[string]*Module

	mutex    sync.Mutex // guards the rest
	idle     []*Stream
	timeline Timeline
	closed   bool
}

// Settings adjusts a Device.
type Settings struct {
	Timed     bool // measure each step of the streams, which slows them a little
	KeptBytes int  // of freed memory that wait for reuse; at most a sixteenth of the device's size
	FreeBytes int  // if positive, the most that Available reports
}

// Open starts a device.
func Open(index int, settings Settings) (*Device, error) {
	properties, err := Describe(index)
	if err != nil {
		return nil, err
	}
	if !properties.unified {
		return nil, fmt.Errorf("%s lacks unified addressing", properties.Name)
	}
	d := &Device{Properties: properties, settings: settings, modules: map[string]*Module{}}
	d.target, err = chooseTarget(d.Architecture, compilerArchitectures())
	if err != nil {
		return nil, fmt.Errorf("NVRTC %s cannot compile for %s: %w", d.NVRTC, d.Name, err)
	}
	d.context, err = d.device.RetainPrimaryCtx()
	if err != nil {
		return nil, explain("starting "+d.Name, err)
	}
	// cuBLAS loads its code at the first product. That is slow, and belongs to the start-up.
	const side = 64
	stream, size := d.Stream(), SizeOf[float32](side*side)
	zeros := stream.Scratch.Take(size)
	stream.Clear(Products, zeros, size)
	stream.Multiply(Product{Rows: side, Columns: side, Depth: side, Left: zeros, Right: zeros, Out: stream.Scratch.Take(size), OutStride: side})
	if err := stream.Release(); err != nil {
		return nil, first(err, d.Close())
	}
	d.TakeTimeline()
	return d, nil
}

// do runs driver calls with the context bound to the thread, and leaves the thread as it was.
func (d *Device) do(calls func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.PushCurrentCtx(d.context); err != nil {
		return explain("binding the context", err)
	}
	err := calls()
	if _, unbinding := cu.PopCurrentCtx(); err == nil {
		err = explain("unbinding the context", unbinding)
	}
	return err
}

// Close frees the modules, and what was kept for reuse. Streams and memory must be given back first.
func (d *Device) Close() error {
	d.mutex.Lock()
	idle, closed := d.idle, d.closed
	d.idle, d.closed = nil, true
	d.mutex.Unlock()
	if closed {
		return nil
	}
	var err error
	for _, stream := range idle {
		err = first(err, stream.destroy())
	}
	err = first(err, d.discard(d.kept.keep(0)))
	for _, module := range d.modules {
		err = first(err, d.do(func() error { return explain("unloading a module", module.handle.Unload()) }))
	}
	return first(err, explain("releasing the context", d.device.ReleasePrimaryCtx()))
}

// first returns the earlier of two errors. After one failure, the next are mostly its echoes.
func first(earlier, later error) error {
	if earlier != nil {
		return earlier
	}
	return later
}
