// The names that a header's text has. It is built without the include guards of the files that lead
// to it, which is right only if it never asks for them.
#pragma once

#include "hooks.h"
#include "log.h"

// As llvm::StringMap and its entries. A bucket is empty or an entry, as none is ever removed.
typedef struct {
  size_t size;
  Word value;
  char text[];
} Identifier;
typedef struct {
  const Identifier **buckets;
  unsigned count;
} Identifiers;

static Hook keywords_hook;
static const Identifiers *identifiers;

static Word on_keywords(PARAMETERS) {
  if (!identifiers)
    identifiers = (const Identifiers *)a;
  return call_original(&keywords_hook, ARGUMENTS);
}

// Guards are written in capitals, and all other names would be ten times as many.
static void note_identifiers_in_capitals(void) {
  char names[PATH_MAX];
  size_t size = 0;
  for (unsigned index = 0; identifiers && index < identifiers->count; index++) {
    const Identifier *name = identifiers->buckets[index];
    if (!name || name->size > 200 || strpbrk(name->text, "abcdefghijklmnopqrstuvwxyz"))
      continue;
    if (size + name->size + 2 > sizeof names) {
      note("i%.*s", (int)size, names);
      size = 0;
    }
    size += sprintf(names + size, "%s ", name->text);
  }
  note("i%.*s", (int)size, names);
}

static void watch_identifiers(void) {
  install(&keywords_hook, "_ZN5clang15IdentifierTable11AddKeywordsERKNS_11LangOptionsE",
          on_keywords);
}
