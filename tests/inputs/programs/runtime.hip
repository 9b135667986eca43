// The runtime's calls, and how they fail.
#include <hip/hip_runtime.h>

#include <cstring>
#include <vector>

#include "check.h"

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

static void checkArguments(hipStream_t stream, hipEvent_t event) {
  int here = 0, there = 0;
  void *memory;
  hipStream_t other;
  const auto callback = [](hipStream_t, hipError_t, void *) { CHECK(false); };
  FAILS(hipStreamAddCallback(stream, callback, nullptr, 7), hipErrorInvalidValue);
  FAILS(hipStreamWaitEvent(stream, event, 0xff), hipErrorInvalidValue);
  FAILS(hipStreamCreateWithFlags(&other, 0xff), hipErrorInvalidValue);
  FAILS(hipStreamDestroy(nullptr), hipErrorInvalidHandle);
  FAILS(hipEventCreateWithFlags(&event, hipEventInterprocess), hipErrorInvalidValue);
  FAILS(hipHostUnregister(nullptr), hipErrorInvalidValue);
  FAILS(hipMemcpy(&there, &here, 4, hipMemcpyHostToDevice), hipErrorInvalidValue);
  FAILS(hipMemcpyToSymbol(symbol, &here, 4, 0, hipMemcpyDeviceToHost),
        hipErrorInvalidMemcpyDirection);
  FAILS(hipMallocManaged(&memory, 0), hipErrorInvalidValue);
  FAILS(hipFuncSetAttribute(reinterpret_cast<const void *>(increment),
                            hipFuncAttributeMaxDynamicSharedMemorySize, 100000),
        hipErrorInvalidValue);
  FAILS(hipDeviceEnablePeerAccess(1, 0), hipErrorInvalidDevice);
  CHECK(
      !std::strcmp(hipGetErrorName(hipErrorPeerAccessNotEnabled), "hipErrorPeerAccessNotEnabled"));
}

static void checkAttributes(const hipDeviceProp_t &all) {
  const std::pair<hipDeviceAttribute_t, size_t> pairs[] = {
      {hipDeviceAttributeCooperativeLaunch, all.cooperativeLaunch},
      {hipDeviceAttributeManagedMemory, all.managedMemory},
      {hipDeviceAttributeMaxBlockDimY, all.maxThreadsDim[1]},
      {hipDeviceAttributeMaxSharedMemoryPerBlock, all.sharedMemPerBlock},
      {hipDeviceAttributeMemoryPoolsSupported, all.memoryPoolsSupported},
      {hipDeviceAttributeMultiprocessorCount, all.multiProcessorCount}};
  int value;
  for (const auto &[attribute, property] : pairs) {
    OK(hipDeviceGetAttribute(&value, attribute, 0));
    CHECK(value && size_t(value) == property);
  }
  FAILS(hipDeviceGetAttribute(&value, hipDeviceAttribute_t(5000), 0), hipErrorInvalidValue);
}

static void checkBoxes() {
  hipPitchedPtr box;
  unsigned char host[2][3][8] = {};
  OK(hipMalloc3D(&box, {8, 3, 2}));
  CHECK(box.pitch > 8);
  OK(hipMemset3D(box, 1, {8, 3, 2}));
  OK(hipMemset2D(box.ptr, box.pitch, 2, 7, 2));
  OK(hipMemsetD32(box.ptr, 0x03030303, 1));
  OK(hipMemsetD16(box.ptr, 0x0504, 1));
  hipMemcpy3DParms copy{};
  copy.srcPtr = box;
  copy.dstPtr = {host, 8, 8, 3};
  copy.extent = {8, 3, 2};
  copy.kind = hipMemcpyDeviceToHost;
  OK(hipMemcpy3D(&copy));
  CHECK(!std::memcmp(host[0][0], "\4\5\3\3\2\2\2\1", 8) && host[0][1][6] == 2);
  CHECK(host[0][2][0] == 1 && host[1][0][0] == 1 && host[1][2][7] == 1);
  FAILS(hipMemcpy2D(host, 4, box.ptr, box.pitch, 8, 1, hipMemcpyDefault),
        hipErrorInvalidPitchValue);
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
  FAILS(hipStreamSynchronize(hipStream_t(15)), hipErrorContextIsDestroyed);
  OK(hipStreamCreate(&stream));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventRecord(start, stream));
  FAILS(hipEventElapsedTime(&milliseconds, start, stop), hipErrorInvalidHandle);
  checkLaunches(shared<int>(128));
  checkOccupancy();
  checkSizesThatOverflow(shared<int>(4));
  checkCopies(stream);
  checkArguments(stream, start);
  checkAttributes(properties);
  checkBoxes();
  OK(hipEventRecord(stop, stream));
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(milliseconds > 0);
  OK(hipEventDestroy(stop));
  OK(hipStreamDestroy(stream));
  FAILS(hipStreamSynchronize(stream), hipErrorContextIsDestroyed);
  std::atexit(checkLaunchAtExit);
  std::puts("ok");
}
