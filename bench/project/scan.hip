#include <assert.h>
#include <stdint.h>
#include <stdlib.h>

#include "hip/hip_runtime.h"

#include "device_buffer.h"

constexpr unsigned kThreads = 256;

__global__ void scanBlocks(uint32_t *values, size_t size, uint32_t *totals) {
  __shared__ uint32_t sums[kThreads];
  size_t index = size_t(blockIdx.x) * kThreads + threadIdx.x;
  sums[threadIdx.x] = index < size ? values[index] : 0;
  for (unsigned reach = 1; reach < kThreads; reach *= 2) {
    __syncthreads();
    uint32_t earlier = threadIdx.x >= reach ? sums[threadIdx.x - reach] : 0;
    __syncthreads();
    sums[threadIdx.x] += earlier;
  }
  if (index < size)
    values[index] = sums[threadIdx.x];
  if (threadIdx.x == kThreads - 1)
    totals[blockIdx.x] = sums[threadIdx.x];
}

__global__ void addEarlierBlocks(uint32_t *values, size_t size, const uint32_t *totals) {
  size_t index = size_t(blockIdx.x + 1) * kThreads + threadIdx.x;
  if (index < size)
    values[index] += totals[blockIdx.x];
}

void inclusiveScan(uint32_t *deviceValues, size_t size) {
  assert(size > 0);
  unsigned blocks = blocksFor(size, kThreads);
  DeviceBuffer<uint32_t> totals(blocks);
  hipLaunchKernelGGL(scanBlocks, blocks, kThreads, 0, 0, deviceValues, size, totals.get());
  if (blocks > 1) {
    inclusiveScan(totals.get(), blocks);
    hipLaunchKernelGGL(addEarlierBlocks, blocks - 1, kThreads, 0, 0, deviceValues, size,
                       totals.get());
  }
}
