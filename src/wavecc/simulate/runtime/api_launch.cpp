// HIP's calls about kernels.
#include <algorithm>
#include <memory>

#include "operations.h"
#include "streams.h"

using namespace wavesim;

namespace {

struct Configuration {
  dim3 grid, block;
  size_t dynamicLds;
  hipStream_t stream;
  Configuration *outer; // a launch's arguments may themselves launch
};

// A container would be destroyed ahead of the program's own destructors, which may still launch.
thread_local Configuration *innermost;

} // namespace

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t dynamicLds,
                                      hipStream_t stream) {
  innermost = new Configuration{grid, block, dynamicLds, stream, innermost};
  return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *dynamicLds,
                                     hipStream_t *stream) {
  if (!innermost)
    return result(hipErrorInvalidConfiguration);
  const std::unique_ptr<Configuration> last(innermost);
  innermost = last->outer;
  *grid = last->grid;
  *block = last->block;
  *dynamicLds = last->dynamicLds;
  *stream = last->stream;
  return hipSuccess;
}

hipError_t hipLaunchKernel(const void *handle, dim3 grid, dim3 block, void **arguments,
                           size_t dynamicLds, hipStream_t stream) {
  Operation operation;
  TRY(makeLaunch(operation, handle, grid, block, arguments, dynamicLds));
  return submit(stream, operation, Wait::No, hipErrorInvalidValue);
}

hipError_t hipExtLaunchKernel(const void *handle, dim3 grid, dim3 block, void **arguments,
                              size_t dynamicLds, hipStream_t stream, hipEvent_t start,
                              hipEvent_t stop, int) {
  if (start)
    TRY(hipEventRecord(start, stream));
  TRY(hipLaunchKernel(handle, grid, block, arguments, dynamicLds, stream));
  return stop ? hipEventRecord(stop, stream) : hipSuccess;
}

hipError_t hipLaunchCooperativeKernel(const void *handle, dim3 grid, dim3 block, void **arguments,
                                      unsigned dynamicLds, hipStream_t stream) {
  Operation operation;
  TRY(makeLaunch(operation, handle, grid, block, arguments, dynamicLds, true));
  return submit(stream, operation);
}

hipError_t hipFuncSetCacheConfig(const void *handle, hipFuncCache_t preference) {
  return handle ? hipDeviceSetCacheConfig(preference) : result(hipErrorInvalidDeviceFunction);
}

hipError_t hipFuncSetSharedMemConfig(const void *handle, hipSharedMemConfig banks) {
  return handle ? hipDeviceSetSharedMemConfig(banks) : result(hipErrorInvalidDeviceFunction);
}

hipError_t hipFuncSetAttribute(const void *handle, hipFuncAttribute attribute, int value) {
  Function function;
  TRY(findFunction(handle, function));
  REQUIRE(unsigned(attribute) <= hipFuncAttributeMax);
  if (attribute == hipFuncAttributeMaxDynamicSharedMemorySize)
    REQUIRE(unsigned(value) <= mostDynamicLds(function));
  if (attribute == hipFuncAttributePreferredSharedMemoryCarveout)
    REQUIRE(value >= -1 && value <= 100);
  return hipSuccess;
}

hipError_t hipFuncGetAttributes(hipFuncAttributes *attributes, const void *handle) {
  Function function;
  if (const hipError_t error = attributes ? findFunction(handle, function) : hipErrorInvalidValue)
    return result(error);
  *attributes = {};
  attributes->maxThreadsPerBlock = function.kernel->maxThreads;
  attributes->sharedSizeBytes = function.kernel->staticLds;
  attributes->maxDynamicSharedSizeBytes = mostDynamicLds(function);
  return hipSuccess;
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *handle,
                                                        int threads, size_t dynamicLds) {
  Function function;
  const bool isValid = blocks && threads > 0;
  if (const hipError_t error = isValid ? findFunction(handle, function) : hipErrorInvalidValue)
    return result(error);
  *blocks = occupancy(function, threads, dynamicLds);
  return hipSuccess;
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *handle,
                                                                 int threads, size_t dynamicLds,
                                                                 unsigned flags) {
  REQUIRE(flags <= hipOccupancyDisableCachingOverride);
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, handle, threads, dynamicLds);
}

hipError_t hipOccupancyMaxPotentialBlockSize(int *blocks, int *threads, const void *handle,
                                             size_t dynamicLds, int mostThreads) {
  Function function;
  const bool isValid = blocks && threads;
  if (const hipError_t error = isValid ? findFunction(handle, function) : hipErrorInvalidValue)
    return result(error);
  *threads =
      std::min<u32>(function.kernel->maxThreads, mostThreads > 0 ? mostThreads : kMaxThreads);
  *blocks = kComputeUnits * occupancy(function, *threads, dynamicLds);
  return hipSuccess;
}
