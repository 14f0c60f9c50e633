//go:build gpu

package gpu

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"gputrain/gpu/internal/cuda"
	"gputrain/gpu/internal/source"
	"gputrain/internal/parallel"
)

// Built reports whether this build has the CUDA backend, which takes the build tag gpu.
const Built = true

// maxSide limits rows, columns and weights. Kernels count them in 32 bits, and look a little past the end.
const maxSide = 1 << 30

func devices() ([]Info, error) {
	count, err := cuda.Count()
	if err != nil {
		return nil, err
	}
	compiler, blas, err := cuda.Versions()
	if err != nil {
		return nil, err
	}
	infos := make([]Info, count)
	for index := range infos {
		p, err := cuda.Describe(index)
		if err != nil {
			return nil, err
		}
		infos[index] = Info{
			Index: index, Name: p.Name, Memory: p.Memory, Multiprocessors: p.Multiprocessors,
			Capability: fmt.Sprintf("%d.%d", p.Architecture/10, p.Architecture%10),
			Driver:     p.Driver, CUBLAS: blas, NVRTC: compiler,
			Simulated: strings.HasPrefix(p.Name, "Simulated"),
		}
	}
	return infos, nil
}

// device implements Device.
type device struct {
	cuda   *cuda.Device
	name   string
	tuning Tuning
	pool   *parallel.Pool

	moveItems, selectTop cuda.Kernel

	uploading sync.Mutex
}

func open(ctx context.Context, index int, options Options) (Device, error) {
	if _, err := cuda.Count(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil { // The driver was slow to start, and so is a context.
		return nil, err
	}
	started, err := cuda.Open(index, cuda.Settings{Timed: options.Timed, KeptBytes: options.Tuning.KeptBytes, FreeBytes: options.FreeBytes})
	if err != nil {
		return nil, err
	}
	d := &device{cuda: started, name: fmt.Sprint("gpu:", index), tuning: options.Tuning, pool: parallel.NewPool(options.Threads)}
	module, err := d.module(source.Common())
	if err != nil {
		_ = d.Close() // The first failure is the one to report.
		return nil, d.named(err)
	}
	d.moveItems, d.selectTop = module.Kernel("moveItems"), module.Kernel("selectTop")
	return d, nil
}

// module starts to compile a module, unless it is in the cache. Its first launch waits for that.
func (d *device) module(module source.Module) (*cuda.Module, error) {
	return d.cuda.Module(module.Text, module.Kernels...)
}

func (d *device) Name() string { return d.name }

func (d *device) TakeTimeline() Timeline {
	spent := d.cuda.TakeTimeline()
	return Timeline{
		Products: spent[cuda.Products], Selection: spent[cuda.Selection], Transfers: spent[cuda.Transfers],
		Waits: spent[cuda.Waits], HostUpdates: spent[cuda.HostWork],
	}
}

func (d *device) Close() error { return d.named(d.cuda.Close()) }

// named says which device an error came from.
func (d *device) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", d.name, err)
}

func divideUp(n, unit int) int { return (n + unit - 1) / unit }
