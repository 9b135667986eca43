// Kernels that wavecc's inlining policy and LDS passes change, each checked against the host.
// It must be safe on any GPU: no race, no wait on another wave, no managed memory.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define API(name) hip##name
#else
#define API(name) cuda##name
#define __shfl_xor(value, mask) __shfl_xor_sync(~0u, value, mask)
#endif

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kThreads = 128, kBlocks = 3;

// Inlining

__host__ __device__ unsigned mix(unsigned x) { return (x ^ x >> 7) * 2654435761u + 1; }

template <int size> __host__ __device__ unsigned stir(unsigned *cells, unsigned x) {
#pragma unroll
  for (int round = 0; round < 12; ++round)
    x = cells[x % size] = mix(x + cells[(x >> 8) % size]);
  return x;
}

template <int size> __host__ __device__ unsigned privateArray(unsigned x) {
  unsigned cells[size];
  for (int i = 0; i < size; ++i)
    cells[i] = x + i;
  return stir<size>(cells, stir<size>(cells, x));
}

using Four = unsigned __attribute__((ext_vector_type(4)));

__host__ __device__ Four spin(Four x) {
#pragma unroll
  for (int round = 0; round < 16; ++round)
    x = x.yzwx * 5 + (x >> 3) + round;
  return x;
}

__host__ __device__ unsigned vectors(unsigned x) {
  const Four y = spin(spin(Four{x, 1, 2, 3}) + x);
  return y.x ^ y.y ^ y.z ^ y.w;
}

__host__ __device__ unsigned recursion(unsigned x) { return x % 4 ? mix(recursion(x - 1)) ^ x : x; }

// LDS. Each of these gives a thread the value of its mirror image in the block.

template <class Cell> __device__ unsigned exchange(Cell *cells, int stride, unsigned x) {
  cells[threadIdx.x * stride] = x;
  __syncthreads();
  x = cells[(kThreads - 1 - threadIdx.x) * stride];
  __syncthreads();
  return x;
}

__device__ __noinline__ unsigned throughSmall(unsigned x) {
  __shared__ unsigned cells[kThreads];
  return exchange(cells, 1, x);
}

__device__ __noinline__ unsigned throughLarge(unsigned x) {
  __shared__ alignas(64) double cells[kThreads * 20];
  return exchange(cells, 20, x) + reinterpret_cast<size_t>(cells) % 64;
}

__device__ __noinline__ unsigned throughDynamic(unsigned x) {
  extern __shared__ unsigned sized[];
  return exchange(sized, 1, x);
}

__device__ unsigned (*ways[])(unsigned) = {throughSmall, throughLarge};

// The kernel's own cells must outlast what its callees do to theirs.
__device__ unsigned throughAll(unsigned x) {
  __shared__ unsigned own[kThreads];
  own[threadIdx.x] = x;
  x = throughDynamic(throughLarge(throughSmall(x)));
  return own[kThreads - 1 - threadIdx.x] == x ? x : 0;
}

__device__ unsigned throughPointer(unsigned x) { return ways[blockIdx.x % 2](x); }

// Waves

__device__ unsigned shuffles(unsigned x) { return __shfl_xor(x, 1); }

__device__ unsigned atomics(unsigned x) {
  __shared__ unsigned sum;
  if (threadIdx.x == 0)
    sum = 0;
  __syncthreads();
  atomicAdd(&sum, x);
  __syncthreads();
  return sum;
}

template <unsigned (*work)(unsigned)> __global__ void each(unsigned *out) {
  const unsigned item = blockIdx.x * kThreads + threadIdx.x;
  out[item] = work(mix(item));
}

static void require(API(Error_t) status) {
  if (status != API(Success)) {
    std::printf("the runtime says: %s\n", API(GetErrorName)(status));
    std::exit(1);
  }
}

template <class Expected>
bool check(const char *name, void (*kernel)(unsigned *), Expected expect) {
  std::vector<unsigned> found(kBlocks * kThreads);
  const size_t bytes = found.size() * sizeof(unsigned);
  unsigned *out;
  require(API(Malloc)(&out, bytes));
  require(API(Memset)(out, 0, bytes));
  kernel<<<kBlocks, kThreads, kThreads * sizeof(unsigned)>>>(out);
  require(API(GetLastError)());
  require(API(Memcpy)(found.data(), out, bytes, API(MemcpyDeviceToHost)));
  require(API(Free)(out));
  for (unsigned item = 0; item < found.size(); ++item) {
    if (found[item] != expect(item)) {
      std::printf("%s: item %u is %u, not %u\n", name, item, found[item], expect(item));
      return false;
    }
  }
  return true;
}

template <unsigned (*work)(unsigned)> unsigned onHost(unsigned item) { return work(mix(item)); }

static unsigned mirrored(unsigned item) { return mix(item ^ (kThreads - 1)); }

static unsigned blockSum(unsigned item) {
  unsigned sum = 0;
  for (int thread = 0; thread < kThreads; ++thread)
    sum += mix(item / kThreads * kThreads + thread);
  return sum;
}

int main() {
  bool ok = check("small private array", each<privateArray<8>>, onHost<privateArray<8>>);
  ok &= check("large private array", each<privateArray<100>>, onHost<privateArray<100>>);
  ok &= check("vectors", each<vectors>, onHost<vectors>);
  ok &= check("recursion", each<recursion>, onHost<recursion>);
  ok &= check("small LDS", each<throughSmall>, mirrored);
  ok &= check("large LDS", each<throughLarge>, mirrored);
  ok &= check("dynamic LDS", each<throughDynamic>, mirrored);
  ok &= check("all LDS", each<throughAll>, mirrored);
  ok &= check("LDS through a pointer", each<throughPointer>, mirrored);
  ok &= check("shuffles", each<shuffles>, [](unsigned item) { return mix(item ^ 1); });
  ok &= check("atomics", each<atomics>, blockSum);
  std::printf(ok ? "ok\n" : "");
  return !ok;
}
