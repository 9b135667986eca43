#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include <hip/hip_runtime.h>

#include "device_buffer.h"

constexpr int kRadius = 4, kTaps = 2 * kRadius + 1;

__constant__ float weights[kTaps];

template <bool Vertical>
__global__ void blurLine(const uchar4 *in, uchar4 *out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height)
    return;
  float3 sum = make_float3(0.5f, 0.5f, 0.5f);
  for (int tap = -kRadius; tap <= kRadius; ++tap) {
    int column = Vertical ? x : min(max(x + tap, 0), width - 1);
    int row = Vertical ? min(max(y + tap, 0), height - 1) : y;
    uchar4 pixel = in[row * width + column];
    sum += make_float3(pixel.x, pixel.y, pixel.z) * weights[tap + kRadius];
  }
  out[y * width + x] = make_uchar4(uint8_t(sum.x), uint8_t(sum.y), uint8_t(sum.z), 255);
}

void blur(uchar4 *pixels, int width, int height, float sigma) {
  std::array<float, kTaps> curve;
  float total = 0;
  for (int i = 0; i < kTaps; ++i)
    total += curve[i] = std::exp(-(i - kRadius) * (i - kRadius) / (2 * sigma * sigma));
  for (float &weight : curve)
    weight /= total;
  check(hipMemcpyToSymbol(HIP_SYMBOL(weights), curve.data(), sizeof curve));
  DeviceBuffer<uchar4> image(pixels, width * height), halfway(width * height);
  dim3 grid(blocksFor(width, 16), blocksFor(height, 16)), block(16, 16);
  blurLine<false><<<grid, block>>>(image.get(), halfway.get(), width, height);
  blurLine<true><<<grid, block>>>(halfway.get(), image.get(), width, height);
  image.copyTo(pixels);
}
