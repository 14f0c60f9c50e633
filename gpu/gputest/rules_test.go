//go:build gpu

package gputest_test

import (
	"runtime"
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"gorgonia.org/cu"

	"gputrain/gpu/gputest"
	"gputrain/gpu/internal/cuda"
)

// These tests check that the simulator catches what it claims to. Their breaches print on standard error.

func TestMain(m *testing.M) { gputest.Main(m) }

// Each kernel but sound and fenced breaks one rule. All run as 2 blocks of 64 threads on 128 numbers.
const kernels = `
extern "C" __global__ void __launch_bounds__(64) sound(int *numbers) {
  __shared__ int shared[64];
  shared[threadIdx.x] = __shfl_xor_sync(~0u, int(threadIdx.x), 1);
  __syncthreads();
  numbers[blockIdx.x * 64 + threadIdx.x] = shared[63 - threadIdx.x];
}
extern "C" __global__ void noBarrier(int *numbers) {
  __shared__ int shared[64];
  shared[threadIdx.x] = threadIdx.x;
  numbers[blockIdx.x * 64 + threadIdx.x] = shared[63 - threadIdx.x];
}
template <bool Fenced> void lastBlockAdds(int *numbers) {
  if (threadIdx.x == 0) numbers[1 + blockIdx.x] = 10;
  if (Fenced) __threadfence();
  __syncthreads();
  if (threadIdx.x == 0 && atomicAdd(numbers, 1) == 0) numbers[3] = numbers[1] + numbers[2]; // The count starts at -1.
}
extern "C" __global__ void fenced(int *numbers) { lastBlockAdds<true>(numbers); }
extern "C" __global__ void noFence(int *numbers) { lastBlockAdds<false>(numbers); }
extern "C" __global__ void arrivals(int *numbers) { numbers[2 + atomicAdd(numbers, 1)] = blockIdx.x * 64 + threadIdx.x; }
extern "C" __global__ void dynamicShared(int *numbers) {
  extern __shared__ int shared[];
  numbers[0] = shared[threadIdx.x];
}
extern "C" __global__ void pastTheEnd(int *numbers) { numbers[0] = numbers[threadIdx.x + 1000]; }
extern "C" __global__ void misaligned(int *numbers) { numbers[0] = __ldg((const int4 *)(numbers + 1)).x; }
extern "C" __global__ void pastShared(int *numbers) {
  __shared__ int shared[32];
  numbers[0] = shared[threadIdx.x]++;
}
extern "C" __global__ void overflow(int *numbers) { numbers[0] = int(threadIdx.x) * 100000000; }
extern "C" __global__ void partBarrier(int *numbers) { if (threadIdx.x < 40) __syncthreads(); }
extern "C" __global__ void twoBarriers(int *numbers) {
  if (threadIdx.x < 32) __syncthreads();
  else __syncthreads();
}
extern "C" __global__ void partShuffle(int *numbers) { if (threadIdx.x < 40) numbers[0] = __shfl_sync(~0u, 1, 0); }
extern "C" __global__ void outsideMask(int *numbers) { if (threadIdx.x < 16) numbers[0] = __shfl_down_sync(0xffffu, 1, 1); }
`

// rig is a device with its context bound to the test's thread, for plain driver calls.
type rig struct {
	*testing.T
	device  *cuda.Device
	module  cu.Module
	stream  cu.Stream
	numbers cuda.Memory
	pinned  cuda.Memory
}

const size = 4 * 256

// newRig leaves its resources to the release of the context. It forgets the test's violations.
func newRig(t *testing.T) *rig {
	gputest.Violations.Set(t, 0)
	r := &rig{T: t}
	var err error
	r.device, err = cuda.Open(0, cuda.Settings{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.device.Close() })
	context, err := cu.Device(0).RetainPrimaryCtx()
	require.NoError(t, err)
	runtime.LockOSThread()
	require.NoError(t, cu.PushCurrentCtx(context))
	t.Cleanup(func() {
		_, err := cu.PopCurrentCtx()
		require.NoError(t, err)
		require.NoError(t, cu.Device(0).ReleasePrimaryCtx())
		runtime.UnlockOSThread()
	})

	r.stream, err = cu.MakeStream(cu.NonBlocking)
	require.NoError(t, err)
	r.numbers, err = r.device.Allocate(size)
	require.NoError(t, err)
	r.pinned, err = r.device.AllocatePinned(size)
	require.NoError(t, err)
	return r
}

