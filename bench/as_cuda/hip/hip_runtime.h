// With this folder on the search path, the benchmark's project and the tests' corpus are CUDA.
#pragma once

#define hipDeviceProp_t cudaDeviceProp
#define hipDeviceSynchronize cudaDeviceSynchronize
#define hipError_t cudaError_t
#define hipFree cudaFree
#define hipGetDeviceProperties cudaGetDeviceProperties
#define hipGetErrorString cudaGetErrorString
#define hipMalloc cudaMalloc
#define hipMemcpy cudaMemcpy
#define hipMemcpyDeviceToHost cudaMemcpyDeviceToHost
#define hipMemcpyHostToDevice cudaMemcpyHostToDevice
#define hipMemcpyToSymbol cudaMemcpyToSymbol
#define hipMemset cudaMemset
#define hipSuccess cudaSuccess

#define hipLaunchKernelGGL(kernel, grid, block, bytes, stream, ...)                                \
  kernel<<<grid, block, bytes, stream>>>(__VA_ARGS__)
#define HIP_SYMBOL(symbol) symbol
#undef __managed__
#define __managed__ __device__

#define __shfl_down(...) __shfl_down_sync(~0u, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(~0u, __VA_ARGS__)

// HIP's vectors have arithmetic, and CUDA's have none.
#define BOTH inline __host__ __device__
#define ARITHMETIC(op)                                                                             \
  BOTH float2 operator op(float2 a, float2 b) { return {a.x op b.x, a.y op b.y}; }                 \
  BOTH float3 operator op(float3 a, float3 b) { return {a.x op b.x, a.y op b.y, a.z op b.z}; }     \
  BOTH float2 operator op(float2 a, float b) { return a op float2{b, b}; }                         \
  BOTH float3 operator op(float3 a, float b) { return a op float3{b, b, b}; }                      \
  template <class T> BOTH void operator op## = (float2 & a, T b) { a = a op b; }                   \
  template <class T> BOTH void operator op## = (float3 & a, T b) { a = a op b; }
BOTH float4 operator*(float4 a, float b) { return {a.x * b, a.y * b, a.z * b, a.w * b}; }
BOTH void operator+=(float4 &a, float4 b) { a = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
ARITHMETIC(+)
ARITHMETIC(-)
ARITHMETIC(*)
ARITHMETIC(/)
