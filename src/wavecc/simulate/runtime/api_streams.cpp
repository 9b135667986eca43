// HIP's calls about streams and events.
#include "streams.h"

using namespace wavesim;

namespace {

constexpr int kHighestPriority = -1, kLowestPriority = 1;
constexpr unsigned kExternal = 1; // a flag of events in graphs, which older headers do not name

hipError_t checkStream(hipStream_t handle) {
  return result(findStream(handle) ? hipSuccess : hipErrorContextIsDestroyed);
}

// Gives the work that a wait for the stream is a wait for.
hipError_t findWork(hipStream_t handle, Tasks &tasks) {
  const auto lock = exclusive();
  const auto stream = findStream(handle);
  if (!stream)
    return result(hipErrorContextIsDestroyed);
  if (stream->capture) {
    stream->capture->isInvalid = true;
    return result(hipErrorStreamCaptureUnsupported);
  }
  tasks = isLegacy(handle) ? workAhead(handle, *stream) : Tasks{stream->last};
  return isLegacy(handle) ? hipSuccess : checkUncaptured();
}

hipError_t findWork(hipEvent_t handle, Tasks &tasks) {
  const auto lock = exclusive();
  const auto event = Events::find(handle);
  if (!event)
    return result(hipErrorInvalidHandle);
  if (const auto capture = event->capture.lock()) {
    capture->isInvalid = true;
    return result(hipErrorCapturedEvent);
  }
  tasks = {event->recorded};
  return hipSuccess;
}

template <class Handle> hipError_t synchronise(Handle handle) {
  Tasks tasks;
  TRY(findWork(handle, tasks));
  Scheduler::instance().finish(tasks);
  return hipSuccess;
}

template <class Handle> hipError_t query(Handle handle) {
  Tasks tasks;
  TRY(findWork(handle, tasks));
  bool isReady = true;
  for (const auto &task : tasks)
    isReady &= Scheduler::instance().query(task);
  return isReady ? hipSuccess : hipErrorNotReady; // which is not kept as an error
}

// A stream that waits for a captured event joins that capture.
hipError_t join(hipStream_t handle, Stream &stream, const std::shared_ptr<Capture> &capture,
                const NodeList &nodes) {
  if (isLegacy(handle))
    return result(hipErrorInvalidHandle);
  if (stream.capture && stream.capture != capture)
    return result(hipErrorStreamCaptureMerge);
  stream.capture = capture;
  for (hipGraphNode_t node : nodes)
    if (!std::count(stream.captured.begin(), stream.captured.end(), node))
      stream.captured.push_back(node);
  return hipSuccess;
}

} // namespace

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned flags, int priority) {
  REQUIRE(stream && (flags == hipStreamDefault || flags == hipStreamNonBlocking));
  const auto lock = exclusive();
  const Stream made{flags, std::clamp(priority, kHighestPriority, kLowestPriority)};
  return answer(stream, Streams::add(std::make_shared<Stream>(made)));
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
  return hipStreamCreateWithPriority(stream, flags, 0);
}

hipError_t hipStreamCreate(hipStream_t *stream) { return hipStreamCreateWithFlags(stream, 0); }

hipError_t hipStreamDestroy(hipStream_t handle) {
  if (uintptr_t(handle) <= uintptr_t(hipStreamPerThread))
    return result(hipErrorInvalidHandle);
  auto lock = exclusive();
  TRY(checkStream(handle));
  const auto stream = findStream(handle);
  if (hipGraph_t graph; stream->capture && stream->capture->origin == stream.get()) {
    const hipError_t earlier = lastError;
    stream->capture->isInvalid = true;
    stream->capture->thread = std::this_thread::get_id();
    (void)hipStreamEndCapture(handle, &graph);
    lastError = earlier;
  }
  Streams::all().erase(handle);
  lock.unlock();
  Scheduler::instance().finish({stream->last});
  return hipSuccess;
}

hipError_t hipDeviceGetStreamPriorityRange(int *lowest, int *highest) {
  if (lowest)
    *lowest = kLowestPriority;
  if (highest)
    *highest = kHighestPriority;
  return hipSuccess;
}

hipError_t hipStreamGetFlags(hipStream_t handle, unsigned *flags) {
  REQUIRE(flags && (handle || isDefaultPerThread));
  TRY(checkStream(handle));
  return answer(flags, findStream(handle)->flags);
}

