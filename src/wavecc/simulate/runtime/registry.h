// The program's device code, and the host's names for what is in it.
#pragma once

#include <mutex>

#include <hip/hip_runtime_api.h>

#include "abi.h"

namespace wavesim {

struct Device {
  const char *target;
  u32 waveSize, ldsLimit;
};

struct Function {
  const Module *module;
  const Kernel *kernel;
};

struct Symbol {
  char *address;
  size_t size;
};

Device device();
hipError_t findFunction(const void *handle, Function &found);
hipError_t findSymbol(const void *handle, Symbol &found);

// Held for each call that touches memory or runs a kernel, so all work is in one order.
std::unique_lock<std::recursive_mutex> exclusive();

} // namespace wavesim
