// Package devices chooses and opens the devices that a job runs on.
package devices

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"gputrain/backend"
	"gputrain/cpu"
	"gputrain/gpu"
	"gputrain/internal/parallel"
	"gputrain/option"
)

// gpuCrossover is the time on the CPU, in seconds, from which a GPU is expected to repay its start-up.
const gpuCrossover = 1.0

// Parse returns the GPUs that a device's name asks for: none for auto and cpu, the first for gpu, and
// those listed for gpu:N[,N…].
func Parse(name string) ([]int, error) {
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
			return nil, option.Invalid(option.Device, "unknown device %q: use auto, cpu, gpu or gpu:N", name)
		}
		indices = append(indices, index)
	}
	return indices, nil
}

// Request says what to open.
type Request struct {
	Name    string
	Pool    *parallel.Pool
	Several bool     // the job can use more than one GPU
	Opening *Opening // may be nil
	// Seconds estimates the job's time on the CPU, well enough to compare it with a crossover. It is called
	// only if there is a choice to make.
	Seconds func(crossover float64) (float64, error)
}

// Set is open devices, which its receiver must close.
type Set struct {
	Devices []backend.Device
	Reason  string        // why they were taken, if there was a choice to make
	Startup time.Duration // how long the job waited for them
}

// Open opens the devices of a name. For auto it takes a GPU if there is one, and the job repays its start-up.
func Open(ctx context.Context, r Request) (*Set, error) {
	indices, err := Parse(r.Name)
	set := &Set{}
	switch {
	case err != nil:
		return nil, err
	case len(indices) > 1 && !r.Several:
		return nil, option.Invalid(option.Device, "one model trains and predicts on one GPU: give one of %s", r.Name)
	case len(indices) > 0:
		if err := set.openGPUs(ctx, r, indices); err != nil {
			return nil, errors.Join(option.Errorf("%s: %v", option.Device.Is(r.Name), err), set.Close())
		}
		return set, nil
	case r.Name != "cpu" && gpu.Built:
		if taken, err := set.considerGPU(ctx, r); taken || err != nil {
			return set, err
		}
	}
	set.Devices = []backend.Device{cpu.New(r.Pool)}
	return set, nil
}

// considerGPU opens the first GPU if the job repays that and it is there, and gives the reason either way.
func (s *Set) considerGPU(ctx context.Context, r Request) (taken bool, err error) {
	seconds, err := r.Seconds(gpuCrossover)
	if err != nil || seconds < gpuCrossover {
		s.Reason = "the job is too small to repay a GPU's start-up"
		return false, err
	}
	s.Reason = "the job repays its start-up"
	if absent := s.openGPUs(ctx, r, []int{0}); absent != nil {
		s.Reason = absent.Error()
	}
	return s.Devices != nil, nil
}

func (s *Set) openGPUs(ctx context.Context, r Request, indices []int) error {
	started := time.Now()
	defer func() { s.Startup = time.Since(started) }()
	for _, index := range indices {
		device, err := r.Opening.open(ctx, index, r.Pool.Threads())
		if err != nil {
			return err
		}
		s.Devices = append(s.Devices, device)
	}
	return nil
}

// Names returns the names of the devices.
func (s *Set) Names() string {
	var names []string
	for _, device := range s.Devices {
		names = append(names, device.Name())
	}
	return strings.Join(names, ", ")
}

// String returns the names of the devices, and the reason if there is one.
func (s *Set) String() string {
	if s.Reason == "" {
		return s.Names()
	}
	return s.Names() + " (" + s.Reason + ")"
}

// Close closes the devices.
func (s *Set) Close() (err error) {
	for _, device := range s.Devices {
		err = errors.Join(err, device.Close())
	}
	return err
}
