// The loss of a row, which RowLanes threads work on together. Whole warps call these functions.

__device__ __forceinline__ float rowSum(float value) {
  for (int reach = RowLanes / 2; reach > 0; reach /= 2) value += __shfl_xor_sync(~0u, value, reach);
  return value;
}

// Turns a row's scores into the derivatives of its loss. With Measuring, it also sums the loss.
template <bool Measuring> __device__ __forceinline__ void differentiateRow(const Descent &d, int row, bool live, float *scores) {
  const Examples &e = d.examples;
  const int lane = threadIdx.x % RowLanes, outputs = modelOutputs(d);
  const float target = __ldg(e.targets + row), factor = e.factors ? __ldg(e.factors + row) : 1.f;
  const long long firstAnchor = (long long)(e.listed ? e.listed[row] : row) * allOutputs(d);
  for (int model = 0; model < models(d); model++) {
    float *own = scores + model * outputs;
    float shift = 0, loss = 0, finishSlope = 0, value, slope;
    if constexpr (Joint) {
      shift = own[0];
      for (int k = lane; k < outputs; k += RowLanes) shift = max(shift, own[k]);
      for (int reach = RowLanes / 2; reach > 0; reach /= 2) shift = max(shift, __shfl_xor_sync(~0u, shift, reach));
      float sum = 0;
      for (int k = lane; k < outputs; k += RowLanes) {
        lossMap(own[k] - shift, value, slope);
        sum += value;
      }
      lossFinish(rowSum(sum), value, finishSlope);
      if (lane == 0) loss = value;
      __syncwarp();
    }
    for (int k = lane; k < outputs; k += RowLanes) {
      const float score = own[k] - shift;
      termOf(d, score, outputs == 1 ? target : k == int(target) ? 1.f : -1.f, value, slope);
      loss += value;
      if constexpr (Joint) {
        float mapSlope;
        lossMap(score, value, mapSlope);
        slope += finishSlope * mapSlope;
      }
      slope *= factor;
      const long long anchor = firstAnchor + model * outputs + k;
      if (Measuring && live && d.keepAnchors) d.anchors[anchor] = slope;
      if (!Measuring && d.anchored) slope -= d.anchors[anchor];
      own[k] = live ? slope : 0;
    }
    if constexpr (Measuring) {
      loss = rowSum(loss);
      if (live && lane == 0) d.losses[((long long)blockIdx.x * TileRows + threadIdx.x / RowLanes) * models(d) + model] += loss * factor;
    }
  }
  __syncwarp();
}
