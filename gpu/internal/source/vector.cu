// Sixteen bytes of values: the widest load or store of one thread.

constexpr int Width = 16 / sizeof(Real);

struct __align__(16) Vector {
  Real at[Width];
};

// Reads a vector from global memory that no thread of this launch writes.
template <class T> __device__ __forceinline__ Vector readVector(const T *address) {
  if constexpr (sizeof(T) == 4) {
    const float4 v = __ldg((const float4 *)address);
    return {{T(v.x), T(v.y), T(v.z), T(v.w)}};
  } else {
    const double2 v = __ldg((const double2 *)address);
    return {{T(v.x), T(v.y)}};
  }
}
