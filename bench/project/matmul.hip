#include <chrono>
#include <cstdio>
#include <vector>

#include <hip/hip_runtime.h>

#include "device_buffer.h"

constexpr int kTile = 16;

__global__ void __launch_bounds__(kTile * kTile)
    multiply(const float *a, const float *b, float *c, int n) {
  __shared__ float left[kTile][kTile], right[kTile][kTile + 1];
  int x = threadIdx.x, y = threadIdx.y;
  int column = blockIdx.x * kTile + x, row = blockIdx.y * kTile + y;
  float sum = 0;
  for (int start = 0; start < n; start += kTile) {
    left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    right[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < kTile; ++k)
      sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < n && column < n)
    c[row * n + column] = sum;
}

std::vector<float> square(const std::vector<float> &matrix, int n) {
  DeviceBuffer<float> a(matrix.data(), matrix.size()), c(matrix.size());
  auto start = std::chrono::steady_clock::now();
  unsigned blocks = blocksFor(n, kTile);
  multiply<<<dim3(blocks, blocks), dim3(kTile, kTile)>>>(a.get(), a.get(), c.get(), n);
  check(hipDeviceSynchronize());
  std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%.1f GFLOP/s\n", 2e-9 * n * n * n / time.count());
  std::vector<float> result(matrix.size());
  c.copyTo(result.data());
  return result;
}
