// Where each function is declared, in a form that a second run over the same text can find again.
// That run then need not parse the file to word a warning at a function.
//
// A place is a file's number, in the order in which the files were entered, and an offset in it.
// File 0 stands for all the text of the precompiled header.
#pragma once

#include "declarations.h"
#include "hooks.h"
#include "include_tree.h"
#include "log.h"

#define DECLARATION_OF_SYMBOL "_ZN5clang13CodeGenerator21GetDeclForMangledNameEN4llvm9StringRefE"
#define MODULE_OF_GENERATOR "_ZN5clang13CodeGenerator9GetModuleEv"
#define START_OF_PARSING                                                                           \
  "_ZN5clang6Parser22ParseFirstTopLevelDeclERNS_9OpaquePtrINS_12DeclGroupRefEEERNS_"               \
  "4Sema17ModuleImportStateE"
#define SKIP_UNTIL                                                                                 \
  "_ZN5clang6Parser9SkipUntilEN4llvm8ArrayRefINS_3tok9TokenKindEEENS0_14SkipUntilFlagsE"
#define LOCATION_OF_LINE "_ZNK5clang13SourceManager20translateFileLineColEPKNS_9FileEntryEjj"

enum { END_OF_FILE_TOKEN = 1 };

static Hook symbol_hook, parsing_hook, line_hook;
static Word (*first_function)(Word module), (*next_function)(Word);
static const char *(*name_of_function)(Word function, size_t *size);
static int (*is_declaration)(Word function);

static void find_functions_of_modules(void) {
  first_function = clang_function("LLVMGetFirstFunction");
  next_function = clang_function("LLVMGetNextFunction");
  name_of_function = clang_function("LLVMGetValueName2");
  is_declaration = clang_function("LLVMIsDeclaration");
}

// A place in a macro's expansion has no record, unless the precompiled header has expanded it.
static void note_place(Word declaration, Text name) {
  uint32_t location = location_of(declaration);
  if (is_in_header(declaration))
    return note("P0 %u %.*s", location - header_start, (int)name.size, name.start);
  size_t low = 0, high = files_entered;
  while (!(location & MACRO_BIT) && low < high) {
    size_t middle = (low + high) / 2;
    if (location < extents[middle].start)
      high = middle;
    else if (location - extents[middle].start > extents[middle].size)
      low = middle + 1;
    else
      return note("P%zu %u %.*s", middle + 1, location - extents[middle].start, (int)name.size,
                  name.start);
  }
}

// clang asks this of every function once the module is complete, and has its warnings there.
static Word on_symbol(PARAMETERS) {
  disarm(&symbol_hook);
  Word (*declaration_of)(Word generator, Text) = (void *)symbol_hook.code;
  Word module = ((Word (*)(Word))by_any_name(MODULE_OF_GENERATOR))(a);
  for (Word function = first_function(module); function; function = next_function(function)) {
    Text name;
    name.start = name_of_function(function, &name.size);
    Word declaration = is_declaration(function) ? 0 : declaration_of(a, name);
    if (declaration && name.size < PATH_MAX)
      note_place(declaration, name);
  }
  return ((Function *)symbol_hook.code)(ARGUMENTS);
}

static void note_function_places(void) {
  find_functions_of_modules();
  if (by_any_name(DECLARATION_OF_SYMBOL) && by_any_name(MODULE_OF_GENERATOR))
    install(&symbol_hook, DECLARATION_OF_SYMBOL, on_symbol);
}

// The preprocessor still reads everything, and so sees the pragmas for warnings.
static Word on_start_of_parsing(PARAMETERS) {
  const unsigned short kind = END_OF_FILE_TOKEN;
  ((Function *)by_any_name(SKIP_UNTIL))(a, (Word)&kind, 1, 0, 0, 0);
  return 1;
}

// A warning that we make has its file's number plus one for a line, and its offset plus one for a
// column. It counts as worded only here, as this function may have been inlined.
static Word on_line(PARAMETERS) {
  uint32_t file = (uint32_t)c - 1, offset = (uint32_t)d - 1;
  if (file > files_entered || (!file && !header_size))
    return 0;
  note("W");
  return offset + (file ? extents[file - 1].start : header_start);
}

static int skip_parsing(void) {
  if (!by_any_name(START_OF_PARSING) || !by_any_name(SKIP_UNTIL) || !by_any_name(LOCATION_OF_LINE))
    return 0;
  install(&parsing_hook, START_OF_PARSING, on_start_of_parsing);
  return prepare(&line_hook, LOCATION_OF_LINE, on_line);
}
