// HIP's calls that copy and fill memory. Each waits just where the real runtime's does.
#include "operations.h"
#include "streams.h"

using namespace wavesim;

namespace {

// Up to this size, the runtime copies pageable memory aside and returns at once.
constexpr size_t kMostStaged = 1 << 20;
// Its room for such copies is limited too.
constexpr size_t kStagingRoom = 64 << 20;
std::atomic<size_t> stagedBytes;

enum class Place { Pageable, Pinned, Device };
// A call that takes no stream.
constexpr std::optional<hipStream_t> kPlain;

Place residenceOf(const void *pointer) {
  const auto found = Memory::instance().find(pointer);
  if (!found)
    return Place::Pageable;
  return found->isHosts() ? Place::Pinned : Place::Device;
}

hipError_t copy(Box to, Box from, hipExtent extent, hipMemcpyKind direction,
                std::optional<hipStream_t> stream) {
  if (!stream)
    TRY(checkNoCapture());
  Operation operation;
  TRY(makeCopy(operation, to, from, extent, direction));
  const Place target = residenceOf(to.start), source = residenceOf(from.start);
  if (isEmpty(extent) || (stream && isCapturing(*stream)))
    return submit(stream.value_or(nullptr), operation);
  bool waits = target != Place::Device && source != Place::Device;
  waits |= target == Place::Pageable || source == Place::Pageable;
  waits |= !stream && (target != Place::Device || source != Place::Device);
  const size_t size = from.span(extent);
  if (stream && source == Place::Pageable && target == Place::Device && size <= kMostStaged) {
    const auto staged = std::make_shared<std::vector<char>>(from.start, from.start + size);
    TRY(makeCopy(operation, to, {staged->data(), from.pitch, from.slicePitch}, extent, direction));
    operation.body = [staged, body = operation.body] {
      body();
      stagedBytes -= staged->size();
    };
    waits = (stagedBytes += size) > kStagingRoom;
  }
  return submit(stream.value_or(nullptr), operation, waits ? Wait::Yes : Wait::No);
}

hipError_t copyRows(void *to, size_t toPitch, const void *from, size_t fromPitch, size_t width,
                    size_t height, hipMemcpyKind direction, std::optional<hipStream_t> stream) {
  TRY(checkDirection(direction));
  REQUIRE(!stream || findStream(*stream));
  if (width && height && (width > toPitch || width > fromPitch))
    return result(hipErrorInvalidPitchValue);
  return copy({to, toPitch}, {from, fromPitch}, {width, height, 1}, direction, stream);
}

hipError_t copyBox(const hipMemcpy3DParms *asked, std::optional<hipStream_t> stream) {
  TRY(checkCopy(asked));
  return copy(boxOf(asked->dstPtr, asked->dstPos), boxOf(asked->srcPtr, asked->srcPos),
              asked->extent, asked->kind, stream);
}

// Even without a stream, a fill from the start of the device's own allocation is not waited for.
hipError_t fill(Box to, hipExtent extent, u32 value, u32 valueBytes,
                std::optional<hipStream_t> stream) {
  if (!stream)
    TRY(checkNoCapture());
  Operation operation;
  TRY(makeFill(operation, to, extent, value, valueBytes));
  const auto found = Memory::instance().find(to.start);
  const bool isAtStart = residenceOf(to.start) == Place::Device && found->start == to.start;
  const bool waits = !stream && !isAtStart && !isEmpty(extent);
  return submit(stream.value_or(nullptr), operation, waits ? Wait::Yes : Wait::No);
}

hipError_t fillRow(void *to, size_t count, u32 value, u32 valueBytes,
                   std::optional<hipStream_t> stream) {
  return fill(to, {product(count, valueBytes), 1, 1}, value, valueBytes, stream);
}

#if HIP_VERSION_MAJOR < 7
using HostSource = void *;
#else
using HostSource = const void *;
#endif

} // namespace

hipError_t hipMemcpy(void *to, const void *from, size_t size, hipMemcpyKind direction) {
  return copy(to, from, {size, 1, 1}, direction, kPlain);
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t size, hipMemcpyKind direction,
                          hipStream_t stream) {
  return copy(to, from, {size, 1, 1}, direction, stream);
}

hipError_t hipMemcpyWithStream(void *to, const void *from, size_t size, hipMemcpyKind direction,
                               hipStream_t stream) {
  TRY(hipMemcpyAsync(to, from, size, direction, stream));
  return isCapturing(stream) ? hipSuccess : submit(stream, {}, Wait::Yes);
}

hipError_t hipMemcpyHtoD(hipDeviceptr_t to, HostSource from, size_t size) {
  return hipMemcpy(to, from, size, hipMemcpyHostToDevice);
}

hipError_t hipMemcpyDtoH(void *to, hipDeviceptr_t from, size_t size) {
  return hipMemcpy(to, from, size, hipMemcpyDeviceToHost);
}

