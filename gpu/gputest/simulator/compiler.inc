// NVRTC: g++ compiles the source behind prelude.h, with traps for indices out of bounds and overflows.
// Like NVRTC, it fuses products with sums.

enum CompilerResult { Compiled = 0, InvalidOption = 5, CompilationFailed = 6 };

struct Program {
  std::string source, log, image;
  bool machineCode = false;
};

// The lists of NVRTC 12.8 and 13.0.
static std::vector<int> architectures() {
  if (sim_get("NVRTC") == 12) return {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 120};
  return {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
}

// Lasts for one compile. Like NVRTC, the first takes over three signals, and gives them back without
// their flags.
struct Compilation {
  static constexpr int Signals[] = {SIGINT, SIGTERM, SIGXFSZ};
  sighandler_t former[3];
  bool first;

  Compilation() {
    Guard guard(everything);
    first = ++number("COMPILATIONS") == 1;
    number("PEAK_COMPILATIONS") = std::max(number("PEAK_COMPILATIONS"), ++number("COMPILING"));
    const sighandler_t endProcess = [](int) { _exit(4); };
    for (int i = 0; first && i < 3; i++) former[i] = signal(Signals[i], Signals[i] == SIGXFSZ ? SIG_IGN : endProcess);
    if (number("SIGNAL_IN_COMPILE")) raise(number("SIGNAL_IN_COMPILE"));
  }

  ~Compilation() {
    Guard guard(everything);
    number("COMPILING")--;
    for (int i = 0; first && i < 3; i++) signal(Signals[i], former[i]);
  }
};

static std::string readFile(const std::string &path) {
  std::string content;
  if (FILE *file = fopen(path.c_str(), "rbe")) {
    char buffer[1 << 14];
    while (size_t n = fread(buffer, 1, sizeof buffer, file)) content.append(buffer, n);
    fclose(file);
  }
  return content;
}

// Rewrites what no macro can: `extern __shared__ T name[];`. Then adds a SimKernel for each kernel,
// which must be declared as `__global__ void [__launch_bounds__(...)] name(`.
static std::string translate(std::string text) {
  const std::string dynamic = "extern __shared__ ", global = "__global__ void ", bounds = "__launch_bounds__(";
  for (size_t at; (at = text.find(dynamic)) != text.npos;) {
    const size_t end = text.find("[]", at), name = text.rfind(' ', end) + 1, type = text.rfind(' ', name - 2) + 1;
    const std::string element = text.substr(type, name - type);
    text.replace(at, end + 2 - at, element + "*const " + text.substr(name, end - name) + " = (" + element + "*)simMachine->dynamicShared");
  }
  std::string descriptions;
  for (size_t at = 0; (at = text.find(global, at)) != text.npos;) {
    std::string limits;
    if (at += global.size(); text.compare(at, bounds.size(), bounds) == 0) {
      const size_t end = text.find(')', at += bounds.size());
      limits = ", " + text.substr(at, end - at);
      at = text.find_first_not_of(" \n", end + 1);
    }
    const std::string name = text.substr(at, text.find('(', at) - at);
    descriptions += "\nextern \"C\" const SimKernel " + name + "_sim = simDescribe<" + name + ">(" + name + limits + ");";
  }
  return text + descriptions + "\n";
}

static bool runCompiler(const std::string &source, const std::string &library, const std::string &log) {
  Dl_info self;
  dladdr((void *)runCompiler, &self);
  char resolved[PATH_MAX] = "";
  const std::string path = realpath(self.dli_fname, resolved) ?: "", prelude = path.substr(0, path.rfind('/')) + "/prelude.h";
  const char *arguments[] = {"g++", "-std=c++17", "-O2", "-shared", "-fPIC", "-nostartfiles", "-s", "-fno-exceptions", "-fno-strict-aliasing",
                             "-fno-gnu-unique", "-fno-semantic-interposition", "-fno-ipa-reference", "-fno-math-errno",
                             __builtin_cpu_supports("fma") ? "-mfma" : "-mno-fma", "-ffp-contract=fast", "-fsanitize=bounds,signed-integer-overflow,shift-exponent",
                             "-fsanitize-undefined-trap-on-error", "-include", prelude.c_str(), "-o", library.c_str(), source.c_str(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child;
  int status = -1;
  if (posix_spawnp(&child, arguments[0], &actions, nullptr, (char **)arguments, environ) == 0) {
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  }
  posix_spawn_file_actions_destroy(&actions);
  return status == 0;
}

EXPORT int nvrtcCompileProgram(Program *program, int count, const char *const *options) {
  std::string target;
  for (int i = 0; i < count; i++) {
    for (int known : architectures()) {
      for (std::string kind : {"sm_", "compute_"}) {
        if (options[i] == "--gpu-architecture=" + kind + std::to_string(known)) target = kind + std::to_string(known);
      }
    }
  }
  if (target.empty()) return InvalidOption;
  const Compilation compilation;

  std::string folder = std::string(getenv("TMPDIR") ?: "/tmp") + "/gputrain-kernel-XXXXXX";
  if (!mkdtemp(folder.data())) return CompilationFailed;
  const std::string source = folder + "/kernels.cc", library = folder + "/kernels.so", log = folder + "/log";
  if (FILE *file = fopen(source.c_str(), "we")) {
    fputs(translate(program->source).c_str(), file);
    fclose(file);
  }
  const bool compiled = runCompiler(source, library, log);
  program->log = readFile(log);
  program->machineCode = target[0] == 's';
  program->image = "simulated " + target + " ";
  for (unsigned char byte : readFile(library)) program->image += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  for (const std::string &path : {source, library, log, folder}) remove(path.c_str());
  return compiled ? Compiled : CompilationFailed;
}

EXPORT int nvrtcVersion(int *major, int *minor) {
  *major = sim_get("NVRTC");
  *minor = *major == 12 ? 8 : 0;
  return Compiled;
}

EXPORT int nvrtcGetNumSupportedArchs(int *count) {
  *count = architectures().size();
  return Compiled;
}

EXPORT int nvrtcGetSupportedArchs(int *list) {
  for (int known : architectures()) *list++ = known;
  return Compiled;
}

EXPORT int nvrtcCreateProgram(Program **program, const char *source, const char *, int, const char *const *, const char *const *) {
  *program = new Program{source};
  return Compiled;
}

EXPORT int nvrtcDestroyProgram(Program **program) {
  delete *program;
  *program = nullptr;
  return Compiled;
}

// Sizes count the closing NUL. A virtual target has no machine code.
#define OUTPUT(name, text, present)                                \
  EXPORT int nvrtcGet##name##Size(Program *program, size_t *size) { \
    *size = present ? program->text.size() + 1 : 0;                \
    return Compiled;                                               \
  }                                                                \
  EXPORT int nvrtcGet##name(Program *program, char *out) {          \
    if (present) strcpy(out, program->text.c_str());               \
    return Compiled;                                               \
  }
OUTPUT(ProgramLog, log, true)
OUTPUT(PTX, image, true)
OUTPUT(CUBIN, image, program->machineCode)
