// Prints how many work-items a second two kernels run, each as the best of five launches.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

constexpr int kBlock = 256;

__global__ void saxpy(int size, float a, const float *x, float *y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size)
    y[i] = a * x[i] + y[i];
}

__global__ void reduce(const float *in, float *sums) {
  __shared__ float partial[kBlock];
  partial[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half; half /= 2) {
    if (threadIdx.x < half)
      partial[threadIdx.x] += partial[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x == 0)
    sums[blockIdx.x] = partial[0];
}

template <class Launch> void measure(const char *name, int items, Launch launch) {
  double best = 0;
  for (int round = 0; round < 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    launch();
    if (hipDeviceSynchronize() != hipSuccess || hipGetLastError() != hipSuccess)
      std::exit(1);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::max(best, items / taken.count());
  }
  std::printf("%s %.0f\n", name, best);
}

int main() {
  constexpr int kSize = 1 << 24, kReduced = 1 << 21;
  float *x, *y;
  if (hipMallocManaged(&x, kSize * sizeof(float)) || hipMallocManaged(&y, kSize * sizeof(float)))
    return 1;
  std::fill_n(x, kSize, 1);
  std::fill_n(y, kSize, 0);
  measure("saxpy", kSize, [=] { saxpy<<<kSize / kBlock, kBlock>>>(kSize, 2, x, y); });
  measure("reduction", kReduced, [=] { reduce<<<kReduced / kBlock, kBlock>>>(y, x); });
  return y[kSize - 1] != 10 || x[kReduced / kBlock - 1] != 10 * kBlock;
}
