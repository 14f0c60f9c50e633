// A stand-in for libcuda, libcublas and libnvrtc that runs kernels on the host. It allows less than a
// GPU does: whatever CUDA leaves undefined is an error here, or gives poisoned values.
//
// The parts are compiled as one unit. One lock guards all state.
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "contract.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

#include "state.inc"

#include "memory.inc"

#include "ordering.inc"

#include "threads.inc"

#include "streams.inc"

#include "modules.inc"

#include "contexts.inc"

#include "blas.inc"

#include "compiler.inc"
