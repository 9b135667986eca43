// How HIP's calls end. As in HIP 7, an error stays until hipGetLastError reads it.
#pragma once

#include <utility>

#include <hip/hip_runtime_api.h>

#define TRY(call)                                                                                  \
  if (const hipError_t failure = (call))                                                           \
  return result(failure)
#define REQUIRE(condition) TRY((condition) ? hipSuccess : hipErrorInvalidValue)

namespace wavesim {

inline thread_local hipError_t lastError = hipSuccess;

struct ErrorText {
  hipError_t error;
  const char *name, *text;
};

// Programs print these often, so they have the real runtime's words. The others spell their names.
constexpr std::pair<hipError_t, const char *> kUsualTexts[] = {
    {hipSuccess, "no error"},
    {hipErrorInvalidValue, "invalid argument"},
    {hipErrorInvalidConfiguration, "invalid configuration argument"},
    {hipErrorInvalidPitchValue, "invalid pitch argument"},
    {hipErrorInvalidSymbol, "invalid device symbol"},
    {hipErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"},
    {hipErrorInvalidDevice, "invalid device ordinal"},
    {hipErrorNoBinaryForGpu, "no kernel image is available for execution on the device"},
    {hipErrorInvalidHandle, "invalid resource handle"},
    {hipErrorNotReady, "device not ready"},
    {hipErrorLaunchFailure, "unspecified launch failure"},
    {hipErrorUnknown, "unknown error"},
};

inline ErrorText textOf(hipError_t error) {
#define ERROR(name, text) {name, #name, text},
  static constexpr ErrorText kErrors[] = {WAVESIM_ERRORS(ERROR)};
#undef ERROR
  for (ErrorText known : kErrors) {
    if (known.error != error)
      continue;
    for (const auto &[usual, text] : kUsualTexts)
      known.text = usual == error ? text : known.text;
    return known;
  }
  return textOf(hipErrorUnknown);
}

// Keeps an error for hipGetLastError, and returns it.
inline hipError_t result(hipError_t error) {
  if (error != hipSuccess)
    lastError = error;
  return error;
}

template <class T, class Value> hipError_t answer(T *place, Value value) {
  REQUIRE(place);
  *place = value;
  return hipSuccess;
}

inline hipError_t checkDevice(int number) {
  return result(number ? hipErrorInvalidDevice : hipSuccess);
}

} // namespace wavesim

using namespace wavesim;

hipError_t hipGetLastError() { return std::exchange(lastError, hipSuccess); }
hipError_t hipPeekAtLastError() { return lastError; }
const char *hipGetErrorName(hipError_t error) { return textOf(error).name; }
const char *hipGetErrorString(hipError_t error) { return textOf(error).text; }

hipError_t hipDrvGetErrorName(hipError_t error, const char **name) {
  REQUIRE(textOf(error).error == error);
  return answer(name, textOf(error).name);
}

hipError_t hipDrvGetErrorString(hipError_t error, const char **text) {
  REQUIRE(textOf(error).error == error);
  return answer(text, textOf(error).text);
}
