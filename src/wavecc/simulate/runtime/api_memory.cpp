// HIP's calls that allocate memory, and that ask about it.
#include <algorithm>

#include "operations.h"
#include "streams.h"

using namespace wavesim;

namespace {

constexpr unsigned kRegistrationFlags = 15;

hipError_t allocateFor(void **pointer, size_t size, Kind kind, unsigned flags = 0) {
  TRY(checkUncaptured());
  REQUIRE(pointer);
  *pointer = size ? Memory::instance().allocate(size, kind, 0, flags) : nullptr;
  return result(size && !*pointer ? hipErrorOutOfMemory : hipSuccess);
}

} // namespace

hipError_t hipMalloc(void **pointer, size_t size) {
  return allocateFor(pointer, size, Kind::Device);
}

hipError_t hipExtMallocWithFlags(void **pointer, size_t size, unsigned flags) {
  constexpr unsigned kContiguous = 4; // the last, which older headers do not name
  REQUIRE(flags <= kContiguous && (flags != hipMallocSignalMemory || size == 8));
  return allocateFor(pointer, size, Kind::Device, flags);
}

hipError_t hipMalloc3D(hipPitchedPtr *memory, hipExtent extent) {
  const size_t pitch = roundUp(extent.width, kPitchAlignment);
  REQUIRE(memory && pitch >= extent.width);
  const size_t size = isEmpty(extent) ? 0 : product(product(pitch, extent.height), extent.depth);
  *memory = {nullptr, pitch, extent.width, extent.height};
  return hipMalloc(&memory->ptr, size);
}

hipError_t hipMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  REQUIRE(pointer && pitch);
  hipPitchedPtr memory;
  TRY(hipMalloc3D(&memory, {width, height, 1}));
  *pitch = memory.pitch;
  return answer(pointer, memory.ptr);
}

hipError_t hipMallocManaged(void **pointer, size_t size, unsigned flags) {
  REQUIRE(pointer && size && (flags == hipMemAttachGlobal || flags == hipMemAttachHost));
  *pointer = Memory::instance().allocate(size, Kind::Managed);
  return result(*pointer ? hipSuccess : hipErrorOutOfMemory);
}

hipError_t hipHostMalloc(void **pointer, size_t size, unsigned flags) {
  constexpr unsigned kBoth = hipHostMallocCoherent | hipHostMallocNonCoherent;
  REQUIRE(!size || (flags & kBoth) != kBoth);
  return allocateFor(pointer, size, Kind::Host, flags);
}

hipError_t hipHostAlloc(void **pointer, size_t size, unsigned flags) {
  REQUIRE(flags <= (hipHostMallocPortable | hipHostMallocMapped | hipHostMallocWriteCombined));
  return hipHostMalloc(pointer, size, flags);
}

hipError_t hipMallocHost(void **pointer, size_t size) { return hipHostMalloc(pointer, size, 0); }

hipError_t hipFree(void *pointer) {
  TRY(checkUncaptured());
  if (!pointer)
    return hipSuccess;
  REQUIRE(isAllocation(pointer));
  Scheduler::instance().finishAll();
  const auto lock = exclusive();
  REQUIRE(isAllocation(pointer)); // a stream may have freed it by now
  Memory::instance().release(pointer);
  return hipSuccess;
}

hipError_t hipHostFree(void *pointer) { return hipFree(pointer); }
hipError_t hipFreeHost(void *pointer) { return hipFree(pointer); }

hipError_t hipHostRegister(void *pointer, size_t size, unsigned flags) {
  REQUIRE(pointer && size && flags <= kRegistrationFlags);
  const auto lock = exclusive();
  if (Memory::instance().overlapsAny(pointer, size))
    return result(hipErrorHostMemoryAlreadyRegistered);
  REQUIRE(mayBeHosts(pointer, size));
  Memory::instance().add({static_cast<char *>(pointer), size, Kind::Registered, flags});
  return hipSuccess;
}

hipError_t hipHostUnregister(void *pointer) {
  REQUIRE(pointer);
  const auto found = Memory::instance().find(pointer);
  if (!found || found->start != pointer || found->kind != Kind::Registered)
    return result(hipErrorHostMemoryNotRegistered);
  Scheduler::instance().finishAll();
  Memory::instance().remove(pointer);
  return hipSuccess;
}

hipError_t hipHostGetDevicePointer(void **device, void *host, unsigned flags) {
  REQUIRE(!flags && isDevices(host, 1));
  return answer(device, host);
}

hipError_t hipHostGetFlags(unsigned *flags, void *pointer) {
  const auto found = Memory::instance().find(pointer);
  REQUIRE(found && (found->kind == Kind::Host || found->kind == Kind::Managed));
  return answer(flags, found->flags);
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *pointer) {
  REQUIRE(attributes && pointer);
  *attributes = {hipMemoryTypeUnregistered, hipInvalidDeviceId, nullptr, nullptr, 0, 0};
  if (const auto found = Memory::instance().find(pointer)) {
    void *same = const_cast<void *>(pointer);
    const bool isManaged = found->kind == Kind::Managed;
    const hipMemoryType type = found->isHosts() ? hipMemoryTypeHost : hipMemoryTypeDevice;
    *attributes = {isManaged ? hipMemoryTypeManaged : type, 0,         same,
                   found->isHosts() ? same : nullptr,       isManaged, found->flags};
  }
  return hipSuccess;
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t *start, size_t *size, hipDeviceptr_t pointer) {
  const auto found = Memory::instance().find(pointer);
  if (!found)
    return result(hipErrorNotFound);
  TRY(answer(start, found->start));
  return answer(size, found->size);
}

hipError_t hipMemPrefetchAsync(const void *pointer, size_t size, int number, hipStream_t stream) {
  REQUIRE(pointer && size && isUsable(pointer, size));
  if (number != hipCpuDeviceId) {
    TRY(checkDevice(number));
    TRY(isDevices(pointer, 1) ? hipSuccess : hipErrorNotSupported);
  }
  return submit(stream, {});
}

hipError_t hipMemAdvise(const void *pointer, size_t size, hipMemoryAdvise advice, int number) {
  const bool takesDevice =
      advice != hipMemAdviseSetReadMostly && advice != hipMemAdviseUnsetReadMostly;
  if (takesDevice && number != hipCpuDeviceId)
    TRY(checkDevice(number));
  REQUIRE(size && isDevices(pointer, size));
  return hipSuccess;
}

hipError_t hipStreamAttachMemAsync(hipStream_t stream, void *pointer, size_t size, unsigned flags) {
  REQUIRE(pointer);
  TRY(findStream(stream) ? hipSuccess : hipErrorContextIsDestroyed);
  const bool isForAll = flags == hipMemAttachGlobal || flags == hipMemAttachHost;
  const auto found = Memory::instance().find(pointer);
  REQUIRE((isForAll || (flags == hipMemAttachSingle && stream)) && found);
  REQUIRE(!size || size == found->size || !found->isHosts());
  return hipSuccess;
}

hipError_t hipGetSymbolAddress(void **address, const void *handle) {
  Region symbol;
  REQUIRE(address);
  TRY(findSymbol(handle, symbol));
  return answer(address, symbol.start);
}

hipError_t hipGetSymbolSize(size_t *size, const void *handle) {
  Region symbol;
  REQUIRE(size);
  TRY(findSymbol(handle, symbol));
  return answer(size, symbol.size);
}
