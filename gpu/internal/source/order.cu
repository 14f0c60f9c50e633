// The order of the rows, as backend.Sampler lists it, and the fetching of rows before their turn.

constexpr int RowLanes = Threads / TileRows;

// With one output these are constants, and the loops over them go.
__device__ __forceinline__ int models(const Descent &d) { return Group == 1 ? 1 : int(d.models); }
__device__ __forceinline__ int modelOutputs(const Descent &d) { return Group == 1 ? 1 : int(d.outputs); }
__device__ __forceinline__ int allOutputs(const Descent &d) { return models(d) * modelOutputs(d); }
__device__ __forceinline__ int strideOf(const Descent &d) { return Group == 1 ? 1 : int(d.stride); }

__device__ __forceinline__ unsigned draw(unsigned long long seed, unsigned long long i, unsigned n) {
  unsigned long long x = seed + i * 0x9e3779b97f4a7c15ull;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93ull;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93ull;
  return unsigned((x >> 32) * n >> 32);
}

// Returns where the row at a place of the order is stored. A place is below 2³² less FirstRow.
__device__ __forceinline__ int rowAt(const Descent &d, long long place) {
  const unsigned rows = unsigned(d.examples.rows), side = unsigned(d.side);
  if (d.examples.listed) return int(min(place - d.examples.firstPlace, d.examples.rows - 1));
  if (d.random) return int(draw(d.seed, place, rows));
  unsigned row = (unsigned(place) % rows + unsigned(d.firstRow)) % rows;
  for (bool again = d.shuffled; again; again = row >= rows) {
    unsigned high = row / side, low = row % side;
    high += draw(d.seed, 3 * low, side);
    high = min(high, high - side);
    low += draw(d.seed, 3 * high + 1, side);
    low = min(low, low - side);
    high += draw(d.seed, 3 * low + 2, side);
    row = min(high, high - side) * side + low;
  }
  return int(row);
}

__device__ __forceinline__ void prefetch([[maybe_unused]] const void *address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
#endif
}

// Returns this thread's row of the tile that starts at a place, and starts it on its way to the
// second-level cache. That keeps the memory busy while the present tile is worked on.
__device__ __forceinline__ int fetchRow(const Descent &d, long long place) {
  constexpr int LineBytes = 128, MostBytes = 8192;
  const Examples &e = d.examples;
  const int row = rowAt(d, place + threadIdx.x / RowLanes), lane = threadIdx.x % RowLanes;
  const char *first = Sparse ? (const char *)(e.entries + e.start[row]) : (const char *)(e.values + row * d.columns);
  const int bytes = int(min(Sparse ? 8 * (e.start[row + 1] - e.start[row]) : 4 * e.used, (long long)MostBytes));
  for (int at = lane * LineBytes; at < bytes + LineBytes; at += RowLanes * LineBytes) prefetch(first + min(at, bytes - 1));
  if (lane == RowLanes - 1) prefetch(e.targets + row);
  if (lane == RowLanes - 2 && d.anchored && !e.listed) prefetch(d.anchors + (long long)row * allOutputs(d));
  return row;
}
