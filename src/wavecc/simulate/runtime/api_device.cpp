// HIP's calls about the device. There is one, whose wave size and LDS are the target's.
#include <climits>
#include <cstdio>

#include "api_errors.h"
#include "faults.h"
#include "launch.h"
#include "memory.h"
#include "registry.h"

using namespace wavesim;

namespace {

constexpr int kClockKilohertz = 100000; // as wavesim_clock counts

hipError_t checkDevice(int number) { return result(number ? hipErrorInvalidDevice : hipSuccess); }

hipDeviceProp_t properties() {
  const Device simulated = device();
  hipDeviceProp_t all{};
  std::snprintf(all.name, sizeof all.name, "wavecc simulator (%s)", simulated.target);
  std::snprintf(all.gcnArchName, sizeof all.gcnArchName, "%s", simulated.target);
  const bool hasTwoDigits = simulated.target[3] == '1';
  std::sscanf(simulated.target, hasTwoDigits ? "gfx%2d%1d" : "gfx%1d%1d", &all.major, &all.minor);
  all.warpSize = simulated.waveSize;
  all.sharedMemPerBlock = all.sharedMemPerBlockOptin = simulated.ldsLimit;
  all.sharedMemPerMultiprocessor = all.maxSharedMemoryPerMultiProcessor = simulated.ldsLimit;
  all.totalGlobalMem = Memory::instance().capacity();
  all.totalConstMem = all.memPitch = INT_MAX;
  all.multiProcessorCount = kComputeUnits;
  all.maxThreadsPerMultiProcessor = kThreadsPerUnit;
  all.maxBlocksPerMultiProcessor = kBlocksPerUnit;
  all.maxThreadsPerBlock = kMaxThreads;
  for (int axis = 0; axis < 3; ++axis) {
    all.maxThreadsDim[axis] = kMaxThreads;
    all.maxGridSize[axis] = INT_MAX;
  }
  hipDeviceArch_t &arch = all.arch;
  arch.hasGlobalInt32Atomics = arch.hasGlobalInt64Atomics = arch.hasGlobalFloatAtomicExch = 1;
  arch.hasSharedInt32Atomics = arch.hasSharedInt64Atomics = arch.hasSharedFloatAtomicExch = 1;
  arch.hasFloatAtomicAdd = arch.hasDoubles = arch.hasThreadFenceSystem = arch.has3dGrid = 1;
  arch.hasWarpVote = arch.hasWarpBallot = arch.hasWarpShuffle = 1;
  all.regsPerBlock = all.regsPerMultiprocessor = 65536;
  all.clockRate = all.clockInstructionRate = all.memoryClockRate = kClockKilohertz;
  all.memoryBusWidth = 64;
  all.l2CacheSize = 1 << 20;
  all.textureAlignment = all.texturePitchAlignment = kPitchAlignment;
  all.canMapHostMemory = all.managedMemory = all.unifiedAddressing = 1;
  all.concurrentManagedAccess = all.hostRegisterSupported = 1;
  return all;
}

} // namespace

hipError_t hipInit(unsigned) { return hipSuccess; }
hipError_t hipGetDeviceCount(int *count) { return answer(count, 1); }
hipError_t hipGetDevice(int *number) { return answer(number, 0); }
hipError_t hipSetDevice(int number) { return checkDevice(number); }
hipError_t hipSetDeviceFlags(unsigned) { return hipSuccess; }
hipError_t hipDeviceSetCacheConfig(hipFuncCache_t) { return hipSuccess; }
hipError_t hipDeviceSetSharedMemConfig(hipSharedMemConfig) { return hipSuccess; }
hipError_t hipDeviceSetLimit(hipLimit_t, size_t) { return hipSuccess; }
hipError_t hipDriverGetVersion(int *version) { return answer(version, HIP_VERSION); }
hipError_t hipRuntimeGetVersion(int *version) { return answer(version, HIP_VERSION); }

// Another thread of the host may be in a launch.
hipError_t hipDeviceSynchronize() {
  const auto lock = exclusive();
  return hipSuccess;
}

hipError_t hipDeviceReset() {
  const auto lock = exclusive();
  Memory::instance().releaseAll(Kind::Device);
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *all, int number) {
  return number ? checkDevice(number) : answer(all, properties());
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int number) {
  if (number)
    return checkDevice(number);
  const hipDeviceProp_t all = properties();
  switch (attribute) {
#define ATTRIBUTE(name, found)                                                                     \
  case hipDeviceAttribute##name:                                                                   \
    return answer(value, all.found)
    ATTRIBUTE(CanMapHostMemory, canMapHostMemory);
    ATTRIBUTE(ClockRate, clockRate);
    ATTRIBUTE(ComputeCapabilityMajor, major);
    ATTRIBUTE(ComputeCapabilityMinor, minor);
    ATTRIBUTE(ComputeMode, computeMode);
    ATTRIBUTE(ConcurrentKernels, concurrentKernels);
    ATTRIBUTE(ConcurrentManagedAccess, concurrentManagedAccess);
    ATTRIBUTE(CooperativeLaunch, cooperativeLaunch);
    ATTRIBUTE(Integrated, integrated);
    ATTRIBUTE(L2CacheSize, l2CacheSize);
    ATTRIBUTE(ManagedMemory, managedMemory);
    ATTRIBUTE(MaxBlockDimX, maxThreadsDim[0]);
    ATTRIBUTE(MaxBlockDimY, maxThreadsDim[1]);
    ATTRIBUTE(MaxBlockDimZ, maxThreadsDim[2]);
    ATTRIBUTE(MaxBlocksPerMultiProcessor, maxBlocksPerMultiProcessor);
    ATTRIBUTE(MaxGridDimX, maxGridSize[0]);
    ATTRIBUTE(MaxGridDimY, maxGridSize[1]);
    ATTRIBUTE(MaxGridDimZ, maxGridSize[2]);
    ATTRIBUTE(MaxRegistersPerBlock, regsPerBlock);
    ATTRIBUTE(MaxRegistersPerMultiprocessor, regsPerMultiprocessor);
    ATTRIBUTE(MaxSharedMemoryPerBlock, sharedMemPerBlock);
    ATTRIBUTE(MaxSharedMemoryPerMultiprocessor, maxSharedMemoryPerMultiProcessor);
    ATTRIBUTE(MaxThreadsPerBlock, maxThreadsPerBlock);
    ATTRIBUTE(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor);
    ATTRIBUTE(MemoryBusWidth, memoryBusWidth);
    ATTRIBUTE(MemoryClockRate, memoryClockRate);
    ATTRIBUTE(MemoryPoolsSupported, memoryPoolsSupported);
    ATTRIBUTE(MultiprocessorCount, multiProcessorCount);
    ATTRIBUTE(PageableMemoryAccess, pageableMemoryAccess);
    ATTRIBUTE(SharedMemPerBlockOptin, sharedMemPerBlockOptin);
    ATTRIBUTE(TotalConstantMemory, totalConstMem);
    ATTRIBUTE(UnifiedAddressing, unifiedAddressing);
    ATTRIBUTE(WallClockRate, clockRate);
    ATTRIBUTE(WarpSize, warpSize);
#undef ATTRIBUTE
  default:
    fail("the simulator cannot answer hipDeviceGetAttribute for the attribute %d", attribute);
  }
}

hipError_t hipMemGetInfo(size_t *free, size_t *total) {
  const auto lock = exclusive();
  const Memory &memory = Memory::instance();
  const hipError_t error = answer(free, memory.capacity() - memory.used());
  return error ? error : answer(total, memory.capacity());
}
