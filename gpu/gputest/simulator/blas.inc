// cuBLAS: column-major products, queued on a handle's stream.

enum BlasStatus { BlasSuccess = 0, BlasNotInitialized = 1, BlasAllocFailed = 3, BlasInvalidValue = 7, BlasArchMismatch = 8, BlasExecutionFailed = 13 };

struct Blas : Resource {
  void *stream = nullptr;
  const long long workspace = std::min(32ll << 20, number("MEMORY") / 256); // A real handle takes memory too.
  Blas() { context->usedBytes += workspace; }
  ~Blas() { context->usedBytes -= workspace; }
};

static BlasStatus refuse(const std::string &what) {
  violation("cuBLAS: " + what);
  return BlasInvalidValue;
}

#define ENTER_BLAS                                 \
  Guard guard(everything);                         \
  if (enter(__func__)) return BlasExecutionFailed; \
  Blas *blas = find<Blas>(handle);                 \
  if (!blas) return refuse("not a live handle of this context")

EXPORT int cublasGetProperty(int which, int *value) {
  *value = which == 0 ? sim_get("CUBLAS") : 0;
  return BlasSuccess;
}

EXPORT int cublasCreate_v2(void **handle) {
  Guard guard(everything);
  if (enter(__func__)) return BlasNotInitialized;
  if (number("CUBLAS") >= 13 && number("ARCHITECTURE") < 75) return BlasArchMismatch;
  if (failsNow()) return BlasAllocFailed;
  *handle = new Blas;
  return BlasSuccess;
}

EXPORT int cublasDestroy_v2(void *handle) {
  ENTER_BLAS;
  delete blas;
  return BlasSuccess;
}

EXPORT int cublasSetStream_v2(void *handle, void *stream) {
  ENTER_BLAS;
  blas->stream = stream;
  return BlasSuccess;
}

EXPORT int cublasSetMathMode(void *handle, int mode) {
  ENTER_BLAS;
  constexpr int Default = 0, Pedantic = 2;
  return mode == Default || mode == Pedantic ? BlasSuccess : refuse("a math mode that drops digits is not simulated");
}

template <class T>
static BlasStatus gemm(void *handle, int transposeA, int transposeB, int m, int n, int k, const T *alpha, const T *a, int lda,
                       const T *b, int ldb, const T *beta, T *c, int ldc) {
  ENTER_BLAS;
  Stream *stream = find<Stream>(blas->stream);
  if (!stream) return refuse("the handle has no live stream");
  if (m < 0 || n < 0 || k < 0 || unsigned(transposeA) > 2 || unsigned(transposeB) > 2) return refuse("a negative size, or an unknown operation");
  struct Extent {
    const T *start;
    long long rows, columns, leading;
    const T *end() const { return start + (rows && columns ? (columns - 1) * leading + rows : 0); }
  };
  const Extent left = {a, transposeA ? k : m, transposeA ? m : k, lda}, right = {b, transposeB ? n : k, transposeB ? k : n, ldb}, out = {c, m, n, ldc};
  for (const Extent &matrix : {left, right, out}) {
    if (matrix.leading < std::max(1ll, matrix.rows)) return refuse("a leading dimension below its matrix's rows");
    if (!holder(Address(matrix.start), (matrix.end() - matrix.start) * sizeof(T), false)) return refuse("a matrix outside the device's allocations");
  }
  if ((Address(a) | Address(b) | Address(c)) % Alignment) return refuse("a matrix off 256 bytes, which can change the kernel and its rounding");
  for (const Extent &matrix : {left, right}) {
    if (matrix.start < out.end() && out.start < matrix.end()) return refuse("the output overlaps an input");
  }
  if (failsNow()) return BlasExecutionFailed;
  number("PRODUCTS")++;

  stream->add("a product", [=, alpha = *alpha, beta = *beta] {
    const long long stepA = transposeA ? 1 : lda, stepB = transposeB ? ldb : 1;
    for (long long j = 0; j < n; j++) {
      for (long long i = 0; i < m; i++) {
        const T *x = a + i * (transposeA ? lda : 1), *z = b + j * (transposeB ? 1 : ldb);
        T sums[4] = {}, &result = c[i + j * ldc];
        for (int l = 0; l < k; l++) sums[l % 4] += x[l * stepA] * z[l * stepB];
        result = alpha * (sums[0] + sums[1] + (sums[2] + sums[3])) + (beta == 0 ? 0 : beta * result);
      }
    }
  });
  return BlasSuccess;
}

#define GEMM(name, T)                                                                                                       \
  EXPORT int name(void *handle, int transposeA, int transposeB, int m, int n, int k, const T *alpha, const T *a, int lda, \
                  const T *b, int ldb, const T *beta, T *c, int ldc) {                                                     \
    return gemm(handle, transposeA, transposeB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);                              \
  }
GEMM(cublasSgemm_v2, float)
GEMM(cublasDgemm_v2, double)
