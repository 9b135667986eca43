// Whether the assembler read a file. Its object then depends on more than the IR.
#pragma once

#include "hooks.h"
#include "log.h"

static Hook include_hook;

static Word on_assembler_include(PARAMETERS) {
  note("a");
  return call_original(&include_hook, ARGUMENTS);
}

static void watch_assembler(void) {
  install(
      &include_hook,
      "_ZN4llvm9SourceMgr14AddIncludeFileERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
      "NS_5SMLocERS6_",
      on_assembler_include);
}
