// What clang knows while it precompiles a header but does not save, and whether a file needs it.
#pragma once

#include "files.h"
#include "hooks.h"
#include "log.h"

enum { DEFERRED = 3, EMITTED = 0, MACRO_BIT = 1u << 31, FIRST_OFFSET = 2 };

#define END_OF_FILE "_ZN5clang4Sema25ActOnEndOfTranslationUnitEv"
#define NEW_DIAGNOSTIC                                                                             \
  "_ZN5clang8SemaBase21SemaDiagnosticBuilderC1ENS1_4KindENS_14SourceLocationEjPKNS_"               \
  "12FunctionDeclERNS_4SemaE"

static Hook end_hook;
static Word (*canonical_declaration)(Word function);
static Word (*source_range)(Word function);

// A function is known by its offset in all the text that clang has read. The instances of one
// template share theirs, which can only make a file do without the header needlessly.
static uint32_t offset_of(Word function) {
  return (uint32_t)source_range(canonical_declaration(function)) & ~MACRO_BIT;
}

static void find_offset_functions(void) {
  canonical_declaration = clang_function("_ZN5clang12FunctionDecl16getCanonicalDeclEv");
  source_range = clang_function("_ZNK5clang12FunctionDecl14getSourceRangeEv");
}

// Building a header

static Hook diagnostic_hook, tag_hook, numbering_hook, section_hook, type_tag_hook, dots_hook;
static int is_numbering_tag;
static Word (*primary_context)(Word context), (*enclosing_namespace)(Word context);

static Word on_diagnostic(PARAMETERS) {
  if ((uint32_t)b == DEFERRED)
    note("d%u", offset_of(e));
  return call_original(&diagnostic_hook, ARGUMENTS);
}

// A class template asks for the same numbering, and makes no use of it.
static Word on_tag(PARAMETERS) {
  is_numbering_tag = 1;
  Word result = call_original(&tag_hook, ARGUMENTS);
  is_numbering_tag = 0;
  return result;
}

// The file's own lambdas would be numbered from one again, and so get the same names as these.
static Word on_numbering(PARAMETERS) {
  if (!is_numbering_tag && primary_context(b) == enclosing_namespace(b))
    note("sthe numbers of lambdas in a namespace");
  return call_original(&numbering_hook, ARGUMENTS);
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
static Word on_end_of_header(PARAMETERS) {
  Word result = call_original(&end_hook, ARGUMENTS);
  arm(&dots_hook);
  unsetenv("PWD");
  hides_working_folder = 1;
  return result;
}

static void watch_header_being_built(void) {
  find_offset_functions();
  primary_context = clang_function("_ZN5clang11DeclContext17getPrimaryContextEv");
  enclosing_namespace = clang_function("_ZN5clang11DeclContext28getEnclosingNamespaceContextEv");
  prepare(&dots_hook, "_ZN4llvm3sys4path11remove_dotsERNS_15SmallVectorImplIcEEbNS1_5StyleE",
          on_remove_dots);
  install(&diagnostic_hook, NEW_DIAGNOSTIC, on_diagnostic);
  install(&tag_hook, "_ZN5clang4Sema18handleTagNumberingEPKNS_7TagDeclEPNS_5ScopeE", on_tag);
  install(&numbering_hook, "_ZN5clang10ASTContext24getManglingNumberContextEPKNS_11DeclContextE",
          on_numbering);
  install(&section_hook, "_ZN5clang4Sema12UnifySectionEN4llvm9StringRefEiPNS_9NamedDeclE",
          on_section);
  install(&type_tag_hook,
          "_ZN5clang4Sema26RegisterTypeTagForDatatypeEPKNS_14IdentifierInfoEmNS_8QualTypeEbb",
          on_type_tag);
  install(&end_hook, END_OF_FILE, on_end_of_header);
}

// Using a header

enum { REACHED = 1, CALLED = 2 };

// As std::string. It is never freed, as clang frees little itself.
typedef struct {
  const char *start;
  size_t size;
  char room[16];
} String;

static Hook load_hook, root_hook, reach_hook, call_hook;
static int is_root_emitted = 1;
static uint32_t header_start, header_size;
static unsigned char *logged; // by offset in the header
static Function *new_diagnostic;
static void (*qualified_name)(String *, Word declaration);
static int (*templated_kind)(Word function);
static _Bool (*is_extern_c)(Word function);

static Word on_load(PARAMETERS) {
  Word result = call_original(&load_hook, ARGUMENTS);
  // A second header, or a module, would need offsets of its own.
  if (logged || !(logged = calloc((uint32_t)c, 1))) {
    give_up();
    return result;
  }
  header_start = result >> 32;
  header_size = c;
  return result;
}

static int is_in_header(Word function) {
  return ((uint32_t)source_range(function) & ~MACRO_BIT) - header_start < header_size;
}

static int is_news_from_header(Word function, int event) {
  uint32_t offset = offset_of(function) - header_start;
  if (offset >= header_size || logged[offset] & event)
    return 0;
  logged[offset] |= event;
  return 1;
}

// With OpenMP, clang also walks from functions that it does not emit, and shows nothing there.
static Word on_root(PARAMETERS) {
  Word status = call_original(&root_hook, ARGUMENTS);
  if (!(char)c) // only the final question starts a walk, from a function's definition
    return status;
  is_root_emitted = (uint32_t)status == EMITTED;
  if (is_in_header(canonical_declaration(b)) && !is_in_header(b))
    note("o");
  return status;
}

// clang asks this of each function whose deferred diagnostics it is about to show.
static Word on_reach(PARAMETERS) {
  if (is_root_emitted && is_news_from_header(b, REACHED))
    note("r%u", offset_of(b) - header_start + FIRST_OFFSET);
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
  if (templated_kind(c) == 0 && is_news_from_header(c, CALLED) && !is_extern_c(c)) {
    String name;
    qualified_name(&name, c);
    note("c%.200s", name.start);
  }
  return call_original(&call_hook, ARGUMENTS);
}

static void watch_header_in_use(void) {
  find_offset_functions();
  new_diagnostic = clang_function(NEW_DIAGNOSTIC);
  install(&end_hook, END_OF_FILE, on_end_of_source);
  install(&load_hook, "_ZN5clang13SourceManager25AllocateLoadedSLocEntriesEjj", on_load);
  install(&root_hook, "_ZN5clang4Sema17getEmissionStatusEPKNS_12FunctionDeclEb", on_root);
  install(&reach_hook, "_ZN5clang4Sema29shouldIgnoreInHostDeviceCheckEPNS_12FunctionDeclE",
          on_reach);
}

static void watch_calls(void) {
  qualified_name = clang_function("_ZNK5clang9NamedDecl24getQualifiedNameAsStringB5cxx11Ev");
  templated_kind = clang_function("_ZNK5clang12FunctionDecl16getTemplatedKindEv");
  is_extern_c = clang_function("_ZNK5clang12FunctionDecl9isExternCEv");
  install(&call_hook, "_ZN5clang8SemaCUDA9CheckCallENS_14SourceLocationEPNS_12FunctionDeclE",
          on_call);
}
