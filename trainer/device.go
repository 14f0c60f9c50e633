package trainer

import (
	"context"
	"time"

	"gputrain/backend"
	"gputrain/internal/parallel"
	"gputrain/trainer/internal/devices"
)

// Choice is an open device, which its receiver must close.
type Choice struct {
	Device  backend.Device
	Reason  string // why it was taken, if there was a choice to make
	Startup time.Duration
}

// String returns the name of the device, and the reason if there is one.
func (c *Choice) String() string {
	return (&devices.Set{Devices: []backend.Device{c.Device}, Reason: c.Reason}).String()
}

// OpenDevice opens the device of a name. For auto it takes a GPU if there is one and it repays its
// start-up on a job that would take one CPU thread threadSeconds.
func OpenDevice(ctx context.Context, name string, threads int, threadSeconds float64) (*Choice, error) {
	return Options{Device: name, Threads: threads}.OpenDevice(ctx, threadSeconds)
}

// OpenDevice is the function OpenDevice for the options' Device, Threads and Opening.
func (o Options) OpenDevice(ctx context.Context, threadSeconds float64) (*Choice, error) {
	pool := parallel.NewPool(o.Threads)
	set, err := devices.Open(ctx, devices.Request{
		Name: o.Device, Pool: pool, Opening: o.Opening,
		Seconds: func(float64) (float64, error) { return threadSeconds / float64(pool.Threads()), nil },
	})
	if err != nil {
		return nil, err
	}
	return &Choice{Device: set.Devices[0], Reason: set.Reason, Startup: set.Startup}, nil
}

// ParseDevices returns the GPUs that a device's name asks for: none for auto and cpu, the first for
// gpu, and those listed for gpu:N[,N…].
func ParseDevices(name string) ([]int, error) { return devices.Parse(name) }

// Opening is GPUs that are being opened in the background. Call its Abandon method when the job is over.
type Opening = devices.Opening

// StartDevice begins to open the options' device, so that a GPU starts while the data is read. Put the
// result in Options.Opening. Under auto, it opens a GPU only for an input of many megabytes.
func StartDevice(ctx context.Context, options Options, inputBytes int64) *Opening {
	return devices.Start(ctx, options.Device, options.Threads, inputBytes)
}
