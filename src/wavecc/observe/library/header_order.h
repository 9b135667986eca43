// Giving a precompiled header's definitions to the code generator in the order of the source.
// clang gives those in namespaces last, and so would initialise variables in another order.
#pragma once

#include "declarations.h"

typedef struct {
  Word declaration;
  size_t number;
} Held;

static Hook passing_hook, emitting_hook;
static _Bool (*is_before)(Word source_manager, uint32_t location, uint32_t other);
static Word code_generator;
static Held *held;
static size_t held_count;

static Word hold(PARAMETERS) {
  int is_full = (held_count & (held_count + 1)) == 0;
  if (is_full && !(held = realloc(held, 2 * (held_count + 1) * sizeof *held)))
    abort();
  code_generator = a;
  held[held_count] = (Held){b, held_count};
  held_count++;
  return 0;
}

static int by_source(const void *left, const void *right) {
  const Held *one = left, *other = right;
  uint32_t first = location_of(one->declaration), second = location_of(other->declaration);
  if (first == second)
    return one->number < other->number ? -1 : 1;
  if (!first || !second) // what clang has made up has no location
    return first ? 1 : -1;
  return is_before(source_manager, first, second) ? -1 : 1;
}

// The first call passes all that the header defines. Later ones pass what the file asks for.
static Word on_first_passing(PARAMETERS) {
  disarm(&passing_hook);
  arm(&emitting_hook);
  ((Function *)passing_hook.code)(ARGUMENTS);
  disarm(&emitting_hook);
  qsort(held, held_count, sizeof *held, by_source);
  for (size_t index = 0; index < held_count; index++)
    ((Function *)emitting_hook.code)(code_generator, held[index].declaration, 0, 0, 0, 0);
  return 0;
}

static void keep_order_of_header(void) {
  is_before = clang_function(
      "_ZNK5clang13SourceManager25isBeforeInTranslationUnitENS_14SourceLocationES1_");
  prepare(&emitting_hook, "_ZN5clang7CodeGen13CodeGenModule16EmitTopLevelDeclEPNS_4DeclE", hold);
  install(&passing_hook, "_ZN5clang9ASTReader30PassInterestingDeclsToConsumerEv", on_first_passing);
}
