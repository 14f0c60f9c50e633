// What the product kernels share. Their grid has blocks of targets along x, spans of sources along y
// and jobs along z. It fits the largest job, so blocks past the end of a smaller one return at once.
//
// A few neighbouring terms are summed in Real, and those sums in double: that keeps double, which is
// slow on most cards, out of the work for each entry. Every sum has a fixed order.

constexpr int Tile = TileBytes / sizeof(Real);

__device__ __forceinline__ int placeOf(const int *list, int i) { return list ? __ldg(list + i) : i; }

// Returns the i-th point of a list. Past the end it repeats the last, whose results are dropped.
__device__ __forceinline__ int pointOf(const Rows &rows, int i) {
  i = min(i, int(rows.count) - 1);
  return rows.list ? __ldg(rows.list + i) : int(rows.first) + i;
}

__device__ __forceinline__ Real weightOf(const Job &job, int source) {
  return job.weights && source < job.sources.count ? __ldg(job.weights + source) : Real(0);
}

// The part of a job that falls to this block.
struct Share {
  int firstTarget, firstSource, endSource;
  bool empty;

  __device__ __forceinline__ Share(const Job &job, int targetsInBlock) {
    const long long target = (long long)blockIdx.x * targetsInBlock, source = blockIdx.y * job.span;
    empty = target >= job.targets.count || source >= job.sources.count;
    firstTarget = int(target);
    firstSource = int(source);
    endSource = int(min(source + job.span, job.sources.count));
  }
};

// The kernel function, with a job's parameters.
struct Formula {
  Real gamma, coef0;

  __device__ __forceinline__ Formula(const Job &job) : gamma(Real(job.gamma)), coef0(Real(job.coef0)) {}

  // The offsets are added to each other first, so that the value is symmetric.
  __device__ __forceinline__ Real operator()(Real product, Real targetOffset, Real sourceOffset) const {
    Real value;
    if constexpr (UsesNorms) kernelFunction(product, targetOffset, sourceOffset, value);
    else kernelFunction(product + (targetOffset + sourceOffset), gamma, coef0, value);
    return value;
  }
};

__device__ __forceinline__ Real *outLine(const Job &job, int source) {
  return job.out + placeOf(job.outLines, source) * job.outStride;
}

__device__ __forceinline__ void storePartial(const Job &job, int target, double sum) {
  if (target < job.targets.count) job.partial[blockIdx.y * job.targets.count + target] = sum;
}

// Adds up the spans of each target. Its grid is one span high.
extern "C" __global__ void __launch_bounds__(Threads) collectSums(const Job *__restrict__ jobs) {
  const Job &job = jobs[blockIdx.z];
  const long long target = (long long)blockIdx.x * Threads + threadIdx.x;
  if (!job.weights || target >= job.targets.count) return;
  const double *partial = job.partial + target;
  double sum = 0;
  for (long long source = 0; source < job.sources.count; source += job.span, partial += job.targets.count) {
    sum += __ldg(partial);
  }
  job.total[target] = job.scale * sum + (job.accumulate ? job.total[target] : 0.0);
}
