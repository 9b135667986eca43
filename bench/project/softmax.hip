#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>

#include <cfloat>
#include <memory>

#include "device_buffer.h"

template <class T> __global__ void softmaxRows(const T *in, T *out, int columns) {
  in += size_t(blockIdx.x) * columns;
  out += size_t(blockIdx.x) * columns;
  float largest = -FLT_MAX, total = 0;
  for (int i = threadIdx.x; i < columns; i += warpSize)
    largest = fmaxf(largest, float(in[i]));
  for (int mask = warpSize / 2; mask > 0; mask /= 2)
    largest = fmaxf(largest, __shfl_xor(largest, mask));
  for (int i = threadIdx.x; i < columns; i += warpSize)
    total += expf(float(in[i]) - largest);
  for (int mask = warpSize / 2; mask > 0; mask /= 2)
    total += __shfl_xor(total, mask);
  for (int i = threadIdx.x; i < columns; i += warpSize)
    out[i] = T(expf(float(in[i]) - largest) / total);
}

template <class T> std::unique_ptr<T[]> softmax(const T *matrix, int rows, int columns) {
  hipDeviceProp_t device;
  check(hipGetDeviceProperties(&device, 0));
  size_t size = size_t(rows) * columns;
  DeviceBuffer<T> in(matrix, size), out(size);
  softmaxRows<<<rows, device.warpSize>>>(in.get(), out.get(), columns);
  auto result = std::make_unique<T[]>(size);
  out.copyTo(result.get());
  return result;
}

template std::unique_ptr<float[]> softmax(const float *, int, int);
template std::unique_ptr<__half[]> softmax(const __half *, int, int);
