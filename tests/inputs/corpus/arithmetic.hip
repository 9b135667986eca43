// Floating point, the device maths library, vectors and loops: what -O and -ffast-math change.
#include <cmath>
#include <cstdint>

#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>

template <class T> __global__ void polynomial(T *x, const T *weights, int degree) {
  T sum = 0;
  for (int i = 0; i <= degree; ++i)
    sum = sum * x[threadIdx.x] + weights[i];
  x[threadIdx.x] = sum / (x[0] + T(3)) - sum * weights[0];
}
template __global__ void polynomial(float *, const float *, int);
template __global__ void polynomial(double *, const double *, int);

__global__ void library(float *f, double *d) {
  float x = f[threadIdx.x];
  f[threadIdx.x] = sinf(x) * expf(x) + sqrtf(x) / powf(x, f[0]) + (std::isnan(x) ? 1 : 0);
  d[threadIdx.x] = log(d[threadIdx.x]) + rsqrt(d[0]);
}

__global__ void halves(__half2 *h, __half *single) {
  h[threadIdx.x] = __hfma2(h[0], h[1], h[threadIdx.x]);
  for (int i = 0; i < 4; ++i)
    single[4 * threadIdx.x + i] = single[4 * threadIdx.x + i] * single[i] + __half(1.0f);
}

__global__ void integers(uint64_t *wide, short *__restrict__ a, const short *__restrict__ b, int n) {
  wide[threadIdx.x] = wide[0] / wide[1] + __popcll(wide[2]) + __umul64hi(wide[3], wide[4]);
  for (int i = 0; i < n; ++i)
    a[i] += b[i] * 3;
}
