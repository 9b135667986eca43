// The lanes of one wave, and which of them may go on.
//
// Each lane runs alone until it must wait at a site. Sites are numbered so that those inside a
// branch or a loop come before the place where its lanes meet again. So when all lanes wait, the
// ones at the earliest site are just those that a GPU would have active there.
#pragma once

#include <cstring>
#include <vector>

#include "abi.h"

namespace wavesim {

using Mask = u64;

inline Mask bit(u32 lane) { return Mask(1) << lane; }
inline u32 firstLane(Mask lanes) { return __builtin_ctzll(lanes); }

// A stack on which one work-item runs.
struct Fiber {
  void *saved; // its stack pointer, while it does not run
  char *stack;
  char *top;
  std::vector<u32> calls; // the sites of the calls that it is inside, the outermost first
};

// Saves the running fiber in `*from`, and continues one that was saved.
__attribute__((naked, noinline)) inline void resume(void ** /* from */, void * /* saved */) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
      "mov %rsp, (%rdi); mov %rsi, %rsp;"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

// Saves the running fiber in `*from`, and calls `body` on a fresh stack. It must not return.
__attribute__((naked, noinline)) inline void start(void ** /* from */, char * /* top */,
                                                   void (* /* body */)()) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
      "mov %rsp, (%rdi); mov %rsi, %rsp; xor %ebp, %ebp; push %rbp; jmp *%rdx");
}

// What the lanes that were active at a wave operation handed to it.
struct Exchange {
  Mask active, nonZero;
  u64 values[kMaxLanes];

  bool has(u32 lane) const { return active & bit(lane); }
};

struct Wave {
  Mask live, unstarted, ready;
  Mask waiting;  // for the wave's other lanes
  Mask yielding; // to other waves; these go on next time, wherever they are
  Mask atBarrier, offering, offersNonZero, inCalls;
  Mask arrived; // the lanes with which the wave waits for the block's others
  const Thread *threads;
  u32 sites[kMaxLanes];
  u32 unwrittenReads[kMaxLanes]; // the site of each lane's last read of LDS that had no value
  Fiber *fibers[kMaxLanes];
  u64 offers[kMaxLanes];
  Exchange exchange;

  void reset(const Thread *first, u32 count) {
    live = unstarted = ready = ~Mask(0) >> (kMaxLanes - count);
    waiting = yielding = atBarrier = offering = inCalls = arrived = 0;
    threads = first;
    std::memset(unwrittenReads, 0, sizeof unwrittenReads);
  }

  // Call it when no lane is ready. False if none has become so.
  bool release() {
    const Mask next = waiting && !arrived ? earliest(waiting | yielding) & waiting : 0;
    waiting &= ~next;
    ready = yielding;
    yielding = 0;
    if (next & atBarrier) {
      arrived = next;
      atBarrier &= ~next;
    } else {
      ready |= next;
    }
    if (next & offering) {
      exchange.active = next;
      exchange.nonZero = offersNonZero;
      std::memcpy(exchange.values, offers, sizeof offers);
      offering &= ~next;
    }
    inCalls &= ~(ready | next);
    return ready;
  }

  Mask earliest(Mask lanes) const {
    u32 best = firstLane(lanes);
    Mask found = 0;
    for (const bool nested = lanes & inCalls; lanes; lanes &= lanes - 1) {
      const u32 lane = firstLane(lanes);
      const i64 order = nested ? compare(lane, best) : i64(sites[lane]) - sites[best];
      if (order < 0) {
        best = lane;
        found = 0;
      }
      found |= order <= 0 ? bit(lane) : 0;
    }
    return found;
  }

private:
  // By the calls that lead to each lane's site, and then by the site.
  i64 compare(u32 one, u32 other) const {
    const std::vector<u32> &ours = fibers[one]->calls, &theirs = fibers[other]->calls;
    size_t depth = 0;
    while (depth < ours.size() && depth < theirs.size() && ours[depth] == theirs[depth])
      ++depth;
    return i64(depth < ours.size() ? ours[depth] : sites[one]) -
           (depth < theirs.size() ? theirs[depth] : sites[other]);
  }
};

} // namespace wavesim
