// Weak ordering of device memory, under the setting WEAK_ORDERING. Other blocks of a launch see what a block
// wrote only if it then ran __threadfence, or wrote it atomically. Its other writes arrive when the launch
// ends. This compares all of the device's memory after each block, so it suits small allocations.

struct WeakOrdering {
  std::vector<std::pair<char *, std::string>> visible; // each allocation, as other blocks see it
  std::vector<std::pair<char *, char>> withheld;
  bool fenced = false;

  void beginLaunch(bool enabled) {
    *this = {};
    for (auto [address, a] : allocations) {
      if (enabled && a->context == current() && !a->pinned) visible.emplace_back(a->start, std::string(a->start, a->size));
    }
  }

  void publish(const void *address, int size) {
    for (auto &[start, bytes] : visible) {
      const size_t at = (const char *)address - start;
      if (at < bytes.size()) memcpy(&bytes[at], address, size);
    }
  }

  // A fence takes effect when all threads of its block have reached a barrier, or their end.
  void atBarrier() {
    if (!std::exchange(fenced, false)) return;
    for (auto &[start, bytes] : visible) memcpy(bytes.data(), start, bytes.size());
  }

  void endBlock() {
    for (auto &[start, bytes] : visible) {
      if (memcmp(start, bytes.data(), bytes.size()) == 0) continue;
      for (size_t at = 0; at < bytes.size(); at++) {
        if (start[at] != bytes[at]) withheld.emplace_back(start + at, std::exchange(start[at], bytes[at]));
      }
    }
  }

  void endLaunch() {
    for (auto [address, byte] : withheld) *address = byte;
  }
};

static auto &ordering = *new WeakOrdering;

static void fence() { ordering.fenced = true; }
static void wroteAtomically(const void *address, int size) { ordering.publish(address, size); }
