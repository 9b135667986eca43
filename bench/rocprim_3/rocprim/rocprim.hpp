// What rocPRIM 3 got from HIP 6 and its compiler, and does not get from HIP 7.
#pragma once
#include <chrono>
#if defined(__GFX10__) || defined(__GFX11__)
#define __AMDGCN_WAVEFRONT_SIZE 32
#else
#define __AMDGCN_WAVEFRONT_SIZE 64
#endif
#include_next <rocprim/rocprim.hpp>
