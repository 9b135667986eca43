// One thread of the host, which runs blocks one work-item at a time.
#pragma once

#include <algorithm>
#include <sched.h>
#include <utility>
#include <vector>

#include "faults.h"
#include "launch.h"
#include "memory.h"
#include "races.h"
#include "watchdog.h"
#include "wave.h"

__thread wavesim::State wavesim_state;

namespace wavesim {

constexpr u32 kIdlePollsPerTurn = 8, kBusyPollsPerTurn = 4096;
constexpr u64 kRoundsBeforeMoreBlocks = 4;
constexpr size_t kCacheLine = 64, kColours = 61; // so that the stacks' tops share no cache set
constexpr int kUnwrittenLds = 0xCD;
constexpr unsigned kDefaultFloatMode = 0x1F80;
constexpr size_t kMostCallersShown = 8;

// Ends the program, naming the running kernel, block and thread, and the place of `site`.
[[noreturn]] __attribute__((format(printf, 2, 3))) void fault(u32 site, const char *format, ...);

struct Block {
  u32 index[3];
  char *lds;
  std::vector<Wave> waves;
  Races races;
};

// Where the code finds an LDS variable. It is the same in all blocks of a launch.
struct Claim {
  u32 variable, start;
};

class Worker {
public:
  // Returns when no block is left to start, and its own have finished.
  void run(Launch &launch) {
    launch_ = &launch;
    if (stackBytes_ < launch.module.stackBytes) {
      for (Fiber *fiber : spareFibers_) {
        Memory::instance().release(fiber->stack);
        delete fiber;
      }
      spareFibers_.clear();
      stackBytes_ = roundUp(launch.module.stackBytes, 256 << 10);
    }
    State &state = wavesim_state;
    state.ldsBytes = launch.ldsBytes;
    state.uncheckedLds = checksLds() ? 0 : launch.ldsBytes;
    state.staticLds = launch.kernel.staticLds;
    state.ldsTableRow = launch.kernel.ldsTableRow;
    state.implicitArguments = launch.implicitArguments;
    state.dispatchPacket = launch.dispatchPacket;
    state.arena = Memory::instance().arena();
    state.validBytes = Memory::instance().validBytes();
    state.stackBytes = stackBytes_;
    state.worker = this;
    claims_.clear();
    lastRegion_.reset();
    watchdog_.begin(launch);
    nextBlock_ = endOfShare_ = 0;
    if (startBlock()) {
      enterBlock(0);
      chooseLane();
      // The host may trap, round otherwise or flush denormals, as a link with -ffast-math makes it.
      const unsigned hostsMode = __builtin_ia32_stmxcsr();
      __builtin_ia32_ldmxcsr(kDefaultFloatMode);
      enterLane(&caller_);
      __builtin_ia32_ldmxcsr(hostsMode);
    }
  }

  // The running work-item calls this and the next four.
  void meet(u32 site) { suspend(site, wave_->waiting); }

  const Exchange &exchange(u32 site, u64 value) {
    const u32 lane = wavesim_state.thread.lane;
    wave_->offers[lane] = value;
    wave_->offering |= bit(lane);
    wave_->offersNonZero = (wave_->offersNonZero & ~bit(lane)) | Mask(value != 0) << lane;
    meet(site);
    return wave_->exchange;
  }

  void barrier(u32 site) {
    wave_->atBarrier |= bit(wavesim_state.thread.lane);
    meet(site);
  }

  void yield(u32 site) { suspend(site, wave_->yielding); }

  void poll(u32 site, const void *address, u64 value, bool hasChanged) {
    const bool isNews = watchdog_.isNews(address, value) || hasChanged;
    if (isNews)
      watchdog_.noteProgress();
    if (++polls_ % (isNews ? kBusyPollsPerTurn : kIdlePollsPerTurn) == 0)
      yield(site);
  }

  // One thread of each block calls it.
  void gridBarrier(u32 site) {
    if (!launch_->isCooperative)
      fault(site, "the grid can synchronise only after hipLaunchCooperativeKernel");
    const u64 blocks = launch_->grid.count(), all = (launch_->arrivals++ / blocks + 1) * blocks;
    watchdog_.noteProgress();
    while (launch_->arrivals < all)
      yield(site);
    watchdog_.noteProgress();
  }

