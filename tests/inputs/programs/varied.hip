// A little of everything that a flag could change.
#include <hip/hip_runtime.h>

static __device__ const float weights[] = {0.5f, 1.5f, 2.5f, 3.5f};
__device__ int counter;

static __device__ __noinline__ float apart(float x, int n) { return x * weights[n & 3] + x / n; }

inline __device__ float polynomial(float x, const float *terms, int count) {
  float sum = 0;
  for (int i = 0; i < count; i++)
    sum = sum * x + terms[i];
  return sum;
}

template <int N> __global__ void smooth(float *data, const float *terms, int count) {
  __shared__ float tile[64];
  unsigned lane = __builtin_amdgcn_workitem_id_x();
  tile[lane & 63] = data[lane];
  __builtin_amdgcn_s_barrier();
  float local[4] = {};
  for (int i = 0; i < count; i++) {
#pragma clang fp contract(off)
    local[i & 3] += tile[(lane + i * N) & 63] * terms[i];
  }
  switch (count + N) {
  case 1:
    counter++;
    break;
  case 7:
    local[1] = polynomial(local[0], terms, N + 2);
    break;
  default:
    local[2] = apart(local[3], count);
  }
  data[lane] = polynomial(local[lane & 3], terms, count);
}

template <int N> void launch(float *data) {
  smooth<N><<<1, 64>>>(data, data + 64, 8);
  if constexpr (N > 0)
    launch<N - 1>(data);
}

struct Greeter {
  virtual ~Greeter() = default;
  virtual const char *word() const { return __FILE__; }
};

const char *run(float *data) {
  static Greeter greeter;
  launch<2>(data);
  data == nullptr; // It draws a warning.
  return greeter.word();
}