var image []byte // of the kernels, compiled once

func (r *rig) launch(name string, threads, shared int) (err error) {
	if image == nil {
		image, _, err = cuda.Compile(kernels, "sm_90")
		require.NoError(r, err)
	}
	r.module, err = cu.LoadData(string(image))
	require.NoError(r, err)
	function, err := r.module.Function(name)
	require.NoError(r, err)
	return function.Launch(2, 1, 1, threads, 1, 1, shared, r.stream, []unsafe.Pointer{unsafe.Pointer(&r.numbers.Address)})
}

func (r *rig) upload(bytes int64) error {
	return cu.MemcpyHtoDAsync(cu.DevicePtr(r.numbers.Address), unsafe.Pointer(&r.pinned.Host[0]), bytes, r.stream)
}

func (r *rig) download(stream cu.Stream) []int32 {
	require.NoError(r, cu.MemcpyDtoHAsync(unsafe.Pointer(&r.pinned.Host[0]), cu.DevicePtr(r.numbers.Address), size, stream))
	return cuda.View[int32](r.pinned.Host)
}

func (r *rig) results(name string) []int32 {
	require.NoError(r, r.launch(name, 64, 0))
	numbers := r.download(r.stream)
	require.NoError(r, r.stream.Synchronize())
	return append([]int32(nil), numbers...)
}

func TestSoundKernelRunsAndMemoryStartsPoisoned(t *testing.T) {
	numbers := newRig(t).results("sound")
	require.Equal(t, []int32{62, 63, 60}, numbers[64:67])
	require.EqualValues(t, -1, numbers[128])
	require.Zero(t, gputest.Violations.Get())
}

func TestMissingBarrierReadsPoison(t *testing.T) {
	require.Contains(t, newRig(t).results("noBarrier")[:128], int32(-1))
}

func TestMissingFenceReadsPoison(t *testing.T) {
	gputest.WeakOrdering.Set(t, 1)
	for name, sum := range map[string]int32{"fenced": 20, "noFence": 9} {
		t.Run(name, func(t *testing.T) { require.Equal(t, []int32{1, 10, 10, sum}, newRig(t).results(name)[:4]) })
	}
}

func TestMachineCodeRunsOnlyOnCardsOfItsKind(t *testing.T) {
	newRig(t)
	gputest.Architecture.Set(t, 89)
	for target, want := range map[string]error{"sm_86": nil, "compute_87": nil, "sm_87": cu.NoBinaryForGpu, "sm_75": cu.NoBinaryForGpu} {
		image, _, err := cuda.Compile("", target)
		require.NoError(t, err)
		_, err = cu.LoadData(string(image))
		require.Equal(t, want, err, target)
	}
}

func TestOrderOfThreadsVaries(t *testing.T) {
	r := newRig(t)
	first := r.results("arrivals")[1:129]
	require.NoError(t, cu.MemsetD8Async(cu.DevicePtr(r.numbers.Address), 0xff, size, r.stream))
	second := r.results("arrivals")[1:129]
	require.ElementsMatch(t, first, second)
	require.NotEqual(t, first, second)
}

func TestFaultsBreakTheContext(t *testing.T) {
	for _, name := range []string{
		"dynamicShared", "pastTheEnd", "misaligned", "pastShared", "overflow", "partBarrier", "twoBarriers", "partShuffle", "outsideMask",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			require.NoError(t, r.launch(name, 64, 128))
			require.ErrorIs(t, r.stream.Synchronize(), cu.IllegalAddress)
			_, err := cu.MemAlloc(1)
			require.ErrorIs(t, err, cu.IllegalAddress)
		})
	}
}

