// Finds the rows of highest priority without sorting. A block keeps the keys of one segment in
// registers, finds the key that ranks last among those to keep a byte at a time, and writes out the
// rows above it. A longer list takes more launches, each over the survivors of the one before.
// Ties go to the lower thread, so the result and its order are the same on every run.

constexpr int Held = Segment / SelectThreads; // keys in a thread
constexpr int Digits = 4, Bins = 256, Fan = 16;
static_assert(Fan * Fan == Bins && Segment < 1 << 16, "two counts share a word");

// Returns a number that rises with a row's priority, or 0 for a row that is not in the queue.
__device__ __forceinline__ unsigned keyOf(const Ranking &ranking, double gradient, float shift) {
  const float priority = float(ranking.sign * (gradient - ranking.centre) + shift);
  const unsigned bits = __float_as_uint(priority), minusInfinity = 0xff800000u;
  if (priority != priority || __float_as_uint(shift) == minusInfinity) return 0;
  return bits >> 31 ? ~bits : bits | 0x80000000u;
}

__device__ __forceinline__ int positionOf(const Ranking &ranking, long long item) {
  if (item >= ranking.count) return -1;
  return ranking.positions ? __ldg(ranking.positions + item) : int(item);
}

// Walks Fan counts from the top to the one that holds the wanted-th key, and takes those that it
// passes off wanted. It ends at count 0 if there are fewer keys.
__device__ __forceinline__ int descend(const int *counts, int &wanted) {
  int bin = Fan - 1;
  for (; bin > 0 && counts[bin] < wanted; bin--) wanted -= counts[bin];
  return bin;
}

// Returns the sum of the lower threads' values, and sets total to the sum over the block.
__device__ __forceinline__ unsigned sumBefore(unsigned value, unsigned &total) {
  __shared__ unsigned warpSums[SelectThreads / 32];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  unsigned sum = value;
  for (int reach = 1; reach < 32; reach *= 2) {
    const unsigned lower = __shfl_up_sync(~0u, sum, reach);
    if (lane >= reach) sum += lower;
  }
  if (lane == 31) warpSums[warp] = sum;
  __syncthreads();
  total = 0;
  for (int other = 0; other < SelectThreads / 32; other++) {
    if (other < warp) sum += warpSums[other];
    total += warpSums[other];
  }
  return sum - value;
}

extern "C" __global__ void __launch_bounds__(SelectThreads, 1) selectTop(const Ranking *__restrict__ rankings) {
  const Ranking ranking = rankings[blockIdx.z];
  const long long first = (long long)blockIdx.x * Segment;
  if (first >= ranking.count) return;
  const int thread = threadIdx.x, keep = int(ranking.keep);

  __shared__ int fine[Digits][Bins], coarse[Digits][Fan];
  for (int bin = thread; bin < Digits * Bins; bin += SelectThreads) fine[bin / Bins][bin % Bins] = 0;
  int positions[Held];
  unsigned keys[Held];
#pragma unroll
  for (int i = 0; i < Held; i++) positions[i] = positionOf(ranking, first + i * SelectThreads + thread);
#pragma unroll
  for (int i = 0; i < Held; i++) { // A gap reads row 0, so that no branch stands between the loads.
    const int row = max(positions[i], 0);
    const unsigned key = keyOf(ranking, __ldg(ranking.gradient + row), __ldg(ranking.shifts + row));
    keys[i] = positions[i] < 0 ? 0 : key;
  }
  __syncthreads();

  // Of the keys that start with the known bytes of threshold, the best `ties` are still to be kept.
  // With fewer keys than places, the threshold ends at 0.
  unsigned threshold = 0, known = 0;
  int ties = keep;
  for (int digit = 0; digit < Digits; digit++) {
    const int shift = 24 - 8 * digit;
#pragma unroll
    for (int i = 0; i < Held; i++) {
      if (keys[i] != 0 && (keys[i] & known) == threshold) atomicAdd(&fine[digit][keys[i] >> shift & 255], 1);
    }
    __syncthreads();
    if (thread < Fan) {
      int count = 0;
      for (int bin = 0; bin < Fan; bin++) count += fine[digit][thread * Fan + (bin + thread) % Fan];
      coarse[digit][thread] = count;
    }
    __syncthreads();
    const int group = Fan * descend(coarse[digit], ties);
    threshold |= unsigned(group + descend(fine[digit] + group, ties)) << shift;
    known |= 255u << shift;
  }

  unsigned counts = 0, totals; // keys above the threshold in the high half, keys at it in the low
#pragma unroll
  for (int i = 0; i < Held; i++) counts += keys[i] > threshold ? 1 << 16 : keys[i] == threshold && threshold != 0;
  const unsigned before = sumBefore(counts, totals);
  int above = before >> 16, level = (totals >> 16) + (before & 0xffff);
  int *top = ranking.top + (long long)blockIdx.x * keep;
#pragma unroll
  for (int i = 0; i < Held; i++) {
    if (keys[i] == 0 || keys[i] < threshold) continue;
    const int place = keys[i] > threshold ? above++ : level++;
    if (place >= keep) continue;
    top[place] = positions[i];
    if (ranking.topGradient) ranking.topGradient[place] = __ldg(ranking.gradient + positions[i]);
  }
  for (int place = (totals >> 16) + (totals & 0xffff) + thread; place < keep; place += SelectThreads) top[place] = -1;
}
