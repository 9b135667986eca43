// The queue through which the device libraries ask the host for printf, assert and malloc.
#pragma once

#include <atomic>
#include <cinttypes>
#include <map>
#include <mutex>
#include <vector>

#include "device_printf.h"
#include "memory.h"
#include "worker.h"

namespace wavesim {
namespace {

constexpr u32 kFewestLanes = 32;
constexpr u32 kPrintfService = 2, kMemoryService = 3;
constexpr size_t kSlabAlignment = 2 << 20;

struct Header {
  u64 next, activeLanes;
  u32 service;
  std::atomic<u32> isPending;
};

using Slot = u64[8];

// Its two stacks hold a packet's index in the low bits, and above them a tag that is never 0.
struct Queue {
  Header *headers;
  Slot (*payloads)[kMaxLanes];
  void *doorbell;
  u64 freeStack;
  std::atomic<u64> readyStack;
  u64 indexMask;
};

template <class T> T *allocate(size_t count) {
  return reinterpret_cast<T *>(Memory::instance().allocateInternal(count * sizeof(T)));
}

// The device libraries never look whether one is left, so each wave in flight needs its own.
u64 countPackets() {
  const u64 threads = crewSize() * kMaxThreads + kComputeUnits * kThreadsPerUnit;
  const u64 waves = 2 * threads / kFewestLanes; // not all are full
  u64 powerOfTwo = 1;
  while (powerOfTwo < waves)
    powerOfTwo *= 2;
  return powerOfTwo;
}

Queue *makeQueue() {
  const u64 packets = countPackets();
  Queue *queue = allocate<Queue>(1);
  queue->headers = allocate<Header>(packets);
  queue->payloads = allocate<Slot[kMaxLanes]>(packets);
  queue->doorbell = allocate<Slot>(1);
  queue->indexMask = packets - 1;
  for (u64 index = packets; index--;) {
    queue->headers[index].next = queue->freeStack;
    queue->freeStack = packets + index;
  }
  return queue;
}

// A message comes seven words at a time, each behind a descriptor.
void servePrintf(Slot &slot) {
  constexpr u64 kBegins = 1, kEnds = 2;
  static auto &messages = *new std::map<u64, std::vector<u64>>;
  static u64 lastId;
  const u64 id = slot[0] & kBegins ? ++lastId : slot[0] >> 8;
  std::vector<u64> &message = messages[id];
  message.insert(message.end(), slot + 1, slot + 1 + (slot[0] >> 5 & 7));
  if (slot[0] & kEnds) {
    slot[0] = printMessage(message);
    messages.erase(id);
  } else {
    slot[0] = id << 8;
  }
}

void serveMemory(Slot &slot, u32 site) {
  Memory &memory = Memory::instance();
  const char *address = reinterpret_cast<const char *>(slot[0]);
  if (!address) {
    slot[0] = uintptr_t(memory.allocate(slot[1], Kind::Heap, kSlabAlignment));
    return;
  }
  const auto found = memory.find(address);
  if (!found || found->start != address || found->kind != Kind::Heap)
    fault(site, "free of %#" PRIx64 ", which malloc did not return", slot[0]);
  memory.release(address);
}

} // namespace

void *hostcallBuffer() {
  static Queue *queue = makeQueue();
  return queue;
}

// A wave sleeps while it awaits its answer, so that is when the queue is served.
void serveHostcalls(u32 site) {
  Queue &queue = *static_cast<Queue *>(hostcallBuffer());
  if (!queue.readyStack)
    return;
  static std::mutex serving;
  std::lock_guard lock(serving);
  for (u64 packet = queue.readyStack.exchange(0); packet;) {
    const u64 index = packet & queue.indexMask;
    Header &header = queue.headers[index];
    for (u64 lanes = header.activeLanes; lanes; lanes &= lanes - 1) {
      Slot &slot = queue.payloads[index][__builtin_ctzll(lanes)];
      if (header.service == kPrintfService)
        servePrintf(slot);
      else if (header.service == kMemoryService)
        serveMemory(slot, site);
      else
        fault(site, "the simulator cannot run the host service %u", header.service);
    }
    packet = header.next;
    header.isPending = 0;
  }
}

} // namespace wavesim
