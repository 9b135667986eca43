// Runs the checks of the other files. Its argument is the wave size that it must find.
#include <hip/hip_runtime.h>

#include "check.h"

// Another file has a kernel of the same name.
static __global__ void identify(int *out) {
  *out = warpSize;
  printf("%s %d %5.2f %c %llx%%\n", "thread", int(threadIdx.x), 1.5f, 'x', 1ull << 40);
}

int main(int, char **arguments) {
  int *found = shared<int>(1);
  identify<<<1, 1>>>(found);
  finish();
  CHECK(*found == std::atoi(arguments[1]));
  checkWaves(*found);
  checkMemory();
  checkMaths();
  std::puts("ok");
}
