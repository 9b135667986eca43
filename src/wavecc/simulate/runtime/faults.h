// Ending the program with a report of what a kernel did wrong.
#pragma once

#include "abi.h"

namespace wavesim {

// Names the running kernel, block and thread, and the place of `site`.
[[noreturn]] __attribute__((format(printf, 2, 3))) void fault(u32 site, const char *format, ...);

// For what goes wrong outside a kernel.
[[noreturn]] __attribute__((format(printf, 1, 2))) void fail(const char *format, ...);

// A positive number from the environment.
double setting(const char *name, double otherwise);

} // namespace wavesim
