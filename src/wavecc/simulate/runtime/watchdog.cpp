#include "watchdog.h"

#include <ctime>

#include "faults.h"

namespace wavesim {
namespace {

constexpr size_t kReadings = 1 << 16;
// One long round is no sign of a deadlock: another wave was at work.
constexpr u64 kLeastRounds = 16;

double threadSeconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

} // namespace

void Watchdog::begin(Launch &launch) {
  launch_ = &launch;
  idleRounds_ = seenProgress_ = stuckAt_ = 0;
}

bool Watchdog::isNews(const void *address, u64 value) {
  readings_.resize(kReadings);
  const uintptr_t word = uintptr_t(address) / 4;
  Reading &last = readings_[(word + word / kReadings * 40503) % kReadings];
  if (last.address == address && last.value == value)
    return false;
  last = {address, value};
  return true;
}

void Watchdog::noteProgress() {
  progressed_ = true;
  if (stuckAt_.load(std::memory_order_relaxed))
    stuckAt_ = 0;
}

u64 Watchdog::endRound() {
  if (progressed_)
    ++launch_->progress;
  idleRounds_ = progressed_ ? 0 : idleRounds_ + 1;
  progressed_ = false;
  return idleRounds_;
}

bool Watchdog::isDeadlocked() {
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

double Watchdog::patience() const {
  static const double seconds = setting("WAVECC_SIMULATE_PATIENCE", 3);
  return seconds;
}

} // namespace wavesim
