// HIP's calls that capture a stream's work in a graph.
#include <set>

#include "streams.h"

using namespace wavesim;

namespace {

bool isMode(hipStreamCaptureMode mode) { return unsigned(mode) <= hipStreamCaptureModeRelaxed; }

// Each stream that has joined must be waited for by the one that began.
bool hasUnjoinedWork(const Stream &origin) {
  Graph &graph = *Graphs::find(origin.capture->graph);
  std::set<hipGraphNode_t> awaited;
  for (NodeList pending = origin.captured; !pending.empty();) {
    const auto node = graph.nodes.find(pending.back());
    pending.pop_back();
    if (node != graph.nodes.end() && awaited.insert(node->first).second)
      pending.insert(pending.end(), node->second.needs.begin(), node->second.needs.end());
  }
  for (const auto &[_, stream] : Streams::all())
    if (stream->capture == origin.capture)
      for (hipGraphNode_t node : stream->captured)
        if (!awaited.count(node))
          return true;
  return false;
}

} // namespace

hipError_t hipStreamBeginCapture(hipStream_t handle, hipStreamCaptureMode mode) {
  const auto lock = exclusive();
  const auto stream = findStream(handle);
  if (!stream)
    return result(hipErrorContextIsDestroyed);
  if (isLegacy(handle))
    return result(hipErrorStreamCaptureUnsupported);
  REQUIRE(isMode(mode));
  if (stream->capture)
    return result(hipErrorIllegalState);
  const hipGraph_t graph = Graphs::add(std::make_shared<Graph>());
  const Capture capture{graph, mode, stream.get(), std::this_thread::get_id()};
  stream->capture = std::make_shared<Capture>(capture);
  ++captures;
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t handle, hipGraph_t *graph) {
  REQUIRE(graph);
  const auto lock = exclusive();
  const auto stream = findStream(handle);
  if (!stream || !stream->capture)
    return result(stream ? hipErrorIllegalState : hipErrorContextIsDestroyed);
  const auto capture = stream->capture;
  if (capture->origin != stream.get())
    return result(hipErrorStreamCaptureUnmatched);
  if (capture->mode != hipStreamCaptureModeRelaxed && capture->thread != std::this_thread::get_id())
    return result(hipErrorStreamCaptureWrongThread);
  hipError_t error = capture->isInvalid ? hipErrorStreamCaptureInvalidated : hipSuccess;
  if (!error && hasUnjoinedWork(*stream))
    error = hipErrorStreamCaptureUnjoined;
  for (const auto &[_, member] : Streams::all()) {
    if (member->capture == capture) {
      member->capture.reset();
      member->captured.clear();
    }
  }
  --captures;
  if (error)
    destroyGraph(capture->graph);
  *graph = error ? nullptr : capture->graph;
  return result(error);
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t handle, hipStreamCaptureStatus *status,
                                      unsigned long long *id, hipGraph_t *graph,
                                      const hipGraphNode_t **nodes, size_t *count) {
  REQUIRE(status);
  const auto lock = exclusive();
  const auto stream = findStream(handle);
  if (!stream)
    return result(hipErrorContextIsDestroyed);
  if (isLegacy(handle) && captures)
    for (const auto &[_, other] : Streams::all())
      if (other->capture && other->flags == hipStreamDefault)
        return result(hipErrorStreamCaptureImplicit);
  const auto capture = stream->capture;
  if (!capture || capture->isInvalid)
    return answer(status, capture ? hipStreamCaptureStatusInvalidated : hipStreamCaptureStatusNone);
  if (id)
    *id = uintptr_t(capture->graph);
  if (graph)
    *graph = capture->graph;
  if (nodes)
    *nodes = stream->captured.data();
  if (count)
    *count = stream->captured.size();
  return answer(status, hipStreamCaptureStatusActive);
}

hipError_t hipStreamGetCaptureInfo(hipStream_t handle, hipStreamCaptureStatus *status,
                                   unsigned long long *id) {
  return hipStreamGetCaptureInfo_v2(handle, status, id, nullptr, nullptr, nullptr);
}

hipError_t hipStreamIsCapturing(hipStream_t handle, hipStreamCaptureStatus *status) {
  return hipStreamGetCaptureInfo(handle, status, nullptr);
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
  REQUIRE(mode && isMode(*mode));
  std::swap(*mode, captureMode);
  return hipSuccess;
}
