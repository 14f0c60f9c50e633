// Takes a tile of rows through the loss. RowLanes threads score a row and differentiate its loss. Then
// the block adds the tile to the gradient, while the rows are still in the first-level cache.
//
// Every thread of the block calls these functions. A row past the end is scored like any other, so
// that whole warps stay together, and counts for nothing.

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

// Sets scores to the row times weights − waiting·trend.
__device__ __forceinline__ void scoreRow(const Descent &d, const float *weights, float waiting, int row, float *scores) {
  const Examples &e = d.examples;
  const int lane = threadIdx.x % RowLanes, columns = int(d.columns), used = int(e.used);
  const float *trend = waiting != 0 && d.anchored ? d.trend : nullptr;
  for (int first = 0; first < strideOf(d); first += Group) {
    float sums[Group] = {};
    if constexpr (Sparse) {
      for (long long at = e.start[row] + lane, end = e.start[row + 1]; at < end; at += RowLanes) {
        const int2 entry = __ldg(e.entries + at);
#pragma unroll
        for (int k = 0; k < Group; k++) {
          const int place = (first + k) * columns + entry.x;
          sums[k] += __int_as_float(entry.y) * (trend ? weights[place] - waiting * trend[place] : weights[place]);
        }
      }
    } else {
      const float *values = e.values + row * d.columns;
#pragma unroll Group == 1 ? 4 : 1
      for (int j = 4 * lane; j < used; j += 4 * RowLanes) {
        const float4 x = __ldg((const float4 *)(values + j));
#pragma unroll
        for (int k = 0; k < Group; k++) {
          const float4 w = *(const float4 *)(weights + (first + k) * columns + j);
          sums[k] += x.x * w.x + x.y * w.y + x.z * w.z + x.w * w.w;
        }
      }
    }
#pragma unroll
    for (int k = 0; k < Group; k++) {
      const float score = rowSum(sums[k]);
      if (lane == k) scores[first + k] = score;
    }
  }
  __syncwarp();
}

__device__ __forceinline__ long long weightCount(const Descent &d) { return allOutputs(d) * d.columns; }

// Calls use(weight's place, output, value) for each of this thread's entries of a sparse row.
template <class Use> __device__ __forceinline__ void eachEntry(const Descent &d, int row, Use use) {
  const Examples &e = d.examples;
  const int outputs = allOutputs(d), columns = int(d.columns);
  for (long long at = e.start[row] + threadIdx.x % RowLanes, end = e.start[row + 1]; at < end; at += RowLanes) {
    const int2 entry = __ldg(e.entries + at);
    if (entry.y == 0) continue;
    for (int output = 0; output < outputs; output++) use(output * columns + entry.x, output, __int_as_float(entry.y));
  }
}

__device__ __forceinline__ void addSparseRow(const Descent &d, int row, const float *slopes, double *part) {
  const float perQuantum = float(1 / d.quantum), most = float(d.mostQuanta);
  eachEntry(d, row, [&](int place, int output, float value) {
    const float quanta = slopes[output] * perQuantum * value;
    if (!(fabs(quanta) <= most)) {
      atomicAdd(d.overflow, 1);
    } else if (quanta != 0) {
      atomicAdd((unsigned long long *)part + place, (unsigned long long)(long long)floor(quanta + 0.5f));
    }
  });
}

// Each thread takes a column and a group of outputs down the tile.
__device__ __forceinline__ void addDenseTile(const Descent &d, const int *rows, const float *tile, double *part) {
  const int used = int(d.examples.used), stride = strideOf(d), outputs = allOutputs(d);
  for (int item = threadIdx.x; item < stride / Group * used; item += Threads) {
    const int first = Group == 1 ? 0 : item / used * Group, column = Group == 1 ? item : item % used;
    float sums[Group] = {};
#pragma unroll Group == 1 ? 16 : 4
    for (int i = 0; i < TileRows; i++) {
      const float x = __ldg(d.examples.values + rows[i] * d.columns + column);
      if constexpr (Group == 1) sums[0] += x * tile[i];
#pragma unroll
      for (int k = 0; k + 3 < Group; k += 4) {
        const float4 slopes = *(const float4 *)(tile + i * stride + first + k);
        sums[k] += x * slopes.x, sums[k + 1] += x * slopes.y, sums[k + 2] += x * slopes.z, sums[k + 3] += x * slopes.w;
      }
    }
#pragma unroll
    for (int k = 0; k < Group; k++) {
      if (first + k < outputs) part[(first + k) * d.columns + column] += sums[k];
    }
  }
}

// Adds so many rows of a tile, of which this thread's is given, to the block's part of the gradient.
template <bool Measuring> __device__ __forceinline__ void sumTile(const Descent &d, const float *weights, float waiting, int row, int count) {
  __shared__ __align__(16) float sharedTile[SmallTile ? TileRows * SharedOutputs : 4];
  float *tile = SmallTile ? sharedTile : d.tiles + blockIdx.x * TileRows * strideOf(d);
  const int slot = threadIdx.x / RowLanes;
  float *scores = tile + slot * strideOf(d);
  double *part = d.gradient + (Sparse ? blockIdx.x % unsigned(d.parts) : blockIdx.x) * weightCount(d);

  scoreRow(d, weights, waiting, row, scores);
  differentiateRow<Measuring>(d, row, slot < count, scores);
  if (Measuring && !d.wantGradient) return;
  if constexpr (Sparse) {
    addSparseRow(d, row, scores, part);
    __syncwarp();
  } else {
    __shared__ int rows[TileRows];
    if (threadIdx.x % RowLanes == 0) rows[slot] = row;
    __syncthreads();
    addDenseTile(d, rows, tile, part);
    __syncthreads();
  }
}
