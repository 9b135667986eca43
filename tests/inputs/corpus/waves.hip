// All that depends on the wave size or the processor: LDS, shuffles, votes, atomics, assembly.
#include <hip/hip_runtime.h>

__device__ __noinline__ float neighbour(float value) {
  __shared__ float ring[256];
  ring[threadIdx.x] = value;
  __syncthreads();
  return ring[(threadIdx.x + 1) % 256];
}

__global__ void __launch_bounds__(256, 2) exchange(float *x, double *total) {
  extern __shared__ float extra[];
  float value = neighbour(x[threadIdx.x]);
  for (int offset = warpSize / 2; offset > 0; offset /= 2)
    value += __shfl_down(value, offset);
  extra[threadIdx.x] = value;
  __threadfence();
  atomicAdd(x, extra[0]);
  atomicAdd(total, double(value));
}

__global__ void vote(unsigned long long *out, int *x) {
  int lane;
  asm volatile("v_mbcnt_lo_u32_b32 %0, -1, 0" : "=v"(lane));
  out[threadIdx.x] = __ballot(x[lane] > 0) + __all(x[0]) + atomicMax(x, lane);
#if defined(__GFX9__)
  x[1] = 9;
#elif defined(__GFX11__)
  x[1] = 11;
#endif
}
