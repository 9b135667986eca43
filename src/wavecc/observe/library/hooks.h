// Hooks on clang's exported functions. clang binds its own calls when it is linked, so a definition
// of the same name would not be reached. A hook writes a jump over the function's first bytes, in
// this process's private copy, and takes it away while the real function runs.
#pragma once

#include "other_names.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

// All but one of the functions that we hook take at most six words, and return at most one.
typedef uint64_t Word;
typedef Word Function(Word, Word, Word, Word, Word, Word);
#define PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f
#define ARGUMENTS a, b, c, d, e, f

// As llvm::StringRef.
typedef struct {
  const char *start;
  size_t size;
} Text;

// As llvm::SmallVector<char>.
typedef struct {
  char *start;
  size_t size, capacity;
  char room[256];
} Buffer;

// As std::string. It is never freed, as clang frees little itself.
typedef struct {
  const char *start;
  size_t size;
  char room[16];
} String;

enum { JUMP_BYTES = 12, PAGE_BYTES = 4096 };

typedef struct {
  unsigned char *code;
  unsigned char original[JUMP_BYTES];
  unsigned char jump[JUMP_BYTES];
} Hook;

static int lacks_something;

static void *by_any_name(const char *symbol) {
  void *function = dlsym(RTLD_DEFAULT, symbol);
  for (size_t row = 0; !function && row < sizeof OTHER_NAMES / sizeof *OTHER_NAMES; row++)
    if (!strcmp(symbol, OTHER_NAMES[row][0]))
      function = dlsym(RTLD_DEFAULT, OTHER_NAMES[row][1]);
  return function;
}

static void *clang_function(const char *symbol) {
  void *function = by_any_name(symbol);
  lacks_something |= !function;
  return function;
}

static void arm(Hook *hook) { memcpy(hook->code, hook->jump, JUMP_BYTES); }

static void disarm(Hook *hook) { memcpy(hook->code, hook->original, JUMP_BYTES); }

static int prepare(Hook *hook, const char *symbol, Function *replacement) {
  if (!(hook->code = clang_function(symbol)))
    return 0;
  Word page = (Word)hook->code & -PAGE_BYTES, end = (Word)hook->code + JUMP_BYTES;
  if (mprotect((void *)page, end - page, PROT_READ | PROT_WRITE | PROT_EXEC)) {
    lacks_something = 1;
    return 0;
  }
  memcpy(hook->original, hook->code, JUMP_BYTES);
  memcpy(hook->jump, "\x48\xb8--------\xff\xe0", JUMP_BYTES); // mov rax, ADDRESS; jmp rax
  memcpy(hook->jump + 2, &replacement, sizeof replacement);
  return 1;
}

static void install(Hook *hook, const char *symbol, Function *replacement) {
  if (!lacks_something && prepare(hook, symbol, replacement))
    arm(hook);
}

static Word call_original(Hook *hook, PARAMETERS) {
  disarm(hook);
  Word result = ((Function *)hook->code)(ARGUMENTS);
  arm(hook);
  return result;
}
