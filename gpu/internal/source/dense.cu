// Jobs over dense points: the matrix product, the kernel function and the weighted sum in one pass,
// so that kernel values never leave the registers.
//
// A block holds Tile targets and walks its sources a Tile at a time, Depth columns to a step. Its
// threads form a square of Side by Side, and each keeps a patch of Patch by Patch products: two
// vectors along either side, half a tile apart, which a warp reads from shared memory without
// conflicts. A step's columns are fetched while those of the step before are multiplied.

constexpr int Side = 16, Patch = 2 * Width;
constexpr int Fetchers = Depth / Width; // threads that fetch one step of one point
static_assert(Side * Side == Threads && Side * Patch == Tile && Fetchers * Tile == Threads, "a tile fits a block");

// One step of a tile, transposed. The spare vector spreads a point's columns over the banks.
typedef Vector Slab[Depth][2 * Side + 1];

// Returns the place in a tile of the i-th point of a patch.
__device__ __forceinline__ int inTile(int group, int i) { return (i / Width * Side + group) * Width + i % Width; }

__device__ __forceinline__ void stash(Slab &slab, unsigned part, unsigned place, const Vector &columns) {
#pragma unroll
  for (int k = 0; k < Width; k++) slab[part * Width + k][place / Width].at[place % Width] = columns.at[k];
}

__device__ __forceinline__ void multiply(Real (&patch)[Patch][Patch], const Slab &targets, int targetGroup,
                                         const Slab &sources, int sourceGroup) {
#pragma unroll
  for (int k = 0; k < Depth; k++) {
    const Vector x[2] = {targets[k][targetGroup], targets[k][Side + targetGroup]};
    const Vector z[2] = {sources[k][sourceGroup], sources[k][Side + sourceGroup]};
#pragma unroll
    for (int j = 0; j < Patch; j++) {
#pragma unroll
      for (int i = 0; i < Patch; i++) {
        const Real a = x[i / Width].at[i % Width], b = z[j / Width].at[j % Width];
        patch[j][i] += Manhattan ? fabs(a - b) : Differences ? (a - b) * (a - b) : a * b;
      }
    }
  }
}

// What the end of a tile needs of each source: its offset, and its weight or else its line of the output.
union Term {
  Real real;
  int line;
};

template <bool Summed> __device__ __forceinline__ Term fetchTerm(const Job &job, int part, int source, int point) {
  Term term = {};
  if (part == 0) term.real = __ldg(job.sources.offset + point);
  else if (Summed) term.real = weightOf(job, source);
  else term.line = source < job.sources.count ? placeOf(job.outLines, source) : -1;
  return term;
}

// Returns the thread's number, in a way that keeps the compiler from holding on to what is derived from it.
__device__ __forceinline__ unsigned threadAfresh() {
  unsigned thread = threadIdx.x;
  asm volatile("" : "+r"(thread));
  return thread;
}

