// Letting clang word LLVM's remarks from our back end, and its warnings of failed optimisations.
// Only clang knows their places and the pragmas there, and this way it need not optimise again.
#pragma once

#include "back_end.h"
#include "finished_ir.h"
#include "function_places.h"
#include "hooks.h"
#include "log.h"
#include "preprocessor.h"

#define SEVERITY                                                                                   \
  "_ZNK5clang13DiagnosticIDs21getDiagnosticSeverityEjNS_14SourceLocationERKNS_"                    \
  "17DiagnosticsEngineE"
#define SEVERITY_OF_24                                                                             \
  "_ZNK5clang13DiagnosticIDs32getDiagnosticListHighestSeverityEN4llvm8ArrayRefIjEENS_"             \
  "14SourceLocationERKNS_17DiagnosticsEngineE"

enum { IGNORED = 1, ROUNDS = 3, IN_ORDER = 3, REMARK = 2 };
enum { PLACE_OF_REMARK_KIND = 8 }; // in llvm::DiagnosticInfo

// As llvm::DiagnosticLocation.
typedef struct {
  Word file;
  unsigned line, column;
} Place;

typedef struct {
  int round, kind; // only a remark has a kind, and the name of a pass
  char pass[64];
  Word function;
  Place place;
  const char *message;
} Failure;

static Hook before_back_end_hook, severity_hook;
static Word (*entry_block)(Word function);
static Word (*named_function)(Word module, const char *), (*context_of_module)(Word module);
static Word (*new_debug_builder)(Word module);
static Word (*new_debug_file)(Word builder, Text name, Text folder);
static void (*new_failure)(void *failure, const char *pass, Text name, const Place *, Word block);
static void (*append_text)(void *failure, Text), (*diagnose)(Word context, void *failure);
static int last_severity, is_unparsed;

static Text text_of(const char *text) { return (Text){text ? text : "", text ? strlen(text) : 0}; }

static void warn(Word module, const Failure *given) {
  Word failure[256];
  const char *pass = given->round ? given->pass : "transform-warning";
  new_failure(failure, pass, text_of(""), &given->place, entry_block(given->function));
  if (given->kind) { // clang reads only what the classes of all kinds have in common
    *(int *)((char *)failure + PLACE_OF_REMARK_KIND) = given->kind;
    ((char *)failure)[PLACE_OF_SEVERITY] = REMARK;
  }
  append_text(failure, text_of(given->message));
  diagnose(context_of_module(module), failure);
}

// The module of a file that was not parsed lacks the functions, so this one stands for them all.
static Word any_function(Word module) {
  Function *none = by_any_name("LLVMVoidTypeInContext"), *type = by_any_name("LLVMFunctionType");
  Function *add = by_any_name("LLVMAddFunction");
  Function *append = by_any_name("LLVMAppendBasicBlockInContext");
  Word context = context_of_module(module);
  Word signature = type(none(context, 0, 0, 0, 0, 0), 0, 0, 0, 0, 0);
  Word function = add(module, (Word) "wavecc.any", signature, 0, 0, 0);
  append(context, function, (Word) "", 0, 0, 0);
  return function;
}

static void warn_at_places(Word module, Failure *failures, size_t count) {
  // The parser silences some of the preprocessor's warnings, as within `__extension__`.
  if (lseek(STDERR_FILENO, 0, SEEK_END) != 0)
    return;
  Word function = any_function(module);
  arm(&line_hook);
  for (Failure *failure = failures; failure < failures + count; failure++) {
    failure->function = function;
    warn(module, failure);
  }
  disarm(&line_hook);
}

