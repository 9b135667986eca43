// How HIP's calls end. As in HIP 7, an error stays until hipGetLastError reads it.
#pragma once

#include <hip/hip_runtime_api.h>

namespace wavesim {

// Keeps an error for hipGetLastError, and returns it.
hipError_t result(hipError_t error);

template <class T, class Value> hipError_t answer(T *place, Value value) {
  if (!place)
    return result(hipErrorInvalidValue);
  *place = value;
  return hipSuccess;
}

} // namespace wavesim
