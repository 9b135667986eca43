// The files that the preprocessor enters, each with its depth among the includes and its time.
#pragma once

#include "hooks.h"
#include "log.h"

#include <time.h>

enum { MOST_DEPTH = 1024, LEAST_MICROSECONDS = 5000 };

#define LEAVING_A_FILE "_ZN5clang5Lexer12LexEndOfFileERNS_5TokenEPKc"

// As llvm::MemoryBufferRef.
typedef struct {
  Text contents, name;
} Source;

static Hook lexer_hook, leaving_hook;
static Word (*lexer_of_file)(Word preprocessor);
static void (*after_entering)(Word lexer, const Source *);
static Word the_preprocessor, bytes_entered;
static struct {
  Word lexer, entered_at;
  Text name;
} open_files[MOST_DEPTH];
static int depth, is_building_header;
// Where the text of each file lies among clang's locations, in rising order.
static struct {
  uint32_t start, size;
} *extents;
static size_t files_entered;
static uint32_t (*location_in_file)(Word lexer, const char *text, unsigned length);

static Word cpu_microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void forget_files_left(void) {
  Word lexer = lexer_of_file(the_preprocessor);
  while (depth && open_files[depth - 1].lexer != lexer)
    depth--;
}

static Text current_file(void) {
  forget_files_left();
  return depth ? open_files[depth - 1].name : (Text){"", 0};
}

// It says where the next record arose, so that this header can be left out of a precompiled one.
static void note_current_file(void) {
  static const char *noted;
  Text name = current_file();
  if (name.start != noted)
    note("f%.*s", (int)name.size, noted = name.start);
}

static void note_unsaved(const char *what) {
  note_current_file();
  note("s%s", what);
}

static void keep_extent(Word lexer, Text contents) {
  if (!location_in_file)
    return;
  if (!(files_entered & (files_entered + 1))) // it doubles
    extents = realloc(extents, 2 * (files_entered + 1) * sizeof *extents);
  if (!extents)
    abort();
  extents[files_entered].start = location_in_file(lexer, contents.start, 1);
  extents[files_entered++].size = contents.size;
}

static Word on_new_lexer(PARAMETERS) {
  const Source *source = (const Source *)c;
  the_preprocessor = d;
  Word result = call_original(&lexer_hook, ARGUMENTS);
  if (!strncmp(source->name.start, "<scratch space>", source->name.size)) // it is for a _Pragma
    return result;
  forget_files_left();
  keep_extent(a, source->contents);
  bytes_entered += source->contents.size;
  note("e%d %.*s", depth, (int)source->name.size, source->name.start);
  if (depth == MOST_DEPTH) {
    give_up();
    return result;
  }
  open_files[depth].lexer = a;
  open_files[depth].entered_at = cpu_microseconds();
  open_files[depth++].name = source->name;
  if (after_entering)
    after_entering(a, source);
  return result;
}

// A header's time has that of all that it includes.
static Word on_leaving(PARAMETERS) {
  int level = depth - 1;
  while (level > 0 && open_files[level].lexer != a)
    level--;
  if (level > 0 && open_files[level].entered_at) {
    Word spent = cpu_microseconds() - open_files[level].entered_at;
    open_files[level].entered_at = 0; // another lexer may come to have its address
    if (spent >= LEAST_MICROSECONDS)
      note("t%lu %.*s", spent, (int)open_files[level].name.size, open_files[level].name.start);
  }
  return call_original(&leaving_hook, ARGUMENTS);
}

static void watch_includes(void) {
  if (dlsym(RTLD_DEFAULT, LEAVING_A_FILE)) // no result depends on the times
    install(&leaving_hook, LEAVING_A_FILE, on_leaving);
  location_in_file = by_any_name("_ZNK5clang5Lexer17getSourceLocationEPKcj");
  lexer_of_file = clang_function("_ZNK5clang12Preprocessor19getCurrentFileLexerEv");
  install(&lexer_hook,
          "_ZN5clang5LexerC1ENS_6FileIDERKN4llvm15MemoryBufferRefERNS_12PreprocessorEb",
          on_new_lexer);
}
