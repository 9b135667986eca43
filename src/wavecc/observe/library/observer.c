// The library that is preloaded into clang's front end. Its variables come from log.py.
#define _GNU_SOURCE

#include "after_instantiating.h"
#include "back_end.h"
#include "beginning.h"
#include "beyond_files.h"
#include "file_names.h"
#include "files.h"
#include "finished_ir.h"
#include "function_places.h"
#include "fusion.h"
#include "header_being_built.h"
#include "header_in_use.h"
#include "header_order.h"
#include "host_uses.h"
#include "include_tree.h"
#include "log.h"
#include "optimisation_failures.h"
#include "preprocessor.h"

__attribute__((constructor)) static void start(void) {
  const char *log = getenv("WAVECC_OBSERVER_LOG");
  if (!log)
    return;
  log_file = atol(log);
  watch_libraries();
  if (getenv("WAVECC_OBSERVER_TOOL")) // it is no clang, so only its files are watched
    return note("!");
  watch_preprocessor();
  watch_back_end();
  watch_includes();
  watch_file_names();
  watch_finished_ir();
  read_stubs();
  if ((is_building_header = getenv("WAVECC_OBSERVER_BUILDS") != NULL))
    watch_header_being_built();
  if ((header_path = getenv("WAVECC_OBSERVER_HEADER"))) {
    watch_header_in_use();
    keep_order_of_header();
    skip_beginning();
  }
  if (getenv("WAVECC_OBSERVER_ASKED"))
    guard_what_was_instantiated(getenv("WAVECC_OBSERVER_ASKED"));
  if (getenv("WAVECC_OBSERVER_USES"))
    repeat_uses_by_host();
  int foresees_warnings = TRIES_WARNINGS && getenv("WAVECC_OBSERVER_FORESEES");
  if (getenv("WAVECC_OBSERVER_WARNINGS") || foresees_warnings)
    word_optimisation_failures();
  if (foresees_warnings)
    note_function_places();
  if (getenv("WAVECC_OBSERVER_FUSION"))
    fuse_everywhere();
  if (getenv("WAVECC_OBSERVER_CALLS"))
    watch_calls();
  if (!lacks_something)
    note("!");
}
