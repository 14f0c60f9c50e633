// What the simulated driver and a compiled module know of each other.
#pragma once

struct SimIndex {
  unsigned x, y, z;
};

// The running thread's view of the machine.
struct SimMachine {
  SimIndex thread, block, blockSize, gridSize;
  int lane;
  void *dynamicShared;
  // Waits for the whole block. All threads must be at the same site.
  void (*barrier)(int site);
  // Waits for the lanes of a mask, and returns the value that each of them gave.
  const unsigned long long *(*exchange)(unsigned mask, unsigned long long value);
  // Stops the launch, for a breach of CUDA's rules.
  void (*fault)(const char *what);
  // Make the block's writes so far, or one atomic write, visible to other blocks.
  void (*fence)();
  void (*wroteAtomically)(const void *address, int size);
};

// A module exports one of these for each kernel, under the kernel's name with "_sim" added.
struct SimKernel {
  void (*run)(void *const *arguments);
  int mostThreads;
  int parameters;
  int sizes[32];
};

// A module's function "sim_attach". It gives the range that holds all of its shared variables.
typedef void SimAttach(SimMachine *machine, char **sharedFrom, char **sharedTo);
