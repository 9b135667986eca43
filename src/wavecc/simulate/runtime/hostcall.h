// The queue through which the device libraries ask the host for printf, assert and malloc.
#pragma once

#include "abi.h"

namespace wavesim {

void *hostcallBuffer();

// A wave sleeps while it awaits its answer, so that is when the queue is served.
void serveHostcalls(u32 site);

} // namespace wavesim
