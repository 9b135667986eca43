// One launch of a kernel, as all the workers that run it see it.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "abi.h"

namespace wavesim {

// As on a GPU, a block that waits for one beyond these waits for ever.
constexpr u32 kComputeUnits = 32, kThreadsPerUnit = 2048, kBlocksPerUnit = 32;

inline u32 blocksPerUnit(u32 threads) {
  return std::min(kBlocksPerUnit, kThreadsPerUnit / threads);
}

struct Size {
  u32 x, y, z;

  u64 count() const { return u64(x) * y * z; }
};

struct Launch {
  Launch(const Module &module, const Kernel &kernel, Size grid, Size block, u32 dynamicLds,
         const char *values, bool isCooperative);

  const Module &module;
  const Kernel &kernel;
  const Size grid, block;
  const u32 ldsBytes;
  const bool isCooperative;
  const char *arguments, *implicitArguments, *dispatchPacket;
  std::vector<Thread> threads;

  alignas(64) std::atomic<u64> nextBlock{0};
  alignas(64) std::atomic<u64> progress{1}; // it grows while any waiting loop sees a change
  std::atomic<u32> extraBlocks{0};          // in flight beyond one for each worker
  std::atomic<u64> arrivals{0};             // of blocks, at the grid's barriers
};

// How many workers a launch may have.
size_t crewSize();

// Returns when all blocks have run. One launch runs at a time.
void run(Launch &launch);

// Whether every worker that is in the launch has given up at this point of its progress.
bool allStuckAt(u64 progress);

} // namespace wavesim
