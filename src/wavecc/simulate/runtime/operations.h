// Checking a launch, a copy or a fill, and making the operation that a stream or a graph holds.
#pragma once

#include <algorithm>
#include <cstring>

#include "api_errors.h"
#include "graphs.h"
#include "launch.h"
#include "memory.h"
#include "registry.h"

namespace wavesim {

inline u32 mostDynamicLds(const Function &function) {
  return function.module->ldsLimit - function.kernel->staticLds;
}

inline int occupancy(const Function &function, u32 threads, size_t dynamicLds) {
  if (threads > kMaxThreads || dynamicLds > mostDynamicLds(function))
    return 0;
  const size_t lds = std::max<size_t>(function.kernel->staticLds + dynamicLds, 1);
  return std::min<size_t>(blocksPerUnit(threads), function.module->ldsLimit / lds);
}

inline hipError_t checkLaunch(const Function &function, Size grid, Size block, size_t dynamicLds) {
  const u32 sizes[] = {block.x, block.y, block.z}, counts[] = {grid.x, grid.y, grid.z};
  for (int axis = 0; axis < 3; ++axis) {
    const u64 threads = u64(sizes[axis]) * counts[axis];
    if (!threads || threads > UINT32_MAX || counts[axis] > INT32_MAX || sizes[axis] > kMaxThreads)
      return hipErrorInvalidConfiguration;
  }
  const bool countOverflows = u64(grid.x) * grid.y > INT64_MAX / grid.z;
  const bool hasShortAxes = !std::strncmp(function.module->target, "gfx12", 5);
  if (countOverflows || block.count() > kMaxThreads ||
      (hasShortAxes && std::max(grid.y, grid.z) > 1 << 16))
    return hipErrorInvalidConfiguration;
  if (dynamicLds > mostDynamicLds(function))
    return hipErrorInvalidValue;
  return block.count() > function.kernel->maxThreads ? hipErrorLaunchFailure : hipSuccess;
}

// The arguments are copied, as the kernel runs after the call has returned.
inline hipError_t makeLaunch(Operation &made, const void *handle, dim3 blocks, dim3 threads,
                             void **arguments, size_t dynamicLds, bool isCooperative = false) {
  const Size grid{blocks.x, blocks.y, blocks.z}, block{threads.x, threads.y, threads.z};
  Function function;
  TRY(findFunction(handle, function));
  if (isCooperative && dynamicLds > function.module->ldsLimit)
    return result(hipErrorCooperativeLaunchTooLarge);
  TRY(checkLaunch(function, grid, block, dynamicLds));
  const Kernel &kernel = *function.kernel;
  REQUIRE(arguments || !kernel.argumentCount);
  if (isCooperative &&
      grid.count() > kComputeUnits * occupancy(function, block.count(), dynamicLds))
    return result(hipErrorCooperativeLaunchTooLarge);
  const auto call = std::make_shared<KernelCall>();
  call->values.resize(kernel.argumentBytes);
  for (u32 index = 0; index < kernel.argumentCount; ++index) {
    const auto [offset, size] = kernel.arguments[index];
    call->arguments.push_back(std::memcpy(call->values.data() + offset, arguments[index], size));
  }
  call->parameters.func = const_cast<void *>(handle);
  call->parameters.gridDim = blocks;
  call->parameters.blockDim = threads;
  call->parameters.sharedMemBytes = dynamicLds;
  call->parameters.kernelParams = call->arguments.data();
  const auto body = [=] {
    static auto &device = *new std::mutex;
    std::lock_guard lock(device);
    Launch launch(*function.module, *function.kernel, grid, block, dynamicLds, call->values.data(),
                  isCooperative);
    run(launch);
  };
  made = {hipGraphNodeTypeKernel, body, call};
  return hipSuccess;
}

// Rows in slices, of which a copy has two and a fill one.
struct Box {
  char *start;
  size_t pitch, slicePitch;

  Box(const void *start, size_t pitch = 0, size_t slicePitch = 0)
      : start(static_cast<char *>(const_cast<void *>(start))), pitch(pitch),
        slicePitch(slicePitch) {}

  char *row(size_t y, size_t z) const { return start + z * slicePitch + y * pitch; }

