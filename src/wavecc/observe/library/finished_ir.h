// Looking at the module that the front end has made, before LLVM's back end takes it.
#pragma once

#include "files.h"
#include "known_ir.h"

#define LAST_STEP "_ZN5clang15BackendConsumer13LinkInModulesEPN4llvm6ModuleE"
#define LAST_STEP_OF_24                                                                            \
  "_ZN5clang13linkInModulesERN4llvm6ModuleERNS0_15SmallVectorImplINS_10LinkModuleEEERKNS_"         \
  "14CodeGenOptionsERKNS_11LangOptionsERKNS_13TargetOptionsERNS_25BackendDiagnosticConsumerE"
#define BEFORE_BACK_END                                                                            \
  "_ZN5clang12EmbedBitcodeEPN4llvm6ModuleERKNS_14CodeGenOptionsENS0_15MemoryBufferRefE"

// HIP 7's warpSize has a type with no name. This is its conversion to int, which is always inlined.
#define WARP_SIZE "_ZNK3$_0cviEv"

static int is_module_first; // among the arguments of that step
static Hook last_step_hook, after_last_hook;
static Word (*first_symbol[2])(Word module), (*next_symbol[2])(Word); // of functions, and variables
static const char *(*name_of_symbol)(Word symbol, size_t *size);

// A type with no name is "$_N" in symbols, where N counts those that the mangler has met. It meets
// a precompiled header's late or never, so the host and the device could come to disagree.
static void note_unnamed_types(Word module) {
  for (int kind = 0; header_path && kind < 2; kind++)
    for (Word symbol = first_symbol[kind](module); symbol; symbol = next_symbol[kind](symbol)) {
      size_t size;
      const char *name = name_of_symbol(symbol, &size);
      if (memmem(name, size, "$_", 2) && strcmp(name, WARP_SIZE))
        return note("$");
    }
}

// This is the front end's last step. If it says that it has failed, clang ends without a word.
// clang 17 has no symbol for it, and there no IR is ever known.
static Word on_last_step(PARAMETERS) {
  if ((char)call_original(&last_step_hook, ARGUMENTS))
    return 1;
  Word module = is_module_first ? a : b;
  if (!is_known_ir(module))
    return 0;
  note_unnamed_types(module);
  return 1;
}

static Word on_step_after_last(PARAMETERS) {
  note_unnamed_types(a);
  return call_original(&after_last_hook, ARGUMENTS);
}

static void watch_finished_ir(void) {
  first_symbol[0] = clang_function("LLVMGetFirstFunction");
  next_symbol[0] = clang_function("LLVMGetNextFunction");
  first_symbol[1] = clang_function("LLVMGetFirstGlobal");
  next_symbol[1] = clang_function("LLVMGetNextGlobal");
  name_of_symbol = clang_function("LLVMGetValueName2");
  find_bitcode_writer();
  if ((is_module_first = by_any_name(LAST_STEP_OF_24) != NULL))
    install(&last_step_hook, LAST_STEP_OF_24, on_last_step);
  else if (by_any_name(LAST_STEP))
    install(&last_step_hook, LAST_STEP, on_last_step);
  install(&after_last_hook, BEFORE_BACK_END, on_step_after_last);
}
