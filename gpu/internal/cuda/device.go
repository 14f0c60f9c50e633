//go:build gpu

package cuda

import (
	"fmt"
	"runtime"
	"sync"

	"gorgonia.org/cu"
)

// Properties describes a device.
type Properties struct {
	Name            string
	Memory          int64
	Multiprocessors int
	Architecture    int    // the compute capability, as 10·major + minor
	Driver          string // the newest version of CUDA that it supports

	device  cu.Device
	unified bool
}

// Count starts the driver and returns the number of devices, which is at least 1.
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
	p.Driver = versionText(cu.Version())
	return p, explain("reading the device's properties", err)
}

// Device is a started GPU. It is safe for concurrent use.
type Device struct {
	Properties
	settings Settings
	context  cu.CUContext
	kept     freeList

	modulesMutex sync.Mutex
	modules      map[string]*Module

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
	d.context, err = d.device.RetainPrimaryCtx()
	if err != nil {
		return nil, explain("starting "+d.Name, err)
	}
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
// It does not wait for the compiler.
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
		err = first(err, module.unload())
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