// The patch takes half of the registers, and its operands a quarter. All else that outlives a tile,
// the job included, waits in shared memory.
template <bool Summed> __device__ __forceinline__ void walkTiles(const Job *jobs) {
  const Share share(jobs[blockIdx.z], Tile);
  if (share.empty) return;

  __shared__ Job job;
  // These have two buffers: one is read while the other is written, and a barrier swaps them.
  __shared__ Slab targetSlabs[2], sourceSlabs[2];
  __shared__ __align__(16) Term terms[2][2][Tile];
  __shared__ __align__(16) Real targetOffsets[Tile];
  // These have a place for each thread.
  __shared__ int nextPoints[Threads];
  __shared__ double sums[Patch][Threads];

  const unsigned thread = threadIdx.x, place = thread / Fetchers, part = thread % Fetchers;
  static_assert(sizeof(Job) <= 8 * Threads, "a thread copies one word");
  if (thread < sizeof(Job) / 8) ((long long *)&job)[thread] = ((const long long *)&jobs[blockIdx.z])[thread];
  __syncthreads();

  const int stride = int(job.stride);
  const int target = pointOf(job.targets, share.firstTarget + place), source = pointOf(job.sources, share.firstSource + place);
  const Real *targetRow = job.targets.values + target * job.stride + part * Width;
  const Real *sourceRow = job.sources.values + source * job.stride + part * Width;
  stash(targetSlabs[0], part, place, readVector(targetRow));
  stash(sourceSlabs[0], part, place, readVector(sourceRow));
  if (part == 0) targetOffsets[place] = __ldg(job.targets.offset + target);
  if (part < 2) terms[share.firstSource / Tile & 1][part][place] = fetchTerm<Summed>(job, part, share.firstSource + place, source);
  nextPoints[thread] = pointOf(job.sources, share.firstSource + Tile + place);
#pragma unroll
  for (int i = 0; Summed && i < Patch; i++) sums[i][thread] = 0;
  __syncthreads();

  int buffer = 0;
  for (int first = share.firstSource; first < share.endSource; first += Tile) {
    Real patch[Patch][Patch] = {};
#pragma unroll 1
    for (int next = Depth; next <= stride; next += Depth) {
      if (next == stride) sourceRow = job.sources.values + nextPoints[thread] * job.stride + part * Width;
      const int column = next == stride ? 0 : next;
      const Vector x = readVector(targetRow + column), z = readVector(sourceRow + column);
      multiply(patch, targetSlabs[buffer], thread % Side, sourceSlabs[buffer], thread / Side);
      buffer ^= 1;
      stash(targetSlabs[buffer], part, place, x);
      stash(sourceSlabs[buffer], part, place, z);
      __syncthreads();
    }

    const unsigned self = threadAfresh(), turn = first / Tile & 1;
    const int nextSource = first + Tile + self / Fetchers;
    const Term nextTerm = fetchTerm<Summed>(job, self % Fetchers, nextSource, nextPoints[self]);
    const int pointAfter = pointOf(job.sources, nextSource + Tile);
    const Formula formula(job);
#pragma unroll
    for (int i = 0; i < Patch; i++) {
      const int t = inTile(self % Side, i);
      if (!Summed && share.firstTarget + t >= job.targets.count) break;
      Real sum = 0, *out = Summed ? nullptr : job.out + placeOf(job.outPlaces, share.firstTarget + t);
#pragma unroll
      for (int j = 0; j < Patch; j++) {
        const int s = inTile(self / Side, j);
        const Real product = Differences ? patch[j][i] * Real(-0.5) : patch[j][i];
        const Real value = formula(product, targetOffsets[t], terms[turn][0][s].real);
        if (Summed) sum += value * terms[turn][1][s].real;
        else if (terms[turn][1][s].line >= 0) out[terms[turn][1][s].line * job.outStride] = value;
      }
      if (Summed) sums[i][self] += sum;
    }
    if (self % Fetchers < 2) terms[turn ^ 1][self % Fetchers][self / Fetchers] = nextTerm;
    nextPoints[self] = pointAfter;
  }

  if (!Summed) return;
  __syncthreads();
  if (const unsigned self = threadAfresh(); self < Tile) {
    double sum = 0;
    for (int group = 0; group < Side; group++) sum += sums[self / Side][group * Side + self % Side];
    storePartial(job, share.firstTarget + inTile(self % Side, self / Side), sum);
  }
}

// Differences take more registers than products. In float32, storing them leaves no room for a second block.
constexpr int StoringBlocks = Differences && sizeof(Real) == 4 ? 1 : 2;

// Two kernels need fewer registers than one with both ends.
extern "C" __global__ void __launch_bounds__(Threads, 2) denseSums(const Job *__restrict__ jobs) { walkTiles<true>(jobs); }
extern "C" __global__ void __launch_bounds__(Threads, StoringBlocks) denseValues(const Job *__restrict__ jobs) { walkTiles<false>(jobs); }

// Copies points to consecutive rows. That is the form that cuBLAS takes, and the way in for points
// that live on the host. A warp copies a row.
extern "C" __global__ void __launch_bounds__(Threads) gatherRows(const Gather *__restrict__ gathers) {
  const Gather gather = gathers[blockIdx.z];
  const long long row = (long long)blockIdx.x * Warps + threadIdx.x / 32;
  if (row >= gather.from.count) return;
  const int lane = threadIdx.x % 32, point = pointOf(gather.from, int(row)), vectors = int(gather.stride / Width);
  const Real *from = gather.from.values + point * gather.stride;
  Vector *to = (Vector *)(gather.values + row * gather.stride);
#pragma unroll 4
  for (int k = lane; k < vectors; k += 32) to[k] = readVector(from + k * Width);
  if (lane == 0) gather.offset[row] = __ldg(gather.from.offset + point);
}
