// As much of HIP as generated programs need. HIP's own headers would take most of their time.
#pragma once

#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __noinline__ __attribute__((noinline))

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x) : x(x), y(1), z(1) {}
};

extern "C" {
int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = nullptr);
int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
int hipMallocManaged(unsigned **, unsigned long, unsigned);
int hipDeviceSynchronize();
int hipGetLastError();
int printf(const char *, ...);
}

// What it returns depends on all that was done to these cells before. They start as 0xCD.
template <class Cell> __device__ unsigned touch(volatile Cell *cells, unsigned count, unsigned x) {
  x = x * 31 + cells[0] + 7 * cells[count - 1];
  cells[0] = x, cells[count - 1] = x >> 3, cells[x % count] = x >> 5;
  return x;
}

template <class Cell> __device__ __noinline__ unsigned touchApart(Cell *cell, unsigned x) {
  return touch(cell, 1, x);
}

// One thread from each of two waves, the later wave first.
template <class Work> __device__ void inTurns(unsigned *result, Work work) {
  for (int turn = 64; turn >= 0; turn -= 64) {
    if (__builtin_amdgcn_workitem_id_x() == turn)
      *result = work(*result);
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
    __builtin_amdgcn_s_barrier();
  }
}

inline void run(const char *name, void (*kernel)(unsigned *)) {
  unsigned *result;
  hipMallocManaged(&result, sizeof *result, 1);
  *result = 1;
  kernel<<<1, 65, 64>>>(result);
  hipDeviceSynchronize();
  printf("%s %u %d\n", name, *result, hipGetLastError());
}
