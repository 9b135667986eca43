#include <hip/hip_runtime.h>

#ifdef __HIP_DEVICE_COMPILE__
#include "on device.h"
__global__ void plain(int *x) { *x = VALUE; }
#else
__global__ void plain(int *x) {}
#endif

void launchPlain(int *x) { plain<<<1, 1>>>(x); }
