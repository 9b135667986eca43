#include <complex>
#include <stdexcept>
#include <vector>

#include <hip/hip_runtime.h>

#include "device_buffer.h"

__global__ void reverseBits(float2 *values, unsigned bits) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, j = __brev(i) >> (32 - bits);
  if (i < j && i < 1u << bits) {
    float2 kept = values[i];
    values[i] = values[j];
    values[j] = kept;
  }
}

__global__ void butterflies(float2 *values, unsigned pairs, unsigned span) {
  unsigned pair = blockIdx.x * blockDim.x + threadIdx.x;
  if (pair >= pairs)
    return;
  unsigned low = pair / span * 2 * span + pair % span;
  float sine, cosine;
  sincosf(-3.14159265f * (pair % span) / span, &sine, &cosine);
  float2 even = values[low], odd = values[low + span];
  odd = make_float2(odd.x * cosine - odd.y * sine, odd.x * sine + odd.y * cosine);
  values[low] = even + odd;
  values[low + span] = even - odd;
}

void transform(std::vector<std::complex<float>> &signal) {
  unsigned size = signal.size();
  if (size < 2 || size & (size - 1))
    throw std::invalid_argument("the length must be a power of two");
  auto *host = reinterpret_cast<float2 *>(signal.data());
  DeviceBuffer<float2> values(host, size);
  reverseBits<<<blocksFor(size, 256), 256>>>(values.get(), __builtin_ctz(size));
  for (unsigned span = 1; span < size; span *= 2)
    butterflies<<<blocksFor(size / 2, 256), 256>>>(values.get(), size / 2, span);
  values.copyTo(host);
}
