// HIP's calls about memory.
#include <algorithm>
#include <cstring>
#include <initializer_list>

#include "api_errors.h"
#include "api_streams.h"
#include "memory.h"
#include "registry.h"

using namespace wavesim;

namespace {

hipError_t validIf(bool holds) { return result(holds ? hipSuccess : hipErrorInvalidValue); }

hipError_t allocateFor(void **pointer, size_t size, Kind kind) {
  if (!pointer)
    return validIf(false);
  const auto lock = exclusive();
  *pointer = size ? Memory::instance().allocate(size, kind) : nullptr;
  return result(size && !*pointer ? hipErrorOutOfMemory : hipSuccess);
}

hipError_t freeIfOneOf(void *pointer, std::initializer_list<Kind> kinds) {
  if (!pointer)
    return hipSuccess;
  const auto lock = exclusive();
  const auto found = Memory::instance().find(pointer);
  if (!found || found->start != pointer || !std::count(kinds.begin(), kinds.end(), found->kind))
    return validIf(false);
  if (Region managed; findSymbol(pointer, managed) == hipSuccess)
    return validIf(false);
  Memory::instance().release(pointer);
  return hipSuccess;
}

bool isDevices(const void *pointer, size_t size) {
  const auto found = Memory::instance().find(pointer);
  return found && found->holds(pointer, size);
}

bool mayBeHosts(const void *pointer, size_t size) {
  return pointer && size <= PTRDIFF_MAX && !Memory::instance().inArena(pointer);
}

// The runtime tells the host's memory from the device's by itself, whatever direction is stated.
bool isUsable(const void *pointer, size_t size) {
  Memory &memory = Memory::instance();
  if (const auto found = memory.find(pointer); found && found->kind != Kind::Registered)
    return found->holds(pointer, size);
  return mayBeHosts(pointer, size);
}

// If it overflows, a size that no memory has.
size_t extent(size_t pitch, size_t width, size_t height) {
  size_t size;
  const bool overflows = __builtin_mul_overflow(height - 1, pitch, &size) ||
                         __builtin_add_overflow(size, width, &size);
  return overflows ? SIZE_MAX : size;
}

hipError_t findPart(const void *handle, size_t size, size_t offset, char *&address) {
  Region symbol;
  if (const hipError_t error = findSymbol(handle, symbol))
    return result(error);
  address = symbol.start + offset;
  return validIf(offset <= symbol.size && size <= symbol.size - offset);
}

template <class Work> hipError_t on(hipStream_t stream, Work work) {
  const hipError_t error = checkStream(stream);
  return error ? error : work();
}

} // namespace

hipError_t hipMalloc(void **pointer, size_t size) {
  return allocateFor(pointer, size, Kind::Device);
}

hipError_t hipMallocAsync(void **pointer, size_t size, hipStream_t stream) {
  return on(stream, [=] { return hipMalloc(pointer, size); });
}

hipError_t hipExtMallocWithFlags(void **pointer, size_t size, unsigned) {
  return hipMalloc(pointer, size);
}

hipError_t hipMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  const size_t padded = roundUp(width, kPitchAlignment);
  size_t size;
  if (!pitch || padded < width || __builtin_mul_overflow(padded, height, &size))
    return validIf(false);
  *pitch = padded;
  return hipMalloc(pointer, size);
}

hipError_t hipMallocManaged(void **pointer, size_t size, unsigned) {
  return allocateFor(pointer, size, Kind::Managed);
}

hipError_t hipHostMalloc(void **pointer, size_t size, unsigned) {
  return allocateFor(pointer, size, Kind::Host);
}

hipError_t hipHostAlloc(void **pointer, size_t size, unsigned flags) {
  return hipHostMalloc(pointer, size, flags);
}

hipError_t hipMallocHost(void **pointer, size_t size) { return hipHostMalloc(pointer, size, 0); }

hipError_t hipFree(void *pointer) {
  return freeIfOneOf(pointer, {Kind::Device, Kind::Managed, Kind::Host});
}

hipError_t hipFreeAsync(void *pointer, hipStream_t stream) {
  return on(stream, [=] { return hipFree(pointer); });
}

hipError_t hipHostFree(void *pointer) { return freeIfOneOf(pointer, {Kind::Host}); }
hipError_t hipFreeHost(void *pointer) { return hipHostFree(pointer); }

hipError_t hipHostRegister(void *pointer, size_t size, unsigned) {
  if (!pointer || !size)
    return validIf(false);
  const auto lock = exclusive();
  if (Memory::instance().overlapsAny(pointer, size))
    return result(hipErrorHostMemoryAlreadyRegistered);
  if (!mayBeHosts(pointer, size))
    return validIf(false);
  Memory::instance().add({static_cast<char *>(pointer), size, Kind::Registered});
  return hipSuccess;
}

