// Runs a launch. Blocks run one at a time. Each thread is a fiber that runs until it must wait, so a
// missing barrier shows as a read of poisoned or stale shared memory. The order of blocks, warps and
// lanes changes from one launch and barrier to the next, with the setting SEED.

constexpr int MostThreads = 1024;
constexpr size_t StackBytes = (64 << 10) + 320; // The odd part spreads the stacks over the cache.
constexpr size_t MostDynamicShared = 227 << 10;

struct Fiber {
  enum State { Ready, InExchange, AtBarrier, Done } state;
  void *stack;
  SimIndex index;
  unsigned site; // of a barrier, or the mask of an exchange
  unsigned long long value;
};

static SimMachine machine;
static Fiber fibers[MostThreads], *running;
static unsigned long long exchanged[32];
static void *schedulerStack;
static const SimKernel *launched;
static void *const *launchArguments;

static thread_local bool atWork; // This thread is running the device's work, and faults are the device's.
static sigjmp_buf escape;
static const char *faultText;

// Saves the registers that a call preserves and the stack pointer, and takes up those of another stack.
extern "C" void sim_switch(void **save, void *resume);
asm(R"(
  .text
  .hidden sim_switch
sim_switch:
  .irp register, rbx, rbp, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbp, rbx, rcx
  pop %\register
  .endr
  jmp *%rcx
)");

[[noreturn]] static void fault(const char *what) {
  faultText = what;
  siglongjmp(escape, 1);
}

static void suspend(Fiber::State state, unsigned site) {
  running->state = state;
  running->site = site;
  sim_switch(&running->stack, schedulerStack);
}

static void barrier(int site) { suspend(Fiber::AtBarrier, site); }

static const unsigned long long *exchange(unsigned mask, unsigned long long value) {
  if (!(mask >> machine.lane & 1)) fault("a warp operation whose mask lacks the calling lane");
  running->value = value;
  suspend(Fiber::InExchange, mask);
  return exchanged;
}

static void fiberMain() {
  launched->run(launchArguments);
  suspend(Fiber::Done, 0);
}

static unsigned long long randomState;

static unsigned random32() {
  randomState = randomState * 6364136223846793005ull + 1442695040888963407ull;
  return randomState >> 32;
}

// Visits 0 to n - 1, from a random start in a random direction.
template <class Visit> static void shuffled(unsigned long long n, Visit visit) {
  const unsigned long long step = random32() & 1 ? 1 : n - 1;
  for (unsigned long long i = 0, at = random32() % n; i < n; i++, at = at + step >= n ? at + step - n : at + step) visit(at);
}

// Runs a warp until each lane is at a barrier or done.
static void runWarp(Fiber *warp, int lanes) {
  for (;;) {
    shuffled(lanes, [&](int lane) {
      if (warp[lane].state != Fiber::Ready) return;
      running = &warp[lane];
      machine.thread = running->index;
      machine.lane = lane;
      sim_switch(&schedulerStack, running->stack);
    });

    // One group goes on at a time, as there is one place for the values.
    unsigned waiting = 0, group = 0;
    for (int lane = 0; lane < lanes; lane++) waiting |= unsigned(warp[lane].state == Fiber::InExchange) << lane;
    if (!waiting) return;
    for (unsigned rest = waiting; rest && !group; rest &= rest - 1) {
      const unsigned mask = warp[__builtin_ctz(rest)].site;
      if ((mask & waiting) == mask) group = mask;
    }
    if (!group) fault("a warp operation that a lane of its mask never reaches");
    for (int lane = 0; lane < lanes; lane++) {
      if (!(group >> lane & 1)) continue;
      if (warp[lane].site != group) fault("a warp operation whose lanes give different masks");
      exchanged[lane] = warp[lane].value;
      warp[lane].state = Fiber::Ready;
    }
  }
}

static void runBlock(int threads) {
  static char *const stacks = (char *)aligned_alloc(64, MostThreads * StackBytes);
  for (int t = 0; t < threads; t++) {
    void **top = (void **)(stacks + (t + 1) * StackBytes) - 8; // six registers, the entry, and a gap for alignment
    top[6] = (void *)fiberMain;
    fibers[t].stack = top;
    fibers[t].state = Fiber::Ready;
  }
  for (;;) {
    shuffled((threads + 31) / 32, [&](int warp) { runWarp(fibers + 32 * warp, std::min(32, threads - 32 * warp)); });
    for (int t = 1; t < threads; t++) {
      if (fibers[t].state != fibers[0].state || fibers[t].site != fibers[0].site) fault("a barrier that not all threads of the block reach");
    }
    ordering.atBarrier();
    if (fibers[0].state == Fiber::Done) return;
    for (int t = 0; t < threads; t++) fibers[t].state = Fiber::Ready;
  }
}

struct Launch {
  const SimKernel *kernel;
  char *sharedFrom, *sharedTo;
  SimIndex grid, block;
  size_t dynamicShared;
};

static void run(const Launch &launch, void *const *arguments) {
  // Dynamic shared memory ends at a page that cannot be touched.
  static char *const dynamicEnd = [] {
    const size_t size = roundUp(MostDynamicShared, Page);
    char *pages = (char *)mmap(nullptr, size + Page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, size, PROT_READ | PROT_WRITE);
    return pages + size;
  }();
  const auto split = [](unsigned long long i, SimIndex size) {
    return SimIndex{unsigned(i % size.x), unsigned(i / size.x % size.y), unsigned(i / size.x / size.y)};
  };
  const int threads = launch.block.x * launch.block.y * launch.block.z;
  for (int t = 0; t < threads; t++) fibers[t].index = split(t, launch.block);
  machine = {{}, {}, launch.block, launch.grid, 0, dynamicEnd - roundUp(launch.dynamicShared, 16), barrier, exchange, fault, fence, wroteAtomically};
  launched = launch.kernel;
  launchArguments = arguments;
  ordering.beginLaunch(number("WEAK_ORDERING"));
  shuffled(1ull * launch.grid.x * launch.grid.y * launch.grid.z, [&](unsigned long long block) {
    memset(launch.sharedFrom, Poison, launch.sharedTo - launch.sharedFrom);
    memset(machine.dynamicShared, Poison, launch.dynamicShared);
    machine.block = split(block, launch.grid);
    runBlock(threads);
    ordering.endBlock();
  });
  ordering.endLaunch();
}

static struct sigaction formerHandlers[NSIG];

static void onSignal(int signal, siginfo_t *info, void *registers) {
  if (!atWork) {
    const struct sigaction &former = formerHandlers[signal];
    if (former.sa_flags & SA_SIGINFO) return former.sa_sigaction(signal, info, registers);
    sigaction(signal, &former, nullptr);
  } else if (signal == SIGILL) {
    fault("an index out of bounds, or an overflow of a signed number");
  } else if (!openOnTouch(Address(info->si_addr))) {
    fault("an access outside the device's memory, or a misaligned one");
  }
}

static void catchFaults() {
  struct sigaction action = {};
  action.sa_sigaction = onSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK; // Go requires the second.
  sigfillset(&action.sa_mask);
  for (int signal : {SIGSEGV, SIGILL}) sigaction(signal, &action, &formerHandlers[signal]);
}
