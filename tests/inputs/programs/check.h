// What the self-checking programs share. Each prints "ok" at its end, or the check that failed.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(condition)                                                                           \
  ((condition) ? void() : (std::printf("%s:%d: failed\n", __FILE__, __LINE__), std::exit(2)))
#define OK(call) CHECK((call) == hipSuccess)
#define FAILS(call, error)                                                                         \
  ((void)(call), CHECK(hipGetLastError() == (error)), OK(hipPeekAtLastError()))

// Zeroed, and both sides can use it.
template <class T> T *shared(size_t count) {
  T *memory;
  CHECK(hipMallocManaged(&memory, count * sizeof(T)) == hipSuccess);
  CHECK(hipMemset(memory, 0, count * sizeof(T)) == hipSuccess);
  OK(hipDeviceSynchronize());
  return memory;
}

inline void finish() {
  CHECK(hipGetLastError() == hipSuccess && hipDeviceSynchronize() == hipSuccess);
}

void checkWaves(int waveSize);
void checkMemory();
void checkMaths();
