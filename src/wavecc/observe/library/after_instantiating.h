// Stopping a file that declares what could have changed the templates that its header has
// instantiated ahead. clang alone would instantiate them at the file's end, and so see all of it.
#pragma once

#include "declarations.h"

enum { PLACE_OF_NAME = 40, STRONG_AND_EXTERNAL = 3, EXPLICIT = 3 };

static Hook visible_hook, class_partial_hook, variable_partial_hook;
static Hook function_kind_hook, variable_kind_hook;
static char *names_asked_for; // each between two line ends
static Word (*first_of_variable)(Word);
static _Bool (*has_body)(Word function, Word *definition);
static int (*linkage_of_function)(Word context, Word function);

// The rest of the file would be parsed in vain.
static void stop_for(const char *what, Word declaration) {
  String name;
  qualified_name(&name, declaration);
  note("X%s%.200s", what, name.start);
  _exit(1);
}

static int is_files_own(Word declaration) {
  return location_of(declaration) && !is_in_header(declaration);
}

// A template finds a class's hidden friends only once it has instantiated the class itself. So only
// what is written in the file counts, and not what the file has instantiated.
static Word on_visible(PARAMETERS) {
  if (is_files_own(b) && is_at_file_scope(a)) {
    char line[300];
    snprintf(line, sizeof line, "\n%s\n", scoped_name(a, *(Word *)(b + PLACE_OF_NAME)));
    const char *kind = kind_name(b);
    int is_defined_late = !strcmp(kind, "Var") && is_in_header(first_of_variable(b));
    if (strstr(names_asked_for, line) || is_defined_late || !strcmp(kind, "VarTemplate"))
      stop_for("the file declares ", b);
  } else if (is_files_own(b) && is_in_header(declaration_of_context(a))) {
    stop_for("the file defines ", b);
  }
  return call_original(&visible_hook, ARGUMENTS);
}

static void check_partial_specialisation(Word template, Word partial) {
  if (is_in_header(template) && is_files_own(partial))
    stop_for("the file specialises ", template);
}

static Word on_class_partial(PARAMETERS) {
  check_partial_specialisation(a, b);
  return call_original(&class_partial_hook, ARGUMENTS);
}

static Word on_variable_partial(PARAMETERS) {
  check_partial_specialisation(a, b);
  return call_original(&variable_partial_hook, ARGUMENTS);
}

// A template can see the body of a function that is inline or constexpr, and any class's members.
static void check_definition(Word first, Word function) {
  if (!function || linkage_of_function(context_of(function), function) != STRONG_AND_EXTERNAL)
    stop_for("the file defines ", first);
}

// An `extern template` would have kept a pending one from being instantiated at all.
static void check_explicit_instantiation(Word instance, Word kind) {
  if (is_instantiating_explicitly && (uint32_t)kind >= EXPLICIT && is_in_header(instance))
    stop_for("the file explicitly instantiates ", instance);
}

static Word on_function_kind(PARAMETERS) {
  Word definition;
  if (is_instantiating_explicitly && has_body(a, &definition))
    check_explicit_instantiation(a, b);
  return call_original(&function_kind_hook, ARGUMENTS);
}

static Word on_variable_kind(PARAMETERS) {
  check_explicit_instantiation(a, b);
  return call_original(&variable_kind_hook, ARGUMENTS);
}

static void guard_what_was_instantiated(const char *path) {
  size_t size = 0;
  FILE *file = fopen(path, "r");
  lacks_something |= !file || getdelim(&names_asked_for, &size, 0, file) < 0;
  has_body = clang_function("_ZNK5clang12FunctionDecl7hasBodyERPKS0_");
  first_of_variable = clang_function("_ZN5clang7VarDecl16getCanonicalDeclEv");
  linkage_of_function =
      clang_function("_ZNK5clang10ASTContext24GetGVALinkageForFunctionEPKNS_12FunctionDeclE");
  after_definition = check_definition;
  watch_explicit_instantiations();
  install(&function_kind_hook,
          "_ZN5clang12FunctionDecl29setTemplateSpecializationKindENS_"
          "26TemplateSpecializationKindENS_14SourceLocationE",
          on_function_kind);
  install(&variable_kind_hook,
          "_ZN5clang7VarDecl29setTemplateSpecializationKindENS_26TemplateSpecializationKindENS_"
          "14SourceLocationE",
          on_variable_kind);
  install(&visible_hook,
          "_ZN5clang11DeclContext33makeDeclVisibleInContextWithFlagsEPNS_9NamedDeclEbb",
          on_visible);
  install(&class_partial_hook,
          "_ZN5clang17ClassTemplateDecl24AddPartialSpecializationEPNS_"
          "38ClassTemplatePartialSpecializationDeclEPv",
          on_class_partial);
  install(&variable_partial_hook,
          "_ZN5clang15VarTemplateDecl24AddPartialSpecializationEPNS_"
          "36VarTemplatePartialSpecializationDeclEPv",
          on_variable_partial);
}
