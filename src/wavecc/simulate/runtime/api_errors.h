// How HIP's calls end. As in HIP 7, an error stays until hipGetLastError reads it.
#pragma once

#include <utility>

#include <hip/hip_runtime_api.h>

namespace {

thread_local hipError_t lastError = hipSuccess;

struct ErrorText {
  hipError_t error;
  const char *name, *text;
};

#define ERROR(name, text) {name, #name, text}
constexpr ErrorText kErrors[] = {
    ERROR(hipSuccess, "no error"),
    ERROR(hipErrorInvalidValue, "invalid argument"),
    ERROR(hipErrorOutOfMemory, "out of memory"),
    ERROR(hipErrorInvalidConfiguration, "invalid configuration argument"),
    ERROR(hipErrorInvalidPitchValue, "invalid pitch argument"),
    ERROR(hipErrorInvalidSymbol, "invalid device symbol"),
    ERROR(hipErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    ERROR(hipErrorInvalidDeviceFunction, "invalid device function"),
    ERROR(hipErrorInvalidDevice, "invalid device ordinal"),
    ERROR(hipErrorNoBinaryForGpu, "no kernel image is available for execution on the device"),
    ERROR(hipErrorInvalidHandle, "invalid resource handle"),
    ERROR(hipErrorNotReady, "device not ready"),
    ERROR(hipErrorHostMemoryAlreadyRegistered, "the memory range is already mapped"),
    ERROR(hipErrorHostMemoryNotRegistered, "the pointer is not to registered memory"),
    ERROR(hipErrorLaunchFailure, "unspecified launch failure"),
    ERROR(hipErrorUnknown, "unknown error"),
};
#undef ERROR

const ErrorText &textOf(hipError_t error) {
  for (const ErrorText &known : kErrors)
    if (known.error == error)
      return known;
  return textOf(hipErrorUnknown);
}

// Keeps an error for hipGetLastError, and returns it.
hipError_t result(hipError_t error) {
  if (error != hipSuccess)
    lastError = error;
  return error;
}

template <class T, class Value> hipError_t answer(T *place, Value value) {
  if (!place)
    return result(hipErrorInvalidValue);
  *place = value;
  return hipSuccess;
}

} // namespace

hipError_t hipGetLastError() { return std::exchange(lastError, hipSuccess); }
hipError_t hipPeekAtLastError() { return lastError; }
const char *hipGetErrorName(hipError_t error) { return textOf(error).name; }
const char *hipGetErrorString(hipError_t error) { return textOf(error).text; }
