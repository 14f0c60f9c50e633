// Modules and launches. An image is text: "simulated", the target, and a shared library in hexadecimal.

constexpr size_t DefaultDynamicShared = 48 << 10;

struct Function {
  std::string name;
  struct Module *module;
  const SimKernel *kernel;
  size_t mostDynamicShared = DefaultDynamicShared;
};
static auto &functions = *new std::set<Function *>;

struct Module : Resource {
  void *library = nullptr;
  int file = -1; // stays open so that no other library gets its name
  char *sharedFrom, *sharedTo;
  std::deque<Function> found;

  ~Module() {
    for (Function &function : found) functions.erase(&function);
    if (library) dlclose(library);
    close(file);
  }
};

EXPORT int cuModuleLoadData(void **handle, const char *image) {
  ENTER;
  char kind[8];
  int target, header = 0;
  if (sscanf(std::string(image, strnlen(image, 32)).c_str(), "simulated %7[a-z]_%d %n", kind, &target, &header) != 2) return InvalidImage;
  const int device = number("ARCHITECTURE");
  const bool tegra = std::set{53, 62, 72, 87, 88, 101, 110}.count(target);
  const bool foreignCode = !strcmp(kind, "sm") && (target / 10 != device / 10 || tegra);
  if (target > device || foreignCode) return NoBinary;
  if (failsNow()) return OutOfMemory;

  std::string library;
  const auto digit = [](char c) { return c <= '9' ? c - '0' : c - 'a' + 10; };
  for (const char *c = image + header; c[0] && c[1]; c += 2) library += char(16 * digit(c[0]) + digit(c[1]));
  Module *module = new Module;
  module->file = memfd_create("module", MFD_CLOEXEC);
  if (write(module->file, library.data(), library.size()) == ssize_t(library.size())) {
    module->library = dlopen(("/proc/self/fd/" + std::to_string(module->file)).c_str(), RTLD_NOW);
  }
  if (!module->library) {
    delete module;
    return InvalidImage;
  }
  ((SimAttach *)dlsym(module->library, "sim_attach"))(&machine, &module->sharedFrom, &module->sharedTo);
  *handle = module;
  return Success;
}

EXPORT int cuModuleUnload(void *handle) {
  ENTER;
  FIND(Module, module, handle);
  delete module;
  return Success;
}

EXPORT int cuModuleGetFunction(Function **function, void *handle, const char *name) {
  ENTER;
  FIND(Module, module, handle);
  const auto *kernel = (const SimKernel *)dlsym(module->library, (std::string(name) + "_sim").c_str());
  if (!kernel) return NotFound;
  module->found.push_back({name, module, kernel});
  functions.insert(*function = &module->found.back());
  return Success;
}

static bool usable(Function *function) { return functions.count(function) && function->module->context == current(); }

EXPORT int cuFuncSetAttribute(Function *function, int attribute, int value) {
  ENTER;
  constexpr int DynamicSharedLimit = 8;
  if (!usable(function)) return violation("not a live function of this context", InvalidHandle);
  if (attribute != DynamicSharedLimit) return NotSupported;
  const int device = number("ARCHITECTURE"), kilobytes = device == 90 ? 227 : device == 80 ? 163 : device > 80 ? 99 : 64;
  if (value < 0 || value > kilobytes << 10) return violation("more shared memory than the device has");
  function->mostDynamicShared = value;
  return Success;
}

EXPORT int cuLaunchKernel(Function *function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,
                          unsigned blockZ, unsigned dynamicShared, void *handle, void **arguments, void **) {
  ENTER;
  FIND(Stream, stream, handle);
  if (!usable(function)) return violation("not a live function of this context", InvalidHandle);
  const std::string &name = function->name;
  const SimKernel *kernel = function->kernel;
  const unsigned long long threads = 1ull * blockX * blockY * blockZ;
  if (!gridX || !gridY || !gridZ || gridX > 0x7fffffff || gridY > 65535 || gridZ > 65535) return violation(name + ": a grid beyond the limits");
  if (!threads || blockZ > 64 || threads > (unsigned)std::min(MostThreads, kernel->mostThreads)) return violation(name + ": a block beyond the limits");
  if (dynamicShared > function->mostDynamicShared) return violation(name + ": too much dynamic shared memory");
  if (failsNow()) return OutOfResources;
  number("LAUNCHES")++;
  number("BLOCKS") += 1ll * gridX * gridY * gridZ;

  std::vector<std::vector<char>> values;
  for (int i = 0; i < kernel->parameters; i++) values.emplace_back((char *)arguments[i], (char *)arguments[i] + kernel->sizes[i]);
  const Launch launch = {kernel, function->module->sharedFrom, function->module->sharedTo, {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, dynamicShared};
  stream->add(name, [=]() mutable {
    if (!usable(function)) fault("its module was unloaded before it ran");
    void *places[sizeof kernel->sizes / sizeof(int)];
    for (size_t i = 0; i < values.size(); i++) places[i] = values[i].data();
    run(launch, places);
  });
  return Success;
}
