// Arguments, every kind of memory, atomics and calls.
#include <hip/hip_runtime.h>

#include "check.h"

__device__ int total = 5;
__constant__ int weights[4];
__managed__ int both = 7;

struct Mixed {
  char tag;
  double scale;
  short parts[3];
};

__global__ void coordinates(int *out, char small, Mixed mixed, bool flag, float4 vector) {
  const int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  const int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  const int given = small + mixed.tag + mixed.scale * mixed.parts[thread % 3] + flag + vector.w;
  out[block * 30 + thread] = block * 1000 + given;
}

__global__ void variables() {
  atomicAdd(&total, weights[threadIdx.x % 4]);
  atomicMax(&both, int(threadIdx.x));
}

__device__ __noinline__ int mirrored(int value) {
  __shared__ int fixed[64];
  extern __shared__ double sized[];
  fixed[threadIdx.x] = value;
  sized[threadIdx.x] = 2 * value;
  __syncthreads();
  return fixed[63 - threadIdx.x] + sized[63 - threadIdx.x];
}

// The pointer may lead to LDS, to private memory, to global memory or nowhere.
__device__ __noinline__ int bump(int *cell) { return cell ? ++*cell : -1; }

__global__ void spaces(int *out, int pick) {
  __shared__ char odd[3];
  __shared__ int cells[64];
  extern __shared__ double sized[];
  const int t = threadIdx.x;
  int own[20];
  for (int i = 0; i < 20; ++i)
    own[i] = i * t;
  cells[t] = 10;
  if (t < 3)
    odd[t] = 10;
  int result = mirrored(t) + sized[0];
  result += bump(&cells[t]) + bump(&own[pick]) + bump(&out[t]) + bump(pick ? nullptr : cells);
  out[t] = result + odd[pick % 3];
}

__global__ void histogram(unsigned *counts, float *sum, unsigned long long *largest) {
  __shared__ unsigned local[7];
  if (threadIdx.x < 7)
    local[threadIdx.x] = 0;
  __syncthreads();
  const unsigned item = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&local[item % 7], 1);
  atomicAdd(sum, 0.5f);
  for (unsigned long long seen = 0, before; seen < item; seen = before)
    if ((before = atomicCAS(largest, seen, item)) == seen)
      break;
  __syncthreads();
  if (threadIdx.x < 7)
    atomicAdd(&counts[threadIdx.x], local[threadIdx.x]);
}

struct Shape {
  __device__ virtual int area() const = 0;
};
struct Square : Shape {
  int side;
  __device__ explicit Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
};
struct Large {
  int parts[40];
};

__device__ __noinline__ int areaOf(const Shape &shape) { return shape.area(); }
__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ int negated(int n) { return -n; }
__device__ int (*steps[])(int) = {fibonacci, negated};
__device__ __noinline__ Large reversed(Large given) {
  Large result;
  for (int i = 0; i < 40; ++i)
    result.parts[i] = given.parts[39 - i];
  return result;
}

__global__ void calls(int *out) {
  const int t = threadIdx.x;
  Large large{};
  large.parts[t] = 1000;
  int *heap = static_cast<int *>(malloc(sizeof(int)));
  *heap = steps[t % 2](t) + areaOf(Square(t));
  out[t] = *heap + reversed(large).parts[39 - t];
  free(heap);
}

void checkMemory() {
  int *out = shared<int>(24 * 30);
  const Mixed mixed{2, 0.5, {10, 20, 30}};
  coordinates<<<dim3(2, 3, 4), dim3(5, 3, 2)>>>(out, 1, mixed, true, make_float4(0, 0, 0, 6));
  finish();
  for (int i = 0; i < 24 * 30; ++i)
    CHECK(out[i] == i / 30 * 1000 + 15 + i % 3 * 5);

  const int given[] = {1, 2, 3, 4};
  int sum;
  CHECK(hipMemcpyToSymbol(weights, given, sizeof given) == hipSuccess);
  variables<<<3, 16>>>();
  CHECK(hipMemcpyFromSymbol(&sum, total, sizeof sum) == hipSuccess);
  CHECK(hipFree(&both) == hipErrorInvalidValue && hipGetLastError() == hipErrorInvalidValue);
  CHECK(sum == 125 && both == 15);

  out = shared<int>(64);
  spaces<<<1, 64, 64 * sizeof(double)>>>(out, 4);
  finish();
  for (int t = 0; t < 64; ++t)
    CHECK(out[t] == 3 * (63 - t) + 11 + (4 * t + 1) + 1 - 1 + 10);

  unsigned *counts = shared<unsigned>(7);
  float *halves = shared<float>(1);
  auto largest = shared<unsigned long long>(1);
  histogram<<<70, 100>>>(counts, halves, largest);
  finish();
  CHECK(counts[0] == 1000 && counts[6] == 1000 && *halves == 3500 && *largest == 6999);

  calls<<<1, 12>>>(out);
  finish();
  CHECK(out[10] == 1155 && out[11] == 1110);
}
