// Finding races in one block's LDS: two waves touch a byte, one writes, and nothing orders them.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <strings.h>
#include <vector>

#include "faults.h"

namespace wavesim {

// The bits of `how`, as accesses.py sets them.
constexpr u32 kWrites = 1, kMeetsIfLds = 2, kIsAtomic = 4, kAcquires = 8, kKeepsUnwritten = 16,
              kMayBeSpeculated = 32;
constexpr u32 kMostWaves = 32;

inline bool checksLds() {
  static const bool isOn = [] {
    const char *text = std::getenv("WAVECC_SIMULATE_RACES");
    const auto isAny = [=](std::initializer_list<const char *> words) {
      return std::any_of(words.begin(), words.end(), [=](auto x) { return !strcasecmp(text, x); });
    };
    if (!text || isAny({"", "0", "off", "no", "false"}))
      return false;
    if (!isAny({"1", "on", "yes", "true"}))
      fail("WAVECC_SIMULATE_RACES must be 1 or 0, not '%s'", text);
    return true;
  }();
  return isOn;
}

struct Touch {
  u32 time; // 0 for none
  u32 site : 25, wave : 5, writes : 1, isAtomic : 1;
};

// Time passes at each barrier and each atomic write, so nothing need be cleared between blocks.
class Races {
public:
  void beginBlock(u32 ldsBytes) {
    if (now_ > UINT32_MAX / 2)
      *this = {};
    bytes_.resize(std::max<size_t>(bytes_.size(), ldsBytes));
    passBarrier();
  }

  void passBarrier() { lastBarrier_ = ++now_; }

  // Returns the earlier access that this one races with, and sets `offset` to the byte they share.
  const Touch *note(u32 &offset, u32 size, u32 how, u32 site, u32 wave) {
    const Touch touch{now_, site, wave, bool(how & kWrites), bool(how & kIsAtomic)};
    for (const u32 end = offset + size; offset < end; ++offset) {
      History &history = bytes_[offset];
      for (const Touch *earlier : {&history.write, &history.others[0], &history.others[1]})
        if (racesWith(*earlier, touch))
          return earlier;
      if (touch.writes && !touch.isAtomic) {
        history.write = touch;
      } else {
        if (history.others[0].wave != wave)
          history.others[1] = history.others[0];
        history.others[0] = touch;
      }
    }
    if (touch.isAtomic)
      synchronise(wave, how);
    return nullptr;
  }

private:
  // The last plain write, and the last other accesses of two waves.
  struct History {
    Touch write, others[2];
  };

  bool racesWith(Touch earlier, Touch now) const {
    return earlier.time >= lastBarrier_ && earlier.wave != now.wave &&
           (earlier.writes || now.writes) && !(earlier.isAtomic && now.isAtomic) &&
           earlier.time >= known_[now.wave][earlier.wave];
  }

  // A flag or a lock in LDS orders accesses too. All atomics count as if they had one address.
  void synchronise(u32 wave, u32 how) {
    for (u32 other = 0; other < kMostWaves; ++other) {
      if (how & kAcquires)
        known_[wave][other] = std::max(known_[wave][other], released_[other]);
      if (how & kWrites)
        released_[other] = std::max(released_[other], known_[wave][other]);
    }
    if (how & kWrites)
      released_[wave] = ++now_;
  }

  std::vector<History> bytes_;
  u32 now_ = 0, lastBarrier_ = 0;
  // The time before which a wave's accesses are ordered ahead of another wave's next.
  u32 known_[kMostWaves][kMostWaves] = {}, released_[kMostWaves] = {};
};

} // namespace wavesim
