// The files that the preprocessor enters, each with its depth among the includes.
#pragma once

#include "hooks.h"
#include "log.h"

enum { MOST_DEPTH = 1024 };

// As llvm::MemoryBufferRef.
typedef struct {
  Text contents, name;
} Source;

static Hook lexer_hook;
static Word (*lexer_of_file)(Word preprocessor);
static void (*after_entering)(Word lexer, const Source *);
static Word the_preprocessor, bytes_entered;
static struct {
  Word lexer;
  Text name;
} open_files[MOST_DEPTH];
static int depth, is_building_header;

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

static Word on_new_lexer(PARAMETERS) {
  const Source *source = (const Source *)c;
  the_preprocessor = d;
  Word result = call_original(&lexer_hook, ARGUMENTS);
  if (!strncmp(source->name.start, "<scratch space>", source->name.size)) // it is for a _Pragma
    return result;
  forget_files_left();
  bytes_entered += source->contents.size;
  note("e%d %.*s", depth, (int)source->name.size, source->name.start);
  if (depth == MOST_DEPTH) {
    give_up();
    return result;
  }
  open_files[depth].lexer = a;
  open_files[depth++].name = source->name;
  if (after_entering)
    after_entering(a, source);
  return result;
}

static void watch_includes(void) {
  lexer_of_file = clang_function("_ZNK5clang12Preprocessor19getCurrentFileLexerEv");
  install(&lexer_hook,
          "_ZN5clang5LexerC1ENS_6FileIDERKN4llvm15MemoryBufferRefERNS_12PreprocessorEb",
          on_new_lexer);
}
