// Whether a file needs what its precompiled header has lost.
#pragma once

#include "declarations.h"

enum { EMITTED = 0, NOT_TEMPLATED = 0 };
enum { REACHED = 1, CALLED = 2 };

static Hook end_hook, root_hook, reach_hook, call_hook;
static int is_root_emitted = 1;
static Function *new_diagnostic;
static int (*templated_kind)(Word function);
static _Bool (*is_extern_c)(Word function);

static int is_news_from_header(Word function, int event) {
  static unsigned char *logged; // by offset
  Word first = first_of_function(function);
  if (!is_in_header(first))
    return 0;
  if (!logged && !(logged = calloc(header_size + FIRST_OFFSET, 1)))
    return 1;
  int is_news = !(logged[offset_of(first)] & event);
  logged[offset_of(first)] |= event;
  return is_news;
}

// With OpenMP, clang also walks from functions that it does not emit, and shows nothing there.
static Word on_root(PARAMETERS) {
  Word status = call_original(&root_hook, ARGUMENTS);
  if ((char)c) // only the final question starts a walk
    is_root_emitted = (uint32_t)status == EMITTED;
  // The first is asked at the end of each definition.
  if (is_in_header(first_of_function(b)) && !is_in_header(b))
    note_definition(first_of_function(b), b);
  return status;
}

// clang asks this of each function whose deferred diagnostics it is about to show.
static Word on_reach(PARAMETERS) {
  if (is_root_emitted && is_news_from_header(b, REACHED))
    note("r%u", offset_of(first_of_function(b)));
  return call_original(&reach_hook, ARGUMENTS);
}

// clang looks for such functions only if it has a deferred diagnostic. This one belongs to none.
static Word on_end_of_source(PARAMETERS) {
  Word builder[64];
  new_diagnostic((Word)builder, DEFERRED, 0, 0, 0, a);
  return call_original(&end_hook, ARGUMENTS);
}

// The name of a template's instance can be too long to spell.
static Word on_call(PARAMETERS) {
  if (templated_kind(c) == NOT_TEMPLATED && is_news_from_header(c, CALLED) && !is_extern_c(c)) {
    String name;
    qualified_name(&name, c);
    note("c%.200s", name.start);
  }
  return call_original(&call_hook, ARGUMENTS);
}

static void watch_header_in_use(void) {
  watch_declarations();
  new_diagnostic = clang_function(NEW_DIAGNOSTIC);
  install(&end_hook, END_OF_FILE, on_end_of_source);
  install(&root_hook, "_ZN5clang4Sema17getEmissionStatusEPKNS_12FunctionDeclEb", on_root);
  install(&reach_hook, "_ZN5clang4Sema29shouldIgnoreInHostDeviceCheckEPNS_12FunctionDeclE",
          on_reach);
}

static void watch_calls(void) {
  templated_kind = clang_function("_ZNK5clang12FunctionDecl16getTemplatedKindEv");
  is_extern_c = clang_function("_ZNK5clang12FunctionDecl9isExternCEv");
  install(&call_hook, "_ZN5clang8SemaCUDA9CheckCallENS_14SourceLocationEPNS_12FunctionDeclE",
          on_call);
}
