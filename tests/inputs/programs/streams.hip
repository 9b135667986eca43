// When the work of streams and graphs runs, and in what order.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>

#include <atomic>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#include "check.h"

// The number in the cell lists the launches in the order in which they ran.
__global__ void append(int *cell, int digit) { *cell = 10 * *cell + digit; }

__global__ void rotate(int *cells, int *rotated) {
  cells[blockIdx.x] = blockIdx.x + 1;
  cooperative_groups::this_grid().sync();
  rotated[blockIdx.x] = cells[(blockIdx.x + 1) % gridDim.x];
}

static hipStream_t newStream(unsigned flags = hipStreamNonBlocking) {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

static void waitFor(hipStream_t waiting, hipStream_t awaited) {
  hipEvent_t event;
  OK(hipEventCreate(&event));
  OK(hipEventRecord(event, awaited));
  OK(hipStreamWaitEvent(waiting, event, 0));
}

static void checkWhatALackOfWaitingGives() {
  int *cell = shared<int>(1);
  const hipStream_t first = newStream(), second = newStream();
  append<<<1, 1, 0, first>>>(cell, 1);
  append<<<1, 1, 0, second>>>(cell, 2);
  CHECK(*cell == 0);
  OK(hipStreamSynchronize(second));
  CHECK(*cell == 2);
  append<<<1, 1, 0, second>>>(cell, 3);
  finish();
  CHECK(*cell == 231);
}

static void checkOrder() {
  int *cell = shared<int>(1);
  const hipStream_t first = newStream(), second = newStream(), blocking = newStream(0);
  append<<<1, 1, 0, first>>>(cell, 1);
  waitFor(second, first);
  append<<<1, 1, 0, second>>>(cell, 2);
  OK(hipStreamSynchronize(second));
  append<<<1, 1, 0, blocking>>>(cell, 3);
  append<<<1, 1>>>(cell, 4);
  append<<<1, 1, 0, blocking>>>(cell, 5);
  OK(hipStreamSynchronize(blocking));
  CHECK(*cell == 12345);
}

static void checkPolling() {
  int *cell = shared<int>(1);
  const hipStream_t stream = newStream();
  append<<<1, 1, 0, stream>>>(cell, 1);
  CHECK(hipStreamQuery(stream) == hipErrorNotReady);
  while (hipStreamQuery(stream) == hipErrorNotReady)
    ;
  CHECK(*cell == 1);
  append<<<1, 1, 0, stream>>>(cell, 2);
  while (*static_cast<volatile int *>(cell) != 12)
    ;
  finish();
}

static void checkCallbackThatWaitsForTheHost() {
  static std::atomic<int> stage;
  int *cell = shared<int>(1);
  const hipStream_t stream = newStream(), other = newStream();
  const auto wait = [](void *) {
    for (stage = 1; stage == 1;)
      std::this_thread::yield();
    stage = 3;
  };
  OK(hipLaunchHostFunc(stream, wait, nullptr));
  while (!stage)
    CHECK(hipStreamQuery(stream) == hipErrorNotReady);
  // More than the simulator holds back.
  for (int round = 0; round < 9000; ++round)
    OK(hipMemsetAsync(cell, 0, 4, other));
  stage = 2;
  OK(hipStreamSynchronize(stream));
  CHECK(stage == 3);
}

static void checkStreamsOfThreads() {
  int *cell = shared<int>(1);
  append<<<1, 1, 0, hipStreamPerThread>>>(cell, 1);
  std::thread([=] {
    append<<<1, 1, 0, hipStreamPerThread>>>(cell, 2);
    OK(hipStreamSynchronize(hipStreamPerThread));
  }).join();
  OK(hipStreamSynchronize(hipStreamPerThread));
  CHECK(*cell == 21);
}

static void checkPools() {
  int *cell, *found = shared<int>(1);
  uint64_t used;
  hipMemPool_t pool;
  const hipStream_t stream = newStream();
  OK(hipDeviceGetDefaultMemPool(&pool, 0));
  OK(hipMallocAsync(reinterpret_cast<void **>(&cell), 4, stream));
  OK(hipMemsetD32Async(cell, 6, 1, stream));
  append<<<1, 1, 0, stream>>>(cell, 7);
  OK(hipMemcpyAsync(found, cell, 4, hipMemcpyDefault, stream));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  CHECK(used == 4);
  OK(hipFreeAsync(cell, stream));
  OK(hipStreamSynchronize(stream));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  CHECK(*found == 67 && used == 0);
}

static void launch(hipGraph_t graph, hipStream_t stream, int times) {
  hipGraphExec_t executable;
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  while (times--)
    OK(hipGraphLaunch(executable, stream));
  OK(hipGraphExecDestroy(executable));
  OK(hipStreamSynchronize(stream));
}

// Each loop asks for more than the device has in all, but frees as it goes.
static void checkThatFreedMemoryComesBack() {
  size_t total;
  void *memory;
  hipGraph_t graph;
  const hipStream_t stream = newStream();
  OK(hipMemGetInfo(nullptr, &total));
  const auto allocateAndFree = [&] {
    OK(hipMallocAsync(&memory, total / 8, stream));
    OK(hipFreeAsync(memory, stream));
  };
  for (int round = 0; round < 10; ++round)
    allocateAndFree();
  finish();
  for (int round = 0; round < 10; ++round) {
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    allocateAndFree();
    OK(hipStreamEndCapture(stream, &graph));
    launch(graph, stream, 1);
  }
}

static void checkThatEventsSpanTheHostsTime() {
  hipEvent_t start, stop;
  float milliseconds;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventRecord(start, newStream()));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  OK(hipEventRecord(stop, newStream()));
  finish();
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(milliseconds > 0);
}