  Block &block() { return *block_; }
  u32 waveNumber() const { return wave_ - block_->waves.data(); }
  u32 &lastUnwrittenRead() { return wave_->unwrittenReads[wavesim_state.thread.lane]; }
  const Launch &launch() const { return *launch_; }
  std::vector<u32> &calls() { return fiber_->calls; }
  std::vector<Claim> &claims() { return claims_; }
  std::optional<Region> &lastRegion() { return lastRegion_; }
  Mask liveLanes() const { return wave_->live; }
  void noteClockRead() { watchdog_.postpone(); }
  u64 stuckAt() const { return watchdog_.stuckAt(); }

private:
  // A lane that finishes hands its stack to the next, so a kernel that never waits never switches.
  [[noreturn]] static void runLanes() {
    Worker &self = *wavesim_state.worker;
    const auto entry = self.launch_->kernel.entry;
    const char *arguments = self.launch_->arguments;
    bool hasNext;
    do {
      self.wave_->unstarted &= ~bit(wavesim_state.thread.lane);
      entry(arguments);
      self.wave_->live &= ~bit(wavesim_state.thread.lane);
      hasNext = self.chooseLane();
    } while (hasNext && self.wave_->unstarted & bit(wavesim_state.thread.lane));
    self.spareFibers_.push_back(self.fiber_);
    void *abandoned;
    if (hasNext)
      self.enterLane(&abandoned);
    resume(&abandoned, self.caller_);
    __builtin_unreachable();
  }

  inline void suspend(u32 site, Mask &reason) {
    const u32 lane = wavesim_state.thread.lane;
    Fiber *self = fiber_;
    reason |= bit(lane);
    wave_->sites[lane] = site;
    wave_->fibers[lane] = self;
    if (!self->calls.empty())
      wave_->inCalls |= bit(lane);
    chooseLane();
    const u32 next = wavesim_state.thread.lane;
    if (wave_->unstarted & bit(next) || wave_->fibers[next] != self)
      enterLane(&self->saved);
  }

  inline bool chooseLane() {
    if (!wave_->ready && !advance())
      return false;
    wavesim_state.thread = wave_->threads[firstLane(wave_->ready)];
    wave_->ready &= wave_->ready - 1;
    return true;
  }

  inline void enterLane(void **from) {
    const u32 lane = wavesim_state.thread.lane;
    if (wave_->unstarted & bit(lane)) {
      adopt(takeFiber());
      start(from, fiber_->top, runLanes);
    } else {
      adopt(wave_->fibers[lane]);
      resume(from, fiber_->saved);
    }
  }

  inline void adopt(Fiber *fiber) {
    fiber_ = fiber;
    wavesim_state.stack = fiber->stack;
  }

  Fiber *takeFiber() {
    if (spareFibers_.empty()) {
      char *stack = Memory::instance().allocateInternal(stackBytes_);
      char *top = stack + stackBytes_ - stacksMade_++ % kColours * kCacheLine;
      return new Fiber{nullptr, stack, top, {}};
    }
    Fiber *fiber = spareFibers_.back();
    spareFibers_.pop_back();
    return fiber;
  }

  // A wave keeps its turn until it finishes, reaches a barrier or yields.
  __attribute__((noinline)) bool advance() {
    if (!wave_->live)
      watchdog_.noteProgress();
    else if (!wave_->yielding && wave_->release())
      return true;
    do {
      if (++wave_ == block_->waves.data() + block_->waves.size() && !endPass())
        return false;
    } while (!wave_->ready && !wave_->release());
    return true;
  }

  // As on a GPU, a barrier counts waves, whatever their lanes do, and not those that have finished.
  bool endPass() {
    std::vector<Wave> &waves = block_->waves;
    const auto all = [&](auto holds) { return std::all_of(waves.begin(), waves.end(), holds); };
    if (all([](const Wave &wave) { return !wave.live; })) {
      spareBlocks_.push_back(block_);
      blocks_.erase(blocks_.begin() + position_);
      if (!blocks_.empty())
        --launch_->extraBlocks;
      else if (!startBlock())
        return false;
      enterBlock(position_ % blocks_.size());
    } else if (all([](const Wave &wave) { return !wave.live || wave.arrived; })) {
      for (Wave &wave : waves)
        wave.ready |= std::exchange(wave.arrived, 0);
      wave_ = waves.data();
      block_->races.passBarrier();
    } else {
      if (position_ + 1 == blocks_.size())
        endRound();
      enterBlock((position_ + 1) % blocks_.size());
    }
    return true;
  }

