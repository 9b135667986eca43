// The paths that a program can see: by __FILE__, __builtin_FILE, source_location and their like.
// They are all that a prefix map would change, so we watch the function that applies such maps.
#pragma once

#include "hooks.h"
#include "log.h"

static Hook remap_hook;

static Word on_remap(PARAMETERS) {
  static char last[PATH_MAX];
  const Buffer *path = (const Buffer *)b;
  if (path->size >= sizeof last) {
    note("N");
  } else if (strlen(last) != path->size || memcmp(last, path->start, path->size)) {
    sprintf(last, "%.*s", (int)path->size, path->start);
    note("N%s", last);
  }
  return call_original(&remap_hook, ARGUMENTS);
}

// A clang that lacks the function, or has inlined it, loses nothing else.
static void watch_file_names(void) {
  const char *symbol = "_ZNK5clang11LangOptions15remapPathPrefixERN4llvm15SmallVectorImplIcEE";
  if (by_any_name(symbol))
    install(&remap_hook, symbol, on_remap);
}
