// Gradient steps, as backend.Steps defines them. One block takes thousands of small steps in a launch.
// A large step is a launch of many blocks, each with a part of the gradient. The last block to finish
// adds up the parts and moves the weights if they are few; otherwise a second launch does.

constexpr int BlocksAtOnce = Group == 1 ? 2 : 1;

// Returns, in every thread, the sum of term(column) over the penalised columns.
template <class Term> __device__ __forceinline__ float penaltySum(const Descent &d, Term term) {
  __shared__ float warpSums[Threads / 32];
  float sum = 0;
  for (int column = threadIdx.x; column < d.penalised; column += Threads) sum += term(column);
  for (int reach = 16; reach > 0; reach /= 2) sum += __shfl_xor_sync(~0u, sum, reach);
  __syncthreads();
  if (threadIdx.x % 32 == 0) warpSums[threadIdx.x / 32] = sum;
  __syncthreads();
  sum = 0;
  for (int warp = 0; warp < Threads / 32; warp++) sum += warpSums[warp];
  return sum;
}

// Step describes the end of step t, which follows steps whose rates are waiting.
struct Step {
  float factor, elapsed; // on the summed gradient, and on the penalty
  float foreseen;        // the step's rows were scored at weights − foreseen·trend
  int settles, share;

  __device__ __forceinline__ Step(const Descent &d, int t, float waiting) {
    const float i = float(d.done + t + 1);
    const float rate = float(d.rate) / (1 + float(d.rateDecay) * (d.power == 1 ? i : exp(float(d.power) * log(i))));
    const int due = t % int(d.period) + 1;
    factor = -rate / float(d.batch), elapsed = waiting + rate, foreseen = d.anchored && d.trend ? waiting : 0;
    settles = due == d.period || t == d.count - 1 ? due : 0;
    share = t >= d.averageFrom ? settles : 0;
  }
};

// Ends a step on every weight. A penalty that ties the weights together needs them all in one block.
template <int AtOnce> __device__ __forceinline__ void moveWeights(const Descent &d, float *weights, const Step &step, int block, int blocks) {
  const int columns = int(d.columns), outputs = allOutputs(d);
  if constexpr (HasOuter) {
    for (int output = 0; output < outputs; output++) {
      float value, slope;
      const float sum = penaltySum(d, [&](int column) {
        penaltyInner(weights[output * columns + column] * d.units[column], value, slope);
        return value;
      });
      penaltyOuter(sum, value, slope);
      if (threadIdx.x == 0) d.outerSlopes[output] = slope * 0 == 0 ? slope : 0;
    }
    __syncthreads();
  }
  eachSum<AtOnce>(d.gradient, weightCount(d), int(d.parts), d.quantum, block, blocks, [&](int place, double gradient) {
    float w = weights[place];
    if (!step.settles) {
      weights[place] = w + step.factor * float(gradient);
      return;
    }
    const int output = Group == 1 ? 0 : place / columns;
    const float unit = d.units[place - output * columns], strength = d.lambdas[output / modelOutputs(d)] * unit;
    const float seen = step.foreseen != 0 ? w - step.foreseen * d.trend[place] : w;
    float slope = float(d.decay) * unit * seen;
    if constexpr (HasInner) {
      float value;
      penaltyInner(w * unit, value, slope);
      if (HasOuter) slope *= d.outerSlopes[output];
    }
    w += step.factor * float(gradient) - step.elapsed * (d.drift[place] + strength * slope);
    const float reach = step.elapsed * strength * float(d.absolute);
    weights[place] = w -= max(-reach, min(reach, w));
    if (!HasNorm && step.share) d.sum[place] += double(step.share * w);
  });
  if constexpr (HasNorm) {
    __syncthreads();
    for (int output = 0; output < outputs && step.settles; output++) {
      float *own = weights + output * columns;
      const float squares = penaltySum(d, [&](int column) { return own[column] * own[column]; });
      const float reach = step.elapsed * d.lambdas[output / modelOutputs(d)] * float(d.norm) * d.units[0];
      const float factor = squares > 0 ? max(0.f, 1 - reach / sqrt(squares)) : 1;
      for (int column = threadIdx.x; column < columns; column += Threads) {
        if (column < d.penalised) own[column] *= factor;
        d.sum[output * columns + column] += double(step.share * own[column]);
      }
    }
  }
}

