// Streams and events. All work is done when its call returns, so they only keep names and times.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>

#include "api_errors.h"
#include "registry.h"

using namespace wavesim;

namespace {

using Clock = std::chrono::steady_clock;

struct Event {
  bool isTimed;
  std::optional<Clock::time_point> recorded;
};

// The values below it are HIP's names for default streams. No handle is given out twice.
constexpr uintptr_t kFirstHandle = 3;

struct Handles {
  uintptr_t next = kFirstHandle;
  std::set<hipStream_t> streams;
  std::map<hipEvent_t, Event> events;
};

Handles &handles() {
  static Handles &all = *new Handles;
  return all;
}

hipError_t handleIf(bool isKnown) { return result(isKnown ? hipSuccess : hipErrorInvalidHandle); }

hipError_t checkEvent(hipEvent_t event) {
  const auto lock = exclusive();
  return handleIf(handles().events.count(event));
}

// An error is also kept for hipGetLastError.
hipError_t checkStream(hipStream_t stream) {
  const auto lock = exclusive();
  return handleIf(uintptr_t(stream) < kFirstHandle || handles().streams.count(stream));
}

} // namespace

hipError_t hipStreamCreate(hipStream_t *stream) {
  if (!stream)
    return result(hipErrorInvalidValue);
  const auto lock = exclusive();
  handles().streams.insert(*stream = reinterpret_cast<hipStream_t>(handles().next++));
  return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned) {
  return hipStreamCreate(stream);
}

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned, int) {
  return hipStreamCreate(stream);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  const auto lock = exclusive();
  return handleIf(handles().streams.erase(stream));
}

hipError_t hipStreamSynchronize(hipStream_t stream) { return checkStream(stream); }
hipError_t hipStreamQuery(hipStream_t stream) { return checkStream(stream); }

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned) {
  const hipError_t error = checkStream(stream);
  return error ? error : checkEvent(event);
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
  const hipError_t error = answer(status, hipStreamCaptureStatusNone);
  return error ? error : checkStream(stream);
}

int hipGetStreamDeviceId(hipStream_t stream) { return checkStream(stream) ? -1 : 0; }

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void *data) {
  const hipError_t error = function ? checkStream(stream) : result(hipErrorInvalidValue);
  if (!error)
    function(data);
  return error;
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t function, void *data,
                                unsigned) {
  const hipError_t error = function ? checkStream(stream) : result(hipErrorInvalidValue);
  if (!error)
    function(stream, hipSuccess, data);
  return error;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
  if (!event)
    return result(hipErrorInvalidValue);
  const auto lock = exclusive();
  *event = reinterpret_cast<hipEvent_t>(handles().next++);
  handles().events[*event].isTimed = !(flags & hipEventDisableTiming);
  return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t *event) { return hipEventCreateWithFlags(event, 0); }

hipError_t hipEventDestroy(hipEvent_t event) {
  const auto lock = exclusive();
  return handleIf(handles().events.erase(event));
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  const auto lock = exclusive();
  const hipError_t error = hipStreamWaitEvent(stream, event, 0);
  if (!error)
    handles().events[event].recorded = Clock::now();
  return error;
}

hipError_t hipEventSynchronize(hipEvent_t event) { return checkEvent(event); }
hipError_t hipEventQuery(hipEvent_t event) { return checkEvent(event); }

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
  if (!milliseconds)
    return result(hipErrorInvalidValue);
  const auto lock = exclusive();
  std::map<hipEvent_t, Event> &events = handles().events;
  for (hipEvent_t event : {start, stop})
    if (!events.count(event) || !events[event].isTimed || !events[event].recorded)
      return result(hipErrorInvalidHandle);
  const auto elapsed = *events[stop].recorded - *events[start].recorded;
  *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count();
  return hipSuccess;
}
