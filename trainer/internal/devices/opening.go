package devices

import (
	"context"
	"sync"

	"gputrain/backend"
	"gputrain/gpu"
	"gputrain/internal/parallel"
)

// likelyGPUBytes is the size of an input from which auto may well choose a GPU. Below it, a GPU that was
// opened ahead would mostly go unused.
const likelyGPUBytes = 16 << 20

// Opening is GPUs that are being opened in the background. The nil Opening has none.
type Opening struct {
	lock    sync.Mutex
	pending map[int]chan opened // by index, until a job takes it
}

type opened struct {
	device backend.Device
	err    error
}

// Start begins to open the GPUs of a name, or under auto the first if the input is large.
func Start(ctx context.Context, name string, threads int, inputBytes int64) *Opening {
	indices, _ := Parse(name) // The job reports a name that is wrong.
	if auto := name == "" || name == "auto"; auto && gpu.Built && inputBytes >= likelyGPUBytes {
		indices = []int{0}
	}
	o := &Opening{pending: map[int]chan opened{}}
	for _, index := range indices {
		result := make(chan opened, 1)
		o.pending[index] = result
		go func() { result <- openGPU(ctx, index, parallel.NewPool(threads).Threads()) }()
	}
	return o
}

func openGPU(ctx context.Context, index, threads int) (result opened) {
	result.err = parallel.Guard(func() (err error) {
		result.device, err = gpu.OpenWith(ctx, index, gpu.Options{Threads: threads})
		return err
	})
	return result
}

// open returns a GPU: the one that was started, or else a new one.
func (o *Opening) open(ctx context.Context, index, threads int) (backend.Device, error) {
	var result opened
	if started := o.take(index); started != nil {
		result = <-started
	} else {
		result = openGPU(ctx, index, threads)
	}
	return result.device, result.err
}

func (o *Opening) take(index int) chan opened {
	if o == nil {
		return nil
	}
	o.lock.Lock()
	defer o.lock.Unlock()
	defer delete(o.pending, index)
	return o.pending[index]
}

// Abandon has the GPUs that no job took closed once they are open. It does not wait for that.
func (o *Opening) Abandon() {
	if o == nil {
		return
	}
	o.lock.Lock()
	defer o.lock.Unlock()
	for _, started := range o.pending {
		go func() {
			if result := <-started; result.err == nil {
				_ = parallel.Guard(result.device.Close) // It was never used, so nothing depends on how it ends.
			}
		}()
	}
	clear(o.pending)
}
