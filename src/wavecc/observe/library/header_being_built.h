// What clang knows while it precompiles a header, and does not save.
#pragma once

#include "declarations.h"
#include "files.h"
#include "host_uses.h"
#include "identifiers.h"
#include "instantiating_ahead.h"
#include "preprocessor.h"

static Hook diagnostic_hook, section_hook, type_tag_hook, friend_hook;
static Hook macro_hook, parsed_hook, dots_hook;

static Word on_diagnostic(PARAMETERS) {
  if ((uint32_t)b == DEFERRED)
    note("d%u", offset_of(first_of_function(e)));
  return call_original(&diagnostic_hook, ARGUMENTS);
}

static Word on_friend(PARAMETERS) {
  Word declaration = call_original(&friend_hook, ARGUMENTS);
  if (declaration && as_function(declaration))
    note("F%u", offset_of(first_of_function(as_function(declaration))));
  return declaration;
}

// The stubs stand for the files of the beginning, but have other lines and another place.
static Word on_builtin_macro(PARAMETERS) {
  Words name = {.size = 0};
  append_token(&name, a, b);
  if (!strcmp(name.text, "__INCLUDE_LEVEL__ "))
    note_unsaved("the number in __INCLUDE_LEVEL__");
  if (!strcmp(name.text, "__LINE__ ") && is_stub(current_file()))
    note_unsaved("the number in __LINE__");
  if (!strcmp(name.text, "__has_include_next ") && is_stub(current_file()))
    note_unsaved("the folder from which __has_include_next searches");
  return call_original(&macro_hook, ARGUMENTS);
}

static Word on_section(PARAMETERS) {
  note_unsaved("the kinds of named sections");
  return call_original(&section_hook, ARGUMENTS);
}

static Word on_type_tag(PARAMETERS) {
  note_unsaved("type tags");
  return call_original(&type_tag_hook, ARGUMENTS);
}

// The code generator gets these at a time that nothing saved can tell, and some it never gets.
static void note_explicit_instantiation(void) {
  note_unsaved("the place of an explicit instantiation");
}

static Word on_remove_dots(PARAMETERS) { return 0; }

// clang would save each path as an absolute one without "./", and a program can print its paths.
static Word on_header_parsed(PARAMETERS) {
  if (getenv("WAVECC_OBSERVER_AHEAD"))
    arm(&pending_hook);
  Word result = call_original(&parsed_hook, ARGUMENTS);
  note_identifiers_in_capitals();
  arm(&dots_hook);
  unsetenv("PWD");
  hides_working_folder = 1;
  return result;
}

static void watch_header_being_built(void) {
  watch_declarations();
  watch_identifiers();
  watch_uses_by_host();
  prepare(&dots_hook, "_ZN4llvm3sys4path11remove_dotsERNS_15SmallVectorImplIcEEbNS1_5StyleE",
          on_remove_dots);
  install(&diagnostic_hook, NEW_DIAGNOSTIC, on_diagnostic);
  install(&section_hook, "_ZN5clang4Sema12UnifySectionEN4llvm9StringRefEiPNS_9NamedDeclE",
          on_section);
  install(&type_tag_hook,
          "_ZN5clang4Sema26RegisterTypeTagForDatatypeEPKNS_14IdentifierInfoEmNS_8QualTypeEbb",
          on_type_tag);
  install(&friend_hook,
          "_ZN5clang4Sema23ActOnFriendFunctionDeclEPNS_5ScopeERNS_10DeclaratorEN4llvm15"
          "MutableArrayRefIPNS_21TemplateParameterListEEE",
          on_friend);
  install(&macro_hook, "_ZN5clang12Preprocessor18ExpandBuiltinMacroERNS_5TokenE", on_builtin_macro);
  before_explicit_definition = note_explicit_instantiation;
  watch_explicit_instantiations();
  prepare_to_instantiate_ahead();
  install(&parsed_hook, END_OF_FILE, on_header_parsed);
}
