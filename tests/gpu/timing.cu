// Kernels whose calls the inlining profiles treat differently. Each prints its best time of
// several.
#include <cstdio>
#include <cstdlib>

constexpr int kThreads = 256, kBlocks = 4096, kLaunches = 20;

using Four = float __attribute__((ext_vector_type(4)));

template <int rounds> __device__ float scalar(float x) {
#pragma unroll
  for (int round = 0; round < rounds; ++round)
    x = x * x * 0.25f + round * 0.001f;
  return x;
}

template <int rounds> __device__ float vectors(float x) {
  Four y = {x, x + 1, x + 2, x + 3};
#pragma unroll
  for (int round = 0; round < rounds; ++round)
    y = y.yzwx * y * 0.125f + round * 0.001f;
  return y.x + y.y + y.z + y.w;
}

template <float (*work)(float)> __global__ void repeat(float *values, int times) {
  const int item = blockIdx.x * kThreads + threadIdx.x;
  float x = values[item];
  for (int time = 0; time < times; ++time)
    x = work(x) - work(x * 0.5f);
  values[item] = x;
}

static void require(cudaError_t status) {
  if (status != cudaSuccess) {
    std::printf("the runtime says: %s\n", cudaGetErrorName(status));
    std::exit(1);
  }
}

static void measure(const char *name, void (*kernel)(float *, int), float *values) {
  cudaEvent_t start, end;
  require(cudaEventCreate(&start));
  require(cudaEventCreate(&end));
  float best = 1e30f, milliseconds;
  for (int launch = 0; launch < kLaunches; ++launch) {
    require(cudaEventRecord(start));
    kernel<<<kBlocks, kThreads>>>(values, 16);
    require(cudaGetLastError());
    require(cudaEventRecord(end));
    require(cudaEventSynchronize(end));
    require(cudaEventElapsedTime(&milliseconds, start, end));
    best = milliseconds < best ? milliseconds : best;
  }
  std::printf("%s %.3f ms; ", name, best);
}

int main() {
  float *values;
  require(cudaMalloc(&values, sizeof(float) * kBlocks * kThreads));
  require(cudaMemset(values, 0, sizeof(float) * kBlocks * kThreads));
  measure("small callee", repeat<scalar<20>>, values);
  measure("large callee", repeat<scalar<220>>, values);
  measure("vector callee", repeat<vectors<220>>, values);
  std::puts("");
}
