// Jobs whose values already stand in memory: products from cuBLAS, lines of the cache, or a
// precomputed kernel. A thread takes one target, so a warp reads neighbouring values of a line.

constexpr int Run = 8; // loads that a thread has in flight

extern "C" __global__ void __launch_bounds__(Threads) tableTiles(const Job *__restrict__ jobs) {
  const Job &job = jobs[blockIdx.z];
  const Share share(job, Threads);
  const int target = share.firstTarget + threadIdx.x;
  if (share.empty || target >= job.targets.count) return;

  const Formula formula(job);
  const bool finished = job.finished;
  const int point = pointOf(job.targets, target);
  const Real *column = job.table + point * job.targetStep;
  const Real offset = finished ? Real(0) : __ldg(job.targets.offset + point);
  double sum = 0;
  for (int first = share.firstSource; first < share.endSource; first += Run) {
    int sources[Run];
    Real values[Run];
#pragma unroll
    for (int j = 0; j < Run; j++) sources[j] = pointOf(job.sources, first + j);
#pragma unroll
    for (int j = 0; j < Run; j++) values[j] = __ldg(column + sources[j] * job.sourceStep);
    if (!finished) {
#pragma unroll
      for (int j = 0; j < Run; j++) values[j] = formula(values[j], offset, __ldg(job.sources.offset + sources[j]));
    }

    if (job.weights) {
      Real part = 0;
#pragma unroll
      for (int j = 0; j < Run; j++) part += values[j] * weightOf(job, first + j);
      sum += part;
    } else {
      const int place = placeOf(job.outPlaces, target);
#pragma unroll
      for (int j = 0; j < Run; j++) {
        if (first + j < share.endSource) outLine(job, first + j)[place] = values[j];
      }
    }
  }
  if (job.weights) storePartial(job, target, sum);
}
