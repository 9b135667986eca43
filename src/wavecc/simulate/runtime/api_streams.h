// Streams and events. All work is done when its call returns, so they only keep names and times.
#pragma once

#include <hip/hip_runtime_api.h>

namespace wavesim {

// An error is also kept for hipGetLastError.
hipError_t checkStream(hipStream_t stream);

} // namespace wavesim
