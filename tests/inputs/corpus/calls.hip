// Calls that stay calls, private arrays, device variables, printf and assert.
#include <hip/hip_runtime.h>

#include <cassert>

__device__ int counter;
__constant__ float table[4] = {1, 2, 3, 4};
__managed__ int sharedWithHost;
static __device__ int onlyHere = 7;

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ int twice(int x) { return 2 * x; }
__device__ int (*steps[])(int) = {fibonacci, twice};

struct Shape {
  __device__ virtual float area() const = 0;
};
struct Square : Shape {
  float side;
  __device__ explicit Square(float side) : side(side) {}
  __device__ float area() const override { return side * side; }
};
__device__ __noinline__ float areaOf(const Shape &shape) { return shape.area(); }

__global__ void indirect(int *out) {
  int kept[40];
  for (int i = 0; i < 40; ++i)
    kept[i] = out[i] + onlyHere;
  out[threadIdx.x] = steps[counter & 1](kept[out[0] % 40]) + areaOf(Square(table[out[1] & 3]));
}

extern "C" __global__ void talk(int value) {
  assert(value >= 0);
  printf("thread %d has %d\n", int(threadIdx.x), value + sharedWithHost);
}

template <class F> __global__ void apply(F function) { function(threadIdx.x); }

void launch(int *out) {
  int zero = 0;
  (void)hipMemcpyToSymbol(HIP_SYMBOL(onlyHere), &zero, sizeof zero);
  apply<<<1, 64>>>([=] __device__(int i) { out[i] = i; });
}
