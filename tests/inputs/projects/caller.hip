#include <hip/hip_runtime.h>

__device__ int twice(int);
__global__ void caller(int *x) { *x = twice(*x); }
void launchPlain(int *);

int main(int count, char **) {
  if (count > 1)
    launchPlain(nullptr);
  puts("started");
}
