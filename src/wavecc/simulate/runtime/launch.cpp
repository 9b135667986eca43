#include "launch.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <sched.h>
#include <thread>

#include "faults.h"
#include "hostcall.h"
#include "memory.h"
#include "worker.h"

namespace wavesim {
namespace {

// The hidden arguments of code object versions 5 and 6.
struct ImplicitArguments {
  u32 blockCount[3];
  u16 groupSize[3], remainder[3];
  u8 reserved[16];
  u64 globalOffset[3];
  u16 dimensions;
  void *printfBuffer, *hostcallBuffer, *multigridSync, *heap;
  u8 queues[16];
  u32 dynamicLds;
  u8 rest[132];
};
static_assert(offsetof(ImplicitArguments, heap) == 96 && sizeof(ImplicitArguments) == 256);

struct DispatchPacket {
  u16 header, dimensions, groupSize[3], reserved;
  u32 gridSize[3], privateBytes, ldsBytes;
  u8 rest[32];
};

// The device libraries count a grid's blocks at a barrier in this.
struct GridSync {
  void *ofAllGrids;
  u32 grid, grids;
  u64 earlierThreads, threads;
  u32 counters[2], blocks;
};

constexpr size_t kDeviceHeapState = 128 << 10; // what the device libraries' malloc keeps

char *argumentBuffer(size_t size) {
  static char *buffer;
  static size_t capacity;
  if (size > capacity) {
    if (buffer)
      Memory::instance().release(buffer);
    buffer = Memory::instance().allocateInternal(capacity = 2 * size);
  }
  return buffer;
}

size_t countCpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : CPU_COUNT(&cpus);
}

// The launching thread is the first worker. The others join in if they wake in time.
class Crew {
public:
  static Crew &instance() {
    static Crew &crew = *new Crew;
    return crew;
  }

  void run(Launch &launch) {
    const size_t wanted = std::min<u64>(crewSize(), launch.grid.count());
    std::unique_lock lock(mutex_);
    while (workers_.size() < wanted) {
      workers_.push_back(new Worker);
      if (workers_.size() > 1)
        std::thread(&Crew::serve, this, workers_.back()).detach();
    }
    open_ = &launch;
    ++launches_;
    if (wanted > 1)
      opened_.notify_all();
    work(lock, workers_.front());
    left_.wait(lock, [this] { return busy_.empty(); });
  }

  bool allStuckAt(u64 progress) {
    std::lock_guard lock(mutex_);
    return std::all_of(busy_.begin(), busy_.end(),
                       [=](const Worker *worker) { return worker->stuckAt() == progress; });
  }

private:
  void serve(Worker *worker) {
    std::unique_lock lock(mutex_);
    for (u64 seen = 0;;) {
      opened_.wait(lock, [&] { return open_ && launches_ != seen; });
      seen = launches_;
      work(lock, worker);
    }
  }

  void work(std::unique_lock<std::mutex> &lock, Worker *worker) {
    Launch &launch = *open_;
    busy_.push_back(worker);
    lock.unlock();
    worker->run(launch);
    lock.lock();
    open_ = nullptr; // no block is left to start
    busy_.erase(std::find(busy_.begin(), busy_.end(), worker));
    left_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable opened_, left_;
  std::vector<Worker *> workers_, busy_;
  Launch *open_ = nullptr;
  u64 launches_ = 0;
};

} // namespace

Launch::Launch(const Module &module, const Kernel &kernel, Size grid, Size block, u32 dynamicLds,
               const char *values, bool isCooperative)
    : module(module), kernel(kernel), grid(grid), block(block),
      ldsBytes(kernel.staticLds + dynamicLds), isCooperative(isCooperative) {
  const size_t explicitBytes = roundUp(kernel.argumentBytes, 64);
  char *buffer = argumentBuffer(explicitBytes + sizeof(ImplicitArguments) + sizeof(DispatchPacket) +
                                sizeof(GridSync));
  std::copy_n(values, kernel.argumentBytes, buffer);
  auto *hidden = new (buffer + explicitBytes) ImplicitArguments{};
  auto *packet = new (hidden + 1) DispatchPacket{};
  const u32 blocks[] = {grid.x, grid.y, grid.z}, sizes[] = {block.x, block.y, block.z};
  for (int axis = 0; axis < 3; ++axis) {
    hidden->blockCount[axis] = blocks[axis];
    hidden->groupSize[axis] = packet->groupSize[axis] = sizes[axis];
    packet->gridSize[axis] = blocks[axis] * sizes[axis];
  }
  static void *heap = Memory::instance().allocateInternal(kDeviceHeapState);
  hidden->dimensions = packet->dimensions = 3;
  hidden->hostcallBuffer = hostcallBuffer();
  hidden->heap = heap;
  if (isCooperative)
    hidden->multigridSync = new (packet + 1)
        GridSync{nullptr, 0, 1, 0, grid.count() * block.count(), {}, u32(grid.count())};
  hidden->dynamicLds = dynamicLds;
  packet->ldsBytes = ldsBytes;
  arguments = buffer;
  implicitArguments = reinterpret_cast<char *>(hidden);
  dispatchPacket = reinterpret_cast<char *>(packet);

  threads.reserve(block.count());
  for (u32 z = 0; z < block.z; ++z)
    for (u32 y = 0; y < block.y; ++y)
      for (u32 x = 0; x < block.x; ++x)
        threads.push_back({x, y, z, u32(threads.size()) & (module.waveSize - 1)});
}

size_t crewSize() {
  static const size_t size =
      std::clamp(setting("WAVECC_SIMULATE_THREADS", countCpus()), 1.0, 1024.0);
  return size;
}

void run(Launch &launch) { Crew::instance().run(launch); }

bool allStuckAt(u64 progress) { return Crew::instance().allStuckAt(progress); }

} // namespace wavesim
