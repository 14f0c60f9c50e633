package harness

import (
	"context"

	"gputrain/gpu"
	"gputrain/trainer"
)

// OpenGPU opens the first GPU that a value of --device names, in this process. It returns nil for the CPU.
func (e *Env) OpenGPU(ctx context.Context, name string) (gpu.Device, gpu.Info, error) {
	indices, _ := trainer.ParseDevices(name)
	if len(indices) == 0 {
		return nil, gpu.Info{}, nil
	}
	infos, err := gpu.Devices()
	if err != nil {
		return nil, gpu.Info{}, err
	}
	card, err := gpu.OpenWith(ctx, indices[0], gpu.Options{Threads: e.Threads})
	if err != nil {
		return nil, gpu.Info{}, err
	}
	return card, infos[indices[0]], nil
}