static void checkThatAChildLeavesTheWorkAlone() {
  static const pid_t parent = getpid();
  const auto check = [](void *) {
    if (getpid() != parent)
      _exit(1);
  };
  OK(hipLaunchHostFunc(nullptr, check, nullptr));
  if (!fork())
    std::exit(0);
  int status;
  CHECK(wait(&status) > 0 && status == 0);
  finish();
}

static void checkCapture() {
  int *cell = shared<int>(1);
  hipGraph_t graph;
  const hipStream_t origin = newStream(), branch = newStream();
  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  append<<<1, 1, 0, origin>>>(cell, 1);
  waitFor(branch, origin);
  append<<<1, 1, 0, branch>>>(cell, 2);
  waitFor(origin, branch);
  append<<<1, 1, 0, origin>>>(cell, 3);
  OK(hipStreamEndCapture(origin, &graph));
  finish();
  CHECK(*cell == 0);
  launch(graph, origin, 2);
  CHECK(*cell == 123123);

  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  FAILS(hipMalloc(&cell, 4), hipErrorStreamCaptureUnsupported);
  FAILS(hipStreamEndCapture(origin, &graph), hipErrorStreamCaptureInvalidated);
  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  waitFor(branch, origin);
  append<<<1, 1, 0, branch>>>(cell, 1);
  FAILS(hipStreamEndCapture(origin, &graph), hipErrorStreamCaptureUnjoined);
}

static void checkGraphByHand() {
  int *cell = shared<int>(1), digit;
  void *arguments[] = {&cell, &digit};
  hipKernelNodeParams kernel{};
  kernel.func = reinterpret_cast<void *>(append);
  kernel.kernelParams = arguments;
  kernel.gridDim = kernel.blockDim = 1;
  hipGraph_t graph;
  hipGraphNode_t nodes[4];
  OK(hipGraphCreate(&graph, 0));
  // The second and the third node both need the first, and nothing orders those two.
  for (digit = 1; digit <= 3; ++digit)
    OK(hipGraphAddKernelNode(&nodes[digit - 1], graph, nodes, digit > 1, &kernel));
  OK(hipGraphAddKernelNode(&nodes[3], graph, nodes + 1, 2, &kernel));
  FAILS(hipGraphAddDependencies(graph, nodes, nodes + 1, 1), hipErrorInvalidValue);
  launch(graph, newStream(), 1);
  CHECK(*cell == 1324);
}

static void checkCooperativeLaunch() {
  constexpr int kBlocks = 40;
  int *cells = shared<int>(kBlocks), *rotated = shared<int>(kBlocks);
  void *arguments[] = {&cells, &rotated};
  const void *kernel = reinterpret_cast<void *>(rotate);
  OK(hipLaunchCooperativeKernel(kernel, kBlocks, 128, arguments, 0, nullptr));
  finish();
  for (int block = 0; block < kBlocks; ++block)
    CHECK(rotated[block] == (block + 1) % kBlocks + 1);
  FAILS(hipLaunchCooperativeKernel(kernel, 100000, 128, arguments, 0, nullptr),
        hipErrorCooperativeLaunchTooLarge);
}

int main() {
  checkWhatALackOfWaitingGives();
  checkOrder();
  checkStreamsOfThreads();
  checkPools();
  checkThatFreedMemoryComesBack();
  checkThatEventsSpanTheHostsTime();
  checkThatAChildLeavesTheWorkAlone();
  checkCapture();
  checkGraphByHand();
  checkCooperativeLaunch();
  checkCallbackThatWaitsForTheHost();
  checkPolling();
  std::puts("ok");
}
