// A stack on which one work-item runs, and switching between such stacks.
#pragma once

#include <vector>

#include "abi.h"

namespace wavesim {

struct Fiber {
  void *saved; // its stack pointer, while it does not run
  char *stack;
  char *top;
  std::vector<u32> calls; // the sites of the calls that it is inside, the outermost first
};

// Saves the running fiber in `*from`, and continues one that was saved.
__attribute__((naked, noinline)) inline void resume(void ** /* from */, void * /* saved */) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
      "mov %rsp, (%rdi); mov %rsi, %rsp;"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

// Saves the running fiber in `*from`, and calls `body` on a fresh stack. It must not return.
__attribute__((naked, noinline)) inline void start(void ** /* from */, char * /* top */,
                                                   void (* /* body */)()) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
      "mov %rsp, (%rdi); mov %rsi, %rsp; xor %ebp, %ebp; push %rbp; jmp *%rdx");
}

} // namespace wavesim
