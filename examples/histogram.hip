// Counts the byte values of a buffer on the GPU, and checks the result on the CPU.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <hip/hip_runtime.h>

constexpr unsigned kBins = 256;

__global__ void __launch_bounds__(kBins)
    histogram(const uint8_t *data, size_t size, unsigned *counts) {
  __shared__ unsigned local[kBins];
  local[threadIdx.x] = 0;
  __syncthreads();
  for (size_t i = blockIdx.x * kBins + threadIdx.x; i < size; i += gridDim.x * kBins)
    atomicAdd(&local[data[i]], 1u);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], local[threadIdx.x]);
}

static void check(hipError_t status) {
  if (status != hipSuccess) {
    std::fprintf(stderr, "HIP error: %s\n", hipGetErrorString(status));
    std::exit(1);
  }
}

int main() {
  int gpus = 0;
  if (hipGetDeviceCount(&gpus) != hipSuccess || gpus == 0) {
    std::puts("The HIP runtime loaded and found no AMD GPU, so the kernel was not run.");
    return 0;
  }

  std::vector<uint8_t> data(1 << 22);
  std::vector<unsigned> expected(kBins), counts(kBins);
  for (size_t i = 0; i < data.size(); ++i)
    ++expected[data[i] = uint8_t(i * i >> 7)];

  uint8_t *deviceData;
  unsigned *deviceCounts;
  check(hipMalloc(&deviceData, data.size()));
  check(hipMalloc(&deviceCounts, kBins * sizeof(unsigned)));
  check(hipMemcpy(deviceData, data.data(), data.size(), hipMemcpyHostToDevice));
  check(hipMemset(deviceCounts, 0, kBins * sizeof(unsigned)));
  histogram<<<128, kBins>>>(deviceData, data.size(), deviceCounts);
  check(hipGetLastError());
  check(hipMemcpy(counts.data(), deviceCounts, kBins * sizeof(unsigned), hipMemcpyDeviceToHost));
  check(hipFree(deviceData));
  check(hipFree(deviceCounts));

  hipDeviceProp_t device;
  check(hipGetDeviceProperties(&device, 0));
  std::printf("The histogram from %s is %s.\n", device.name, counts == expected ? "right" : "WRONG");
  return counts != expected;
}
