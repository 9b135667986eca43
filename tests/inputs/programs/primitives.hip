// rocPRIM's reduction, look-back scan and radix sort.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>

#include "check.h"

// Each algorithm is first asked how much storage it needs.
template <class Algorithm> void run(Algorithm algorithm) {
  size_t bytes = 0;
  CHECK(algorithm(nullptr, bytes) == hipSuccess);
  CHECK(algorithm(shared<char>(bytes), bytes) == hipSuccess);
  finish();
}

int main() {
  constexpr size_t kSize = 50001;
  unsigned *in = shared<unsigned>(kSize), *out = shared<unsigned>(kSize);
  for (size_t i = 0; i < kSize; ++i)
    in[i] = i * i * 2654435761u;
  std::vector<unsigned> expected(kSize);
  std::partial_sum(in, in + kSize, expected.begin());

  run([&](void *storage, size_t &bytes) {
    return rocprim::reduce(storage, bytes, in, out, kSize);
  });
  CHECK(out[0] == expected.back());

  run([&](void *storage, size_t &bytes) {
    return rocprim::inclusive_scan(storage, bytes, in, out, kSize, rocprim::plus<unsigned>());
  });
  CHECK(std::equal(out, out + kSize, expected.begin()));

  run([&](void *storage, size_t &bytes) {
    return rocprim::radix_sort_keys(storage, bytes, in, out, kSize);
  });
  std::sort(in, in + kSize);
  CHECK(std::equal(out, out + kSize, in));
  std::puts("ok");
}
