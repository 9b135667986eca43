// The stubs from which a header is built. Each seems to lie beside the file that it stands for, so
// that its includes are found, and spelled, as that file's are. No user's folder is written to.
#pragma once

#include "hooks.h"

#include <stdio.h>
#include <stdlib.h>

#define STUB_NAME "wavecc-stub-"

enum { MOST_LEVELS = 8 };

static const char *seeming_places[MOST_LEVELS], *real_places[MOST_LEVELS];

static const char *numbered_variable(const char *name, int number) {
  char variable[64];
  snprintf(variable, sizeof variable, "WAVECC_OBSERVER_%s_%d", name, number);
  return getenv(variable);
}

static int is_stub(Text path) {
  return memmem(path.start, path.size, STUB_NAME, strlen(STUB_NAME)) != NULL;
}

static const char *real_place(const char *path) {
  for (int level = 0; level < MOST_LEVELS && seeming_places[level]; level++)
    if (!strcmp(path, seeming_places[level]))
      return real_places[level];
  return path;
}

static void read_stubs(void) {
  for (int level = 0; level < MOST_LEVELS; level++) {
    seeming_places[level] = numbered_variable("SEEMING", level);
    real_places[level] = numbered_variable("REAL", level);
  }
}
