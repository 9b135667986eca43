// Each kernel has a planted fault, in thread 5 of block 1. The argument names the one to run.
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstring>

#include "check.h"

#define KERNEL(name) __global__ void name(int *cells, int wrong = 1)
#define STRAY (wrong * (threadIdx.x == 5 && blockIdx.x == 1))

__device__ int table[8], nextTable[8];

__device__ __noinline__ int read(const int *cell) { return *cell; }
__device__ __noinline__ int descend(volatile int *depth) {
  return *depth ? descend(depth) * 3 + *depth : 0;
}
__device__ float halved(float x) { return x / 2; }
__device__ int doubled(int x) { return 2 * x; }
__device__ void *functions[] = {reinterpret_cast<void *>(doubled),
                                reinterpret_cast<void *>(halved)};

KERNEL(pastTheEnd) { cells[7 + STRAY] = 1; }
KERNEL(beforeTheStart) { cells[1] = read(cells - STRAY); }
KERNEL(freed) { cells[0] = STRAY ? **reinterpret_cast<int **>(cells + 2) : 0; }
KERNEL(hostPointer) { cells[0] = STRAY ? **reinterpret_cast<int **>(cells + 4) : 0; }
KERNEL(pastVariable) { cells[0] = table[7 + STRAY]; }
KERNEL(pastDynamicLds) {
  extern __shared__ int sized[];
  sized[3 + STRAY] = 1;
}
KERNEL(pastLds) {
  __shared__ int fixed[16];
  fixed[threadIdx.x] = 1;
  cells[0] = read(&fixed[19 + STRAY]);
}
KERNEL(intoNeighbour) {
  __shared__ int first[8], second[8];
  first[threadIdx.x + 3 * STRAY] = second[threadIdx.x + 3 * STRAY] = 1;
  __syncthreads();
  cells[0] = first[cells[1]] + second[cells[1]];
}
KERNEL(atomicIntoNeighbour) {
  __shared__ int left[8], right[8];
  left[threadIdx.x] = right[threadIdx.x] = 0;
  atomicAdd(&left[threadIdx.x + 3 * STRAY], 1), atomicAdd(&right[threadIdx.x + 3 * STRAY], 1);
  cells[0] = left[cells[1]] + right[cells[1]];
}
KERNEL(pastSymbol) { (*reinterpret_cast<int **>(cells + 6))[7 + STRAY] = 0; }
KERNEL(lockInOneWave) {
  __shared__ int lock;
  lock = 0;
  if (wrong && blockIdx.x == 1 && threadIdx.x / 2 == 2) {
    while (atomicCAS(&lock, 0, STRAY + 1))
      ;
    ++cells[0];
    atomicExch(&lock, 0);
  }
}
KERNEL(longButFinite) {
  int sum = 0;
  for (int round = 0; round < 200000; ++round)
    sum += *static_cast<volatile int *>(cells + 1);
  for (const long start = wall_clock64(); wall_clock64() - start < 10000000;)
    __builtin_amdgcn_s_sleep(1);
  cells[0] = sum;
}
KERNEL(pastArray) {
  int own[50] = {};
  own[49 + STRAY] = 1;
  cells[0] = read(own);
}
KERNEL(neverSet) {
  while (STRAY && !atomicAdd(cells, 0))
    ;
  __syncthreads();
}
KERNEL(asserts) { assert(!STRAY); }
KERNEL(endless) {
  volatile int depth = STRAY;
  cells[0] = descend(&depth);
}
KERNEL(wrongType) { cells[0] = reinterpret_cast<int (*)(int)>(functions[STRAY])(1); }

int main(int, char **arguments) {
  int *cells = shared<int>(8), *gone = shared<int>(1), onHost = 0;
  CHECK(hipFree(gone) == hipSuccess);
  reinterpret_cast<int **>(cells)[1] = gone;
  reinterpret_cast<int **>(cells)[2] = &onHost;
  CHECK(hipGetSymbolAddress(reinterpret_cast<void **>(cells + 6), table) == hipSuccess);
#define RUN(name)                                                                                  \
  if (!std::strcmp(arguments[1], #name) || !std::strcmp(arguments[1], "none"))                     \
  name<<<3, 8, 16>>>(cells, std::strcmp(arguments[1], "none") != 0), finish(), cells[1] = 0
  RUN(pastSymbol);
  RUN(pastTheEnd);
  RUN(beforeTheStart);
  RUN(freed);
  RUN(hostPointer);
  RUN(pastVariable);
  RUN(pastDynamicLds);
  RUN(pastLds);
  RUN(intoNeighbour);
  RUN(atomicIntoNeighbour);
  RUN(lockInOneWave);
  RUN(longButFinite);
  RUN(pastArray);
  RUN(neverSet);
  RUN(asserts);
  RUN(endless);
  RUN(wrongType);
  finish();
  std::puts("ok");
}
