// CUDA C's built-in names, for g++. It includes no library, as NVRTC offers none.
#include "contract.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// Blocks run one at a time, so a shared variable is a static one. Nothing else is in .bss.
#define __shared__ static
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];
static SimMachine *simMachine __attribute__((section(".data")));

extern "C" void sim_attach(SimMachine *machine, char **sharedFrom, char **sharedTo) {
  simMachine = machine;
  *sharedFrom = __bss_start;
  *sharedTo = _end;
}

#define threadIdx (simMachine->thread)
#define blockIdx (simMachine->block)
#define blockDim (simMachine->blockSize)
#define gridDim (simMachine->gridSize)

struct __align__(8) float2 { float x, y; };
struct __align__(16) float4 { float x, y, z, w; };
struct __align__(16) double2 { double x, y; };
struct __align__(8) int2 { int x, y; };
struct __align__(16) int4 { int x, y, z, w; };

template <class T> __forceinline__ T __ldg(const T *address) {
  if ((unsigned long)address % alignof(T)) simMachine->fault("a misaligned load");
  return *address;
}

#define __ldcg __ldg

template <class To, class From> __forceinline__ To simBits(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
  return to;
}
#define __float_as_uint simBits<unsigned, float>
#define __float_as_int simBits<int, float>
#define __uint_as_float simBits<float, unsigned>
#define __int_as_float simBits<float, int>
#define __longlong_as_double simBits<double, long long>
#define __double_as_longlong simBits<long long, double>
#define __popc __builtin_popcount
#define __ffs __builtin_ffs

#define SIM_FUNCTION(name)                                             \
  __forceinline__ float name(float x) { return __builtin_##name##f(x); } \
  __forceinline__ double name(double x) { return __builtin_##name(x); }
namespace sim_math {
SIM_FUNCTION(fabs) SIM_FUNCTION(sqrt) SIM_FUNCTION(exp) SIM_FUNCTION(log) SIM_FUNCTION(floor)
}
using namespace sim_math;
template <class T> __forceinline__ T min(T a, T b) { return b < a || a != a ? b : a; }
template <class T> __forceinline__ T max(T a, T b) { return b > a || a != a ? b : a; }

// Threads switch only where they wait, so these are atomic as they stand.
template <class T> T atomicExch(T *address, T value) {
  const T former = *address;
  *address = value;
  simMachine->wroteAtomically(address, sizeof value);
  return former;
}
template <class T> T atomicAdd(T *address, T value) { return atomicExch(address, T(*address + value)); }
template <class T> T atomicCAS(T *address, T expected, T value) { return atomicExch(address, *address == expected ? value : *address); }
inline void __threadfence() { simMachine->fence(); }

#define __syncthreads() simMachine->barrier(__LINE__)
inline void __syncwarp(unsigned mask = ~0u) { simMachine->exchange(mask, 0); }

inline unsigned __ballot_sync(unsigned mask, int holds) {
  const unsigned long long *votes = simMachine->exchange(mask, holds != 0);
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; lane++) ballot |= unsigned(votes[lane] & 1) << lane;
  return ballot & mask;
}

// A lane outside the warp gives the caller's own value. One outside the mask is undefined in CUDA.
template <class T> T simShuffle(unsigned mask, T value, int lane) {
  const unsigned long long *values = simMachine->exchange(mask, simBits<unsigned long long>(value));
  if (lane < 0 || lane > 31) return value;
  if (!(mask >> lane & 1)) simMachine->fault("a shuffle from a lane outside its mask");
  return simBits<T>(values[lane]);
}
template <class T> T __shfl_sync(unsigned mask, T value, int lane) { return simShuffle(mask, value, lane & 31); }
template <class T> T __shfl_up_sync(unsigned mask, T value, int by) { return simShuffle(mask, value, simMachine->lane - by); }
template <class T> T __shfl_down_sync(unsigned mask, T value, int by) { return simShuffle(mask, value, simMachine->lane + by); }
template <class T> T __shfl_xor_sync(unsigned mask, T value, int by) { return simShuffle(mask, value, simMachine->lane ^ by); }

// Describes a kernel to the driver.
template <int... places> struct SimPlaces {};
template <class... Parameters, int... places>
void simApply(void (*kernel)(Parameters...), void *const *arguments, SimPlaces<places...>) {
  kernel(*(Parameters *)arguments[places]...);
}
template <auto kernel, class... Parameters>
constexpr SimKernel simDescribe(void (*)(Parameters...), int mostThreads = 1024, int = 0) {
  return {[](void *const *arguments) { simApply(kernel, arguments, SimPlaces<__integer_pack(int(sizeof...(Parameters)))...>()); },
          mostThreads, sizeof...(Parameters), {sizeof(Parameters)...}};
}
