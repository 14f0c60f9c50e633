/* Stands in front of the toolkit's cuda.h. Newer headers redirect some names to entry points that
   gorgonia.org/cu cannot call, or that a CUDA 12.0 driver lacks. Every driver still exports the
   earlier ones, which this header selects. */
#ifndef GPUTRAIN_CUDA_H
#define GPUTRAIN_CUDA_H

#include_next <cuda.h>

#if CUDA_VERSION < 12000
#error "gputrain needs the headers of CUDA 12 or 13"
#endif

#undef cuEventElapsedTime
CUresult CUDAAPI cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

#if CUDA_VERSION >= 13000
#undef cuCtxCreate
#define cuCtxCreate cuCtxCreate_v2
CUresult CUDAAPI cuCtxCreate(CUcontext *context, unsigned int flags, CUdevice device);

#undef cuGraphAddDependencies
CUresult CUDAAPI cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count);

#undef cuGraphGetEdges
CUresult CUDAAPI cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count);

#undef cuMemAdvise
CUresult CUDAAPI cuMemAdvise(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUdevice device);

#undef cuMemPrefetchAsync
CUresult CUDAAPI cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream);
#endif

#endif
