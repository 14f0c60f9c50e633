// Jobs over sparse points. Each tile of sources is spread into a dense panel, with a line for each
// column. A warp then takes one target, and for each of its non-zeros adds a multiple of a line: one
// coalesced read of 512 bytes. The cost is the targets' non-zeros, however many columns there are.

static_assert(Tile == 32 * Width, "a warp reads a line at once");

__device__ __forceinline__ unsigned firstProbe(const Panel &panel, int column) {
  return unsigned(column) * 2654435761u >> (32 - panel.tableBits);
}

__device__ __forceinline__ unsigned nextProbe(const Panel &panel, unsigned probe) {
  return (probe + 1) & ((1u << panel.tableBits) - 1);
}

// Returns a column's line. The first thread to ask for a column gives it the line that it offers.
// Which thread that is moves the line, and changes no result. A table is never more than half full.
__device__ __forceinline__ int claimLine(const Panel &panel, int column, long long offer) {
  if (!panel.table) return column;
  const unsigned long long key = column + 1ull;
  for (unsigned probe = firstProbe(panel, column);; probe = nextProbe(panel, probe)) {
    const unsigned long long entry = atomicCAS(panel.table + probe, 0ull, key << 32 | unsigned(offer));
    if (entry == 0) return int(offer);
    if (entry >> 32 == key) return int(unsigned(entry));
  }
}

// Returns a column's line, or -1 if no source of the panel uses the column.
__device__ __forceinline__ int findLine(const Panel &panel, int column) {
  if (!panel.table) return column;
  for (unsigned probe = firstProbe(panel, column);; probe = nextProbe(panel, probe)) {
    const unsigned long long entry = __ldg(panel.table + probe);
    if (entry == 0) return -1;
    if (entry >> 32 == column + 1ull) return int(unsigned(entry));
  }
}

// Spreads the sources into zeroed panels. A warp takes one source.
extern "C" __global__ void __launch_bounds__(Threads) fillPanels(const Job *__restrict__ jobs) {
  const Job &job = jobs[blockIdx.z];
  const long long source = (long long)blockIdx.x * Warps + threadIdx.x / 32;
  if (source >= job.sources.count) return;
  const Panel panel = job.panels[source / Tile];
  const int point = pointOf(job.sources, int(source)), firstLine = job.firstLines[source];
  const long long start = job.sources.start[point], end = job.sources.start[point + 1];
  for (long long entry = start + threadIdx.x % 32; entry < end; entry += 32) {
    const long long line = claimLine(panel, job.sources.columns[entry], firstLine + (entry - start));
    panel.lines[line * Tile + source % Tile] = job.sources.values[entry];
  }
}

struct __align__(8) Hit {
  Real value;
  int line;
};

// Returns one column's term of a similarity. It is 0 if either value is. The Manhattan one is the length that
// the intervals from 0 to x and from 0 to z share.
__device__ __forceinline__ Real term(Real x, Real z) {
  if (!Manhattan) return x * z;
  return fabs(min(max(z, min(x, Real(0))), max(x, Real(0))));
}

// Returns the Euclidean similarity of a target and a source from their differences. Their columns rise.
[[maybe_unused]] __device__ __forceinline__ Real nearSimilarity(const Rows &targets, int target, const Rows &sources, int source) {
  constexpr int NoColumn = 0x7fffffff;
  long long a = targets.start[target], b = sources.start[source];
  const long long aEnd = targets.start[target + 1], bEnd = sources.start[source + 1];
  Real squares = 0;
  while (a < aEnd || b < bEnd) {
    const int aColumn = a < aEnd ? targets.columns[a] : NoColumn, bColumn = b < bEnd ? sources.columns[b] : NoColumn;
    Real difference = 0;
    if (aColumn <= bColumn) difference = targets.values[a++];
    if (bColumn <= aColumn) difference -= sources.values[b++];
    squares += difference * difference;
  }
  return (targets.outside ? targets.outside[target] : Real(0)) - squares / 2;
}

