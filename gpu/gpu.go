// Package gpu is the CUDA backend. It is compiled in under the build tag gpu; without the tag, its
// functions return ErrNotBuilt.
//
// The CUDA libraries are opened by the first call of Devices or Open, so a program that makes
// neither call starts as fast as a plain one, and runs on machines without a driver.
//
// The files kernel_*.go serve kernel machines (backend.Gram and backend.Lane), and descent*.go serve
// gradient descent (backend.Descender). They share only the device and its uploads. The files
// landmarks*.go serve backend.Landmarks, with the products of the one and the losses of the other.
package gpu

import (
	"context"
	"errors"
	"time"

	"gputrain/backend"
)

// ErrNotBuilt is the error of a build without the tag gpu.
var ErrNotBuilt = errors.New("this build has no CUDA support (build it with `make gpu`)")

// Info describes a GPU and the libraries that drive it.
type Info struct {
	Index           int    `json:"index"`
	Name            string `json:"name"`
	Memory          int64  `json:"memory_bytes"`
	Multiprocessors int    `json:"multiprocessors"`
	Capability      string `json:"compute_capability"` // such as "9.0"
	Driver          string `json:"driver"`             // the newest CUDA version that the driver supports
	CUBLAS          string `json:"cublas"`             // "none" if it is not installed
	NVRTC           string `json:"nvrtc"`
	// Simulated marks the test double of package gputest, whose times mean nothing.
	Simulated bool `json:"simulated,omitempty"`
}

// Devices lists the GPUs. Where there is none to use, the error names the cause.
// It opens cuBLAS and NVRTC for their versions, which Open does not.
func Devices() ([]Info, error) { return devices() }

// Open starts the GPU of the given index.
func Open(ctx context.Context, index int) (backend.Device, error) {
	return OpenWith(ctx, index, Options{})
}

// Options adjusts a device. The zero value holds the defaults.
type Options struct {
	Threads int // host threads that feed the device; 0 is one for each processor
	Tuning  Tuning
	Timed   bool // keep a Timeline, which slows the device a little
	// FreeBytes, if positive, makes each job plan as if the device had no more free memory than this.
	FreeBytes int
}

// Device is an open GPU.
type Device interface {
	backend.LandmarkDevice
	backend.Descender
	// MemoryRate measures the bytes a second at which a kernel reads a block of the given size.
	MemoryRate(ctx context.Context, size int) (float64, error)
	// TakeTimeline returns the time spent since its last call. That is zero unless Timed was set.
	TakeTimeline() Timeline
	// ProductRate measures the float32 operations that cuBLAS does in a second.
	ProductRate(ctx context.Context) (float64, error)
}

// Timeline splits a device's time by use. Each figure is a sum over lanes, which run at once.
type Timeline struct {
	// On the device:
	Products  time.Duration // kernel values, and sums of them
	Selection time.Duration
	Transfers time.Duration // across the bus, and between the pieces that cross it and their places
	// On the host:
	Waits       time.Duration // for the device
	HostUpdates time.Duration // between the calls of a lane: the solver's own work
}

// OpenWith is Open with options. Any goroutine may call it. It opens NVRTC only if a kernel is missing
// from the cache, and does not wait for the compiler. Nor does Close, so an unused device costs little.
func OpenWith(ctx context.Context, index int, options Options) (Device, error) {
	if err := errors.Join(ctx.Err(), options.Tuning.complete()); err != nil {
		return nil, err
	}
	return open(ctx, index, options)
}
