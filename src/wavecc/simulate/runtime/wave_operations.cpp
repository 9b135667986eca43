// Barriers, waiting, and the instructions that move values between the lanes of a wave.
#include <chrono>

#include "hostcall.h"
#include "worker.h"

using namespace wavesim;

namespace {

constexpr u32 kRow = 16, kNoLane = ~0u;

Worker &worker() { return *wavesim_state.worker; }
u32 ownLane() { return wavesim_state.thread.lane; }
u32 waveSize() { return worker().launch().module.waveSize; }

u64 valueOr(const Exchange &all, u32 lane, u64 otherwise) {
  return lane < kMaxLanes && all.has(lane) ? all.values[lane] : otherwise;
}

// The lane that a DPP control reads, as AMD's instruction set manuals give it.
u32 dppSource(u32 site, u32 control) {
  const u32 lane = ownLane(), row = lane & ~(kRow - 1), column = lane % kRow, n = control % kRow;
  if (control < 0x100)
    return (lane & ~3u) + (control >> 2 * (lane % 4) & 3);
  switch (control - n) {
  case 0x100:
    return column + n < kRow ? lane + n : kNoLane;
  case 0x110:
    return column >= n ? lane - n : kNoLane;
  case 0x120:
    return row + (column - n) % kRow;
  case 0x150:
    return row + n;
  case 0x160:
    return row + (column ^ n);
  }
  switch (control) {
  case 0x130:
    return lane + 1;
  case 0x134:
    return (lane + 1) % waveSize();
  case 0x138:
    return lane - 1;
  case 0x13C:
    return (lane - 1) % waveSize();
  case 0x140:
    return lane ^ 15;
  case 0x141:
    return lane ^ 7;
  case 0x142:
    return row - 1;
  case 0x143:
    return lane >= 32 ? 31 : kNoLane;
  }
  fault(site, "the simulator cannot run the DPP control %#x", control);
}

u64 permuteRows(u32 site, u64 old, u64 value, u64 selectors, u32 otherRow, bool fetchesInactive,
                bool zeroesInvalid) {
  if (fetchesInactive && worker().exchange(site, 0).active != ~Mask(0) >> (kMaxLanes - waveSize()))
    fault(site, "the simulator cannot run permlane16 on inactive lanes");
  const u32 lane = ownLane();
  const u32 source = ((lane & ~(kRow - 1)) ^ otherRow) + (selectors >> 4 * (lane % kRow) & 15);
  return valueOr(worker().exchange(site, value), source, zeroesInvalid ? 0 : old);
}

} // namespace

extern "C" {

void wavesim_meet(u32 site) { worker().meet(site); }

void wavesim_barrier(u32 site) { worker().barrier(site); }

void wavesim_grid_barrier(u32 site) { worker().gridBarrier(site); }

// A loop has read `value` from memory that another thread may write.
void wavesim_poll(const void *address, u64 value, u32 size, u32 site) {
  worker().poll(site, address, value, std::memcmp(address, &value, size) != 0);
}

void wavesim_sleep(u32 site) {
  serveHostcalls(site);
  worker().yield(site);
}

// At the 100 MHz of a GPU's constant clock.
u64 wavesim_clock() {
  worker().noteClockRead();
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(10);
}

u64 wavesim_ballot(u32 site, u64 vote) {
  const Exchange &all = worker().exchange(site, vote);
  return all.active & all.nonZero;
}

u64 wavesim_readfirstlane(u32 site, u64 value) {
  const Exchange &all = worker().exchange(site, value);
  return all.values[firstLane(all.active)];
}

// The GPU would read the register of a lane that took another way.
u64 wavesim_readlane(u32 site, u64 value, u64 lane) {
  const Exchange &all = worker().exchange(site, value);
  if (worker().liveLanes() & ~all.active & bit(lane % waveSize()))
    fault(site, "the simulator cannot run readlane of an inactive lane");
  return valueOr(all, lane % waveSize(), 0);
}

u64 wavesim_writelane(u32, u64 value, u64 lane, u64 old) {
  return lane % waveSize() == ownLane() ? value : old;
}

u64 wavesim_inverse_ballot(u32, u64 lanes) { return lanes >> ownLane() & 1; }

u64 wavesim_ds_bpermute(u32 site, u64 address, u64 value) {
  return valueOr(worker().exchange(site, value), address / 4 % waveSize(), 0);
}

// Of several lanes that send to one, the highest wins.
u64 wavesim_ds_permute(u32 site, u64 address, u64 value) {
  const Exchange &all = worker().exchange(site, address / 4 % waveSize() << 32 | value);
  for (u32 lane = waveSize(); lane--;)
    if (all.has(lane) && all.values[lane] >> 32 == ownLane())
      return u32(all.values[lane]);
  return 0;
}

u64 wavesim_ds_swizzle(u32 site, u64 value, u64 pattern) {
  if (pattern >= 0xC000)
    fault(site, "the simulator cannot run ds_swizzle in its rotate and FFT modes");
  const u32 lane = ownLane();
  const u32 masked = ((lane & pattern & 31) | (pattern >> 5 & 31)) ^ (pattern >> 10 & 31);
  const u32 source = pattern & 0x8000 ? dppSource(site, pattern & 0xFF) : (lane & 32) | masked;
  return valueOr(worker().exchange(site, value), source, 0);
}

u64 wavesim_update_dpp(u32 site, u64 old, u64 value, u64 control, u64 rows, u64 banks,
                       u64 zeroesInvalid) {
  const Exchange &all = worker().exchange(site, value);
  const u32 lane = ownLane();
  if (!(rows >> lane / kRow & 1) || !(banks >> lane / 4 % 4 & 1))
    return old;
  return valueOr(all, dppSource(site, control), zeroesInvalid ? 0 : old);
}

u64 wavesim_mov_dpp(u32 site, u64 value, u64 control, u64 rows, u64 banks, u64 zeroesInvalid) {
  return wavesim_update_dpp(site, value, value, control, rows, banks, zeroesInvalid);
}

u64 wavesim_mov_dpp8(u32 site, u64 value, u64 selectors) {
  const u32 lane = ownLane();
  return valueOr(worker().exchange(site, value), (lane & ~7u) + (selectors >> 3 * (lane % 8) & 7),
                 0);
}

u64 wavesim_permlane16(u32 site, u64 old, u64 value, u64 low, u64 high, u64 fetches, u64 zeroes) {
  return permuteRows(site, old, value, high << 32 | low, 0, fetches, zeroes);
}

u64 wavesim_permlanex16(u32 site, u64 old, u64 value, u64 low, u64 high, u64 fetches, u64 zeroes) {
  return permuteRows(site, old, value, high << 32 | low, kRow, fetches, zeroes);
}

u64 wavesim_permlane64(u32 site, u64 value) {
  return valueOr(worker().exchange(site, value), (ownLane() ^ 32) % waveSize(), 0);
}

} // extern "C"
