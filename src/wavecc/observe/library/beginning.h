// Passing over the directives that a precompiled header has carried out, in the source and in the
// headers that it begins with. Each skip is logged, and counts only if the files prove to be right.
#pragma once

#include "include_tree.h"
#include "stubs.h"

static Hook directive_hook;
static void (*seek)(Word lexer, unsigned offset, _Bool is_at_start_of_line);
static Word skipping_lexer;
static unsigned skip_level, skip_end, directives_left;

static void skip(void) {
  if (skip_end)
    seek(skipping_lexer, skip_end, 1);
  note("k");
}

// The file's own include guard must have its effect first.
static Word on_directive(PARAMETERS) {
  Word result = call_original(&directive_hook, ARGUMENTS);
  if (--directives_left == 0) {
    disarm(&directive_hook);
    skip();
  }
  return result;
}

// A variable has the number of directives to keep, the offset to go on from, and the file's name.
static void skip_if_next(Word lexer, const Source *source) {
  const char *order = numbered_variable("SKIP", skip_level);
  if (!order || directives_left)
    return;
  char *name;
  unsigned kept = strtoul(order, &name, 10), end = strtoul(name, &name, 10);
  int is_next =
      strlen(++name) == source->name.size && !strncmp(name, source->name.start, source->name.size);
  if (!is_next || end > source->contents.size)
    return;
  skip_level++;
  skipping_lexer = lexer;
  skip_end = end;
  if ((directives_left = kept))
    arm(&directive_hook);
  else
    skip();
}

static void skip_beginning(void) {
  seek = clang_function("_ZN5clang5Lexer4seekEjb");
  if (prepare(&directive_hook, "_ZN5clang12Preprocessor15HandleDirectiveERNS_5TokenE",
              on_directive) &&
      seek)
    after_entering = skip_if_next;
}