  // The blocks in flight may be waiting for ones that have not started.
  void endRound() {
    if (watchdog_.endRound() < kRoundsBeforeMoreBlocks)
      return;
    const u32 perUnit = blocksPerUnit(launch_->threads.size());
    for (size_t more = blocks_.size(); more; --more) {
      if (launch_->extraBlocks >= kComputeUnits * perUnit || !startBlock())
        break;
      ++launch_->extraBlocks;
      watchdog_.noteProgress();
    }
    if (watchdog_.isDeadlocked())
      reportDeadlock();
    sched_yield();
  }

  bool startBlock() {
    const Size grid = launch_->grid;
    if (nextBlock_ == endOfShare_) {
      // A block that waits must find its predecessors running, and not in another worker's share.
      const bool mayWait = launch_->module.polls || launch_->isCooperative;
      const u64 share = mayWait ? 1 : std::min<u64>(grid.count() / crewSize() / 64, 63) + 1;
      nextBlock_ = std::min(launch_->nextBlock.fetch_add(share), grid.count());
      endOfShare_ = std::min(nextBlock_ + share, grid.count());
      if (nextBlock_ == endOfShare_)
        return false;
    }
    if (spareBlocks_.empty())
      spareBlocks_.push_back(new Block{{}, Memory::instance().allocateLds(), {}, {}});
    Block &block = *blocks_.emplace_back(spareBlocks_.back());
    spareBlocks_.pop_back();
    const u64 number = nextBlock_++;
    block.index[0] = number % grid.x;
    block.index[1] = number / grid.x % grid.y;
    block.index[2] = number / grid.x / grid.y;
    std::memset(block.lds, kUnwrittenLds, launch_->ldsBytes);
    if (checksLds()) {
      std::memset(block.lds + kShadowDistance, 0xFF, launch_->ldsBytes);
      block.races.beginBlock(launch_->ldsBytes);
    }
    const u32 threads = launch_->threads.size(), lanes = launch_->module.waveSize;
    block.waves.resize((threads + lanes - 1) / lanes);
    for (u32 first = 0; first < threads; first += lanes)
      block.waves[first / lanes].reset(&launch_->threads[first], std::min(lanes, threads - first));
    return true;
  }

  void enterBlock(size_t position) {
    block_ = blocks_[position_ = position];
    wave_ = block_->waves.data();
    std::copy_n(block_->index, 3, wavesim_state.block);
    wavesim_state.lds = block_->lds;
  }

  [[noreturn]] void reportDeadlock() {
    u32 site = 0;
    for (size_t position = blocks_.size(); position--;) {
      for (const Wave &wave : blocks_[position]->waves) {
        if (!wave.yielding)
          continue;
        const u32 lane = firstLane(wave.yielding);
        enterBlock(position);
        wavesim_state.thread = wave.threads[lane];
        fiber_ = wave.fibers[lane];
        site = wave.sites[lane];
        break;
      }
    }
    fault(site,
          "deadlock: every thread in flight waits, and nothing that they wait for has changed in "
          "%g s (WAVECC_SIMULATE_PATIENCE)",
          watchdog_.patience());
  }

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

const char *placeOf(u32 site) {
  const Module &module = wavesim_state.worker->launch().module;
  return module.places + module.placeOffsets[site];
}

void fault(u32 site, const char *format, ...) {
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
  std::fprintf(stderr, "  at %s\n", placeOf(site));
  const std::vector<u32> &calls = now.worker->calls();
  for (size_t shown = 0; shown < calls.size() && shown < kMostCallersShown; ++shown) {
    const u32 call = calls[calls.size() - 1 - shown];
    std::fprintf(stderr, "  called from %s\n", placeOf(call));
  }
  endReport();
}

} // namespace wavesim
