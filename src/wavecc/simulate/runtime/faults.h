// Ending the program with a report of what went wrong.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <unistd.h>

#include "abi.h"

namespace wavesim {

// Only the first report is shown, as the lock is never released.
void beginReport(const char *format, va_list arguments) {
  static std::mutex reporting;
  reporting.lock();
  std::fflush(stdout);
  std::fputs("wavecc simulator: error: ", stderr);
  std::vfprintf(stderr, format, arguments);
  std::fputc('\n', stderr);
}

// Other workers are still in kernels, so nothing may be destroyed.
[[noreturn]] void endReport() {
  std::fflush(stderr);
  _exit(1);
}

// For what goes wrong outside a kernel.
[[noreturn]] __attribute__((format(printf, 1, 2))) void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  beginReport(format, arguments);
  va_end(arguments);
  endReport();
}

// A positive number from the environment.
double setting(const char *name, double otherwise) {
  const char *text = std::getenv(name);
  if (!text || !*text)
    return otherwise;
  char *end;
  const double value = std::strtod(text, &end);
  if (*end || !(value > 0))
    fail("%s must be a number above 0, not '%s'", name, text);
  return value;
}

} // namespace wavesim
