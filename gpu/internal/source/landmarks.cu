// Takes a piece of a batch through the loss of a landmark model: the list of its rows, their scores, the
// derivatives of their losses, and the gradient. The kernel values come from the product kernels.

constexpr int BlockWarps = Threads / 32;

__device__ __forceinline__ double warpSum(double value) {
  for (int reach = 16; reach > 0; reach /= 2) value += __shfl_xor_sync(~0u, value, reach);
  return value;
}

// Lists the rows at so many places of the order.
extern "C" __global__ void __launch_bounds__(Threads) listRows(const LandmarkDescent *__restrict__ descent, long long from, int count) {
  const int i = blockIdx.x * Threads + threadIdx.x;
  if (i < count) descent->piece.list[i] = rowAt(descent->descent, from + i);
}

// Multiplies the table with the weights. A thread takes a vector of rows. The grid has groups of outputs along
// x, so that they share their reads of the table, blocks of rows along y, and spans of landmarks along z.
extern "C" __global__ void __launch_bounds__(Threads, 1) scoreTable(const LandmarkDescent *__restrict__ descent, int count) {
  const Descent &d = descent->descent;
  const Piece &piece = descent->piece;
  const int row = (blockIdx.y * Threads + threadIdx.x) * Width, firstOutput = blockIdx.x * Group;
  if (row >= count) return;
  const int columns = int(d.columns), first = blockIdx.z * ScoreSpan, end = min(first + ScoreSpan, columns - 1);
  const Real *values = piece.table + first * piece.room + row, *weights = descent->model.narrowed + firstOutput * columns;
  Vector sums[Group] = {};
#pragma unroll Group == 1 ? 8 : 2
  for (int j = first; j < end; j++, values += piece.room) {
    const Vector features = readVector(values);
#pragma unroll
    for (int k = 0; k < Group; k++) {
      const Real weight = __ldg(weights + k * columns + j);
#pragma unroll
      for (int i = 0; i < Width; i++) sums[k].at[i] += weight * features.at[i];
    }
  }
  double *scores = piece.scores + ((long long)blockIdx.z * allOutputs(d) + firstOutput) * piece.room + row;
#pragma unroll
  for (int k = 0; k < Group; k++) {
#pragma unroll
    for (int i = 0; i < Width && firstOutput + k < allOutputs(d); i++) scores[k * piece.room + i] = sums[k].at[i];
  }
}

// Turns scores into slopes, a tile of rows to each block in turn. Rows past the end of the last tile get the
// slope 0. The sums of the slopes are the intercepts' gradient.
extern "C" __global__ void __launch_bounds__(Threads, 1) differentiateScores(const LandmarkDescent *__restrict__ descent, int count) {
  const Descent &d = descent->descent;
  const Piece &piece = descent->piece;
  const int lane = threadIdx.x % RowLanes, slot = threadIdx.x / RowLanes, outputs = allOutputs(d);
  float *tile = d.tiles + (long long)blockIdx.x * TileRows * outputs, *own = tile + slot * outputs;
  for (int first = blockIdx.x * TileRows; first < count; first += gridDim.x * TileRows) {
    const bool live = first + slot < count;
    const int place = min(first + slot, count - 1);
    for (int k = lane; k < outputs; k += RowLanes) {
      double score = descent->model.weights[(k + 1) * d.columns - 1];
      for (int span = 0; span < piece.spans; span++) score += __ldg(piece.scores + ((long long)span * outputs + k) * piece.room + place);
      own[k] = float(score);
    }
    __syncwarp();
    if (d.losses) differentiateRow<true>(d, piece.list[place], live, own);
    else differentiateRow<false>(d, piece.list[place], live, own);
    __syncthreads();

    static_assert(TileRows == 32, "a warp takes one output of a tile");
    for (int k = threadIdx.x / 32; k < outputs; k += BlockWarps) {
      const float slope = tile[threadIdx.x % 32 * outputs + k];
      piece.slopes[k * piece.room + first + threadIdx.x % 32] = slope;
      const double sum = warpSum(slope);
      if (threadIdx.x % 32 == 0) descent->intercepts[blockIdx.x * outputs + k] += sum;
    }
    __syncthreads();
  }
}

// Adds the product of the table and the slopes to the gradient. A warp takes a landmark, and the grid has groups
// of outputs along x. The table's values past the last row are those of an earlier piece, or 0.
extern "C" __global__ void __launch_bounds__(Threads, 1) addTableGradient(const LandmarkDescent *__restrict__ descent, int count) {
  constexpr int Loads = 4; // that are under way at once, and whose terms are summed in Real
  const Descent &d = descent->descent;
  const Piece &piece = descent->piece;
  const int landmark = blockIdx.y * BlockWarps + threadIdx.x / 32, lane = threadIdx.x % 32, firstOutput = blockIdx.x * Group;
  if (landmark >= d.columns - 1) return;
  const Real *values = piece.table + landmark * piece.room, *slopes = piece.slopes + firstOutput * piece.room;
  const int room = int(piece.room);
  double totals[Group] = {};
  for (int first = lane * Width; first < count; first += Loads * 32 * Width) {
    Vector features[Loads] = {};
#pragma unroll
    for (int load = 0; load < Loads; load++) {
      if (first + load * 32 * Width < count) features[load] = readVector(values + first + load * 32 * Width);
    }
#pragma unroll
    for (int k = 0; k < Group; k++) {
      Real sum = 0;
#pragma unroll
      for (int load = 0; load < Loads && first + load * 32 * Width < count; load++) {
        const Vector factors = readVector(slopes + k * room + first + load * 32 * Width);
#pragma unroll
        for (int i = 0; i < Width; i++) sum += factors.at[i] * features[load].at[i];
      }
      totals[k] += sum;
    }
  }
#pragma unroll
  for (int k = 0; k < Group; k++) {
    if (firstOutput + k >= allOutputs(d)) break;
    const double total = warpSum(totals[k]);
    if (lane == 0) descent->gradient[(firstOutput + k) * d.columns + landmark] += total;
  }
}
