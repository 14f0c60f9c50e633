// Starts a CUDA context on the first GPU, and does nothing else: the least that any CUDA program pays.
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) {
    fprintf(stderr, "bare-context: %s\n", dlerror());
    return 1;
  }
  int (*start)(unsigned) = dlsym(driver, "cuInit");
  int (*findDevice)(int *, int) = dlsym(driver, "cuDeviceGet");
  int (*retainContext)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
  int device;
  void *context;
  int error = start(0);
  if (!error) error = findDevice(&device, 0);
  if (!error) error = retainContext(&context, device);
  if (error) fprintf(stderr, "bare-context: CUDA error %d\n", error);
  return error != 0;
}
