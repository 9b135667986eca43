// Knowing a declaration again, in the run that builds a header and in those that use it.
#pragma once

#include "hooks.h"
#include "include_tree.h"
#include "log.h"

enum { DEFERRED = 3, MACRO_BIT = 1u << 31, FIRST_OFFSET = 2, PLACE_OF_LOCATION = 24 };

#define END_OF_FILE "_ZN5clang4Sema25ActOnEndOfTranslationUnitEv"
#define NEW_DIAGNOSTIC                                                                             \
  "_ZN5clang8SemaBase21SemaDiagnosticBuilderC1ENS1_4KindENS_14SourceLocationEjPKNS_"               \
  "12FunctionDeclERNS_4SemaE"

static Hook load_hook, tag_hook, numbering_hook, instantiation_hook;
static Word (*first_of_function)(Word), (*first_of_tag)(Word), (*as_function)(Word);
static Word (*primary_context)(Word), (*declaration_of_context)(Word);
static void (*qualified_name)(String *, Word declaration);
static Text (*buffer_name)(Word source_manager, uint32_t location, char *is_invalid);
static const char *(*kind_name)(Word declaration), *(*kind_of_context)(Word context);
static Word (*context_of)(Word declaration), (*enclosing_namespace)(Word), (*outer_context)(Word);
static _Bool (*is_inline_namespace)(Word context);
static void (*spell_name)(String *, const Word *name);
static void (*after_definition)(Word first, Word function), (*before_explicit_definition)(void);
static Word source_manager;
static uint32_t header_start, header_size; // among the offsets, once a header is loaded
static int is_numbering_tag, is_instantiating_explicitly;

static uint32_t location_of(Word declaration) {
  return *(uint32_t *)(declaration + PLACE_OF_LOCATION);
}

static int is_in_header(Word declaration) {
  return (location_of(declaration) & ~MACRO_BIT) - header_start < header_size;
}

// A declaration is known by its offset in all the text that the header's build has read. Instances
// of one template share theirs, which can only make a file do without the header needlessly.
static uint32_t offset_of(Word declaration) {
  uint32_t offset = location_of(declaration) & ~MACRO_BIT;
  return is_in_header(declaration) ? offset - header_start + FIRST_OFFSET : offset;
}

// With this definition, clang may find that a class of the header has a field that nothing uses.
static void note_definition(Word first, Word function) {
  int is_member = !function || strcmp(kind_name(function), "Function");
  Text file = buffer_name(source_manager, location_of(first), NULL);
  note("o%u %.*s", is_member ? 0 : offset_of(first), (int)file.size, file.start);
  if (after_definition)
    after_definition(first, function);
}

static int is_at_file_scope(Word context) {
  const char *kind = kind_of_context(context);
  return !strcmp(kind, "Namespace") || !strcmp(kind, "TranslationUnit") ||
         !strcmp(kind, "LinkageSpec");
}

// It is the same in each run for a name in a header's namespace, or in an inline one within that.
static const char *scoped_name(Word context, Word name) {
  static char text[256];
  while (is_inline_namespace(context = enclosing_namespace(context)))
    context = outer_context(declaration_of_context(context));
  Word owner = declaration_of_context(context);
  int is_files_own = header_size && location_of(owner) && !is_in_header(owner);
  String spelled;
  spell_name(&spelled, &name);
  snprintf(text, sizeof text, "%d %.200s", is_files_own ? -1 : (int)offset_of(owner),
           spelled.start);
  return text;
}

static Word on_explicit_instantiation(PARAMETERS, Word g) {
  if (before_explicit_definition && !(uint32_t)c) // that is the place of the word `extern`
    before_explicit_definition();
  is_instantiating_explicitly = 1;
  disarm(&instantiation_hook);
  Word result = ((__typeof__(on_explicit_instantiation) *)instantiation_hook.code)(ARGUMENTS, g);
  arm(&instantiation_hook);
  is_instantiating_explicitly = 0;
  return result;
}

static void watch_explicit_instantiations(void) {
  install(&instantiation_hook,
          "_ZN5clang6Parser26ParseExplicitInstantiationENS_17DeclaratorContextENS_14SourceLocationE"
          "S2_RS2_RNS_16ParsedAttributesENS_15AccessSpecifierE",
          (Function *)on_explicit_instantiation);
}

static Word on_load(PARAMETERS) {
  Word result = call_original(&load_hook, ARGUMENTS);
  if (header_size) // a second header, or a module, would need offsets of its own
    give_up();
  source_manager = a;
  header_start = result >> 32;
  header_size = c;
  return result;
}

static Word on_tag(PARAMETERS) {
  if (is_in_header(first_of_tag(b)) && !is_in_header(b))
    note_definition(first_of_tag(b), 0);
  is_numbering_tag = 1; // a class template asks for a numbering, and makes no use of it
  Word result = call_original(&tag_hook, ARGUMENTS);
  is_numbering_tag = 0;
  return result;
}

// Lambdas are numbered by their namespace or class. A file would start again from one, and so give
// its own the names of the header's.
static Word on_numbering(PARAMETERS) {
  Word owner = declaration_of_context(primary_context(b));
  int is_files_own = header_size && location_of(owner) && !is_in_header(owner);
  if (!is_numbering_tag && !as_function(owner) && !is_files_own) {
    note_current_file();
    note("l%u", offset_of(owner));
  }
  return call_original(&numbering_hook, ARGUMENTS);
}

static void watch_declarations(void) {
  first_of_function = clang_function("_ZN5clang12FunctionDecl16getCanonicalDeclEv");
  first_of_tag = clang_function("_ZN5clang7TagDecl16getCanonicalDeclEv");
  as_function = clang_function("_ZN5clang4Decl13getAsFunctionEv");
  primary_context = clang_function("_ZN5clang11DeclContext17getPrimaryContextEv");
  declaration_of_context =
      clang_function("_ZN5clang4Decl19castFromDeclContextEPKNS_11DeclContextE");
  qualified_name = clang_function("_ZNK5clang9NamedDecl24getQualifiedNameAsStringB5cxx11Ev");
  buffer_name = clang_function("_ZNK5clang13SourceManager13getBufferNameENS_14SourceLocationEPb");
  kind_name = clang_function("_ZNK5clang4Decl15getDeclKindNameEv");
  kind_of_context = clang_function("_ZNK5clang11DeclContext15getDeclKindNameEv");
  context_of = clang_function("_ZNK5clang4Decl13getASTContextEv");
  enclosing_namespace = clang_function("_ZN5clang11DeclContext28getEnclosingNamespaceContextEv");
  outer_context = clang_function("_ZN5clang4Decl28getNonTransparentDeclContextEv");
  is_inline_namespace = clang_function("_ZNK5clang11DeclContext17isInlineNamespaceEv");
  spell_name = clang_function("_ZNK5clang15DeclarationName11getAsStringB5cxx11Ev");
  install(&load_hook, "_ZN5clang13SourceManager25AllocateLoadedSLocEntriesEjj", on_load);
  install(&tag_hook, "_ZN5clang4Sema18handleTagNumberingEPKNS_7TagDeclEPNS_5ScopeE", on_tag);
  install(&numbering_hook, "_ZN5clang10ASTContext24getManglingNumberContextEPKNS_11DeclContextE",
          on_numbering);
}
