// Package gpu is the CUDA backend. It is compiled in under the build tag gpu; without the tag, its
// functions return ErrNotBuilt.
//
// The CUDA libraries are opened by the first call of Devices or Open, so a program that makes
// neither call starts as fast as a plain one, and runs on machines without a driver.
package gpu

import (
	"context"
	"errors"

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
	CUBLAS          string `json:"cublas"`
	NVRTC           string `json:"nvrtc"`
	// Simulated marks the test double of package gputest, whose times mean nothing.
	Simulated bool `json:"simulated,omitempty"`
}

// Devices lists the GPUs. Where there is none to use, the error names the cause.
func Devices() ([]Info, error) { return devices() }

// Open starts the GPU of the given index.
func Open(ctx context.Context, index int) (backend.Device, error) { return open(ctx, index) }
