#include <hip/hip_runtime.h>

#include <numeric>
#include <vector>

#include "device_buffer.h"

template <class T> __device__ T sumOverWave(T value) {
  for (int offset = warpSize / 2; offset > 0; offset /= 2)
    value += __shfl_down(value, offset);
  return value;
}

template <class T> __global__ void sumBlocks(const T *in, size_t size, T *out) {
  __shared__ T waves[32];
  T sum = 0;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x)
    sum += in[i];
  sum = sumOverWave(sum);
  if (threadIdx.x % warpSize == 0)
    waves[threadIdx.x / warpSize] = sum;
  __syncthreads();
  if (threadIdx.x < warpSize) {
    sum = sumOverWave(threadIdx.x < blockDim.x / warpSize ? waves[threadIdx.x] : T(0));
    if (threadIdx.x == 0)
      out[blockIdx.x] = sum;
  }
}

template <class T> T sum(const std::vector<T> &values) {
  std::vector<T> partial(120);
  DeviceBuffer<T> in(values.data(), values.size()), out(partial.size());
  sumBlocks<<<partial.size(), 256>>>(in.get(), values.size(), out.get());
  out.copyTo(partial.data());
  return std::accumulate(partial.begin(), partial.end(), T(0));
}

template int sum(const std::vector<int> &);
template float sum(const std::vector<float> &);
template double sum(const std::vector<double> &);
