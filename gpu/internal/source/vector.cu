// Sixteen bytes of values: the widest load or store of one thread.
template <class T> struct __align__(16) VectorOf {
  T at[16 / sizeof(T)];
};

typedef VectorOf<Real> Vector;
constexpr int Width = 16 / sizeof(Real);

// These read a vector from global memory that no thread of the launch writes.

__device__ __forceinline__ VectorOf<float> readVector(const float *address) {
  const float4 v = __ldg((const float4 *)address);
  return {{v.x, v.y, v.z, v.w}};
}

__device__ __forceinline__ VectorOf<double> readVector(const double *address) {
  const double2 v = __ldg((const double2 *)address);
  return {{v.x, v.y}};
}
