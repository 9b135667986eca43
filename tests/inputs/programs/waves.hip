// Barriers, shuffles, votes, DPP, divergence and lock-step.
#include <hip/hip_runtime.h>

#include "check.h"

using Mask = unsigned long long;

constexpr int kThreads = 200; // the last wave is not full

static __global__ void identify(Mask *out) { *out = __ballot(1); }

__global__ void exchange(int (*out)[8], double *wide) {
  const int t = threadIdx.x;
  out[t][0] = __shfl(t, 3);
  out[t][1] = __shfl_up(t, 1, 16);
  out[t][2] = __shfl_xor(t, 5);
  out[t][3] = __any(t == 70) + 2 * __all(t < 100);
  out[t][4] = __builtin_amdgcn_update_dpp(-1, t, 0x112, 0xF, 0xF, false); // row_shr:2
  out[t][5] = __builtin_amdgcn_update_dpp(-1, t, 0x1B, 0x5, 0x7, true);   // reverse each four
  out[t][6] = __builtin_amdgcn_ds_swizzle(t, 0x041F);                     // swap neighbours
#ifdef __OPTIMIZE__ // clang cannot compile it for wave32 otherwise
  out[t][7] = __syncthreads_count(t % 3 == 0) - 67;
#endif
  wide[t] = __shfl_down(t + 0.5, 2, 4);
}

__device__ __noinline__ Mask activeLanes() { return __ballot(1); }

// Each lane must see just the lanes that take its own way.
__global__ void diverge(Mask (*out)[5], int rounds) {
  const int t = threadIdx.x;
  if (t % 2)
    out[t][0] = activeLanes();
  else if (t % 4)
    out[t][0] = ~activeLanes();
  out[t][1] = __ballot(1);
  for (int round = 0; round < rounds; ++round) {
    if ((t + round) % 4 == 0)
      out[t][2] += __popcll(__ballot(1)) + 100 * __builtin_amdgcn_readfirstlane(round);
  }
  for (int round = 0; round < t % 4; ++round)
    out[t][3] += __popcll(activeLanes());
  if (t % 8 == 7)
    return;
  out[t][4] = __ballot(1);
}

// The last steps rely on the lanes of a wave moving in step.
template <class Cell> __global__ void reduce(int *sums) {
  __shared__ int cells[256];
  const int t = threadIdx.x;
  cells[t] = t + blockIdx.x;
  __syncthreads();
  for (int half = 128; half >= 32; half /= 2) {
    if (t < half)
      cells[t] += cells[t + half];
    __syncthreads();
  }
  Cell *view = cells;
  for (int half = 16; half && t < 32; half /= 2) {
    view[t] = view[t] + view[t ^ half];
    asm volatile("" ::: "memory");
  }
  if (t == 7)
    sums[blockIdx.x] = view[t];
}

struct Triple {
  int parts[3];
};

// All lanes of a wave read before any writes, and do one atomic before any does the next.
__global__ void inStep(int *out, int part) {
  __shared__ Triple triples[33];
  __shared__ int count;
  const int t = threadIdx.x;
  triples[t] = {{t, t, t}};
  count = 0;
  __syncthreads();
  triples[t + 1] = triples[t];
  atomicAdd(&count, 1);
  out[t] = 100 * atomicMax(&count, 0);
  __syncthreads();
  out[t] += triples[t + 1].parts[part];
}

// The first wave waits for the last, by plain loads and a fence.
__global__ void handOver(int *flag) {
  if (threadIdx.x == 64)
    flag[0] = 1;
  while (!flag[0])
    __threadfence_block();
  flag[1] = 7;
}

// Each block waits for the one after it, so all must be in flight together.
__global__ void chain(volatile int *links) {
  if (threadIdx.x == 0) {
    while (blockIdx.x + 1 < gridDim.x && !links[blockIdx.x + 1])
      ;
    links[blockIdx.x] = links[blockIdx.x + 1] + 1;
  }
  __syncthreads();
}

static void checkExchanges(int size) {
  auto out = shared<int[8]>(kThreads);
  double *wide = shared<double>(kThreads);
  exchange<<<1, kThreads>>>(out, wide);
  finish();
  for (int t = 0; t < kThreads; ++t) {
    const int lane = t % size, first = t - lane;
    CHECK(out[t][0] == first + 3);
    CHECK(out[t][1] == (t % 16 ? t - 1 : t));
    CHECK(out[t][2] == (t ^ 5));
    CHECK(out[t][3] == (first == 70 / size * size) + 2 * (first + size <= 100));
    CHECK(out[t][4] == (t % 16 >= 2 ? t - 2 : -1));
    CHECK(out[t][5] == (lane / 16 % 2 == 0 && lane % 16 < 12 ? t ^ 3 : -1));
    CHECK(out[t][6] == (t ^ 1));
    CHECK(out[t][7] == 0);
    CHECK(wide[t] == (t % 4 < 2 ? t + 2.5 : t + 0.5));
  }
}

static void checkDivergence(int size) {
  const Mask all = ~0ull >> (64 - size);
  auto out = shared<Mask[5]>(128);
  diverge<<<1, 128>>>(out, 8);
  finish();
  for (int t = 0; t < 128; ++t) {
    CHECK(out[t][0] == (t % 2   ? 0xAAAAAAAAAAAAAAAA & all
                        : t % 4 ? ~(0x4444444444444444 & all)
                                : 0));
    CHECK(out[t][1] == all);
    CHECK(out[t][2] == Mask(size / 2 + 100 * (2 * (-t & 3) + 4)));
    const int quarters[] = {0, 3, 5, 6};
    CHECK(out[t][3] == Mask(quarters[t % 4] * size / 4));
    CHECK(out[t][4] == (t % 8 == 7 ? 0 : 0x7F7F7F7F7F7F7F7F & all));
  }
}

void checkWaves(int size) {
  Mask *lanes = shared<Mask>(1);
  identify<<<1, 5>>>(lanes);
  finish();
  CHECK(*lanes == 31);
  checkExchanges(size);
  checkDivergence(size);

  for (auto kernel : {reduce<int>, reduce<volatile int>}) {
    int *sums = shared<int>(9);
    kernel<<<9, 256>>>(sums);
    finish();
    for (int block = 0; block < 9; ++block)
      CHECK(sums[block] == 255 * 128 + 256 * block);
  }

  int *out = shared<int>(32), *flag = shared<int>(2);
  inStep<<<1, 32>>>(out, 1);
  handOver<<<1, 65>>>(flag);
  finish();
  CHECK(out[0] == 3200 && out[30] == 3230 && flag[1] == 7);

  int *links = shared<int>(41);
  chain<<<40, 96>>>(links);
  finish();
  CHECK(links[0] == 40);
}
