// The library that is preloaded into clang's front end. Its variables come from log.py.
#define _GNU_SOURCE

#include "assembler.h"
#include "files.h"
#include "headers.h"
#include "log.h"
#include "preprocessor.h"

__attribute__((constructor)) static void start(void) {
  const char *log = getenv("WAVECC_OBSERVER_LOG");
  if (!log)
    return;
  log_file = atol(log);
  watch_pragmas();
  watch_pasted_names();
  watch_assembler();
  if (getenv("WAVECC_OBSERVER_BUILDS_HEADER")) {
    watch_builtin_macros();
    watch_header_being_built();
  }
  if ((header_path = getenv("WAVECC_OBSERVER_HEADER")))
    watch_header_in_use();
  if (getenv("WAVECC_OBSERVER_CALLS"))
    watch_calls();
  if (!lacks_something)
    note("!");
}