hipError_t hipStreamGetPriority(hipStream_t handle, int *priority) {
  REQUIRE(priority);
  TRY(checkStream(handle));
  return answer(priority, findStream(handle)->priority);
}

hipError_t hipStreamGetDevice(hipStream_t handle, hipDevice_t *number) {
  REQUIRE(number);
  TRY(checkStream(handle));
  return answer(number, 0);
}

int hipGetStreamDeviceId(hipStream_t handle) { return findStream(handle) ? 0 : -1; }

hipError_t hipStreamSynchronize(hipStream_t handle) { return synchronise(handle); }
hipError_t hipStreamQuery(hipStream_t handle) { return query(handle); }

hipError_t hipDeviceSynchronize() {
  TRY(checkUncaptured());
  Scheduler::instance().finishAll();
  return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t handle, hipEvent_t awaited, unsigned flags) {
  REQUIRE(flags <= kExternal);
  auto lock = exclusive();
  const auto stream = findStream(handle);
  const auto event = Events::find(awaited);
  if (!stream || !event)
    return result(hipErrorInvalidHandle);
  if (const auto capture = event->capture.lock(); capture && !flags)
    return join(handle, *stream, capture, event->captured);
  if (stream->capture && !flags)
    return hipSuccess; // the graph has no place for work outside it
  lock.unlock();
  return submit(handle, {hipGraphNodeTypeWaitEvent, {}, {}, event});
}

hipError_t hipLaunchHostFunc(hipStream_t handle, hipHostFn_t function, void *data) {
  REQUIRE(function);
  return submit(handle, {hipGraphNodeTypeHost, [=] { function(data); }});
}

hipError_t hipStreamAddCallback(hipStream_t handle, hipStreamCallback_t function, void *data,
                                unsigned flags) {
  REQUIRE(function && !flags);
  return submit(handle, {hipGraphNodeTypeHost, [=] { function(handle, hipSuccess, data); }});
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
  constexpr unsigned kScopes =
      hipEventReleaseToDevice | hipEventReleaseToSystem | hipEventDisableSystemFence;
  constexpr unsigned kOthers = hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess;
  REQUIRE(event && !(flags & ~(kScopes | kOthers)) && __builtin_popcount(flags & kScopes) <= 1);
  REQUIRE(!(flags & hipEventInterprocess) || flags & hipEventDisableTiming);
  const auto lock = exclusive();
  return answer(event, Events::add(std::make_shared<Event>(Event{flags})));
}

hipError_t hipEventCreate(hipEvent_t *event) { return hipEventCreateWithFlags(event, 0); }

hipError_t hipEventDestroy(hipEvent_t event) {
  const auto lock = exclusive();
  if (!event)
    return result(hipErrorInvalidHandle);
  return result(Events::all().erase(event) ? hipSuccess : hipErrorContextIsDestroyed);
}

extern "C" hipError_t hipEventRecordWithFlags(hipEvent_t recorded, hipStream_t handle,
                                              unsigned flags) {
  REQUIRE(flags <= kExternal);
  auto lock = exclusive();
  const auto event = Events::find(recorded);
  if (!event)
    return result(hipErrorInvalidHandle);
  if (const auto stream = findStream(handle); stream && stream->capture && !flags) {
    event->capture = stream->capture;
    event->captured = stream->captured;
    return hipSuccess;
  }
  lock.unlock();
  return submit(handle, {hipGraphNodeTypeEventRecord, {}, {}, event});
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t handle) {
  return hipEventRecordWithFlags(event, handle, 0);
}

hipError_t hipEventSynchronize(hipEvent_t event) { return synchronise(event); }
hipError_t hipEventQuery(hipEvent_t event) { return query(event); }

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
  REQUIRE(milliseconds);
  auto lock = exclusive();
  Tasks tasks;
  for (const auto &event : {Events::find(start), Events::find(stop)}) {
    if (!event || !event->recorded || event->flags & hipEventDisableTiming)
      return result(hipErrorInvalidHandle);
    tasks.push_back(event->recorded);
  }
  lock.unlock();
  if (!Scheduler::instance().query(tasks[1]) || !Scheduler::instance().query(tasks[0]))
    return hipErrorNotReady;
  const std::chrono::duration<float, std::milli> elapsed = tasks[1]->time - tasks[0]->time;
  return answer(milliseconds, elapsed.count());
}
