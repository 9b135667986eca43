// Telling loops that wait for something from loops that will wait for ever.
#pragma once

#include <atomic>
#include <vector>

#include "launch.h"

namespace wavesim {

class Watchdog {
public:
  void begin(Launch &launch);

  // Takes what a loop read from an address. False if it read the same there last time.
  bool isNews(const void *address, u64 value);
  void noteProgress();
  // A loop that reads the clock may end by itself.
  void postpone() { seenProgress_ = stuckAt_ = 0; }

  // Call it when every wave in flight has had its turn. Counts such rounds since any progress.
  u64 endRound();
  bool isDeadlocked();
  double patience() const;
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
