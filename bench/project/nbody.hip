#include <cmath>
#include <random>
#include <vector>

#include <hip/hip_runtime.h>

#include "device_buffer.h"

constexpr int kThreads = 128;

__global__ void accelerate(const float4 *bodies, float3 *speeds, int count, float step) {
  __shared__ float4 tile[kThreads];
  int index = blockIdx.x * kThreads + threadIdx.x;
  float4 self = bodies[min(index, count - 1)];
  float3 pull = make_float3(0, 0, 0);
  for (int start = 0; start < count; start += kThreads) {
    int other = start + threadIdx.x;
    tile[threadIdx.x] = other < count ? bodies[other] : make_float4(0, 0, 0, 0);
    __syncthreads();
#pragma unroll 8
    for (const float4 &body : tile) {
      float3 d = make_float3(body.x - self.x, body.y - self.y, body.z - self.z);
      float inverse = rsqrtf(d.x * d.x + d.y * d.y + d.z * d.z + 1e-6f);
      pull += d * (body.w * inverse * inverse * inverse);
    }
    __syncthreads();
  }
  if (index < count)
    speeds[index] += pull * step;
}

__global__ void advance(float4 *bodies, const float3 *speeds, int count, float step) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  if (i < count)
    bodies[i] += make_float4(speeds[i].x, speeds[i].y, speeds[i].z, 0) * step;
}

std::vector<float4> simulateCluster(int count, int steps) {
  std::mt19937 random(1);
  std::normal_distribution<float> place(0, std::cbrt(float(count)));
  std::vector<float4> bodies(count);
  for (float4 &body : bodies)
    body = make_float4(place(random), place(random), place(random), 1);
  DeviceBuffer<float4> positions(bodies.data(), count);
  DeviceBuffer<float3> speeds(count);
  for (int step = 0; step < steps; ++step) {
    accelerate<<<blocksFor(count, kThreads), kThreads>>>(positions.get(), speeds.get(), count, .01f);
    advance<<<blocksFor(count, kThreads), kThreads>>>(positions.get(), speeds.get(), count, .01f);
  }
  positions.copyTo(bodies.data());
  return bodies;
}
