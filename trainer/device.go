package trainer

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/gpu"
	"gputrain/internal/parallel"
	"gputrain/matrix"
)

const (
	// gpuCrossover is the time on the CPU, in seconds, from which a GPU is expected to repay its start-up.
	gpuCrossover = 1.0
	// A CPU thread does about threadRate multiply-adds a second, and a kernel function costs as much as
	// kernelCost of them.
	threadRate = 4e10
	kernelCost = 16
)

// KernelSeconds estimates the time that one CPU thread needs for the kernel values between each of
// the rows and so many others.
func KernelSeconds(rows *matrix.Matrix, others int) float64 {
	return float64(others) * float64(rows.Stored()+kernelCost*rows.Rows()) / threadRate
}

// ParseDevices returns the GPUs that a device's name asks for: none for auto and cpu, the first for
// gpu, and those listed for gpu:N[,N…].
func ParseDevices(name string) ([]int, error) {
	switch name {
	case "", "auto", "cpu":
		return nil, nil
	case "gpu":
		return []int{0}, nil
	}
	list, named := strings.CutPrefix(name, "gpu:")
	var indices []int
	for text := range strings.SplitSeq(list, ",") {
		index, err := strconv.Atoi(text)
		if !named || err != nil || index < 0 || slices.Contains(indices, index) {
			return nil, optionError("unknown device %q: use auto, cpu, gpu or gpu:N", name)
		}
		indices = append(indices, index)
	}
	return indices, nil
}

// Choice is an open device, which its receiver must close.
type Choice struct {
	Device  backend.Device
	Reason  string // why it was taken, if the choice was left open
	Startup time.Duration
}

// String returns the name of the device, and the reason if there is one.
func (c *Choice) String() string {
	if c.Reason == "" {
		return c.Device.Name()
	}
	return c.Device.Name() + " (" + c.Reason + ")"
}

// OpenDevice opens the device of a name. For auto it takes a GPU if there is one and it repays its
// start-up on a job that would take one CPU thread threadSeconds.
func OpenDevice(ctx context.Context, name string, threads int, threadSeconds float64) (*Choice, error) {
	return chooseDevice(ctx, name, parallel.NewPool(threads), threadSeconds)
}

func chooseDevice(ctx context.Context, name string, pool *parallel.Pool, threadSeconds float64) (*Choice, error) {
	indices, err := ParseDevices(name)
	started, choice := time.Now(), &Choice{}
	switch {
	case err != nil:
		return nil, err
	case len(indices) > 1:
		return nil, optionError("one model trains and predicts on one GPU: give one of %s", name)
	case len(indices) == 1:
		if choice.Device, err = gpu.OpenWith(ctx, indices[0], gpu.Options{Threads: pool.Threads()}); err != nil {
			return nil, fmt.Errorf("--device %s: %w", name, err)
		}
	case name == "cpu":
		choice.Device = cpu.New(pool)
	case threadSeconds < gpuCrossover*float64(pool.Threads()):
		choice.Device, choice.Reason = cpu.New(pool), "the job is too small to repay a GPU's start-up"
	default:
		choice.Reason = "the job repays its start-up"
		if choice.Device, err = gpu.OpenWith(ctx, 0, gpu.Options{Threads: pool.Threads()}); err != nil {
			choice.Device, choice.Reason = cpu.New(pool), err.Error()
		}
	}
	choice.Startup = time.Since(started)
	return choice, nil
}