hipError_t hipHostUnregister(void *pointer) {
  const auto lock = exclusive();
  const auto found = Memory::instance().find(pointer);
  if (!found || found->start != pointer || found->kind != Kind::Registered)
    return result(hipErrorHostMemoryNotRegistered);
  Memory::instance().remove(pointer);
  return hipSuccess;
}

hipError_t hipHostGetDevicePointer(void **device, void *host, unsigned) {
  return isDevices(host, 1) ? answer(device, host) : validIf(false);
}

hipError_t hipMemPrefetchAsync(const void *pointer, size_t size, int, hipStream_t stream) {
  return on(stream, [=] { return validIf(isDevices(pointer, size)); });
}

hipError_t hipMemAdvise(const void *pointer, size_t size, hipMemoryAdvise, int) {
  return validIf(isDevices(pointer, size));
}

hipError_t hipMemcpy2D(void *to, size_t toPitch, const void *from, size_t fromPitch, size_t width,
                       size_t height, hipMemcpyKind direction) {
  if (unsigned(direction) > hipMemcpyDefault && direction != hipMemcpyDeviceToDeviceNoCU)
    return result(hipErrorInvalidMemcpyDirection);
  if (!width || !height)
    return hipSuccess;
  if (width > toPitch || width > fromPitch)
    return result(hipErrorInvalidPitchValue);
  const auto lock = exclusive();
  if (!isUsable(to, extent(toPitch, width, height)) ||
      !isUsable(from, extent(fromPitch, width, height)))
    return validIf(false);
  for (size_t row = 0; row < height; ++row)
    std::memmove(static_cast<char *>(to) + row * toPitch,
                 static_cast<const char *>(from) + row * fromPitch, width);
  return hipSuccess;
}

hipError_t hipMemcpy2DAsync(void *to, size_t toPitch, const void *from, size_t fromPitch,
                            size_t width, size_t height, hipMemcpyKind direction,
                            hipStream_t stream) {
  return on(stream,
            [=] { return hipMemcpy2D(to, toPitch, from, fromPitch, width, height, direction); });
}

hipError_t hipMemcpy(void *to, const void *from, size_t size, hipMemcpyKind direction) {
  return hipMemcpy2D(to, size, from, size, size, 1, direction);
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t size, hipMemcpyKind direction,
                          hipStream_t stream) {
  return on(stream, [=] { return hipMemcpy(to, from, size, direction); });
}

hipError_t hipMemcpyWithStream(void *to, const void *from, size_t size, hipMemcpyKind direction,
                               hipStream_t stream) {
  return hipMemcpyAsync(to, from, size, direction, stream);
}

hipError_t hipMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
  if (!width || !height)
    return hipSuccess;
  const auto lock = exclusive();
  if (width > pitch || !isDevices(to, extent(pitch, width, height)))
    return validIf(false);
  for (size_t row = 0; row < height; ++row)
    std::memset(static_cast<char *>(to) + row * pitch, value, width);
  return hipSuccess;
}

hipError_t hipMemset(void *to, int value, size_t size) {
  return hipMemset2D(to, size, value, size, 1);
}

hipError_t hipMemsetAsync(void *to, int value, size_t size, hipStream_t stream) {
  return on(stream, [=] { return hipMemset(to, value, size); });
}

hipError_t hipGetSymbolAddress(void **address, const void *handle) {
  char *found;
  const hipError_t error = findPart(handle, 0, 0, found);
  return error ? error : answer(address, found);
}

hipError_t hipGetSymbolSize(size_t *size, const void *handle) {
  Region symbol;
  const hipError_t error = findSymbol(handle, symbol);
  return error ? result(error) : answer(size, symbol.size);
}

hipError_t hipMemcpyToSymbol(const void *handle, const void *from, size_t size, size_t offset,
                             hipMemcpyKind direction) {
  char *to;
  const hipError_t error = findPart(handle, size, offset, to);
  return error ? error : hipMemcpy(to, from, size, direction);
}

hipError_t hipMemcpyFromSymbol(void *to, const void *handle, size_t size, size_t offset,
                               hipMemcpyKind direction) {
  char *from;
  const hipError_t error = findPart(handle, size, offset, from);
  return error ? error : hipMemcpy(to, from, size, direction);
}

hipError_t hipMemcpyToSymbolAsync(const void *handle, const void *from, size_t size, size_t offset,
                                  hipMemcpyKind direction, hipStream_t stream) {
  return on(stream, [=] { return hipMemcpyToSymbol(handle, from, size, offset, direction); });
}

hipError_t hipMemcpyFromSymbolAsync(void *to, const void *handle, size_t size, size_t offset,
                                    hipMemcpyKind direction, hipStream_t stream) {
  return on(stream, [=] { return hipMemcpyFromSymbol(to, handle, size, offset, direction); });
}