// The file has six lines for each: its round with any kind and pass, and its function, file,
// folder, position and message.
static void repeat_failures(Word module, const char *path) {
  char *rest = NULL;
  size_t size = 0, count = 0;
  FILE *file = fopen(path, "r");
  if (!file || getdelim(&rest, &size, 0, file) < 0)
    return;
  Word builder = new_debug_builder(module);
  Failure *failures = calloc(size / 6 + 1, sizeof *failures);
  for (; failures && rest; count++) {
    Failure *failure = &failures[count];
    sscanf(strsep(&rest, "\n"), "%d %d %63s", &failure->round, &failure->kind, failure->pass);
    failure->function = named_function(module, text_of(strsep(&rest, "\n")).start);
    Text name = text_of(strsep(&rest, "\n")), folder = text_of(strsep(&rest, "\n"));
    failure->place.file = name.size ? new_debug_file(builder, name, folder) : 0;
    sscanf(text_of(strsep(&rest, "\n")).start, "%u:%u", &failure->place.line,
           &failure->place.column);
    failure->message = strsep(&rest, "\n");
  }
  if (is_unparsed)
    return warn_at_places(module, failures, count);
  for (Failure *failure = failures; failure < failures + count; failure++)
    if (failure->round == IN_ORDER && failure->function && !is_declaration(failure->function)) {
      warn(module, failure);
      note("W");
    }
  // In each round, LLVM takes the functions in the module's order.
  for (int round = 0; round < ROUNDS && count && failures->round != IN_ORDER; round++)
    for (Word function = first_function(module); function; function = next_function(function))
      for (Failure *failure = failures; failure < failures + count; failure++)
        if (failure->round == round && failure->function == function && !is_declaration(function)) {
          warn(module, failure);
          note("W");
        }
}

// Debian's builds have inlined the function that makes a level of this.
static Word on_severity(PARAMETERS) {
  last_severity = (unsigned char)call_original(&severity_hook, ARGUMENTS);
  return IGNORED;
}

// It tries a warning on each function, and holds it back once clang has decided on it.
static void note_silenced_functions(Word module) {
  arm(&severity_hook);
  for (Word function = first_function(module); function; function = next_function(function)) {
    if (is_declaration(function))
      continue;
    last_severity = -1;
    warn(module, &(Failure){.function = function, .message = "planted"});
    size_t size;
    const char *name = name_of_function(function, &size);
    if (last_severity == IGNORED && size < PATH_MAX)
      note("S%.*s", (int)size, name);
  }
  disarm(&severity_hook);
}

// Trying takes time, so it is done only where a pragma or a flag has named these warnings.
static Word on_before_back_end(PARAMETERS) {
  const char *path = getenv("WAVECC_OBSERVER_WARNINGS");
  if (path)
    repeat_failures(a, path);
  else if (has_named_failures || getenv("WAVECC_OBSERVER_NAMED"))
    note_silenced_functions(a);
  return call_original(&before_back_end_hook, ARGUMENTS);
}

static void word_optimisation_failures(void) {
  if (getenv("WAVECC_OBSERVER_UNPARSED") && !(is_unparsed = skip_parsing()))
    return;
  find_functions_of_modules();
  named_function = clang_function("LLVMGetNamedFunction");
  entry_block = clang_function("LLVMGetEntryBasicBlock");
  context_of_module = clang_function("LLVMGetModuleContext");
  new_debug_builder = clang_function("LLVMCreateDIBuilder");
  new_debug_file = clang_function("LLVMDIBuilderCreateFile");
  new_failure =
      clang_function("_ZN4llvm33DiagnosticInfoOptimizationFailureC1EPKcNS_9StringRefERKNS_"
                     "18DiagnosticLocationEPKNS_10BasicBlockE");
  append_text = clang_function("_ZN4llvm30DiagnosticInfoOptimizationBase6insertENS_9StringRefE");
  diagnose = clang_function("_ZN4llvm11LLVMContext8diagnoseERKNS_14DiagnosticInfoE");
  prepare(&severity_hook, by_any_name(SEVERITY_OF_24) ? SEVERITY_OF_24 : SEVERITY, on_severity);
  install(&before_back_end_hook, BEFORE_BACK_END, on_before_back_end);
}
