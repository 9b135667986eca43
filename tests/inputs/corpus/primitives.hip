// rocPRIM: deep templates that choose their code by processor and wave size.
#include <cstring>

#include <hip/hip_runtime.h>

#include <rocprim/block/block_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>

__global__ void __launch_bounds__(128) sortBlock(unsigned *keys) {
  unsigned mine[2] = {keys[2 * threadIdx.x], keys[2 * threadIdx.x + 1]};
  rocprim::block_radix_sort<unsigned, 128, 2>().sort(mine);
  keys[2 * threadIdx.x] = mine[0];
  keys[2 * threadIdx.x + 1] = mine[1];
}

hipError_t sum(void *storage, size_t &bytes, const float *in, float *out, size_t size) {
  return rocprim::reduce(storage, bytes, in, out, size);
}
