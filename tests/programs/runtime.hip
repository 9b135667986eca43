// The runtime's calls, and how they fail.
#include <hip/hip_runtime.h>

#include <cstring>

#include "check.h"

#define OK(call) CHECK((call) == hipSuccess)
#define FAILS(call, error)                                                                         \
  ((void)(call), CHECK(hipGetLastError() == (error)), OK(hipPeekAtLastError()))

__device__ int symbol[2];

__global__ void __launch_bounds__(128) increment(int *cells) { ++cells[threadIdx.x]; }

static void launch(dim3 grid, dim3 block, size_t lds, int *cells) {
  increment<<<grid, block, lds>>>(cells);
}

static void checkLaunches(int *cells) {
  FAILS(launch(1, 129, 0, cells), hipErrorLaunchFailure);
  FAILS(launch(1, dim3(32, 33), 0, cells), hipErrorInvalidConfiguration);
  FAILS(launch(0, 1, 0, cells), hipErrorInvalidConfiguration);
  FAILS(launch(1 << 30, 4, 0, cells), hipErrorInvalidConfiguration);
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
  OK(hipStreamCreate(&stream));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventRecord(start, stream));
  FAILS(hipEventElapsedTime(&milliseconds, start, stop), hipErrorInvalidHandle);
  checkLaunches(shared<int>(128));
  checkCopies(stream);
  OK(hipEventRecord(stop, stream));
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(milliseconds > 0);
  OK(hipEventDestroy(stop));
  OK(hipStreamDestroy(stream));
  FAILS(hipStreamSynchronize(stream), hipErrorInvalidHandle);
  std::puts("ok");
}
