//go:build gpu

package cuda

// The calls that gorgonia.org/cu lacks.

// #include <cublas_v2.h>
// #include <cuda.h>
// #include <nvrtc.h>
//
// static cublasStatus_t multiply(cublasHandle_t blas, int doubles, int m, int n, int k,
//                                CUdeviceptr a, int lda, CUdeviceptr b, int ldb, CUdeviceptr c, int ldc) {
//   if (doubles) {
//     const double one = 1, zero = 0;
//     return cublasDgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &one, (double *)a, lda, (double *)b, ldb, &zero, (double *)c, ldc);
//   }
//   const float one = 1, zero = 0;
//   return cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &one, (float *)a, lda, (float *)b, ldb, &zero, (float *)c, ldc);
// }
import "C"

import (
	"fmt"
	"unsafe"

	"gorgonia.org/cu"
	"gorgonia.org/cu/nvrtc"
)

// describe returns the driver's words for a result code.
func describe(code int) string {
	var text *C.char
	if C.cuGetErrorString(C.CUresult(code), &text) != C.CUDA_SUCCESS {
		return fmt.Sprint("CUDA error ", code)
	}
	return fmt.Sprintf("%s (CUDA error %d)", C.GoString(text), code)
}

// explain adds what was being done to an error of gorgonia.org/cu.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: CUDA error %w", doing, err)
}

// allocatePinned returns page-locked host memory. Under unified addressing, which Open insists on,
// kernels reach it at the same address.
func allocatePinned(size int) ([]byte, error) {
	var start unsafe.Pointer
	if code := C.cuMemHostAlloc(&start, C.size_t(size), C.CU_MEMHOSTALLOC_DEVICEMAP); code != C.CUDA_SUCCESS {
		return nil, fmt.Errorf("pinning %d bytes of host memory: %s", size, describe(int(code)))
	}
	return unsafe.Slice((*byte)(start), size), nil
}

// programHandle relies on nvrtc.Program being a struct of the one handle.
func programHandle(program *nvrtc.Program) C.nvrtcProgram {
	return *(*C.nvrtcProgram)(unsafe.Pointer(program))
}

func machineCode(program *nvrtc.Program) ([]byte, error) {
	var size C.size_t
	if code := C.nvrtcGetCUBINSize(programHandle(program), &size); code != 0 || size == 0 {
		return nil, fmt.Errorf("NVRTC gave no machine code (status %d)", code)
	}
	image := make([]byte, size)
	if code := C.nvrtcGetCUBIN(programHandle(program), (*C.char)(unsafe.Pointer(&image[0]))); code != 0 {
		return nil, fmt.Errorf("NVRTC gave no machine code (status %d)", code)
	}
	return image, nil
}

// compilerArchitectures lists the compute capabilities that NVRTC knows, as 10·major + minor.
func compilerArchitectures() []int32 {
	var count C.int
	if C.nvrtcGetNumSupportedArchs(&count) != 0 || count == 0 {
		return nil
	}
	known := make([]int32, count)
	if C.nvrtcGetSupportedArchs((*C.int)(&known[0])) != 0 {
		return nil
	}
	return known
}

// blas is a cuBLAS handle that works on one stream. A handle for each stream, with its own
// workspace, is what makes cuBLAS give the same bits on every run.
type blas struct{ handle C.cublasHandle_t }

func blasFailure(doing string, status C.cublasStatus_t) error {
	switch status {
	case C.CUBLAS_STATUS_SUCCESS:
		return nil
	case C.CUBLAS_STATUS_ALLOC_FAILED:
		return explain(doing, cu.OutOfMemory)
	}
	return fmt.Errorf("%s: cuBLAS status %d", doing, status)
}

func blasVersion() (major, minor C.int) {
	C.cublasGetProperty(C.MAJOR_VERSION, &major)
	C.cublasGetProperty(C.MINOR_VERSION, &minor)
	return major, minor
}

func (b *blas) open(stream cu.Stream) error {
	var handle C.cublasHandle_t
	status := C.cublasCreate(&handle)
	if status == C.CUBLAS_STATUS_SUCCESS {
		b.handle = handle
		status = C.cublasSetStream(handle, C.cudaStream_t(unsafe.Pointer(stream.C())))
	}
	if status == C.CUBLAS_STATUS_SUCCESS { // The default mode keeps all of float32's digits: no TF32.
		status = C.cublasSetMathMode(handle, C.CUBLAS_DEFAULT_MATH)
	}
	return blasFailure("starting cuBLAS", status)
}

func (b *blas) multiply(p Product) error {
	var doubles C.int
	if p.Doubles {
		doubles = 1
	}
	return blasFailure("multiplying matrices", C.multiply(b.handle, doubles, C.int(p.Columns), C.int(p.Rows), C.int(p.Depth),
		C.CUdeviceptr(p.Right), C.int(p.Depth), C.CUdeviceptr(p.Left), C.int(p.Depth), C.CUdeviceptr(p.Out), C.int(p.OutStride)))
}

func (b *blas) close() error {
	if b.handle == nil {
		return nil
	}
	return blasFailure("closing cuBLAS", C.cublasDestroy(b.handle))
}
