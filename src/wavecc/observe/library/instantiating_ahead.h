// Instantiating a large header's templates as it is built, and not at the end of each file. What
// they ask for is logged, so that `after_instantiating.h` can stop a file that would answer it.
#pragma once

#include "declarations.h"
#include "host_uses.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { NAMES_REMEMBERED = 1 << 16, MUST_WAIT = 77 };

static Hook pending_hook, function_hook, lookup_hook, made_function_hook, made_variable_hook;
static _Bool (*must_be_emitted)(Word context, Word declaration);
static int is_device_pass;

// With `by_attribute`, a constexpr function or a lambda is the host's unless it says otherwise.
static int is_hosts(Word function, int by_attribute) {
  return (uint32_t)((Function *)user_hook.code)(0, function, by_attribute, 0, 0, 0) == BY_HOST;
}

static Word on_lookup(PARAMETERS) {
  static Word seen[NAMES_REMEMBERED][2];
  Word *slot = seen[(a * 31 + b) / 8 % NAMES_REMEMBERED];
  if (slot[0] != a || slot[1] != b) {
    slot[0] = a;
    slot[1] = b;
    if (is_at_file_scope(a))
      note("L%s", scoped_name(a, b));
  }
  return call_original(&lookup_hook, ARGUMENTS);
}

// Device code stays pending, as LLVM's choices for a kernel depend on the order of its callees.
static Word on_pending_function(PARAMETERS) {
  int is_from_queue = (char)d;
  if (is_device_pass && is_from_queue && !is_hosts(c, 0))
    return 0;
  return call_original(&function_hook, ARGUMENTS);
}

// Such a definition, as of a variable with an initialiser to run, would lose its place in the
// order.
static void note_if_always_emitted(Word declaration) {
  if (must_be_emitted(context_of(declaration), declaration))
    _exit(MUST_WAIT);
}

static Word on_made_function(PARAMETERS) {
  note_if_always_emitted(b);
  if (is_device_pass && as_function(b) && !is_hosts(b, 1))
    note("E%u", offset_of(first_of_function(b)));
  return call_original(&made_function_hook, ARGUMENTS);
}

static Word on_made_variable(PARAMETERS) {
  note_if_always_emitted(b);
  return call_original(&made_variable_hook, ARGUMENTS);
}

// The file may yet mend an error, and its own warnings would come ahead of a template's.
static void instantiate_in_silence(PARAMETERS) {
  int said = syscall(SYS_memfd_create, "said", 0), errors = dup(STDERR_FILENO);
  if (said < 0 || errors < 0 || dup2(said, STDERR_FILENO) < 0)
    _exit(MUST_WAIT);
  note("A");
  Hook *hooks[] = {&function_hook, &lookup_hook, &made_function_hook, &made_variable_hook};
  for (int index = 0; index < 4; index++)
    arm(hooks[index]);
  ((Function *)pending_hook.code)(ARGUMENTS);
  for (int index = 0; index < 4; index++)
    disarm(hooks[index]);
  if (lseek(said, 0, SEEK_END) != 0)
    _exit(MUST_WAIT);
  dup2(errors, STDERR_FILENO);
}

// A child tries it, and goes on to write the header. If it cannot, this process writes one without.
static Word on_pending(PARAMETERS) {
  disarm(&pending_hook);
  if (bytes_entered < strtoul(getenv("WAVECC_OBSERVER_AHEAD"), NULL, 10))
    return 0;
  off_t logged = lseek(log_file, 0, SEEK_CUR);
  pid_t parent = getpid(), child = fork();
  if (child == 0) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
      _exit(MUST_WAIT);
    instantiate_in_silence(ARGUMENTS);
    return 0;
  }
  int status = 0;
  while (child > 0 && waitpid(child, &status, 0) < 0)
    if (errno != EINTR)
      abort();
  if (WIFSIGNALED(status)) {
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    abort();
  }
  if (child > 0 && WEXITSTATUS(status) != MUST_WAIT)
    _exit(WEXITSTATUS(status));
  if (ftruncate(log_file, logged) || lseek(log_file, logged, SEEK_SET) < 0)
    give_up();
  return 0;
}

// The hook is armed only at the header's end, as each function has pending templates of its own.
static void prepare_to_instantiate_ahead(void) {
  is_device_pass = getenv("WAVECC_OBSERVER_DEVICE") != NULL;
  must_be_emitted = clang_function("_ZN5clang10ASTContext17DeclMustBeEmittedEPKNS_4DeclE");
  prepare(&pending_hook, "_ZN5clang4Sema28PerformPendingInstantiationsEbb", on_pending);
  prepare(
      &function_hook,
      "_ZN5clang4Sema29InstantiateFunctionDefinitionENS_14SourceLocationEPNS_12FunctionDeclEbbb",
      on_pending_function);
  prepare(&lookup_hook, "_ZNK5clang11DeclContext6lookupENS_15DeclarationNameE", on_lookup);
  prepare(&made_function_hook,
          "_ZN5clang17MultiplexConsumer18HandleTopLevelDeclENS_12DeclGroupRefE", on_made_function);
  prepare(&made_variable_hook,
          "_ZN5clang17MultiplexConsumer37HandleCXXStaticMemberVarInstantiationEPNS_7VarDeclE",
          on_made_variable);
}
