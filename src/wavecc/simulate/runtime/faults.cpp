#include "faults.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <unistd.h>

#include "worker.h"

namespace wavesim {
namespace {

constexpr size_t kMostCallersShown = 8;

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

} // namespace

void fault(u32 site, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  beginReport(format, arguments);
  va_end(arguments);
  const State &now = wavesim_state;
  const Launch &launch = now.worker->launch();
  const Module &module = launch.module;
  std::fprintf(stderr, "  in kernel %s on %s\n  block (%u, %u, %u), thread (%u, %u, %u)\n",
               launch.kernel.name, module.target, now.block[0], now.block[1], now.block[2],
               now.thread.x, now.thread.y, now.thread.z);
  std::fprintf(stderr, "  at %s\n", module.places + module.placeOffsets[site]);
  const std::vector<u32> &calls = now.worker->calls();
  for (size_t shown = 0; shown < calls.size() && shown < kMostCallersShown; ++shown) {
    const u32 call = calls[calls.size() - 1 - shown];
    std::fprintf(stderr, "  called from %s\n", module.places + module.placeOffsets[call]);
  }
  endReport();
}

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  beginReport(format, arguments);
  va_end(arguments);
  endReport();
}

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
