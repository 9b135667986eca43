// What the one device says of itself. Each row is an attribute, its property and their value.
#pragma once

#include <climits>
#include <cstdio>

#include <hip/hip_runtime_api.h>

#include "launch.h"
#include "memory.h"
#include "registry.h"

namespace wavesim {

constexpr int kClockKilohertz = 100000; // as wavesim_clock counts

// HIP 7 has renamed it.
constexpr auto hipDeviceAttributePciDomain =
    hipDeviceAttribute_t(hipDeviceAttributePciDeviceId + 1);

// The rows with ALONE have no property. The real runtime refuses the attributes that are not here.
#define WAVESIM_DEVICE(ROW, ALONE)                                                                 \
  ROW(WarpSize, warpSize, simulated.waveSize)                                                      \
  ROW(ComputeCapabilityMajor, major, major)                                                        \
  ROW(ComputeCapabilityMinor, minor, minor)                                                        \
  ROW(MaxSharedMemoryPerBlock, sharedMemPerBlock, simulated.ldsLimit)                              \
  ROW(SharedMemPerBlockOptin, sharedMemPerBlockOptin, simulated.ldsLimit)                          \
  ROW(SharedMemPerMultiprocessor, sharedMemPerMultiprocessor, simulated.ldsLimit)                  \
  ROW(MaxSharedMemoryPerMultiprocessor, maxSharedMemoryPerMultiProcessor, simulated.ldsLimit)      \
  ROW(TotalGlobalMem, totalGlobalMem, Memory::instance().capacity())                               \
  ROW(TotalConstantMemory, totalConstMem, INT_MAX)                                                 \
  ROW(MaxPitch, memPitch, INT_MAX)                                                                 \
  ROW(MultiprocessorCount, multiProcessorCount, kComputeUnits)                                     \
  ROW(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor, kThreadsPerUnit)                   \
  ROW(MaxBlocksPerMultiProcessor, maxBlocksPerMultiProcessor, kBlocksPerUnit)                      \
  ROW(MaxThreadsPerBlock, maxThreadsPerBlock, kMaxThreads)                                         \
  ROW(MaxBlockDimX, maxThreadsDim[0], kMaxThreads)                                                 \
  ROW(MaxBlockDimY, maxThreadsDim[1], kMaxThreads)                                                 \
  ROW(MaxBlockDimZ, maxThreadsDim[2], kMaxThreads)                                                 \
  ROW(MaxGridDimX, maxGridSize[0], INT_MAX)                                                        \
  ROW(MaxGridDimY, maxGridSize[1], 1 << 16)                                                        \
  ROW(MaxGridDimZ, maxGridSize[2], 1 << 16)                                                        \
  ROW(MaxRegistersPerBlock, regsPerBlock, 1 << 16)                                                 \
  ROW(MaxRegistersPerMultiprocessor, regsPerMultiprocessor, 1 << 16)                               \
  ROW(ClockRate, clockRate, kClockKilohertz)                                                       \
  ROW(ClockInstructionRate, clockInstructionRate, kClockKilohertz)                                 \
  ROW(MemoryClockRate, memoryClockRate, kClockKilohertz)                                           \
  ROW(MemoryBusWidth, memoryBusWidth, 64)                                                          \
  ROW(L2CacheSize, l2CacheSize, 1 << 20)                                                           \
  ROW(TextureAlignment, textureAlignment, kPitchAlignment)                                         \
  ROW(TexturePitchAlignment, texturePitchAlignment, kPitchAlignment)                               \
  ROW(SurfaceAlignment, surfaceAlignment, kPitchAlignment)                                         \
  ROW(AsyncEngineCount, asyncEngineCount, 1)                                                       \
  ROW(DeviceOverlap, deviceOverlap, 1)                                                             \
  ROW(CanMapHostMemory, canMapHostMemory, 1)                                                       \
  ROW(CanUseHostPointerForRegisteredMem, canUseHostPointerForRegisteredMem, 1)                     \
  ROW(HostRegisterSupported, hostRegisterSupported, 1)                                             \
  ROW(HostNativeAtomicSupported, hostNativeAtomicSupported, 1)                                     \
  ROW(ManagedMemory, managedMemory, 1)                                                             \
  ROW(ConcurrentManagedAccess, concurrentManagedAccess, 1)                                         \
  ROW(UnifiedAddressing, unifiedAddressing, 1)                                                     \
  ROW(CooperativeLaunch, cooperativeLaunch, 1)                                                     \
  ROW(MemoryPoolsSupported, memoryPoolsSupported, 1)                                               \
  ROW(StreamPrioritiesSupported, streamPrioritiesSupported, 1)                                     \
  ROW(GlobalL1CacheSupported, globalL1CacheSupported, 1)                                           \
  ROW(LocalL1CacheSupported, localL1CacheSupported, 1)                                             \
  ROW(AccessPolicyMaxWindowSize, accessPolicyMaxWindowSize, 0)                                     \
  ROW(AsicRevision, asicRevision, 0)                                                               \
  ROW(ComputeMode, computeMode, hipComputeModeDefault)                                             \
  ROW(ComputePreemptionSupported, computePreemptionSupported, 0)                                   \
  ROW(ConcurrentKernels, concurrentKernels, 0)                                                     \
  ROW(CooperativeMultiDeviceLaunch, cooperativeMultiDeviceLaunch, 0)                               \
  ROW(CooperativeMultiDeviceUnmatchedBlockDim, cooperativeMultiDeviceUnmatchedBlockDim, 0)         \
  ROW(CooperativeMultiDeviceUnmatchedFunc, cooperativeMultiDeviceUnmatchedFunc, 0)                 \
  ROW(CooperativeMultiDeviceUnmatchedGridDim, cooperativeMultiDeviceUnmatchedGridDim, 0)           \
  ROW(CooperativeMultiDeviceUnmatchedSharedMem, cooperativeMultiDeviceUnmatchedSharedMem, 0)       \
  ROW(DirectManagedMemAccessFromHost, directManagedMemAccessFromHost, 0)                           \
  ROW(EccEnabled, ECCEnabled, 0)                                                                   \
  ROW(Integrated, integrated, 0)                                                                   \
  ROW(IsLargeBar, isLargeBar, 0)                                                                   \
  ROW(IsMultiGpuBoard, isMultiGpuBoard, 0)                                                         \
  ROW(KernelExecTimeout, kernelExecTimeoutEnabled, 0)                                              \
  ROW(LuidDeviceNodeMask, luidDeviceNodeMask, 0)                                                   \
  ROW(MaxSurface1D, maxSurface1D, 0)                                                               \
  ROW(MaxTexture1DLinear, maxTexture1DLinear, 0)                                                   \
  ROW(MaxTexture1DMipmap, maxTexture1DMipmap, 0)                                                   \
  ROW(MaxTexture1DWidth, maxTexture1D, 0)                                                          \
  ROW(MaxTexture2DWidth, maxTexture2D[0], 0)                                                       \
  ROW(MaxTexture2DHeight, maxTexture2D[1], 0)                                                      \
  ROW(MaxTexture3DWidth, maxTexture3D[0], 0)                                                       \
  ROW(MaxTexture3DHeight, maxTexture3D[1], 0)                                                      \
  ROW(MaxTexture3DDepth, maxTexture3D[2], 0)                                                       \
  ROW(MaxTextureCubemap, maxTextureCubemap, 0)                                                     \
  ROW(MemoryPoolSupportedHandleTypes, memoryPoolSupportedHandleTypes, 0)                           \
  ROW(MultiGpuBoardGroupID, multiGpuBoardGroupID, 0)                                               \
  ROW(PageableMemoryAccess, pageableMemoryAccess, 0)                                               \
  ROW(PageableMemoryAccessUsesHostPageTables, pageableMemoryAccessUsesHostPageTables, 0)           \
  ROW(PciBusId, pciBusID, 0)                                                                       \
  ROW(PciDeviceId, pciDeviceID, 0)                                                                 \
  ROW(PciDomain, pciDomainID, 0)                                                                   \
  ROW(PersistingL2CacheMaxSize, persistingL2CacheMaxSize, 0)                                       \
  ROW(ReservedSharedMemPerBlock, reservedSharedMemPerBlock, 0)                                     \
  ALONE(WallClockRate, kClockKilohertz)                                                            \
  ALONE(PhysicalMultiProcessorCount, kComputeUnits)                                                \
  ALONE(FineGrainSupport, 1)                                                                       \
  ALONE(CanUseStreamWaitValue, 0)                                                                  \
  ALONE(ImageSupport, 0)                                                                           \
  ALONE(VirtualMemoryManagementSupported, 0)                                                       \
  ALONE(HdpMemFlushCntl, 0)                                                                        \
  ALONE(HdpRegFlushCntl, 0)

inline hipDeviceProp_t properties() {
  const Device simulated = device();
  hipDeviceProp_t all{};
  std::snprintf(all.name, sizeof all.name, "wavecc simulator (%s)", simulated.target);
  std::snprintf(all.gcnArchName, sizeof all.gcnArchName, "%s", simulated.target);
  int major = 0, minor = 0;
  const bool hasTwoDigits = simulated.target[3] == '1';
  std::sscanf(simulated.target, hasTwoDigits ? "gfx%2d%1d" : "gfx%1d%1d", &major, &minor);
#define ROW(name, field, value) all.field = value;
#define ALONE(name, value)
  WAVESIM_DEVICE(ROW, ALONE)
#undef ROW
#undef ALONE
  hipDeviceArch_t &arch = all.arch;
  arch.hasGlobalInt32Atomics = arch.hasGlobalInt64Atomics = arch.hasGlobalFloatAtomicExch = 1;
  arch.hasSharedInt32Atomics = arch.hasSharedInt64Atomics = arch.hasSharedFloatAtomicExch = 1;
  arch.hasFloatAtomicAdd = arch.hasDoubles = arch.hasThreadFenceSystem = arch.has3dGrid = 1;
  arch.hasWarpVote = arch.hasWarpBallot = arch.hasWarpShuffle = 1;
  return all;
}

inline std::optional<int> valueOf(hipDeviceAttribute_t attribute) {
  const hipDeviceProp_t all = properties();
  switch (attribute) {
#define ALONE(name, value)                                                                         \
  case hipDeviceAttribute##name:                                                                   \
    return std::min<u64>(value, INT_MAX);
#define ROW(name, field, value) ALONE(name, all.field)
    WAVESIM_DEVICE(ROW, ALONE)
#undef ROW
#undef ALONE
  default:
    return std::nullopt;
  }
}

} // namespace wavesim
