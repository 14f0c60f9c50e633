// Settings, counters, and the checks that every call begins with.

enum Result {
  Success = 0, InvalidValue = 1, OutOfMemory = 2, NotInitialized = 3, NoDevice = 100, InvalidDevice = 101,
  InvalidImage = 200, InvalidContext = 201, NoBinary = 209, InvalidHandle = 400, NotFound = 500, NotReady = 600,
  IllegalAddress = 700, OutOfResources = 701, LaunchFailed = 719, NotSupported = 801,
};

typedef unsigned long long Address;
typedef std::lock_guard<std::mutex> Guard;
static std::mutex everything;

// Returns a setting or counter. A setting starts from the environment variable GPUTRAIN_SIM_<NAME>.
static long long &number(const std::string &name) {
  static auto &numbers = *new std::map<std::string, long long>{
      {"DEVICES", 2}, {"MEMORY", 4ll << 30}, {"MULTIPROCESSORS", 2}, {"ARCHITECTURE", 90}, {"CUDA", 13000}, {"SEED", 1}};
  static auto &seen = *new std::set<std::string>;
  static std::mutex names;
  Guard guard(names);
  if (seen.insert(name).second) {
    if (const char *text = getenv(("GPUTRAIN_SIM_" + name).c_str())) numbers[name] = atoll(text);
  }
  return numbers[name];
}

EXPORT long long sim_get(const char *name) {
  Guard guard(everything);
  return number(name);
}

EXPORT void sim_set(const char *name, long long value) {
  Guard guard(everything);
  number(name) = value;
}

// A library calls this as it is opened, under the lock of the system's loader. It must not wait for
// `everything`, whose holder may be waiting for that lock to load a module.
EXPORT void sim_opened(const char *name, long long major) { number(name) = major; }

// Reports a breach of the rules, and returns the error for it.
static Result violation(const std::string &what, Result result = InvalidValue) {
  number("VIOLATIONS")++;
  fprintf(stderr, "simulated GPU: %s\n", what.c_str());
  return result;
}

struct Context;

// Something that a context hands out, and must get back.
struct Resource {
  Context *context;
  Resource();
  virtual ~Resource();
};

struct Context {
  int users = 0;
  long long usedBytes = 0;
  Result broken = Success; // After a fault in a kernel, every call fails until the context is released.
  std::set<Resource *> resources;
};

constexpr int MostDevices = 16;
static Context *const contexts = new Context[MostDevices];
static thread_local Context *boundContexts[8];
static thread_local int boundDepth;

static Context *current() { return boundDepth ? boundContexts[boundDepth - 1] : nullptr; }

Resource::Resource() : context(current()) {
  context->resources.insert(this);
  number("LIVE")++;
}

Resource::~Resource() {
  context->resources.erase(this);
  number("LIVE")--;
}

// Returns the resource of a handle if it is a live T of the current context.
template <class T> static T *find(void *handle) {
  Resource *resource = (Resource *)handle;
  return current()->resources.count(resource) ? dynamic_cast<T *>(resource) : nullptr;
}

static Result enter(const char *call) {
  if (!current() || !current()->users) return violation(std::string(call) + " on a thread without a context", InvalidContext);
  return current()->broken;
}

// Counts a call that can fail on hardware, and reports whether this is the one that is to.
static bool failsNow() {
  if (++number("CALLS") != number("FAIL_AT")) return false;
  if (number("FAIL_FOR_GOOD")) current()->broken = LaunchFailed;
  return true;
}

#define ENTER              \
  Guard guard(everything); \
  if (Result refusal = enter(__func__)) return refusal

#define FIND(T, name, handle) \
  T *name = find<T>(handle);  \
  if (!name) return violation(std::string(__func__) + ": not a live " #T " of this context", InvalidHandle)
