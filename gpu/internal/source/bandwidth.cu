// Reads count vectors of zeros. The store, which never happens, keeps the compiler from dropping the loads.
extern "C" __global__ void __launch_bounds__(Threads) readAll(float4 *vectors, long long count) {
  float sum = 0;
#pragma unroll 8
  for (long long i = (long long)blockIdx.x * Threads + threadIdx.x; i < count; i += (long long)gridDim.x * Threads) {
    const float4 v = __ldg(vectors + i);
    sum += v.x + v.y + v.z + v.w;
  }
  if (sum != 0) vectors->x = sum;
}
