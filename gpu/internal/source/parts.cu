// Sums that blocks leave in parts, and that are added up in a fixed order.

constexpr int ManyParts = 16; // that a thread loads at once, where a gradient has several

// Returns a sum of parts, and clears them. With `slices` threads to a sum, each is given the same index
// and its own slice, and they sit 32 / Slices lanes apart. AtOnce parts are loaded before the first
// store, so that they travel together: each trip to the second-level cache adds to a step's time.
template <int AtOnce> __device__ __forceinline__ double takeSum(double *parts, long long count, int partCount, double quantum, int slice, int slices) {
  double sum = 0;
  for (int first = slice; first < partCount; first += AtOnce * slices) {
    long long bits[AtOnce];
#pragma unroll
    for (int k = 0; k < AtOnce; k++) bits[k] = first + k * slices < partCount ? __ldcg((const long long *)parts + (first + k * slices) * count) : 0;
#pragma unroll
    for (int k = 0; k < AtOnce; k++) {
      sum += quantum != 0 ? double(bits[k]) * quantum : __longlong_as_double(bits[k]);
      if (bits[k] != 0) parts[(first + k * slices) * count] = 0;
    }
  }
  for (int reach = 32 / Slices; slices > 1 && reach < 32; reach *= 2) sum += __shfl_xor_sync(~0u, sum, reach);
  return sum;
}

// Calls use(index, sum) for each of count sums, shared among so many blocks.
template <int AtOnce, class Use> __device__ __forceinline__ void eachSum(double *parts, long long count, int partCount, double quantum, int block, int blocks, Use use) {
  constexpr int Side = 32 / Slices;
  const int slices = partCount > Slices && count * Slices <= 4ll * blocks * Threads ? Slices : 1;
  for (long long item = block * Threads + threadIdx.x; item < (count + Side - 1) / Side * Side * slices; item += blocks * Threads) {
    const long long index = slices > 1 ? item / 32 * Side + item % Side : item;
    const int slice = slices > 1 ? int(item % 32 / Side) : 0;
    const double sum = takeSum<AtOnce>(parts + index, count, index < count ? partCount : 0, quantum, slice, slices);
    if (slice == 0 && index < count) use(int(index), sum);
  }
}

// Moves count sums of parts to out.
extern "C" __global__ void __launch_bounds__(Threads, 1) takeParts(double *out, double *parts, long long count, int partCount, double quantum) {
  eachSum<ManyParts>(parts, count, partCount, quantum, blockIdx.x, gridDim.x, [&](int index, double sum) { out[index] = sum; });
}
