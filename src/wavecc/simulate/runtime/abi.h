// What rewritten kernels and this library agree on. prelude.ll and tables.py hold the other side.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wavesim {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i32 = int32_t;
using i64 = int64_t;

constexpr u32 kMaxThreads = 1024;
constexpr u32 kMaxLanes = 64;
constexpr u32 kPageBits = 12;
constexpr u64 kArenaPages = u64(1) << 26;
// Around a block's LDS nothing else is mapped, so a stray access is still known to be meant for it.
constexpr i64 kLdsWindow = 1 << 20;
// Each byte of LDS has its shadow so far on, in which the bits that were never written are set.
constexpr i64 kShadowDistance = kLdsWindow / 2;

struct Argument {
  u32 offset, size;
};

struct Kernel {
  const char *symbol, *name;
  void (*entry)(const char *arguments);
  const Argument *arguments;
  u32 argumentCount, argumentBytes;
  u32 maxThreads;
  u32 staticLds; // with the padding ahead of dynamic LDS
  u32 ldsTableRow;
};

struct Variable {
  const char *symbol, *name;
  char *address; // null for a variable in LDS
  u64 size;
};

struct Callee {
  const void *address;
  u64 signature;
};

// One source file's code for one target.
struct Module {
  u32 version;
  u32 waveSize, ldsLimit;
  u32 frameBytes, stackBytes; // the most that one function needs, and that any chain of calls does
  u32 polls;                  // some loop may wait for another block
  u32 kernelCount, variableCount, calleeCount;
  const char *target;
  const Kernel *kernels;
  const Variable *variables;
  const Callee *callees;   // the functions whose address is taken
  const u32 *placeOffsets; // for each site, into `places`
  const char *places;
};
constexpr u32 kModuleVersion = 2;

struct Thread {
  u32 x, y, z, lane;
};

class Worker;

// The work-item that a worker is running. Kernels read it directly.
struct State {
  Thread thread;
  u32 block[3];
  u32 uncheckedLds, staticLds, ldsTableRow; // the first is 0 while races are looked for
  char *lds;
  char *stack; // private pointers are offsets from here
  const char *implicitArguments, *dispatchPacket;
  const char *arena;
  const u16 *validBytes;
  u64 stackBytes;
  Worker *worker;
  u32 ldsBytes;
};
static_assert(offsetof(State, lds) == 40 && offsetof(State, validBytes) == 80);

} // namespace wavesim

extern "C" __attribute__((tls_model("initial-exec"))) __thread wavesim::State wavesim_state;
