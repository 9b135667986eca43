// A template-heavy file: rocPRIM's sorts, scans and reductions for three types.
#include <cstring>

#include <hip/hip_runtime.h>

#include <rocprim/rocprim.hpp>

template <class T> hipError_t summarise(void *storage, size_t &bytes, T *in, T *out, size_t size) {
  if (hipError_t error = rocprim::radix_sort_keys(storage, bytes, in, out, size))
    return error;
  if (hipError_t error = rocprim::inclusive_scan(storage, bytes, out, in, size, rocprim::plus<T>()))
    return error;
  return rocprim::reduce(storage, bytes, in, out, size);
}

template hipError_t summarise(void *, size_t &, int *, int *, size_t);
template hipError_t summarise(void *, size_t &, float *, float *, size_t);
template hipError_t summarise(void *, size_t &, double *, double *, size_t);

// The benchmark of edits changes this kernel.
__global__ void normalise(float *values, float total) { values[threadIdx.x] /= total; }
