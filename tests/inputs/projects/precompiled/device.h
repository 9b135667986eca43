#ifdef __HIP__
#include <hip/hip_runtime.h>
__device__ inline int lane() { return threadIdx.x; }
#endif
