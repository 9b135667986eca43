// The device's variables that host code uses. clang keeps such a variable and lets the host reach
// it, but saves no list of them in a header. So the list is logged, and each use is made again.
#pragma once

#include "declarations.h"

enum { ON_DEVICE = 0, BY_HOST = 2, BY_BOTH_SIDES = 3, MOST_VARIABLES = 2048 };

static Hook variable_hook, user_hook, writing_hook, reading_hook, start_hook;
static Word (*number_in_header)(Word writer, Word declaration);
static Word (*number_in_use)(Word reader, Word file, Word number), (*by_number)(Word, Word number);
static int (*has_definition)(Word variable, Word context);
static void (*use_variable)(Word sema, uint32_t location, Word variable);
static Word latest_variable, header_reader, header_file;
static struct {
  Word declaration;
  Text file;
} used_by_host[MOST_VARIABLES];
static int used_count;

// At each use of a variable, clang asks for its side, and next for that of the function.
static Word on_variable(PARAMETERS) {
  Word side = call_original(&variable_hook, ARGUMENTS);
  if ((uint32_t)side == ON_DEVICE) {
    latest_variable = b;
    arm(&user_hook);
  }
  return side;
}

static Word on_user_of_variable(PARAMETERS) {
  disarm(&user_hook);
  Word side = ((Function *)user_hook.code)(ARGUMENTS);
  if ((uint32_t)side != BY_HOST && (uint32_t)side != BY_BOTH_SIDES)
    return side;
  for (int index = 0; index < used_count; index++)
    if (used_by_host[index].declaration == latest_variable)
      return side;
  if (used_count == MOST_VARIABLES) {
    note_unsaved("that host code uses so many variables");
    return side;
  }
  used_by_host[used_count].declaration = latest_variable;
  used_by_host[used_count++].file = current_file();
  return side;
}

static Word on_writing(PARAMETERS) {
  Word result = call_original(&writing_hook, ARGUMENTS);
  for (int index = 0; index < used_count; index++) {
    Word variable = used_by_host[index].declaration;
    Text file = used_by_host[index].file;
    String name;
    qualified_name(&name, variable);
    note("v%lu %u %d %.200s\n%.*s", number_in_header(a, variable), offset_of(variable),
         has_definition(variable, context_of(variable)) != 0, name.start, (int)file.size,
         file.start);
  }
  return result;
}

// The first word is for the result.
static Word on_reading(PARAMETERS) {
  header_reader = b;
  header_file = c;
  return call_original(&reading_hook, ARGUMENTS);
}

// Outside any function, a use counts as the host's.
static Word on_start_of_source(PARAMETERS) {
  Word result = call_original(&start_hook, ARGUMENTS);
  for (char *rest = getenv("WAVECC_OBSERVER_USES"); *rest;) {
    Word number = strtoul(rest, &rest, 10), offset = strtoul(rest, &rest, 10);
    Word variable = by_number(header_reader, number_in_use(header_reader, header_file, number));
    if (!variable || offset_of(variable) != offset)
      break;
    use_variable(a, location_of(variable), variable);
    note("u");
  }
  return result;
}

static void watch_uses_by_host(void) {
  has_definition = clang_function("_ZNK5clang7VarDecl13hasDefinitionERNS_10ASTContextE");
  number_in_header = clang_function("_ZN5clang9ASTWriter9getDeclIDEPKNS_4DeclE");
  prepare(&user_hook, "_ZN5clang8SemaCUDA14IdentifyTargetEPKNS_12FunctionDeclEb",
          on_user_of_variable);
  install(&variable_hook, "_ZN5clang8SemaCUDA14IdentifyTargetEPKNS_7VarDeclE", on_variable);
  install(&writing_hook, "_ZN5clang9ASTWriter17WriteDeclAndTypesERNS_10ASTContextE", on_writing);
}

static void repeat_uses_by_host(void) {
  number_in_use = clang_function(
      "_ZNK5clang9ASTReader15getGlobalDeclIDERNS_13serialization10ModuleFileENS_11LocalDeclIDE");
  by_number = clang_function("_ZN5clang9ASTReader7GetDeclENS_12GlobalDeclIDE");
  use_variable =
      clang_function("_ZN5clang4Sema22MarkVariableReferencedENS_14SourceLocationEPNS_7VarDeclE");
  install(&reading_hook, "_ZN5clang9ASTReader12ReadASTBlockERNS_13serialization10ModuleFileEj",
          on_reading);
  install(&start_hook, "_ZN5clang4Sema27ActOnStartOfTranslationUnitEv", on_start_of_source);
}
