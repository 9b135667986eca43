// One thread of the host, which runs blocks one work-item at a time.
#pragma once

#include <vector>

#include "faults.h"
#include "launch.h"
#include "memory.h"
#include "watchdog.h"
#include "wave.h"

namespace wavesim {

struct Block {
  u32 index[3];
  char *lds;
  std::vector<Wave> waves;
};

// Where the code finds an LDS variable. It is the same in all blocks of a launch.
struct Claim {
  u32 variable, start;
};

class Worker {
public:
  // Returns when no block is left to start, and its own have finished.
  void run(Launch &launch);

  // The running work-item calls these.
  void meet(u32 site);
  const Exchange &exchange(u32 site, u64 value);
  void barrier(u32 site);
  void yield(u32 site);
  void poll(u32 site, const void *address, u64 value, bool hasChanged);

  const Launch &launch() const { return *launch_; }
  std::vector<u32> &calls() { return fiber_->calls; }
  std::vector<Claim> &claims() { return claims_; }
  std::optional<Region> &lastRegion() { return lastRegion_; }
  Mask liveLanes() const { return wave_->live; }
  void noteClockRead() { watchdog_.postpone(); }
  u64 stuckAt() const { return watchdog_.stuckAt(); }

private:
  [[noreturn]] static void runLanes();
  void suspend(u32 site, Mask &reason);
  bool chooseLane();
  void enterLane(void **from);
  void adopt(Fiber *fiber);
  Fiber *takeFiber();

  bool advance();
  bool endPass();
  void endRound();
  bool startBlock();
  void enterBlock(size_t position);
  [[noreturn]] void reportDeadlock();

  Wave *wave_ = nullptr;
  Fiber *fiber_ = nullptr;
  Block *block_ = nullptr;
  Launch *launch_ = nullptr;
  void *caller_ = nullptr; // the saved stack pointer of `run`
  u32 polls_ = 0;

  u64 nextBlock_ = 0, endOfShare_ = 0;
  std::vector<Block *> blocks_, spareBlocks_; // several are in flight only if some wait
  size_t position_ = 0;
  std::vector<Fiber *> spareFibers_;
  size_t stackBytes_ = 0, stacksMade_ = 0;
  std::vector<Claim> claims_;
  std::optional<Region> lastRegion_;
  Watchdog watchdog_;
};

constexpr size_t kMostCallersShown = 8;

// Ends the program, naming the running kernel, block and thread, and the place of `site`.
[[noreturn]] __attribute__((format(printf, 2, 3))) void fault(u32 site, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  beginReport(format, arguments);
  va_end(arguments);
  const State &now = wavesim_state;
  const Launch &launch = now.worker->launch();
  const Module &module = launch.module;
  std::fprintf(stderr, "  in kernel %s on %s\n  block (%u, %u, %u), thread (%u, %u, %u)\n",
               launch.kernel.name, module.target, now.block[0], now.block[1], now.block[2],
               now.thread.x, now.thread.y, now.thread.z);
  std::fprintf(stderr, "  at %s\n", module.places + module.placeOffsets[site]);
  const std::vector<u32> &calls = now.worker->calls();
  for (size_t shown = 0; shown < calls.size() && shown < kMostCallersShown; ++shown) {
    const u32 call = calls[calls.size() - 1 - shown];
    std::fprintf(stderr, "  called from %s\n", module.places + module.placeOffsets[call]);
  }
  endReport();
}

} // namespace wavesim
