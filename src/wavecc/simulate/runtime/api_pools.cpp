// HIP's calls that allocate in a stream's order. A pool keeps no memory, so that none is reused.
#include "operations.h"
#include "streams.h"

using namespace wavesim;

namespace {

struct Pool {
  u64 used = 0, mostUsed = 0, threshold = 0;
  std::map<hipMemPoolAttr, int> reuse;
};

using Pools = Handles<hipMemPool_t, Pool>;

struct Pooling {
  const hipMemPool_t usual = Pools::add(std::make_shared<Pool>());
  hipMemPool_t current = usual;
  std::map<const void *, std::shared_ptr<Pool>> owners;
};

Pooling &pooling() {
  const auto lock = exclusive();
  static Pooling &all = *new Pooling;
  return all;
}

bool isAboutReuse(hipMemPoolAttr attribute) {
  return attribute == hipMemPoolReuseFollowEventDependencies ||
         attribute == hipMemPoolReuseAllowOpportunistic ||
         attribute == hipMemPoolReuseAllowInternalDependencies;
}

void returnToPool(void *pointer) {
  const auto lock = exclusive();
  if (!isAllocation(pointer))
    fail("hipFreeAsync of %p ran after that memory was freed", pointer);
  if (const auto owner = pooling().owners.extract(pointer))
    owner.mapped()->used -= Memory::instance().find(pointer)->size;
  Memory::instance().release(pointer);
}

// A GPU would have got to the frees by now, so a loop that never waits does not run out.
void catchUpWithFrees(size_t size, hipStream_t stream) {
  const auto left = [] { return Memory::instance().capacity() - Memory::instance().used(); };
  if (size <= left() / 2 || !findStream(stream) || isCapturing(stream))
    return;
  (void)submit(stream, {}, Wait::Yes);
  if (size > left() && size <= Memory::instance().capacity())
    Scheduler::instance().finishAll();
}

void returnIfPooled(void *pointer) {
  const auto lock = exclusive();
  if (isAllocation(pointer) && pooling().owners.count(pointer))
    returnToPool(pointer);
}

} // namespace

hipError_t hipMallocFromPoolAsync(void **pointer, size_t size, hipMemPool_t handle,
                                  hipStream_t stream) {
  catchUpWithFrees(size, stream);
  auto lock = exclusive();
  const auto pool = Pools::find(handle);
  REQUIRE(pointer && pool);
  TRY(findStream(stream) ? hipSuccess : hipErrorInvalidHandle);
  if (!size)
    return answer(pointer, nullptr);
  if (!(*pointer = Memory::instance().allocate(size, Kind::Device)))
    return result(hipErrorOutOfMemory);
  pooling().owners[*pointer] = pool;
  pool->mostUsed = std::max(pool->mostUsed, pool->used += size);
  lock.unlock();
  return submit(stream, {hipGraphNodeTypeMemAlloc});
}

hipError_t hipMallocAsync(void **pointer, size_t size, hipStream_t stream) {
  return hipMallocFromPoolAsync(pointer, size, pooling().current, stream);
}

// A graph's memory lasts from launch to launch, until the last copy of the graph is gone.
hipError_t hipFreeAsync(void *pointer, hipStream_t stream) {
  TRY(findStream(stream) ? hipSuccess : hipErrorInvalidHandle);
  REQUIRE(isAllocation(pointer));
  if (isCapturing(stream)) {
    const std::shared_ptr<void> memory(pointer, returnIfPooled);
    return submit(stream, {hipGraphNodeTypeMemFree, [memory] {}});
  }
  return submit(stream, {hipGraphNodeTypeMemFree, [=] { returnToPool(pointer); }});
}

hipError_t hipMemPoolCreate(hipMemPool_t *pool, const hipMemPoolProps *asked) {
  REQUIRE(pool && asked && asked->allocType == hipMemAllocationTypePinned);
  REQUIRE(asked->location.type == hipMemLocationTypeDevice && !asked->location.id);
  const auto lock = exclusive();
  return answer(pool, Pools::add(std::make_shared<Pool>()));
}

hipError_t hipMemPoolDestroy(hipMemPool_t pool) {
  const auto lock = exclusive();
  REQUIRE(pool != pooling().usual && Pools::all().erase(pool));
  if (pooling().current == pool)
    pooling().current = pooling().usual;
  return hipSuccess;
}

hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t *pool, int number) {
  REQUIRE(pool);
  TRY(checkDevice(number));
  return answer(pool, pooling().usual);
}

hipError_t hipDeviceGetMemPool(hipMemPool_t *pool, int number) {
  REQUIRE(!number);
  return answer(pool, pooling().current);
}

hipError_t hipDeviceSetMemPool(int number, hipMemPool_t pool) {
  const auto lock = exclusive();
  REQUIRE(!number && Pools::find(pool));
  pooling().current = pool;
  return hipSuccess;
}

hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t) {
  const auto lock = exclusive();
  REQUIRE(Pools::find(pool));
  return hipSuccess;
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t handle, hipMemPoolAttr attribute, void *value) {
  const auto lock = exclusive();
  const auto pool = Pools::find(handle);
  REQUIRE(pool && value);
  if (isAboutReuse(attribute)) {
    pool->reuse[attribute] = *static_cast<int *>(value);
  } else if (attribute == hipMemPoolAttrReleaseThreshold) {
    pool->threshold = *static_cast<u64 *>(value);
  } else {
    REQUIRE(attribute == hipMemPoolAttrUsedMemHigh || attribute == hipMemPoolAttrReservedMemHigh);
    REQUIRE(!*static_cast<u64 *>(value));
    pool->mostUsed = 0;
  }
  return hipSuccess;
}

hipError_t hipMemPoolGetAttribute(hipMemPool_t handle, hipMemPoolAttr attribute, void *value) {
  const auto lock = exclusive();
  const auto pool = Pools::find(handle);
  REQUIRE(pool && value);
  if (isAboutReuse(attribute))
    return answer(static_cast<int *>(value), pool->reuse.emplace(attribute, 1).first->second);
  if (attribute == hipMemPoolAttrReleaseThreshold)
    return answer(static_cast<u64 *>(value), pool->threshold);
  if (attribute == hipMemPoolAttrUsedMemHigh || attribute == hipMemPoolAttrReservedMemHigh)
    return answer(static_cast<u64 *>(value), pool->mostUsed);
  REQUIRE(attribute == hipMemPoolAttrUsedMemCurrent ||
          attribute == hipMemPoolAttrReservedMemCurrent);
  return answer(static_cast<u64 *>(value), pool->used);
}
