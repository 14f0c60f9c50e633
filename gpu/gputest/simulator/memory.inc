// Memory. Each allocation has its own pages, between pages that cannot be touched, and starts full of
// bytes that read as NaN and -1. Device memory can be touched only while its own device is at work.
// Addresses are never used again, so a use after free faults.

constexpr size_t Page = 4096, Alignment = 256;
constexpr unsigned char Poison = 0xff;

static size_t roundUp(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

struct Allocation;
static auto &allocations = *new std::map<Address, Allocation *>;

struct Allocation : Resource {
  char *pages, *start; // The bytes end as near to the end of the pages as their alignment allows.
  size_t size, pageBytes;
  bool pinned;
  int pendingCopies = 0;

  Allocation(size_t size, bool pinned) : size(size), pageBytes(roundUp(size, Page)), pinned(pinned) {
    pages = (char *)mmap(nullptr, pageBytes + 2 * Page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) + Page;
    start = pages + pageBytes - roundUp(size, Alignment);
    protect(true);
    // Of a huge allocation only the ends are poisoned, so that the pages that are not used cost nothing.
    const size_t end = std::min(pageBytes, size_t(32) << 20);
    memset(pages, Poison, end);
    if (end < pageBytes) memset(pages + pageBytes - end, Poison, end);
    protect(pinned);
    allocations[Address(start)] = this;
    if (!pinned) number("PEAK_BYTES") = std::max(number("PEAK_BYTES"), context->usedBytes += size);
  }

  ~Allocation() {
    protect(true);
    const auto written = [](const char *from, const char *to) {
      while (from < to && (unsigned char)*from == Poison) from++;
      return from < to;
    };
    if (written(pages, start) || written(start + size, pages + pageBytes)) violation("a write just outside an allocation");
    mmap(pages, pageBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    allocations.erase(Address(start));
    if (!pinned) context->usedBytes -= size;
  }

  void protect(bool open) { mprotect(pages, pageBytes, open ? PROT_READ | PROT_WRITE : PROT_NONE); }
};

// Returns the allocation of the current context that holds a whole range, or null.
static Allocation *holder(Address address, size_t size, bool pinned) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  Allocation *a = (--after)->second;
  return a->context == current() && a->pinned == pinned && address + size <= Address(a->start) + a->size ? a : nullptr;
}

// Device memory is opened on first touch while the device works, and closed again afterwards.
static auto &opened = *new std::vector<Allocation *>;

static bool openOnTouch(Address address) {
  Allocation *a = holder(address, 1, false);
  if (!a) return false;
  a->protect(true);
  opened.push_back(a);
  return true;
}

static void closeDeviceMemory() {
  for (Allocation *a : opened) a->protect(false);
  opened.clear();
}

static Result allocate(Address *address, size_t size, bool pinned) {
  if (size == 0) return violation("an allocation of no bytes");
  // An injected shortage of memory outlasts a second try.
  static thread_local bool shortage;
  if (std::exchange(shortage, false)) return OutOfMemory;
  if (failsNow()) {
    shortage = !current()->broken;
    return OutOfMemory;
  }
  if (!pinned && current()->usedBytes + (long long)size > number("MEMORY")) return OutOfMemory;
  number("ALLOCATIONS")++;
  *address = Address((new Allocation(size, pinned))->start);
  opened.reserve(allocations.size()); // so that the signal handler never allocates
  return Success;
}

static Result release(Address address, bool pinned) {
  Allocation *a = holder(address, 1, pinned);
  if (!a || Address(a->start) != address) return violation("freeing what was not allocated");
  if (a->pendingCopies) return violation("freeing memory that a queued copy uses");
  number("FREES")++;
  delete a;
  return Success;
}

EXPORT int cuMemAlloc_v2(Address *address, size_t size) {
  ENTER;
  return allocate(address, size, false);
}

EXPORT int cuMemHostAlloc(Address *address, size_t size, unsigned) {
  ENTER;
  return allocate(address, size, true);
}

EXPORT int cuMemFree_v2(Address address) {
  ENTER;
  return release(address, false);
}

EXPORT int cuMemFreeHost(Address address) {
  ENTER;
  return release(address, true);
}

EXPORT int cuMemGetInfo_v2(size_t *free, size_t *total) {
  ENTER;
  *total = number("MEMORY");
  *free = std::max(0ll, number("MEMORY") - current()->usedBytes);
  return Success;
}
