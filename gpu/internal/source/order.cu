// The order of the rows, as backend.Sampler lists it.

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
