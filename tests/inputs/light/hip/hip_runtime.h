// Stands in for HIP's header in tests that are about something else. It parses ten times faster.
#pragma once
#include "../../programs/bare.h"

#define __host__ __attribute__((host))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(most) __attribute__((amdgpu_flat_work_group_size(1, most)))
#define __syncthreads __builtin_amdgcn_s_barrier
#define threadIdx (Place{__builtin_amdgcn_workitem_id_x()})
#define blockIdx (Place{__builtin_amdgcn_workgroup_id_x()})

struct Place {
  unsigned x;
};

extern "C" int hipGetDeviceCount(int *);
inline __device__ float sinf(float x) { return __builtin_amdgcn_sinf(x); }
