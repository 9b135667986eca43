// Each kernel misuses LDS if `wrong` is set. The argument names the one to run so, or is "none".
#include <hip/hip_runtime.h>

#include <cstring>

#include "check.h"

#define KERNEL(name) __global__ void name(int *out, bool wrong)

constexpr int kThreads = 128;

__device__ void barrierUnless(bool wrong) {
  if (!wrong)
    __syncthreads();
}

KERNEL(readAfterWrite) {
  __shared__ int cells[kThreads];
  cells[threadIdx.x] = out[0]; // EARLIER
  barrierUnless(wrong);
  out[1 + threadIdx.x] = cells[threadIdx.x % 32]; // LATER
}

KERNEL(writeAfterRead) {
  __shared__ int cells[kThreads];
  cells[threadIdx.x] = out[0];
  __syncthreads();
  const int opposite = cells[kThreads - 1 - threadIdx.x]; // EITHER
  barrierUnless(wrong);
  cells[threadIdx.x] = opposite + 1; // EITHER
  __syncthreads();
  out[1 + threadIdx.x] = cells[0];
}

KERNEL(twoWrites) {
  __shared__ int cell;
  if (threadIdx.x == 0 || (wrong && threadIdx.x == 64))
    cell = threadIdx.x; // EITHER
  __syncthreads();
  out[1 + threadIdx.x] = cell;
}

KERNEL(atomicAndPlain) {
  __shared__ int sum;
  if (threadIdx.x == 0)
    sum = 0; // EARLIER
  barrierUnless(wrong);
  atomicAdd(&sum, threadIdx.x); // LATER
  __syncthreads();
  out[1 + threadIdx.x] = sum;
}

// It is right wherever a wave has 64 lanes.
KERNEL(assumes64Lanes) {
  __shared__ volatile int cells[kThreads];
  const unsigned lanes = wrong ? 64 : warpSize;
  cells[threadIdx.x] = out[0];                          // EARLIER
  const int first = cells[threadIdx.x / lanes * lanes]; // LATER
  out[1 + threadIdx.x] = first;
}

// Only the first half of the cells is written, unless the kernel is right.
template <class T> __device__ T ownCell(const int *out, bool wrong) {
  __shared__ T cells[kThreads];
  if (!wrong || threadIdx.x < kThreads / 2)
    cells[threadIdx.x] = out[0];
  __syncthreads();
  return cells[threadIdx.x ^ 1]; // EARLIER
}

KERNEL(stored) {
  const float own = ownCell<float>(out, wrong);
  reinterpret_cast<float *>(out)[1 + threadIdx.x] = 2 * own + 1; // LATER
}

KERNEL(decides) {
  if (ownCell<int>(out, wrong) > 5) // LATER
    out[1 + threadIdx.x] = 1;
}

KERNEL(indexes) {
  const int own = ownCell<int>(out, wrong);
  out[1 + (own & 63)] = 1; // LATER
}

KERNEL(added) {
  const int own = ownCell<int>(out, wrong);
  atomicAdd(&out[1], own); // LATER
}

KERNEL(widened) {
  const unsigned char own = ownCell<unsigned char>(out, wrong);
  out[1 + threadIdx.x] = 2 * own; // LATER
}

// The optimiser makes all threads load the total, although only the first one uses it.
KERNEL(speculated) {
  __shared__ int total;
  if (threadIdx.x == 0)
    total = 0;
  __syncthreads();
  for (int round = 0; round < 3 + out[0]; ++round) {
    int sum = out[1 + threadIdx.x];
    if (threadIdx.x == 0)
      sum += total;
    out[1 + threadIdx.x] = sum;
    if (threadIdx.x == 0)
      total = sum;
    __syncthreads();
  }
}

KERNEL(padded) {
  struct Pair {
    double value;
    int index;
  };
  __shared__ Pair pairs[kThreads];
  pairs[threadIdx.x].value = pairs[threadIdx.x].index = out[0];
  __syncthreads();
  Pair first = pairs[0];
  first.index += threadIdx.x;
  reinterpret_cast<Pair *>(out)[1] = first;
}

// Unwritten cells are read, but their values are dropped.
KERNEL(dropped) {
  const int own = ownCell<int>(out, true);
  out[1 + threadIdx.x] = own & -int(threadIdx.x < kThreads / 2 + out[0]);
}

// A flag orders the two waves' accesses, as a barrier would.
KERNEL(handedOver) {
  __shared__ int flag, cell;
  if (threadIdx.x == 0)
    flag = 0;
  __syncthreads();
  if (threadIdx.x == 64) {
    cell = out[0];
    __threadfence_block();
    atomicExch(&flag, 1);
  }
  if (threadIdx.x == 0) {
    while (!atomicAdd(&flag, 0))
      ;
    __threadfence_block();
    out[1] = cell;
  }
}

int main(int, char **arguments) {
  int *out = shared<int>(1 + kThreads);
  const bool isNone = !std::strcmp(arguments[1], "none");
#define RUN(name)                                                                                  \
  if (isNone || !std::strcmp(arguments[1], #name))                                                 \
  name<<<2, kThreads>>>(out, !isNone)
  RUN(readAfterWrite);
  RUN(writeAfterRead);
  RUN(twoWrites);
  RUN(atomicAndPlain);
  RUN(assumes64Lanes);
  RUN(stored);
  RUN(decides);
  RUN(indexes);
  RUN(added);
  RUN(widened);
  RUN(speculated);
  RUN(padded);
  RUN(dropped);
  RUN(handedOver);
  finish();
  std::puts("ok");
}
