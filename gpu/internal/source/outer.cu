// Adds Σᵢ factors[i]·k(xᵢ)k(xᵢ)ᵀ to the upper triangle of a sum, in float64. The features k come from a table with a
// line for each landmark. The last feature, that of the intercept, has no line and is 1.
//
// A block takes one tile of the sum. Its threads form a square, and each keeps a patch of the tile.

constexpr int Side = 16, Patch = OuterTile / Side;
constexpr int Step = 16; // rows that are in shared memory at once
static_assert(Side * Side == Threads && Step == Side, "a thread fetches one row's share of a patch");

extern "C" __global__ void __launch_bounds__(Threads, 2) addOuter(double *sum, int size, const Real *table, long long room, const double *factors, int count) {
  if (blockIdx.x < blockIdx.y) return;
  __shared__ double lefts[Step][OuterTile + 1], rights[Step][OuterTile + 1]; // The spare one spreads the banks.
  const int top = blockIdx.y * OuterTile, left = blockIdx.x * OuterTile, across = threadIdx.x % Side, down = threadIdx.x / Side;
  const auto feature = [&](int landmark, int row) { return landmark < size - 1 ? double(__ldg(table + landmark * room + row)) : 1.0; };

  double patch[Patch][Patch] = {};
  for (int first = 0; first < count; first += Step) {
    const int row = min(first + across, count - 1);
    const double factor = first + across < count ? __ldg(factors + row) : 0.0;
#pragma unroll
    for (int i = 0; i < Patch; i++) {
      lefts[across][i * Side + down] = factor * feature(top + i * Side + down, row);
      rights[across][i * Side + down] = feature(left + i * Side + down, row);
    }
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < Step; k++) {
#pragma unroll
      for (int i = 0; i < Patch; i++) {
#pragma unroll
        for (int j = 0; j < Patch; j++) patch[i][j] += lefts[k][i * Side + down] * rights[k][j * Side + across];
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < Patch; i++) {
#pragma unroll
    for (int j = 0; j < Patch; j++) {
      const int row = top + i * Side + down, column = left + j * Side + across;
      if (row <= column && column < size) sum[(long long)row * size + column] += patch[i][j];
    }
  }
}
