#include <cstdio>
#include <hip/hip_runtime_api.h>

#ifdef __HIP__
#error "hip::host must leave this file to the host"
#endif

void launchPlain(int *);

int main(int count, char **) {
  if (count > 1)
    launchPlain(nullptr);
  std::puts("started");
}
