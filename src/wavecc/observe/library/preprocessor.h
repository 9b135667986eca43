// What the preprocessor carries out, however it was written: pragmas, and the making of tokens.
#pragma once

#include "hooks.h"
#include "include_tree.h"
#include "log.h"
#include "stubs.h"

enum { PLACE_OF_KIND = 16 };

typedef struct {
  char text[PATH_MAX];
  int size;
} Words;

static Text (*get_spelling)(Word preprocessor, Word token, Buffer *, char *is_invalid);
static Hook pragma_hook, lex_hook, new_token_hook;
static _Bool (*is_annotation)(unsigned short kind);
static Words *current_pragma;
static int has_named_failures; // in a pragma

static void append_token(Words *words, Word preprocessor, Word token) {
  if (is_annotation(*(unsigned short *)(token + PLACE_OF_KIND))) // it has no spelling
    return;
  Buffer buffer = {buffer.room, 0, sizeof buffer.room, ""};
  char is_invalid = 0;
  Text spelling = get_spelling(preprocessor, token, &buffer, &is_invalid);
  if (!is_invalid && words->size + spelling.size + 1 < sizeof words->text)
    words->size += sprintf(words->text + words->size, "%.*s ", (int)spelling.size, spelling.start);
}

// A pragma's operands may expand to another pragma.
static Word on_lex(PARAMETERS) {
  arm(&pragma_hook);
  Word result = call_original(&lex_hook, ARGUMENTS);
  disarm(&pragma_hook);
  append_token(current_pragma, a, b);
  return result;
}

static Word on_pragma(PARAMETERS) {
  Words words = {.size = 0}, *outer = current_pragma;
  current_pragma = &words;
  arm(&lex_hook);
  Word result = call_original(&pragma_hook, ARGUMENTS);
  disarm(&lex_hook);
  current_pragma = outer;
  has_named_failures |= strstr(words.text, "pass-failed") != NULL;
  note_current_file();
  note("p%s", words.text);
  return result;
}

// Each token that the preprocessor makes comes here, with its text and size.
static Word on_new_token(PARAMETERS) {
  const char *text = (const char *)b;
  if (c > 5 && c < 64 && (!memcmp(text, "__gfx", 5) || !memcmp(text, "__amd", 5)))
    note("n%.*s", (int)c, text);
  if (is_building_header && is_stub((Text){text, c}))
    note_unsaved("the name in __BASE_FILE__");
  return call_original(&new_token_hook, ARGUMENTS);
}

static void watch_preprocessor(void) {
  get_spelling = clang_function(
      "_ZNK5clang12Preprocessor11getSpellingERKNS_5TokenERN4llvm15SmallVectorImplIcEEPb");
  is_annotation = clang_function("_ZN5clang3tok12isAnnotationENS0_9TokenKindE");
  prepare(&lex_hook, "_ZN5clang12Preprocessor3LexERNS_5TokenE", on_lex);
  install(&pragma_hook,
          "_ZN5clang15PragmaNamespace12HandlePragmaERNS_12PreprocessorENS_16PragmaIntroducerERNS_"
          "5TokenE",
          on_pragma);
  install(
      &new_token_hook,
      "_ZN5clang12Preprocessor12CreateStringEN4llvm9StringRefERNS_5TokenENS_14SourceLocationES5_",
      on_new_token);
}