// Returns the products of a point with this lane's sources of a panel. The whole warp calls it. Its
// lanes look up 32 non-zeros at once, and list those that the panel has, in their order, in hits.
__device__ __forceinline__ Vector multiply(const Rows &rows, int point, const Panel &panel, Hit (&hits)[32]) {
  const int lane = threadIdx.x % 32;
  const long long end = __ldg(rows.start + point + 1);
  Vector products = {};
  for (long long first = __ldg(rows.start + point); first < end; first += 32) {
    const long long entry = first + lane;
    const int line = entry < end ? findLine(panel, __ldg(rows.columns + entry)) : -1;
    const unsigned found = __ballot_sync(~0u, line >= 0);
    if (line >= 0) hits[__popc(found & ((1u << lane) - 1))] = {__ldg(rows.values + entry), line};
    __syncwarp();
    const int count = __popc(found);
#pragma unroll 4
    for (int h = 0; h < count; h++) {
      const Hit hit = hits[h];
      const Vector z = readVector(panel.lines + (long long)hit.line * Tile + lane * Width);
#pragma unroll
      for (int j = 0; j < Width; j++) products.at[j] += term(hit.value, z.at[j]);
    }
    __syncwarp();
  }
  return products;
}

// The kernel waits on memory, so a multiprocessor should hold as many blocks as fit without spills.
constexpr int SparseBlocks = sizeof(Real) == 4 && !Refines ? 3 : 2;

// The block's targets all pass over one panel before the next, so that its lines stay in the L1 cache.
extern "C" __global__ void __launch_bounds__(Threads, SparseBlocks) sparseTiles(const Job *__restrict__ jobs) {
  const Job &job = jobs[blockIdx.z];
  const Share share(job, SparseTargets);
  if (share.empty) return;

  __shared__ Hit hits[Warps][32];
  __shared__ double sums[SparseTargets][32 + 1]; // by target and lane; the spare one spreads the banks
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int targets = int(min((long long)SparseTargets, job.targets.count - share.firstTarget));
  const Formula formula(job);
  const Rows rows = job.targets;
  for (int t = warp; t < targets; t += Warps) sums[t][lane] = 0;

  for (int first = share.firstSource; first < share.endSource; first += Tile) {
    const Panel panel = job.panels[first / Tile];
    const int source = first + lane * Width;
    Vector offsets, weights;
#pragma unroll
    for (int j = 0; j < Width; j++) {
      offsets.at[j] = __ldg(job.sources.offset + pointOf(job.sources, source + j));
      weights.at[j] = weightOf(job, source + j);
    }
    for (int t = warp; t < targets; t += Warps) {
      const int target = share.firstTarget + t, point = pointOf(rows, target);
      const Real offset = __ldg(rows.offset + point);
      const Vector products = multiply(rows, point, panel, hits[warp]);
      Real sum = 0;
#pragma unroll
      for (int j = 0; j < Width; j++) {
        if (source + j >= share.endSource) continue;
        Real product = products.at[j], bothOffsets = offset + offsets.at[j];
        if (Refines && product + bothOffsets > NearShare * offset) {
          product = nearSimilarity(job.targets, point, job.sources, pointOf(job.sources, source + j));
          bothOffsets = 0;
        }
        const Real value = Refines ? formula(product, bothOffsets, 0) : formula(product, offset, offsets.at[j]);
        if (!job.weights) outLine(job, source + j)[placeOf(job.outPlaces, target)] = value;
        sum += value * weights.at[j];
      }
      sums[t][lane] += sum;
    }
  }

  if (!job.weights) return;
  __syncthreads();
  if (threadIdx.x < targets) {
    double sum = 0;
    for (int other = 0; other < 32; other++) sum += sums[threadIdx.x][other];
    storePartial(job, share.firstTarget + threadIdx.x, sum);
  }
}
