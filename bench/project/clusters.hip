#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include <hip/hip_runtime.h>

#include "device_buffer.h"

__global__ void assign(const float2 *points, int count, const float2 *centres, int k, float3 *sums) {
  extern __shared__ float2 near[];
  for (int c = threadIdx.x; c < k; c += blockDim.x)
    near[c] = centres[c];
  __syncthreads();
  int i = blockIdx.x * blockDim.x + threadIdx.x, best = 0;
  if (i >= count)
    return;
  float least = std::numeric_limits<float>::infinity();
  for (int c = 0; c < k; ++c) {
    float distance = hypotf(points[i].x - near[c].x, points[i].y - near[c].y);
    if (distance < least)
      least = distance, best = c;
  }
  atomicAdd(&sums[best].x, points[i].x);
  atomicAdd(&sums[best].y, points[i].y);
  atomicAdd(&sums[best].z, 1.0f);
}

__global__ void recentre(float2 *centres, const float3 *sums) {
  float3 sum = sums[threadIdx.x];
  if (sum.z > 0)
    centres[threadIdx.x] = make_float2(sum.x, sum.y) / sum.z;
}

std::optional<std::vector<float2>> cluster(const std::vector<float2> &points, int k,
                                           const std::function<bool(int)> &goOn) {
  if (k > 1024 || int(points.size()) < k)
    return std::nullopt;
  DeviceBuffer<float2> all(points.data(), points.size()), centres(points.data(), k);
  for (int round = 0; goOn(round); ++round) {
    DeviceBuffer<float3> sums(k);
    assign<<<blocksFor(points.size(), 256), 256, k * sizeof(float2)>>>(
        all.get(), points.size(), centres.get(), k, sums.get());
    recentre<<<1, k>>>(centres.get(), sums.get());
  }
  std::vector<float2> result(k);
  centres.copyTo(result.data());
  return result;
}