// Takes the steps from `from` up to `to`, in one block.
extern "C" __global__ void __launch_bounds__(Threads, 1) smallSteps(const Descent *__restrict__ descent, int from, int to, float waiting) {
  __shared__ __align__(16) float sharedWeights[SmallWeights ? SharedWeights : 4];
  const Descent &d = *descent;
  float *weights = SmallWeights ? sharedWeights : d.weights;
  for (int i = threadIdx.x; SmallWeights && i < strideOf(d) * d.columns; i += Threads) weights[i] = d.weights[i];
  __syncthreads();

  int row = fetchRow(d, from * d.batch);
  for (int t = from; t < to; t++) {
    const long long first = t * d.batch, end = first + d.batch;
    for (long long place = first; place < end; place += TileRows) {
      const int next = fetchRow(d, min(place + TileRows, end));
      sumTile<false>(d, weights, waiting, row, int(end - place));
      row = next;
    }
    if constexpr (Sparse) { // The atomic sums must have arrived.
      __threadfence();
      __syncthreads();
    }
    const Step step(d, t, waiting);
    if (!Sparse || step.settles) {
      moveWeights<1>(d, weights, step, 0, 1);
    } else if constexpr (Sparse) { // Of the rows that share a column, the first to come takes its sum.
      for (long long place = first + threadIdx.x / RowLanes; place < end; place += TileRows) {
        eachEntry(d, rowAt(d, place), [&](int at, int, float) {
          const long long quanta = (long long)atomicExch((unsigned long long *)d.gradient + at, 0ull);
          if (quanta != 0) weights[at] += step.factor * float(double(quanta) * d.quantum);
        });
      }
    }
    waiting = step.settles ? 0 : step.elapsed;
    if (Sparse) __threadfence();
    __syncthreads();
  }
  for (int i = threadIdx.x; SmallWeights && i < strideOf(d) * d.columns; i += Threads) d.weights[i] = weights[i];
}

// Sums the rows at the places from `from` up to `to`, a tile to each block in turn. A block's last
// fetch is for its first tile of the next launch.
template <bool Measuring> __device__ __forceinline__ void sumPlaces(const Descent &d, long long from, long long to, float waiting) {
  const int own = blockIdx.x * TileRows, stride = gridDim.x * TileRows, count = int(to - from);
  int row = rowAt(d, from + own + threadIdx.x / RowLanes);
  for (int done = own; done < count; done += stride) {
    const int next = fetchRow(d, from + (done + stride < count ? done + stride : count + own));
    sumTile<Measuring>(d, d.weights, waiting, row, count - done);
    row = next;
  }
}

// Sums the loss, and maybe the gradient, over rows.
extern "C" __global__ void __launch_bounds__(Threads, BlocksAtOnce) sumRows(const Descent *__restrict__ descent, long long from, long long to) {
  sumPlaces<true>(*descent, from, to, 0);
}

// Sums the gradient over rows of a step.
extern "C" __global__ void __launch_bounds__(Threads, BlocksAtOnce) sumBatch(const Descent *__restrict__ descent, long long from, long long to, float waiting) {
  sumPlaces<false>(*descent, from, to, waiting);
}

// Is sumBatch, after which the last block to arrive ends step t.
extern "C" __global__ void __launch_bounds__(Threads, 1) sumAndMove(const Descent *__restrict__ descent, long long from, long long to, float waiting, int t, unsigned *arrivals) {
  const Descent &d = *descent;
  sumPlaces<false>(d, from, to, waiting);
  __shared__ bool last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) last = atomicAdd(arrivals, 1u) == gridDim.x - 1;
  __syncthreads();
  if (!last) return;
  __threadfence();
  if (threadIdx.x == 0) *arrivals = 0;
  moveWeights<ManyParts>(d, d.weights, Step(d, t, waiting), 0, 1);
}

extern "C" __global__ void __launch_bounds__(Threads, 1) moveAll(const Descent *__restrict__ descent, int t, float waiting) {
  moveWeights<ManyParts>(*descent, descent->weights, Step(*descent, t, waiting), blockIdx.x, gridDim.x);
}
