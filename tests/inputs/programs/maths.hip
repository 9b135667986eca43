// The device's maths library, half, and arithmetic that would trap on a CPU.
#include <hip/hip_runtime.h>

#include <hip/hip_fp16.h>

#include <cfenv>

#include "check.h"

constexpr int kFunctions = 9;

template <class Real> __host__ __device__ void evaluate(Real x, Real *out) {
  const Real all[kFunctions] = {
      std::sin(x),  std::cos(x * Real(1e22)), std::exp(x),     std::log(x),
      std::sqrt(x), std::pow(x, Real(2.5)),   std::erf(x / 9), std::atan2(x, Real(-2)),
      1 / x};
  for (int i = 0; i < kFunctions; ++i)
    out[i] = all[i];
}

template <class Real> __global__ void functions(Real (*out)[kFunctions]) {
  evaluate<Real>(threadIdx.x + 0.25, out[threadIdx.x]);
}

template <class Real> void checkFunctions(double tolerance) {
  auto out = shared<Real[kFunctions]>(20);
  functions<Real><<<1, 20>>>(out);
  finish();
  for (int t = 0; t < 20; ++t) {
    Real expected[kFunctions];
    evaluate<Real>(t + 0.25, expected);
    for (int i = 0; i < kFunctions; ++i)
      CHECK(std::abs(out[t][i] - expected[i]) <= tolerance * std::abs(expected[i]));
  }
}

__global__ void corners(int *out, float huge, int zero) {
  const __half2 pair =
      __hfma2(__floats2half2_rn(2048, 1.5), __float2half2_rn(zero + 1), __floats2half2_rn(1, 0.25));
  out[0] = __low2float(pair) + 4 * __high2float(pair); // 2049 is no half
  out[1] = __float2int_rz(huge);
  out[2] = __float2int_rz(-huge);
  out[3] = 7 / zero;
  out[4] = out[2] / (zero - 1);
  out[5] = __builtin_amdgcn_perm(0x44332211 + zero, 0x88776655, 0x0C0D0400);
  out[6] = __builtin_bit_cast(int, __builtin_amdgcn_cvt_pkrtz(huge, 1.0009f + zero));
  out[7] = 100 * __expf(zero + 1) + __mul24(zero - 3, 1000);
}

__global__ void divide(float *x) { x[0] /= x[1]; }

static void checkThatTheHostsRoundingStaysOut() {
  float *x = shared<float>(2);
  x[0] = 1, x[1] = 3;
  std::fesetround(FE_DOWNWARD);
  divide<<<1, 1>>>(x);
  finish();
  CHECK(std::fegetround() == FE_DOWNWARD && __builtin_bit_cast(int, x[0]) == 0x3EAAAAAB);
  std::fesetround(FE_TONEAREST);
}

void checkMaths() {
  checkThatTheHostsRoundingStaysOut();
  checkFunctions<float>(1e-6);
  checkFunctions<double>(1e-14);
  int *out = shared<int>(8);
  corners<<<1, 1>>>(out, 1e20f, 0);
  finish();
  CHECK(out[0] == 2055 && out[1] == INT_MAX && out[2] == INT_MIN && out[4] == INT_MIN);
  CHECK(out[5] == 0x00FF1155 && out[6] == 0x3C007BFF && out[7] == -2728);
}
