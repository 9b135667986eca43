#pragma once

// CUDA's header has functions of these names.
#pragma push_macro("__shfl_down")
#pragma push_macro("__shfl_xor")
#undef __shfl_down
#undef __shfl_xor
#include <cuda_fp16.h>
#pragma pop_macro("__shfl_down")
#pragma pop_macro("__shfl_xor")
