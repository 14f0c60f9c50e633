// Devices and their primary contexts.

static bool started;

EXPORT int cuInit(unsigned flags) {
  Guard guard(everything);
  if (flags) return InvalidValue;
  if (number("DEVICES") == 0) return NoDevice;
  if (number("START_ERROR")) return number("START_ERROR");
  if (!started) catchFaults();
  started = true;
  return Success;
}

EXPORT int cuGetErrorString(int, const char **text) {
  *text = "a simulated failure";
  return Success;
}

// The real NVRTC calls this if it finds a driver.
EXPORT int cuGetExportTable(const void **table, const void *) {
  *table = nullptr;
  return NotSupported;
}

EXPORT int cuDriverGetVersion(int *version) {
  *version = sim_get("CUDA");
  return Success;
}

#define ON_DEVICE(device)              \
  Guard guard(everything);             \
  if (!started) return NotInitialized; \
  if (device < 0 || device >= std::min<long long>(number("DEVICES"), MostDevices)) return InvalidDevice

EXPORT int cuDeviceGetCount(int *count) {
  Guard guard(everything);
  *count = number("DEVICES");
  return started ? Success : NotInitialized;
}

EXPORT int cuDeviceGet(int *device, int ordinal) {
  ON_DEVICE(ordinal);
  *device = ordinal;
  return Success;
}

EXPORT int cuDeviceGetName(char *name, int size, int device) {
  ON_DEVICE(device);
  snprintf(name, size, "Simulated GPU %d", device);
  return Success;
}

EXPORT int cuDeviceTotalMem_v2(size_t *bytes, int device) {
  ON_DEVICE(device);
  *bytes = number("MEMORY");
  return Success;
}

EXPORT int cuDeviceGetAttribute(int *value, int attribute, int device) {
  ON_DEVICE(device);
  enum { Multiprocessors = 16, UnifiedAddressing = 41, Major = 75, Minor = 76 };
  switch (attribute) {
  case Multiprocessors: *value = number("MULTIPROCESSORS"); break;
  case UnifiedAddressing: *value = 1; break;
  case Major: *value = number("ARCHITECTURE") / 10; break;
  case Minor: *value = number("ARCHITECTURE") % 10; break;
  default: return violation("the attribute " + std::to_string(attribute) + " is not simulated");
  }
  return Success;
}

EXPORT int cuDevicePrimaryCtxRetain(Context **context, int device) {
  ON_DEVICE(device);
  (*context = &contexts[device])->users++;
  return Success;
}

// The last release frees what is left. That is a leak, unless the context was broken, and refused frees.
EXPORT int cuDevicePrimaryCtxRelease_v2(int device) {
  ON_DEVICE(device);
  Context &context = contexts[device];
  if (context.users == 0) return violation("releasing a context that is not retained", InvalidContext);
  if (--context.users > 0) return Success;
  if (!context.broken && !context.resources.empty()) violation(std::to_string(context.resources.size()) + " resources were never freed");
  while (!context.resources.empty()) delete *context.resources.begin();
  context.broken = Success;
  return Success;
}

EXPORT int cuCtxPushCurrent_v2(Context *context) {
  Guard guard(everything);
  if (!context || !context->users) return violation("binding a context that is not retained", InvalidContext);
  if (boundDepth == std::size(boundContexts)) return violation("contexts are pushed and not popped");
  boundContexts[boundDepth++] = context;
  return Success;
}

EXPORT int cuCtxPopCurrent_v2(Context **context) {
  Guard guard(everything);
  if (!boundDepth) return violation("unbinding on a thread without a context", InvalidContext);
  if (context) *context = current();
  boundDepth--;
  return Success;
}
