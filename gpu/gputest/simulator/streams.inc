// Streams, copies and events. Work runs as late as CUDA allows: when something waits for it. Until
// then a copy to the host leaves poison there, and the source of a copy from the host must not change.

struct Stream : Resource {
  struct Work {
    std::string name;
    std::function<void()> run;
  };
  std::deque<Work> queue;
  long long queued = 0;

  void add(const std::string &name, std::function<void()> run) {
    queue.push_back({name, run});
    queued++;
  }

  // Runs the work up to the given count of all that was ever queued.
  void advance(long long count) {
    while (queued - (long long)queue.size() < count) {
      working = &queue.front().name;
      queue.front().run();
      queue.pop_front();
    }
  }

  static inline const std::string *working;
};

// Runs a stream's work as the device, where a fault breaks the context.
static Result waitFor(Stream *stream, long long count) {
  number("WAITS")++;
  randomState = (randomState ^ number("SEED")) * 0x9e3779b97f4a7c15ull;
  if (sigsetjmp(escape, 1) == 0) {
    atWork = true;
    stream->advance(count);
  } else {
    current()->broken = violation(*Stream::working + ": " + faultText, IllegalAddress);
  }
  atWork = false;
  closeDeviceMemory();
  return failsNow() ? LaunchFailed : current()->broken;
}

// The default stream is refused everywhere, as it does not wait for streams that do not block.
EXPORT int cuStreamCreate(void **handle, unsigned) {
  ENTER;
  if (failsNow()) return OutOfMemory;
  *handle = new Stream;
  return Success;
}

EXPORT int cuStreamSynchronize(void *handle) {
  ENTER;
  FIND(Stream, stream, handle);
  return waitFor(stream, stream->queued);
}

EXPORT int cuStreamDestroy_v2(void *handle) {
  ENTER;
  FIND(Stream, stream, handle);
  if (!stream->queue.empty()) return violation("destroying a stream whose work nothing waited for");
  delete stream;
  return Success;
}

static Result queueCopy(void *handle, Address device, char *host, size_t size, bool up) {
  FIND(Stream, stream, handle);
  Allocation *onDevice = holder(device, size, false), *onHost = holder(Address(host), size, true);
  if (!onDevice) return violation("a copy outside the device's allocations");
  if (!onHost) return violation("an asynchronous copy with memory that is not pinned");
  if (failsNow()) return LaunchFailed;
  number(up ? "UPLOADS" : "DOWNLOADS")++;
  number(up ? "UPLOAD_BYTES" : "DOWNLOAD_BYTES") += size;
  onDevice->pendingCopies++;
  onHost->pendingCopies++;
  if (!up) memset(host, Poison, size);
  const auto digest = [=] { return std::hash<std::string_view>()({host, size}); };
  stream->add("a copy", [=, before = up ? digest() : 0] {
    if (up && digest() != before) fault("pinned memory changed before it was copied");
    up ? memcpy((void *)device, host, size) : memcpy(host, (void *)device, size);
    onDevice->pendingCopies--;
    onHost->pendingCopies--;
  });
  return Success;
}

EXPORT int cuMemcpyHtoDAsync_v2(Address to, char *from, size_t size, void *stream) {
  ENTER;
  return queueCopy(stream, to, from, size, true);
}

EXPORT int cuMemcpyDtoHAsync_v2(char *to, Address from, size_t size, void *stream) {
  ENTER;
  return queueCopy(stream, from, to, size, false);
}

EXPORT int cuMemsetD8Async(Address to, unsigned char value, size_t size, void *handle) {
  ENTER;
  FIND(Stream, stream, handle);
  if (!holder(to, size, false)) return violation("a fill outside the device's allocations");
  if (failsNow()) return LaunchFailed;
  number("LAUNCHES")++;
  stream->add("a fill", [=] { memset((void *)to, value, size); });
  return Success;
}

struct Event : Resource {
  Stream *stream = nullptr;
  long long place = 0; // in the stream's work
  bool timed, pending = false;
  double milliseconds = 0;
};

EXPORT int cuEventCreate(void **handle, unsigned flags) {
  ENTER;
  if (failsNow()) return OutOfMemory;
  Event *event = new Event;
  event->timed = !(flags & 2);
  *handle = event;
  return Success;
}

EXPORT int cuEventRecord(void *handle, void *streamHandle) {
  ENTER;
  FIND(Event, event, handle);
  FIND(Stream, stream, streamHandle);
  event->stream = stream;
  event->pending = true;
  stream->add("an event", [=, place = event->place = stream->queued + 1] {
    if (!find<Event>(event) || event->place != place) return;
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->milliseconds = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
    event->pending = false;
  });
  return Success;
}

EXPORT int cuEventSynchronize(void *handle) {
  ENTER;
  FIND(Event, event, handle);
  return event->pending ? waitFor(event->stream, event->place) : Success;
}

EXPORT int cuStreamWaitEvent(void *handle, void *eventHandle, unsigned) {
  ENTER;
  FIND(Stream, stream, handle);
  FIND(Event, event, eventHandle);
  if (event->pending) {
    stream->add("a wait", [other = event->stream, place = event->place] {
      if (find<Stream>(other)) other->advance(place);
    });
  }
  return Success;
}

EXPORT int cuEventElapsedTime(float *milliseconds, void *from, void *to) {
  ENTER;
  FIND(Event, start, from);
  FIND(Event, end, to);
  if (!start->stream || !end->stream || !start->timed || !end->timed) return violation("timing an event that holds no time", InvalidHandle);
  if (start->pending || end->pending) return NotReady;
  *milliseconds = end->milliseconds - start->milliseconds;
  return Success;
}

EXPORT int cuEventDestroy_v2(void *handle) {
  ENTER;
  FIND(Event, event, handle);
  delete event;
  return Success;
}
