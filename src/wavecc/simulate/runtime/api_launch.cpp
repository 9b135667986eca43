// HIP's calls about kernels. A launch runs to its end before it returns.
#include <algorithm>
#include <memory>

#include "api_errors.h"
#include "api_streams.h"
#include "launch.h"
#include "registry.h"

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

u32 mostDynamicLds(const Function &function) {
  return function.module->ldsLimit - function.kernel->staticLds;
}

hipError_t checkLaunch(const Function &function, Size grid, Size block, size_t dynamicLds) {
  const u32 sizes[] = {block.x, block.y, block.z}, counts[] = {grid.x, grid.y, grid.z};
  for (int axis = 0; axis < 3; ++axis) {
    const u64 threads = u64(sizes[axis]) * counts[axis];
    if (!threads || threads > UINT32_MAX || counts[axis] > INT32_MAX || sizes[axis] > kMaxThreads)
      return hipErrorInvalidConfiguration;
  }
  const bool countOverflows = u64(grid.x) * grid.y > INT64_MAX / grid.z;
  if (countOverflows || block.count() > kMaxThreads)
    return hipErrorInvalidConfiguration;
  if (dynamicLds > mostDynamicLds(function))
    return hipErrorInvalidValue;
  return block.count() > function.kernel->maxThreads ? hipErrorLaunchFailure : hipSuccess;
}

hipError_t checkFunction(const void *handle) {
  Function function;
  return result(findFunction(handle, function));
}

int occupancy(const Function &function, u32 threads, size_t dynamicLds) {
  if (threads > kMaxThreads || dynamicLds > mostDynamicLds(function))
    return 0;
  const size_t lds = std::max<size_t>(function.kernel->staticLds + dynamicLds, 1);
  return std::min<size_t>(blocksPerUnit(threads), function.module->ldsLimit / lds);
}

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

hipError_t hipLaunchKernel(const void *handle, dim3 blocks, dim3 threads, void **arguments,
                           size_t dynamicLds, hipStream_t stream) {
  const auto lock = exclusive();
  const Size grid{blocks.x, blocks.y, blocks.z}, block{threads.x, threads.y, threads.z};
  Function function;
  if (const hipError_t error = checkStream(stream))
    return error;
  if (const hipError_t error = findFunction(handle, function))
    return result(error);
  if (const hipError_t error = checkLaunch(function, grid, block, dynamicLds))
    return result(error);
  if (!arguments && function.kernel->argumentCount)
    return result(hipErrorInvalidValue);
  Launch launch(*function.module, *function.kernel, grid, block, dynamicLds, arguments);
  run(launch);
  return hipSuccess;
}

hipError_t hipFuncSetCacheConfig(const void *handle, hipFuncCache_t) {
  return checkFunction(handle);
}

hipError_t hipFuncSetSharedMemConfig(const void *handle, hipSharedMemConfig) {
  return checkFunction(handle);
}

hipError_t hipFuncSetAttribute(const void *handle, hipFuncAttribute, int) {
  return checkFunction(handle);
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