func TestWorkWaitsUntilItIsWaitedFor(t *testing.T) {
	r := newRig(t)
	other, err := cu.MakeStream(cu.NonBlocking)
	require.NoError(t, err)
	require.NoError(t, r.launch("sound", 64, 0))
	numbers := r.download(other)
	require.NoError(t, other.Synchronize())
	require.EqualValues(t, -1, numbers[0], "the other stream did not wait for the kernel")

	event, err := cu.MakeEvent(cu.DefaultEvent)
	require.NoError(t, err)
	require.NoError(t, event.Record(r.stream))
	require.NoError(t, other.Wait(event, 0))
	r.download(other)
	require.EqualValues(t, -1, numbers[0], "the copy has not run")
	require.NoError(t, other.Synchronize())
	require.EqualValues(t, 62, numbers[0])
}

func TestGoCannotReadDeviceMemory(t *testing.T) {
	r := newRig(t)
	r.results("sound")
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	require.Panics(t, func() { t.Log(**(**int32)(unsafe.Pointer(&r.numbers.Address))) })
}

func TestMisuseIsAViolation(t *testing.T) {
	multiply := func(r *rig, p cuda.Product) error {
		s := r.device.Stream()
		p.Left, p.Right = r.numbers.Address, r.numbers.Address
		s.Multiply(p)
		return s.Release()
	}
	for name, misuse := range map[string]func(r *rig) error{
		"more threads than the launch bounds": func(r *rig) error { return r.launch("sound", 128, 0) },
		"too much shared memory":              func(r *rig) error { return r.launch("sound", 64, 49<<10) },
		"a copy past the end":                 func(r *rig) error { return r.upload(size + 1) },
		"a copy from pageable memory": func(r *rig) error {
			r.pinned.Host = make([]byte, size)
			return r.upload(size)
		},
		"a source that changes before its copy": func(r *rig) error {
			require.NoError(r, r.upload(size))
			r.pinned.Host[0]++
			return r.stream.Synchronize()
		},
		"a free before a copy": func(r *rig) error {
			require.NoError(r, r.upload(size))
			return r.device.Free(r.pinned)
		},
		"a free before a kernel": func(r *rig) error {
			require.NoError(r, r.launch("sound", 64, 0))
			require.NoError(r, r.device.Free(r.numbers))
			return r.stream.Synchronize()
		},
		"the default stream": func(*rig) error { return cu.NoStream.Synchronize() },
		"another thread": func(*rig) error {
			result := make(chan error)
			go func() {
				_, err := cu.MemAlloc(1)
				result <- err
			}()
			return <-result
		},
		"another device's memory": func(r *rig) error {
			other, err := cuda.Open(1, cuda.Settings{})
			require.NoError(r, err)
			defer other.Close()
			s := other.Stream()
			s.Clear(cuda.Transfers, r.numbers.Address, size)
			return s.Release()
		},
		"a short leading dimension": func(r *rig) error {
			return multiply(r, cuda.Product{Rows: 2, Columns: 4, Depth: 2, Out: r.numbers.Address + 512, OutStride: 3})
		},
		"a matrix off its alignment": func(r *rig) error {
			return multiply(r, cuda.Product{Rows: 2, Columns: 4, Depth: 2, Out: r.numbers.Address + 528, OutStride: 4})
		},
		"a product over its input": func(r *rig) error {
			return multiply(r, cuda.Product{Rows: 2, Columns: 4, Depth: 2, Out: r.numbers.Address, OutStride: 4})
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.Error(t, misuse(newRig(t)))
			require.Positive(t, gputest.Violations.Get())
		})
	}
}

func TestLeakIsAViolation(t *testing.T) {
	gputest.Violations.Set(t, 0)
	device, err := cuda.Open(0, cuda.Settings{})
	require.NoError(t, err)
	_, err = device.Allocate(1)
	require.NoError(t, err)
	_, err = device.Allocate(int(gputest.Memory.Get()))
	require.True(t, cuda.IsOutOfMemory(err))
	require.NoError(t, device.Close())
	require.EqualValues(t, 1, gputest.Violations.Get())
}
