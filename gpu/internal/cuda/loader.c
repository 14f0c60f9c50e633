//go:build gpu

// Defines each CUDA function inside the executable, as a jump through a pointer that is set when its
// library is opened. The executable thus starts without CUDA, and works with version 12 or 13.
#define _GNU_SOURCE
#include <cublas_v2.h>
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include "loader.h"

#ifndef __x86_64__
#error "the CUDA loader is written for x86-64"
#endif

// What a function does if its library is not open, or lacks it.
static int absent_DRIVER(void) { return CUDA_ERROR_NOT_SUPPORTED; }
static int absent_BLAS(void) { return CUBLAS_STATUS_NOT_SUPPORTED; }
static int absent_COMPILER(void) { return NVRTC_ERROR_INTERNAL_ERROR; }

// The headers' macros turn a name into that of its current version before it is quoted.
#define QUOTE(name) #name
#define SYMBOL(library, name)                                                  \
  static __attribute__((used)) void *target_##name = (void *)absent_##library; \
  __asm__(".pushsection .text\n"                                               \
          ".globl " QUOTE(name) "\n"                                           \
          ".hidden " QUOTE(name) "\n"                                          \
          ".type " QUOTE(name) ", @function\n"                                 \
          QUOTE(name) ": jmp *target_" #name "(%rip)\n"                        \
          ".popsection");
#include "symbols.h"
#undef SYMBOL

static void *handles[COMPILER + 1];

// gorgonia.org/cu calls cuInit as the program starts, and exits if it fails.
__attribute__((visibility("hidden"))) CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }

int loader_start_driver(void) {
  CUresult (*start)(unsigned) = dlsym(handles[DRIVER], "cuInit");
  return start ? start(0) : CUDA_ERROR_NOT_SUPPORTED;
}

const char *loader_open(const char *name, void **handle) {
  *handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  return *handle ? NULL : dlerror();
}

void loader_bind(enum library library, void *handle) {
  void *found;
  handles[library] = handle;
#define SYMBOL(owner, name) \
  if (library == owner && (found = dlsym(handle, QUOTE(name)))) target_##name = found;
#include "symbols.h"
}
