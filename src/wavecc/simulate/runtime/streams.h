// Streams, which either order their work or capture it in a graph.
#pragma once

#include <thread>

#include "api_errors.h"
#include "graphs.h"
#include "registry.h"

namespace wavesim {

struct Stream {
  unsigned flags = hipStreamDefault;
  int priority = 0;
  std::shared_ptr<Task> last{};
  std::shared_ptr<Capture> capture{};
  NodeList captured{}; // what its next node needs
};

struct Capture {
  hipGraph_t graph;
  hipStreamCaptureMode mode;
  const Stream *origin;
  std::thread::id thread;
  bool isInvalid = false;
};

using Streams = Handles<hipStream_t, Stream>;

inline thread_local hipStreamCaptureMode captureMode = hipStreamCaptureModeGlobal;
// While a call whose name ends in _spt runs, the default stream is the thread's own.
inline thread_local bool isDefaultPerThread = false;
inline u32 captures = 0;

inline bool isLegacy(hipStream_t handle) { return uintptr_t(handle) < 2 && !isDefaultPerThread; }

inline thread_local hipStream_t ownStream = nullptr;

// The legacy stream looks at all others, so those of ended threads must not pile up.
struct OwnStreamRemover {
  ~OwnStreamRemover() {
    const auto lock = exclusive();
    if (Scheduler::instance().isDone(Streams::find(ownStream)->last))
      Streams::all().erase(std::exchange(ownStream, nullptr));
  }
};

inline std::shared_ptr<Stream> findStream(hipStream_t handle) {
  const auto lock = exclusive();
  static const hipStream_t legacy = Streams::add(std::make_shared<Stream>());
  if (isLegacy(handle))
    return Streams::find(legacy);
  if (uintptr_t(handle) > uintptr_t(hipStreamPerThread))
    return Streams::find(handle);
  if (!ownStream)
    ownStream = Streams::add(std::make_shared<Stream>());
  static thread_local OwnStreamRemover remover;
  return Streams::find(ownStream);
}

// The legacy stream and all blocking streams wait for each other.
inline Tasks workAhead(hipStream_t handle, const Stream &stream) {
  Tasks tasks = {stream.last};
  if (isLegacy(handle)) {
    for (const auto &[_, other] : Streams::all())
      if (other->flags == hipStreamDefault)
        tasks.push_back(other->last);
  } else if (stream.flags == hipStreamDefault) {
    const bool wasPerThread = std::exchange(isDefaultPerThread, false);
    tasks.push_back(findStream(nullptr)->last);
    isDefaultPerThread = wasPerThread;
  }
  return tasks;
}

// Marks the captures for which `holds` is true as failed, and returns whether there were any.
template <class Test> bool invalidateCaptures(Test holds) {
  const auto lock = exclusive();
  bool hasFound = false;
  if (captures)
    for (const auto &[_, stream] : Streams::all())
      if (stream->capture && holds(*stream, *stream->capture))
        hasFound = stream->capture->isInvalid = true;
  return hasFound;
}

// For calls that allocate or wait, which cannot be captured.
inline hipError_t checkUncaptured() {
  const auto forbids = [](const Stream &, const Capture &capture) {
    if (captureMode == hipStreamCaptureModeRelaxed || capture.mode == hipStreamCaptureModeRelaxed)
      return false;
    return capture.thread == std::this_thread::get_id() ||
           (captureMode == hipStreamCaptureModeGlobal && capture.mode == captureMode);
  };
  return result(invalidateCaptures(forbids) ? hipErrorStreamCaptureUnsupported : hipSuccess);
}

// For the copies and fills that take no stream.
inline hipError_t checkNoCapture() {
  const bool isAny = invalidateCaptures([](const Stream &, const Capture &) { return true; });
  return result(isAny ? hipErrorStreamCaptureImplicit : hipSuccess);
}

inline bool isCapturing(hipStream_t handle) {
  const auto lock = exclusive();
  const auto stream = findStream(handle);
  return stream && stream->capture;
}

enum class Wait { No, Yes };

// The real runtime's calls differ in what they answer for a stream that does not exist.
inline hipError_t submit(hipStream_t handle, Operation operation, Wait wait = Wait::No,
                         hipError_t ifUnknown = hipErrorContextIsDestroyed) {
  auto lock = exclusive();
  const auto stream = findStream(handle);
  if (!stream)
    return result(ifUnknown);
  if (stream->capture) {
    if (stream->capture->isInvalid)
      return result(hipErrorStreamCaptureInvalidated);
    const auto graph = Graphs::find(stream->capture->graph);
    stream->captured = {addNode(graph, {std::move(operation), stream->captured})};
    return hipSuccess;
  }
  const auto task = stream->last = schedule(operation, workAhead(handle, *stream));
  lock.unlock();
  if (wait == Wait::Yes || Scheduler::instance().isFull())
    Scheduler::instance().finish({task});
  return hipSuccess;
}

} // namespace wavesim