  // If it overflows, a size that no memory has.
  size_t span(hipExtent extent) const {
    const __uint128_t size = __uint128_t(extent.depth - 1) * slicePitch / 2 +
                             __uint128_t(extent.height - 1) * pitch / 2 + extent.width / 2;
    return size > PTRDIFF_MAX / 2 ? SIZE_MAX
                                  : row(extent.height - 1, extent.depth - 1) - start + extent.width;
  }
};

inline bool isEmpty(hipExtent extent) { return !extent.width || !extent.height || !extent.depth; }

inline bool isDevices(const void *pointer, size_t size) {
  const auto found = Memory::instance().find(pointer);
  return found && found->holds(pointer, size);
}

inline bool mayBeHosts(const void *pointer, size_t size) {
  return pointer && size <= PTRDIFF_MAX && !Memory::instance().inArena(pointer);
}

// The runtime tells the host's memory from the device's by itself, whatever direction is stated.
inline bool isUsable(const void *pointer, size_t size) {
  const auto found = Memory::instance().find(pointer);
  return found ? found->holds(pointer, size) : mayBeHosts(pointer, size);
}

inline void requireAlive(const char *pointer, const char *what) {
  if (Memory::instance().inArena(pointer) && !Memory::instance().find(pointer))
    fail("%s at %p ran after that memory was freed; its stream must wait or be waited for", what,
         static_cast<const void *>(pointer));
}

inline hipError_t checkDirection(hipMemcpyKind direction) {
  const bool isKnown =
      unsigned(direction) <= hipMemcpyDefault || direction == hipMemcpyDeviceToDeviceNoCU;
  return result(isKnown ? hipSuccess : hipErrorInvalidMemcpyDirection);
}

inline hipError_t makeCopy(Operation &made, Box to, Box from, hipExtent extent,
                           hipMemcpyKind direction) {
  TRY(checkDirection(direction));
  made = {hipGraphNodeTypeMemcpy};
  if (isEmpty(extent))
    return hipSuccess;
  REQUIRE(isUsable(to.start, to.span(extent)) && isUsable(from.start, from.span(extent)));
  const bool staysOnHost = !isDevices(to.start, 1) && !isDevices(from.start, 1);
  REQUIRE(!staysOnHost || direction == hipMemcpyHostToHost || direction == hipMemcpyDefault);
  made.body = [=] {
    requireAlive(to.start, "a copy");
    requireAlive(from.start, "a copy");
    for (size_t z = 0; z < extent.depth; ++z)
      for (size_t y = 0; y < extent.height; ++y)
        std::memmove(to.row(y, z), from.row(y, z), extent.width);
  };
  return hipSuccess;
}

inline Box boxOf(hipPitchedPtr memory, hipPos at) {
  const Box whole(memory.ptr, memory.pitch, memory.pitch * memory.ysize);
  return {whole.row(at.y, at.z) + at.x, whole.pitch, whole.slicePitch};
}

inline hipError_t checkCopy(const hipMemcpy3DParms *copy) {
  REQUIRE(copy && !copy->srcArray && !copy->dstArray && copy->srcPtr.ptr && copy->dstPtr.ptr);
  const hipPitchedPtr &to = copy->dstPtr, &from = copy->srcPtr;
  if (from.pitch < from.xsize || to.pitch < to.xsize)
    return result(hipErrorInvalidPitchValue);
  REQUIRE(to.pitch < INT_MAX && from.pitch < INT_MAX);
  const size_t width = copy->extent.width;
  REQUIRE(width + copy->dstPos.x <= to.pitch && width + copy->srcPos.x <= from.pitch);
  return hipSuccess;
}

// The extent's width is in bytes.
inline hipError_t makeFill(Operation &made, Box to, hipExtent extent, u32 value, u32 valueBytes) {
  made = {hipGraphNodeTypeMemset};
  if (isEmpty(extent))
    return hipSuccess;
  REQUIRE((extent.height == 1 || extent.width <= to.pitch) && isDevices(to.start, to.span(extent)));
  made.body = [=] {
    requireAlive(to.start, "a fill");
    for (size_t z = 0; z < extent.depth; ++z) {
      for (size_t y = 0; y < extent.height; ++y) {
        if (valueBytes == 1)
          std::memset(to.row(y, z), value, extent.width);
        for (size_t x = 0; valueBytes > 1 && x < extent.width; x += valueBytes)
          std::memcpy(to.row(y, z) + x, &value, valueBytes);
      }
    }
  };
  return hipSuccess;
}

// If it overflows, a size that no memory has.
inline size_t product(size_t count, size_t size) {
  return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

// The direction must be `ofHost` or stay on the device.
inline hipError_t findPart(char *&address, const void *handle, size_t size, size_t offset,
                           hipMemcpyKind direction, hipMemcpyKind ofHost) {
  if (direction != ofHost && direction != hipMemcpyDeviceToDevice &&
      direction != hipMemcpyDeviceToDeviceNoCU)
    return result(hipErrorInvalidMemcpyDirection);
  Region symbol;
  TRY(findSymbol(handle, symbol));
  REQUIRE(offset <= symbol.size && size <= symbol.size - offset);
  address = symbol.start + offset;
  return hipSuccess;
}

} // namespace wavesim
