// As much of HIP as the generated programs need, with the traps that HIP's own headers hold.
#pragma once

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#define __launch_bounds__(most) __attribute__((amdgpu_flat_work_group_size(1, most)))
#define threadIdx (dim3(__builtin_amdgcn_workitem_id_x()))

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x) : x(x), y(1), z(1) {}
};

extern "C" {
int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = nullptr);
int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
int hipMallocManaged(void **, unsigned long, unsigned);
int hipMemcpyToSymbol(const void *, const void *, unsigned long, unsigned long, int);
int hipDeviceSynchronize();
int hipGetDeviceCount(int *);
int printf(const char *, ...);
}

template <class T> int hipMemcpyToSymbol(const T &symbol, const void *from, unsigned long size) {
  return hipMemcpyToSymbol(&symbol, from, size, 0, 1);
}

// This is std::memcpy too only if <cstring> comes later.
static inline __device__ void *memcpy(void *to, const void *from, unsigned long size) {
  return __builtin_memcpy(to, from, size);
}

// Like much of the standard library, this is an error only once a kernel reaches it.
inline void complain() {}
constexpr unsigned checkedIndex(unsigned index) {
  if (index > 99)
    complain();
  return index;
}
