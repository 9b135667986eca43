// The runtime's calls, and how they fail.
#include <hip/hip_runtime.h>

#include <cstring>
#include <vector>

#include "check.h"

#define OK(call) CHECK((call) == hipSuccess)
#define FAILS(call, error)                                                                         \
  ((void)(call), CHECK(hipGetLastError() == (error)), OK(hipPeekAtLastError()))

__device__ int symbol[2];

__global__ void __launch_bounds__(128) increment(int *cells) { ++cells[threadIdx.x]; }

__global__ void withLds(int *cells) {
  __shared__ volatile int kept[4];
  *cells = kept[threadIdx.x] = kept[0];
}

static void launch(dim3 grid, dim3 block, size_t lds, int *cells) {
  increment<<<grid, block, lds>>>(cells);
}

static void checkLaunches(int *cells) {
  FAILS(launch(1, 129, 0, cells), hipErrorLaunchFailure);
  FAILS(launch(1, dim3(32, 33), 0, cells), hipErrorInvalidConfiguration);
  FAILS(launch(0, 1, 0, cells), hipErrorInvalidConfiguration);
  FAILS(launch(1 << 30, 4, 0, cells), hipErrorInvalidConfiguration);
  FAILS(launch(dim3(1 << 22, 1 << 21, 1 << 21), 1, 0, cells), hipErrorInvalidConfiguration);
  FAILS(launch(1, 1, 65537, cells), hipErrorInvalidValue);
  FAILS(hipLaunchKernel(cells, 1, 1, nullptr, 0, 0), hipErrorInvalidDeviceFunction);
  CHECK(cells[0] == 0);

  launch(1, 129, 0, cells);
  launch(1, 128, 65536, cells);
  OK(hipDeviceSynchronize());
  CHECK(hipPeekAtLastError() == hipErrorLaunchFailure && cells[127] == 1);
  CHECK(!std::strcmp(hipGetErrorString(hipGetLastError()), "unspecified launch failure"));
  OK(hipFuncSetCacheConfig(reinterpret_cast<const void *>(increment), hipFuncCachePreferL1));
}

static void checkOccupancy() {
  const auto blocks = [](int threads, size_t lds) {
    int found;
    OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&found, withLds, threads, lds));
    return found;
  };
  CHECK(blocks(1024, 0) == 2 && blocks(64, 20000) == 3);
  CHECK(blocks(1025, 0) == 0 && blocks(64, SIZE_MAX) == 0);
}

static void checkSizesThatOverflow(int *cells) {
  constexpr size_t kHalf = size_t(1) << 63;
  int host[2];
  size_t pitch;
  FAILS(hipMemset2D(cells, kHalf, 0, 4, 3), hipErrorInvalidValue);
  FAILS(hipMemcpy2D(cells, 4, host, kHalf, 4, 3, hipMemcpyDefault), hipErrorInvalidValue);
  FAILS(hipMallocPitch(reinterpret_cast<void **>(&cells), &pitch, SIZE_MAX, 1),
        hipErrorInvalidValue);
}

static void checkLaunchAtExit() {
  // They take up what was freed just before, whatever its size.
  std::vector<std::vector<char>> others;
  for (size_t size = 8; size < 256; ++size)
    others.emplace_back(size, 7);
  launch(1, 1, 0, shared<int>(1));
  for (const std::vector<char> &each : others)
    CHECK(each == std::vector<char>(each.size(), 7));
}

static void checkCopies(hipStream_t stream) {
  int *device, *pinned, *older, host[5] = {};
  OK(hipMalloc(&device, 16));
  OK(hipHostMalloc(&pinned, 16));
  OK(hipMallocHost(reinterpret_cast<void **>(&older), 16));
  OK(hipMemsetAsync(device, 1, 16, stream));
  increment<<<1, 4, 0, stream>>>(device);
  OK(hipMemcpyAsync(pinned, device, 16, hipMemcpyDeviceToHost, stream));
  increment<<<1, 4, 0, stream>>>(pinned);
  OK(hipStreamSynchronize(stream));
  CHECK(pinned[3] == 0x01010103);
  OK(hipHostRegister(host + 1, 4, 0));
  FAILS(hipHostRegister(host, sizeof host, 0), hipErrorHostMemoryAlreadyRegistered);
  OK(hipHostUnregister(host + 1));
  OK(hipHostRegister(host, sizeof host, 0));
  increment<<<1, 5>>>(host);
  OK(hipHostUnregister(host));
  CHECK(host[4] == 1);

  FAILS(hipMemcpy(device, host, 17, hipMemcpyHostToDevice), hipErrorInvalidValue);
  FAILS(hipMemcpyToSymbol(symbol, host, 8, 4), hipErrorInvalidValue);
  FAILS(hipMemcpyFromSymbol(host, host, 4), hipErrorInvalidSymbol);
  FAILS(hipMalloc(&device, size_t(1) << 50), hipErrorOutOfMemory);
  FAILS(hipFree(host), hipErrorInvalidValue);
  OK(hipHostFree(pinned));
  OK(hipFree(older));
  FAILS(hipFree(older), hipErrorInvalidValue);
}

int main() {
  int count, lanes;
  hipDeviceProp_t properties;
  OK(hipGetDeviceCount(&count));
  OK(hipSetDevice(0));
  FAILS(hipSetDevice(count), hipErrorInvalidDevice);
  OK(hipGetDeviceProperties(&properties, 0));
  OK(hipDeviceGetAttribute(&lanes, hipDeviceAttributeWarpSize, 0));
  std::printf("%s %d %d\n", properties.gcnArchName, properties.warpSize, lanes);

  hipStream_t stream;
  hipEvent_t start, stop;
  float milliseconds = 0;
  OK(hipStreamSynchronize(hipStreamPerThread));
  FAILS(hipStreamSynchronize(hipStream_t(15)), hipErrorInvalidHandle);
  OK(hipStreamCreate(&stream));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventRecord(start, stream));
  FAILS(hipEventElapsedTime(&milliseconds, start, stop), hipErrorInvalidHandle);
  checkLaunches(shared<int>(128));
  checkOccupancy();
  checkSizesThatOverflow(shared<int>(4));
  checkCopies(stream);
  OK(hipEventRecord(stop, stream));
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(milliseconds > 0);
  OK(hipEventDestroy(stop));
  OK(hipStreamDestroy(stream));
  FAILS(hipStreamSynchronize(stream), hipErrorInvalidHandle);
  std::atexit(checkLaunchAtExit);
  std::puts("ok");
}
