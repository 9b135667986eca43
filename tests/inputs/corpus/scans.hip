// rocPRIM: enough instances for several units, which share many small functions.
#include <cstring>

#include <hip/hip_runtime.h>

#include <rocprim/device/device_scan.hpp>

template <class T> hipError_t scan(void *storage, size_t &bytes, T *in, T *out, size_t size) {
  return rocprim::inclusive_scan(storage, bytes, in, out, size, rocprim::plus<T>());
}

template hipError_t scan(void *, size_t &, int *, int *, size_t);
template hipError_t scan(void *, size_t &, float *, float *, size_t);
