// HIP's calls about the device. There is one, whose wave size and LDS are the target's.
#include <atomic>
#include <cstdio>

#include "device_table.h"
#include "streams.h"

using namespace wavesim;

namespace {

constexpr size_t kLargestStack = 128 << 10;

std::atomic<unsigned> deviceFlags;
std::atomic<size_t> stackLimit = 1024, heapLimit = 8 << 20;

hipError_t findLimit(hipLimit_t limit, std::atomic<size_t> *&found) {
  REQUIRE(unsigned(limit) < hipLimitRange);
  found = limit == hipLimitStackSize ? &stackLimit : &heapLimit;
  const bool isKnown = limit == hipLimitStackSize || limit == hipLimitMallocHeapSize;
  return result(isKnown ? hipSuccess : hipErrorUnsupportedLimit);
}

} // namespace

hipError_t hipInit(unsigned flags) { return result(flags ? hipErrorInvalidValue : hipSuccess); }
hipError_t hipGetDeviceCount(int *count) { return answer(count, 1); }
hipError_t hipGetDevice(int *number) { return answer(number, 0); }
hipError_t hipSetDevice(int number) { return checkDevice(number); }
hipError_t hipDriverGetVersion(int *version) { return answer(version, HIP_VERSION); }
hipError_t hipRuntimeGetVersion(int *version) { return answer(version, HIP_VERSION); }
hipError_t hipGetDeviceFlags(unsigned *flags) { return answer(flags, deviceFlags.load()); }

hipError_t hipDeviceGet(hipDevice_t *found, int number) {
  REQUIRE(found);
  TRY(checkDevice(number));
  return answer(found, 0);
}

hipError_t hipChooseDevice(int *number, const hipDeviceProp_t *wanted) {
  REQUIRE(wanted);
  return answer(number, 0);
}

hipError_t hipSetDeviceFlags(unsigned flags) {
  const unsigned schedule = flags & hipDeviceScheduleMask;
  REQUIRE(!(flags & ~(hipDeviceScheduleMask | hipDeviceMapHost | hipDeviceLmemResizeToMax)));
  REQUIRE(__builtin_popcount(schedule) <= 1);
  deviceFlags = schedule;
  return hipSuccess;
}

hipError_t hipDeviceSetCacheConfig(hipFuncCache_t preference) {
  REQUIRE(unsigned(preference) <= hipFuncCachePreferEqual);
  return hipSuccess;
}

hipError_t hipDeviceGetCacheConfig(hipFuncCache_t *preference) {
  return answer(preference, hipFuncCachePreferNone);
}

hipError_t hipDeviceSetSharedMemConfig(hipSharedMemConfig banks) {
  REQUIRE(unsigned(banks) <= hipSharedMemBankSizeEightByte);
  return hipSuccess;
}

hipError_t hipDeviceGetSharedMemConfig(hipSharedMemConfig *banks) {
  return answer(banks, hipSharedMemBankSizeFourByte);
}

hipError_t hipDeviceSetLimit(hipLimit_t limit, size_t value) {
  std::atomic<size_t> *kept;
  TRY(findLimit(limit, kept));
  REQUIRE(value <= (kept == &stackLimit ? kLargestStack : Memory::instance().capacity()));
  *kept = value;
  return hipSuccess;
}

hipError_t hipDeviceGetLimit(size_t *value, hipLimit_t limit) {
  std::atomic<size_t> *kept;
  REQUIRE(value);
  TRY(findLimit(limit, kept));
  return answer(value, kept->load());
}

hipError_t hipDeviceReset() {
  Scheduler::instance().finishAll();
  const auto lock = exclusive();
  Memory::instance().releaseAll(Kind::Device);
  deviceFlags = 0;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *all, int number) {
  REQUIRE(all);
  TRY(checkDevice(number));
  return answer(all, properties());
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int number) {
  REQUIRE(value);
  TRY(checkDevice(number));
  if (const std::optional<int> known = valueOf(attribute))
    return answer(value, *known);
  // We have read the runtime of HIP 6.4, so we cannot tell what a later one says of a later name.
  switch (attribute) {
#define ATTRIBUTE(name)                                                                            \
  case name:                                                                                       \
    fail("the simulator cannot answer hipDeviceGetAttribute for %s", #name);
    WAVESIM_LATER_ATTRIBUTES(ATTRIBUTE)
#undef ATTRIBUTE
  default:
    return result(hipErrorInvalidValue);
  }
}

hipError_t hipDeviceGetName(char *name, int length, hipDevice_t number) {
  TRY(checkDevice(number));
  REQUIRE(name && length > 0);
  std::snprintf(name, length, "%s", properties().name);
  return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t number) {
  TRY(checkDevice(number));
  return answer(bytes, Memory::instance().capacity());
}

hipError_t hipDeviceComputeCapability(int *major, int *minor, hipDevice_t number) {
  TRY(checkDevice(number));
  TRY(answer(minor, properties().minor));
  return answer(major, properties().major);
}

hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t number) {
  TRY(checkDevice(number));
  return answer(uuid, properties().uuid);
}

hipError_t hipDeviceGetPCIBusId(char *text, int length, int number) {
  TRY(checkDevice(number));
  REQUIRE(text && length > 0 && std::snprintf(text, length, "0000:00:00.0") < length);
  return hipSuccess;
}

hipError_t hipDeviceCanAccessPeer(int *can, int number, int peer) {
  REQUIRE(can);
  return number == peer ? answer(can, 0) : result(hipErrorInvalidDevice);
}

hipError_t hipDeviceEnablePeerAccess(int, unsigned flags) {
  return result(flags ? hipErrorInvalidValue : hipErrorInvalidDevice);
}

hipError_t hipDeviceDisablePeerAccess(int) { return result(hipErrorInvalidDevice); }

hipError_t hipDeviceGetP2PAttribute(int *value, hipDeviceP2PAttr, int, int) {
  return result(value ? hipErrorInvalidDevice : hipErrorInvalidValue);
}

hipError_t hipMemGetInfo(size_t *free, size_t *total) {
  const auto lock = exclusive();
  const Memory &memory = Memory::instance();
  if (free)
    *free = memory.capacity() - memory.used();
  if (total)
    *total = memory.capacity();
  return hipSuccess;
}
