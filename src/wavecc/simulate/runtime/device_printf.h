// Printing what a kernel's printf sent to the host.
#pragma once

#include <vector>

#include "abi.h"

namespace wavesim {

// The message is the stream's number, the format, then the arguments. Each takes whole words, and
// a string is there itself. Returns what printf would.
int printMessage(const std::vector<u64> &message);

} // namespace wavesim
