// Letting clang word the warnings that LLVM's optimiser gave in our back end. Only clang knows a
// function's place and the pragmas there, and this way it need not optimise the file again.
#pragma once

#include "hooks.h"
#include "log.h"

static Hook before_back_end_hook;
static Word (*first_function)(Word module), (*next_function)(Word), (*entry_block)(Word function);
static Word (*named_function)(Word module, const char *), (*context_of_module)(Word module);
static int (*is_declaration)(Word function);
static void (*new_failure)(void *failure, const char *pass, Text name, const void *place,
                           Word block);
static void (*append_text)(void *failure, Text), (*diagnose)(Word context, void *failure);

static void warn(Word module, Word function, const char *message) {
  Word failure[256], no_place[4] = {0};
  new_failure(failure, "transform-warning", (Text){"", 0}, no_place, entry_block(function));
  append_text(failure, (Text){message, strlen(message)});
  diagnose(context_of_module(module), failure);
  note("W");
}

// The file has a line with a function's name, and then one with a message, for each warning.
static Word on_before_back_end(PARAMETERS) {
  char *rest = NULL;
  size_t size = 0;
  FILE *file = fopen(getenv("WAVECC_OBSERVER_WARNINGS"), "r");
  if (!file || getdelim(&rest, &size, 0, file) < 0)
    return call_original(&before_back_end_hook, ARGUMENTS);
  struct {
    Word function;
    const char *message;
  } *warnings = calloc(size, sizeof *warnings);
  size_t count = 0;
  for (; warnings && rest; count++) {
    warnings[count].function = named_function(a, strsep(&rest, "\n"));
    warnings[count].message = strsep(&rest, "\n");
  }
  // The optimiser takes the functions in the module's order.
  for (Word function = first_function(a); function; function = next_function(function))
    for (size_t index = 0; index < count; index++)
      if (warnings[index].function == function && !is_declaration(function))
        warn(a, function, warnings[index].message);
  return call_original(&before_back_end_hook, ARGUMENTS);
}

static void repeat_loop_warnings(void) {
  first_function = clang_function("LLVMGetFirstFunction");
  next_function = clang_function("LLVMGetNextFunction");
  named_function = clang_function("LLVMGetNamedFunction");
  entry_block = clang_function("LLVMGetEntryBasicBlock");
  is_declaration = clang_function("LLVMIsDeclaration");
  context_of_module = clang_function("LLVMGetModuleContext");
  new_failure =
      clang_function("_ZN4llvm33DiagnosticInfoOptimizationFailureC1EPKcNS_9StringRefERKNS_"
                     "18DiagnosticLocationEPKNS_10BasicBlockE");
  append_text = clang_function("_ZN4llvm30DiagnosticInfoOptimizationBase6insertENS_9StringRefE");
  diagnose = clang_function("_ZN4llvm11LLVMContext8diagnoseERKNS_14DiagnosticInfoE");
  install(&before_back_end_hook,
          "_ZN5clang12EmbedBitcodeEPN4llvm6ModuleERKNS_14CodeGenOptionsENS0_15MemoryBufferRefE",
          on_before_back_end);
}
