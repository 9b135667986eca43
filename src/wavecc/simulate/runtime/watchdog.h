// Telling loops that wait for something from loops that will wait for ever.
#pragma once

#include <atomic>
#include <ctime>
#include <vector>

#include "faults.h"
#include "launch.h"

namespace wavesim {

constexpr size_t kReadings = 1 << 16;
// One long round is no sign of a deadlock: another wave was at work.
constexpr u64 kLeastRounds = 16;

inline double threadSeconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

class Watchdog {
public:
  void begin(Launch &launch) {
    launch_ = &launch;
    idleRounds_ = seenProgress_ = stuckAt_ = 0;
  }

  // Takes what a loop read from an address. False if it read the same there last time.
  bool isNews(const void *address, u64 value) {
    readings_.resize(kReadings);
    const uintptr_t word = uintptr_t(address) / 4;
    Reading &last = readings_[(word + word / kReadings * 40503) % kReadings];
    if (last.address == address && last.value == value)
      return false;
    last = {address, value};
    return true;
  }

  void noteProgress() {
    progressed_ = true;
    if (stuckAt_.load(std::memory_order_relaxed))
      stuckAt_ = 0;
  }

  // A loop that reads the clock may end by itself.
  void postpone() { seenProgress_ = stuckAt_ = 0; }

  // Call it when every wave in flight has had its turn. Counts such rounds since any progress.
  u64 endRound() {
    if (progressed_)
      ++launch_->progress;
    idleRounds_ = progressed_ ? 0 : idleRounds_ + 1;
    progressed_ = false;
    return idleRounds_;
  }

  bool isDeadlocked() {
    const u64 progress = launch_->progress;
    if (progress != seenProgress_) {
      seenProgress_ = progress;
      roundsSinceSeen_ = 0;
      seenAt_ = threadSeconds();
    }
    if (++roundsSinceSeen_ < kLeastRounds || threadSeconds() - seenAt_ < patience())
      return false;
    stuckAt_ = progress;
    return allStuckAt(progress);
  }

  double patience() const {
    static const double seconds = setting("WAVECC_SIMULATE_PATIENCE", 3);
    return seconds;
  }

  u64 stuckAt() const { return stuckAt_; }

private:
  struct Reading {
    const void *address;
    u64 value;
  };

  Launch *launch_ = nullptr;
  std::vector<Reading> readings_;
  bool progressed_ = false;
  u64 idleRounds_ = 0;
  u64 seenProgress_ = 0, roundsSinceSeen_ = 0;
  double seenAt_ = 0;
  std::atomic<u64> stuckAt_{0};
};

} // namespace wavesim
