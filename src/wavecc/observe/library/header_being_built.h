// What clang knows while it precompiles a header, and does not save.
#pragma once

#include "declarations.h"
#include "files.h"

enum { ON_DEVICE = 0, NOT_INLINE = 0 };

static Hook diagnostic_hook, variable_hook, section_hook, type_tag_hook, parsed_hook, dots_hook;
static Word (*context_of)(Word declaration);
static int (*inline_kind)(Word context, Word variable);

static Word on_diagnostic(PARAMETERS) {
  if ((uint32_t)b == DEFERRED)
    note("d%u", offset_of(first_of_function(e)));
  return call_original(&diagnostic_hook, ARGUMENTS);
}

// clang asks this at each use of a variable. The host registers an inline one only if it is used.
static Word on_variable(PARAMETERS) {
  Word side = call_original(&variable_hook, ARGUMENTS);
  if ((uint32_t)side == ON_DEVICE && inline_kind(context_of(b), b) != NOT_INLINE)
    note("v");
  return side;
}

static Word on_section(PARAMETERS) {
  note("sthe kinds of named sections");
  return call_original(&section_hook, ARGUMENTS);
}

static Word on_type_tag(PARAMETERS) {
  note("stype tags");
  return call_original(&type_tag_hook, ARGUMENTS);
}

static Word on_remove_dots(PARAMETERS) { return 0; }

// clang would save each path as an absolute one without "./", and a program can print its paths.
static Word on_header_parsed(PARAMETERS) {
  Word result = call_original(&parsed_hook, ARGUMENTS);
  arm(&dots_hook);
  unsetenv("PWD");
  hides_working_folder = 1;
  return result;
}

static void watch_header_being_built(void) {
  watch_declarations();
  context_of = clang_function("_ZNK5clang4Decl13getASTContextEv");
  inline_kind =
      clang_function("_ZNK5clang10ASTContext31getInlineVariableDefinitionKindEPKNS_7VarDeclE");
  prepare(&dots_hook, "_ZN4llvm3sys4path11remove_dotsERNS_15SmallVectorImplIcEEbNS1_5StyleE",
          on_remove_dots);
  install(&diagnostic_hook, NEW_DIAGNOSTIC, on_diagnostic);
  install(&variable_hook, "_ZN5clang8SemaCUDA14IdentifyTargetEPKNS_7VarDeclE", on_variable);
  install(&section_hook, "_ZN5clang4Sema12UnifySectionEN4llvm9StringRefEiPNS_9NamedDeclE",
          on_section);
  install(&type_tag_hook,
          "_ZN5clang4Sema26RegisterTypeTagForDatatypeEPKNS_14IdentifierInfoEmNS_8QualTypeEbb",
          on_type_tag);
  install(&parsed_hook, END_OF_FILE, on_header_parsed);
}