hipError_t hipMemcpyDtoD(hipDeviceptr_t to, hipDeviceptr_t from, size_t size) {
  return hipMemcpy(to, from, size, hipMemcpyDeviceToDevice);
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, HostSource from, size_t size, hipStream_t stream) {
  return hipMemcpyAsync(to, from, size, hipMemcpyHostToDevice, stream);
}

hipError_t hipMemcpyDtoHAsync(void *to, hipDeviceptr_t from, size_t size, hipStream_t stream) {
  return hipMemcpyAsync(to, from, size, hipMemcpyDeviceToHost, stream);
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t size,
                              hipStream_t stream) {
  return hipMemcpyAsync(to, from, size, hipMemcpyDeviceToDevice, stream);
}

hipError_t hipMemcpyPeer(void *to, int toDevice, const void *from, int fromDevice, size_t size) {
  TRY(checkDevice(toDevice | fromDevice));
  return hipMemcpy(to, from, size, hipMemcpyDeviceToDevice);
}

hipError_t hipMemcpyPeerAsync(void *to, int toDevice, const void *from, int fromDevice, size_t size,
                              hipStream_t stream) {
  TRY(checkDevice(toDevice | fromDevice));
  return hipMemcpyAsync(to, from, size, hipMemcpyDeviceToDevice, stream);
}

hipError_t hipMemcpy2D(void *to, size_t toPitch, const void *from, size_t fromPitch, size_t width,
                       size_t height, hipMemcpyKind direction) {
  return copyRows(to, toPitch, from, fromPitch, width, height, direction, kPlain);
}

hipError_t hipMemcpy2DAsync(void *to, size_t toPitch, const void *from, size_t fromPitch,
                            size_t width, size_t height, hipMemcpyKind direction,
                            hipStream_t stream) {
  return copyRows(to, toPitch, from, fromPitch, width, height, direction, stream);
}

hipError_t hipMemcpy3D(const hipMemcpy3DParms *asked) { return copyBox(asked, kPlain); }

hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms *asked, hipStream_t stream) {
  return copyBox(asked, stream);
}

hipError_t hipMemcpyToSymbol(const void *handle, const void *from, size_t size, size_t offset,
                             hipMemcpyKind direction) {
  char *to;
  TRY(findPart(to, handle, size, offset, direction, hipMemcpyHostToDevice));
  return hipMemcpy(to, from, size, direction);
}

hipError_t hipMemcpyFromSymbol(void *to, const void *handle, size_t size, size_t offset,
                               hipMemcpyKind direction) {
  char *from;
  TRY(findPart(from, handle, size, offset, direction, hipMemcpyDeviceToHost));
  return hipMemcpy(to, from, size, direction);
}

hipError_t hipMemcpyToSymbolAsync(const void *handle, const void *from, size_t size, size_t offset,
                                  hipMemcpyKind direction, hipStream_t stream) {
  char *to;
  TRY(findPart(to, handle, size, offset, direction, hipMemcpyHostToDevice));
  return hipMemcpyAsync(to, from, size, direction, stream);
}

hipError_t hipMemcpyFromSymbolAsync(void *to, const void *handle, size_t size, size_t offset,
                                    hipMemcpyKind direction, hipStream_t stream) {
  char *from;
  TRY(findPart(from, handle, size, offset, direction, hipMemcpyDeviceToHost));
  return hipMemcpyAsync(to, from, size, direction, stream);
}

hipError_t hipMemset(void *to, int value, size_t size) {
  return fillRow(to, size, value, 1, kPlain);
}

hipError_t hipMemsetAsync(void *to, int value, size_t size, hipStream_t stream) {
  return fillRow(to, size, value, 1, stream);
}

hipError_t hipMemsetD8(hipDeviceptr_t to, unsigned char value, size_t count) {
  return fillRow(to, count, value, 1, kPlain);
}

hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t count,
                            hipStream_t stream) {
  return fillRow(to, count, value, 1, stream);
}

hipError_t hipMemsetD16(hipDeviceptr_t to, unsigned short value, size_t count) {
  return fillRow(to, count, value, 2, kPlain);
}

hipError_t hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count,
                             hipStream_t stream) {
  return fillRow(to, count, value, 2, stream);
}

hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count) {
  return fillRow(to, count, value, 4, kPlain);
}

hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
  return fillRow(to, count, value, 4, stream);
}

hipError_t hipMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
  return fill({to, pitch}, {width, height, 1}, value, 1, kPlain);
}

hipError_t hipMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
                            hipStream_t stream) {
  return fill({to, pitch}, {width, height, 1}, value, 1, stream);
}

hipError_t hipMemset3D(hipPitchedPtr to, int value, hipExtent extent) {
  return fill(boxOf(to, {}), extent, value, 1, kPlain);
}

hipError_t hipMemset3DAsync(hipPitchedPtr to, int value, hipExtent extent, hipStream_t stream) {
  return fill(boxOf(to, {}), extent, value, 1, stream);
}
