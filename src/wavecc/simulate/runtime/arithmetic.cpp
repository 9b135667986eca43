// The GPU's arithmetic instructions that LLVM has no generic form of.
//
// Floats are passed as they are, and halves as floats. All else is a u64, zero-extended. Where the
// GPU approximates (rcp, rsq, exp2, log, sin, cos), these give the C library's closer result.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "abi.h"

using namespace wavesim;

namespace {

constexpr double kTurn = 6.283185307179586;

// The first 1,201 bits after the point of 2 / pi.
constexpr u64 kTwoOverPi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000};

template <class Float> Float fraction(Float x) {
  const Float belowOne = 1 - std::numeric_limits<Float>::epsilon() / 2;
  return std::isfinite(x) ? std::min(x - std::floor(x), belowOne) : x - x;
}

template <class Float> Float mantissa(Float x) {
  int ignored;
  return std::frexp(x, &ignored);
}

template <class Float> u64 exponent(Float x) {
  int found = 0;
  if (std::isfinite(x))
    std::frexp(x, &found);
  return found;
}

i64 field(u64 word, u32 offset, u32 width, bool isSigned) {
  const u64 top = word >> offset << (64 - width);
  return isSigned ? i64(top) >> (64 - width) : i64(top >> (64 - width));
}

u64 dot(u32 width, u64 a, bool aIsSigned, u64 b, bool bIsSigned, u64 start, bool clamps,
        bool isSigned) {
  i64 sum = field(start, 0, 32, isSigned);
  for (u32 offset = 0; offset < 32; offset += width)
    sum += field(a, offset, width, aIsSigned) * field(b, offset, width, bIsSigned);
  if (clamps)
    sum = isSigned ? std::clamp<i64>(sum, INT32_MIN, INT32_MAX) : std::min<i64>(sum, UINT32_MAX);
  return sum;
}

u64 differences(u32 width, u64 a, u64 b) {
  u64 sum = 0;
  for (u32 offset = 0; offset < 32; offset += width)
    sum += std::abs(field(a, offset, width, false) - field(b, offset, width, false));
  return sum;
}

float fromHalf(u64 word) {
  const int scale = word >> 10 & 31, fractionBits = word & 1023;
  const float finite =
      scale ? std::ldexp(1024.f + fractionBits, scale - 25) : fractionBits * 0x1p-24f;
  return std::copysign(scale < 31 ? finite : fractionBits ? NAN : INFINITY, word & 0x8000 ? -1 : 1);
}

u64 toHalfTowardZero(float x) {
  const u64 sign = std::signbit(x) ? 0x8000 : 0;
  if (!std::isfinite(x))
    return sign | (std::isnan(x) ? 0x7E00 : 0x7C00);
  x = std::min(std::fabs(x), 65504.f);
  const int scale = x < 0x1p-14f ? -14 : std::ilogb(x);
  return sign | ((u64(scale + 14) << 10) + u64(std::ldexp(x, 10 - scale)));
}

// Rounds a float's bits to the nearest bfloat16, in the register in which x86-64 returns one.
float toBfloat(u32 bits) {
  const bool isNan = (bits & 0x7FFFFFFF) > 0x7F800000;
  const u32 rounded = isNan ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  return __builtin_bit_cast(float, rounded);
}

} // namespace

