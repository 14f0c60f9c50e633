// The end of a preconditioned step, in float64. A triangular solve takes its rows one after another, so each
// factor is inverted once, and a step is three products of a matrix and a vector.
//
// A warp takes one row of a matrix. The grid has outputs or matrices along x, and blocks of rows along y.

__device__ __forceinline__ int matrixRow() { return blockIdx.y * BlockWarps + threadIdx.x / 32; }

// Writes column j of U⁻¹ to row j of the matrix, left of the diagonal, by back substitution. Each lane reads only
// the elements that it wrote.
extern "C" __global__ void __launch_bounds__(Threads) invertFactors(double *factors, int size) {
  const int j = size - 1 - matrixRow(), lane = threadIdx.x % 32; // The longest go first.
  if (j < 0) return;
  double *factor = factors + (long long)blockIdx.x * size * size, *column = factor + (long long)j * size;
  const double last = 1 / column[j];
  for (int i = j - 1; i >= 0; i--) {
    const double *row = factor + (long long)i * size;
    double sum = 0;
#pragma unroll 8
    for (int k = i + 1 + ((lane - i - 1) & 31); k < j; k += 32) sum += row[k] * column[k];
    sum = warpSum(sum);
    if (lane == i % 32) column[i] = -(sum + row[j] * last) / row[i];
  }
}

// Makes matrices symmetric: from the upper triangle, or to finish invertFactors, from the lower one.
extern "C" __global__ void __launch_bounds__(Threads) mirrorTriangles(double *matrices, int size, int inverted) {
  const int i = matrixRow(), lane = threadIdx.x % 32;
  if (i >= size) return;
  double *matrix = matrices + (long long)blockIdx.x * size * size;
  for (int j = lane; j < i; j += 32) {
    double &lower = matrix[(long long)i * size + j], &upper = matrix[(long long)j * size + i];
    if (inverted) upper = lower;
    else lower = upper;
  }
  if (inverted && lane == 0) matrix[(long long)i * size + i] = 1 / matrix[(long long)i * size + i];
}

// Returns this lane's part of the product of a row and a vector, over the columns from first to end.
__device__ __forceinline__ double lanePart(const double *row, const double *vector, int first, int end) {
  double sum = 0;
#pragma unroll 8
  for (int k = first + threadIdx.x % 32; k < end; k += 32) sum += __ldg(row + k) * __ldg(vector + k);
  return sum;
}

// Sets direction = the batch's mean gradient + drift + 2λ·Penalty·weights, and clears the gradient.
extern "C" __global__ void __launch_bounds__(Threads) findDirection(const LandmarkDescent *__restrict__ descent) {
  const Descent &d = descent->descent;
  const int size = int(d.columns), i = matrixRow(), output = blockIdx.x, lane = threadIdx.x % 32;
  if (i >= size) return;
  const int place = output * size + i;
  double sum = lanePart(descent->penalty + (long long)i * size, descent->model.weights + output * size, 0, size);
  sum *= 2 * descent->lambdas[output / modelOutputs(d)];
  const double share = 1 / double(d.batch);
  for (int block = lane; i == size - 1 && block < descent->blocks; block += 32) {
    double &part = descent->intercepts[block * allOutputs(d) + output];
    sum += share * part;
    part = 0;
  }
  sum = warpSum(sum);
  if (lane != 0) return;
  descent->direction[place] = sum + share * descent->gradient[place] + descent->drift[place];
  descent->gradient[place] = 0;
}

// Returns row i of the inverses that serve this block's output.
__device__ __forceinline__ const double *inverseRow(const LandmarkDescent &descent, int i) {
  const Descent &d = descent.descent;
  const int factor = blockIdx.x / (allOutputs(d) / int(descent.factors));
  return descent.inverses + (factor * d.columns + i) * d.columns;
}

// Sets halfway = U⁻ᵀ·direction.
extern "C" __global__ void __launch_bounds__(Threads) solveHalfway(const LandmarkDescent *__restrict__ descent) {
  const int size = int(descent->descent.columns), i = size - 1 - matrixRow(), first = blockIdx.x * size;
  if (i < 0) return;
  const double sum = warpSum(lanePart(inverseRow(*descent, i), descent->direction + first, 0, i + 1));
  if (threadIdx.x % 32 == 0) descent->halfway[first + i] = sum;
}

// Subtracts rate·U⁻¹·halfway from the weights, which may then join the average.
extern "C" __global__ void __launch_bounds__(Threads) moveLandmarkWeights(const LandmarkDescent *__restrict__ descent, double rate, int averaged) {
  const int size = int(descent->descent.columns), i = matrixRow(), first = blockIdx.x * size;
  if (i >= size) return;
  const double sum = warpSum(lanePart(inverseRow(*descent, i), descent->halfway + first, i, size));
  if (threadIdx.x % 32 != 0) return;
  const double weight = descent->model.weights[first + i] -= rate * sum;
  descent->model.narrowed[first + i] = Real(weight);
  if (averaged) descent->sum[first + i] += weight;
}
