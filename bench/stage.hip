// One stage of a solver, with a model that the kernels of another file call.
#include <hip/hip_runtime.h>

// The benchmark defines THIS and NEXT as the numbers of two files, and edits DAMPING.
#define JOINED(name, number) name##number
#define OF(name, number) JOINED(name, number)

__device__ float OF(rate, NEXT)(float state, float time);

__device__ float OF(rate, THIS)(float state, float time) {
  return sinf(time * (THIS + 1)) - DAMPING * state * expf(-state * state);
}

__global__ void OF(integrate, THIS)(float *states, float step, int steps) {
  float state = states[blockIdx.x * blockDim.x + threadIdx.x];
  for (int n = 0; n < steps; ++n) {
    const float time = n * step, first = OF(rate, NEXT)(state, time);
    state += step * OF(rate, NEXT)(state + step / 2 * first, time + step / 2);
  }
  states[blockIdx.x * blockDim.x + threadIdx.x] = state;
}

__global__ void OF(couple, THIS)(const float *a, const float *b, float *out, int size) {
  __shared__ float left[16][16], right[16][16];
  const int x = threadIdx.x, y = threadIdx.y;
  const int column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
  float sum = 0;
  for (int start = 0; start < size; start += 16) {
    left[y][x] = a[row * size + start + x];
    right[y][x] = b[(start + y) * size + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k)
      sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  out[row * size + column] = sum * DAMPING;
}

__global__ void OF(residual, THIS)(const float *states, float time, float *total) {
  const float rate = OF(rate, THIS)(states[blockIdx.x * blockDim.x + threadIdx.x], time);
  float sum = rate * rate;
  for (int distance = warpSize / 2; distance; distance /= 2)
    sum += __shfl_down(sum, distance);
  if (threadIdx.x % warpSize == 0)
    atomicAdd(total, sum);
}
