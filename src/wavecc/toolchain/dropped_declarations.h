// Functions of the device libraries that HIP 7.2 calls, and that clang declared until version 22.
#ifndef WAVECC_DROPPED_DECLARATIONS_H
#define WAVECC_DROPPED_DECLARATIONS_H
#pragma clang system_header
#ifdef __CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__

typedef _Float16 __wavecc_halves __attribute__((ext_vector_type(2)));
typedef short __wavecc_shorts __attribute__((ext_vector_type(2)));

#define WAVECC_DECLARE extern "C" __attribute__((device))
#define WAVECC_OF_HALVES(name)                                                                     \
  WAVECC_DECLARE _Float16 __ocml_##name##_f16(_Float16);                                           \
  WAVECC_DECLARE __wavecc_halves __ocml_##name##_2f16(__wavecc_halves);
#define WAVECC_OF_FLOATS_TOO(name)                                                                 \
  WAVECC_OF_HALVES(name)                                                                           \
  WAVECC_DECLARE float __ocml_##name##_f32(float);

WAVECC_OF_HALVES(cos)
WAVECC_OF_HALVES(rsqrt)
WAVECC_OF_HALVES(sin)
WAVECC_OF_HALVES(sqrt)
WAVECC_OF_FLOATS_TOO(exp)
WAVECC_OF_FLOATS_TOO(exp2)
WAVECC_OF_FLOATS_TOO(exp10)
WAVECC_OF_FLOATS_TOO(log)
WAVECC_OF_FLOATS_TOO(log2)
WAVECC_OF_FLOATS_TOO(log10)
WAVECC_DECLARE _Float16 __ocml_fma_f16(_Float16, _Float16, _Float16);
WAVECC_DECLARE __wavecc_halves __ocml_fma_2f16(__wavecc_halves, __wavecc_halves, __wavecc_halves);
WAVECC_DECLARE __wavecc_shorts __ocml_isinf_2f16(__wavecc_halves);
WAVECC_DECLARE float __ockl_fdot2(__wavecc_halves, __wavecc_halves, float, bool);

#undef WAVECC_DECLARE
#undef WAVECC_OF_HALVES
#undef WAVECC_OF_FLOATS_TOO
#endif
#endif
