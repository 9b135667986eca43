// Whether the result of LLVM's back end depends on more than the IR.
#pragma once

#include "hooks.h"
#include "log.h"

enum { PLACE_OF_SEVERITY = 12, WARNING = 1 };

// From LLVM 23 on, .incbin comes here.
#define OPEN_INCLUDE_FILE                                                                          \
  "_ZN4llvm9SourceMgr15OpenIncludeFileERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERS6_" \
  "b"

static Hook add_include_hook, open_include_hook, diagnose_hook;

static void note_file(Word string) { note("bthe file %.200s", *(const char **)string); }

static Word on_add_include(PARAMETERS) {
  note_file(b);
  return call_original(&add_include_hook, ARGUMENTS);
}

static Word on_open_include(PARAMETERS) {
  note_file(c);
  return call_original(&open_include_hook, ARGUMENTS);
}

// A pragma, which the IR does not show, decides whether clang passes a warning on.
static Word on_llvm_diagnostic(PARAMETERS) {
  if (*(char *)(b + PLACE_OF_SEVERITY) <= WARNING)
    note("ba warning");
  return call_original(&diagnose_hook, ARGUMENTS);
}

static void watch_back_end(void) {
  install(&diagnose_hook, "_ZN4llvm11LLVMContext8diagnoseERKNS_14DiagnosticInfoE",
          on_llvm_diagnostic);
  install(
      &add_include_hook,
      "_ZN4llvm9SourceMgr14AddIncludeFileERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
      "NS_5SMLocERS6_",
      on_add_include);
  if (dlsym(RTLD_DEFAULT, OPEN_INCLUDE_FILE))
    install(&open_include_hook, OPEN_INCLUDE_FILE, on_open_include);
}
