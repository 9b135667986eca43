// What the self-checking programs share. Each prints "ok" at its end, or the check that failed.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(condition)                                                                           \
  ((condition) ? void() : (std::printf("%s:%d: failed\n", __FILE__, __LINE__), std::exit(2)))

// Zeroed, and both sides can use it.
template <class T> T *shared(size_t count) {
  T *memory;
  CHECK(hipMallocManaged(&memory, count * sizeof(T)) == hipSuccess);
  CHECK(hipMemset(memory, 0, count * sizeof(T)) == hipSuccess);
  return memory;
}

inline void finish() {
  CHECK(hipGetLastError() == hipSuccess && hipDeviceSynchronize() == hipSuccess);
}

void checkWaves(int waveSize);
void checkMemory();
void checkMaths();