extern "C" {

float wavesim_rcp_f32(float x) { return 1 / x; }
double wavesim_rcp_f64(double x) { return 1 / x; }
float wavesim_sqrt_f32(float x) { return std::sqrt(x); }
double wavesim_sqrt_f64(double x) { return std::sqrt(x); }
float wavesim_rsq_f32(float x) { return 1 / std::sqrt(double(x)); }
double wavesim_rsq_f64(double x) { return 1 / std::sqrt(x); }
float wavesim_exp2_f32(float x) { return std::exp2(x); }
float wavesim_log_f32(float x) { return std::log2(x); }
float wavesim_sin_f32(float turns) { return std::sin(kTurn * turns); }
float wavesim_cos_f32(float turns) { return std::cos(kTurn * turns); }
float wavesim_fract_f32(float x) { return fraction(x); }
double wavesim_fract_f64(double x) { return fraction(x); }
float wavesim_frexp_mant_f32(float x) { return mantissa(x); }
double wavesim_frexp_mant_f64(double x) { return mantissa(x); }
u64 wavesim_frexp_exp_f32(float x) { return exponent(x); }
u64 wavesim_frexp_exp_f64(double x) { return exponent(x); }
float wavesim_fmul_legacy_f32(float a, float b) { return a == 0 || b == 0 ? 0 : a * b; }

float wavesim_fmed3_f32(float a, float b, float c) {
  if (std::isnan(a) || std::isnan(b) || std::isnan(c))
    return std::fmin(std::fmin(a, b), c);
  return std::fmax(std::fmin(a, b), std::fmin(std::fmax(a, b), c));
}

// One of the 53-bit pieces of 2 / pi that matter to an argument of this size.
double wavesim_trig_preop_f64(double x, u64 piece) {
  const int scale = __builtin_bit_cast(u64, x) >> 52 & 0x7FF;
  const int first = piece % 32 * 53 + std::max(scale - 1077, 0);
  u64 bits = 0;
  for (size_t index = first; index < first + 53u; ++index) {
    const u64 word = index / 64 < std::size(kTwoOverPi) ? kTwoOverPi[index / 64] : 0;
    bits = bits << 1 | (word >> (63 - index % 64) & 1);
  }
  return std::ldexp(double(bits), -53 - first + (scale >= 1968 ? 128 : 0));
}

u64 wavesim_cvt_pkrtz_f32(float low, float high) {
  return toHalfTowardZero(low) | toHalfTowardZero(high) << 16;
}

float wavesim_fdot2_f32(u64 a, u64 b, float start, u64 clamps) {
  const float sum =
      double(fromHalf(a)) * fromHalf(b) + double(fromHalf(a >> 16)) * fromHalf(b >> 16) + start;
  return clamps ? std::fmin(std::fmax(sum, 0.f), 1.f) : sum;
}

u64 wavesim_sdot2(u64 a, u64 b, u64 c, u64 clamps) { return dot(16, a, 1, b, 1, c, clamps, 1); }
u64 wavesim_udot2(u64 a, u64 b, u64 c, u64 clamps) { return dot(16, a, 0, b, 0, c, clamps, 0); }
u64 wavesim_sdot4(u64 a, u64 b, u64 c, u64 clamps) { return dot(8, a, 1, b, 1, c, clamps, 1); }
u64 wavesim_udot4(u64 a, u64 b, u64 c, u64 clamps) { return dot(8, a, 0, b, 0, c, clamps, 0); }
u64 wavesim_sdot8(u64 a, u64 b, u64 c, u64 clamps) { return dot(4, a, 1, b, 1, c, clamps, 1); }
u64 wavesim_udot8(u64 a, u64 b, u64 c, u64 clamps) { return dot(4, a, 0, b, 0, c, clamps, 0); }

u64 wavesim_sudot4(u64 aIsSigned, u64 a, u64 bIsSigned, u64 b, u64 c, u64 clamps) {
  return dot(8, a, aIsSigned, b, bIsSigned, c, clamps, true);
}

u64 wavesim_sudot8(u64 aIsSigned, u64 a, u64 bIsSigned, u64 b, u64 c, u64 clamps) {
  return dot(4, a, aIsSigned, b, bIsSigned, c, clamps, true);
}

u64 wavesim_sad_u8(u64 a, u64 b, u64 start) { return differences(8, a, b) + start; }
u64 wavesim_sad_u16(u64 a, u64 b, u64 start) { return differences(16, a, b) + start; }
u64 wavesim_mul_i24(u64 a, u64 b) { return field(a, 0, 24, true) * field(b, 0, 24, true); }
u64 wavesim_mul_u24(u64 a, u64 b) { return field(a, 0, 24, false) * field(b, 0, 24, false); }
u64 wavesim_mulhi_i24(u64 a, u64 b) { return wavesim_mul_i24(a, b) >> 32; }
u64 wavesim_mulhi_u24(u64 a, u64 b) { return wavesim_mul_u24(a, b) >> 32; }
u64 wavesim_alignbyte(u64 high, u64 low, u64 shift) { return (high << 32 | low) >> shift % 4 * 8; }

u64 wavesim_ubfe(u64 word, u64 offset, u64 width) {
  return width % 32 ? field(word, offset % 32, width % 32, false) : 0;
}

u64 wavesim_sbfe(u64 word, u64 offset, u64 width) {
  return width % 32 ? field(i32(word), offset % 32, width % 32, true) : 0;
}

u64 wavesim_perm(u64 high, u64 low, u64 selectors) {
  const u64 bytes = high << 32 | low;
  u64 result = 0;
  for (u32 offset = 0; offset < 32; offset += 8) {
    const u32 selector = selectors >> offset & 0xFF;
    const u64 chosen = selector < 8    ? bytes >> 8 * selector
                       : selector < 12 ? field(bytes, 16 * (selector - 8) + 15, 1, true)
                                       : -u64(selector > 12);
    result |= (chosen & 0xFF) << offset;
  }
  return result;
}

u64 wavesim_mbcnt_lo(u64 lanes, u64 start) {
  return start + __builtin_popcount(lanes & ((u64(1) << wavesim_state.thread.lane) - 1));
}

u64 wavesim_mbcnt_hi(u64 lanes, u64 start) {
  return start + __builtin_popcount(lanes & ((u64(1) << wavesim_state.thread.lane) - 1) >> 32);
}

// x86-64 code calls these, and libgcc has them only from GCC 13.
__attribute__((weak)) float __truncsfbf2(float x) { return toBfloat(__builtin_bit_cast(u32, x)); }

__attribute__((weak)) float __truncdfbf2(double x) {
  // Rounding to odd first keeps the second rounding right.
  const float near = x;
  const u32 bits = __builtin_bit_cast(u32, near) - (std::fabs(near) > std::fabs(x));
  return toBfloat(bits | (near != x));
}

} // extern "C"
