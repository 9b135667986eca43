// The functions of the SDK's runtime that the simulator lacks. Each links, and ends the program
// only if it is called.
#include "faults.h"

#define LACKING(name)                                                                              \
  __attribute__((weak)) void lacking_##name() asm(#name);                                          \
  void lacking_##name() {                                                                          \
    wavesim::fail("the program has called %s, which the simulator lacks", #name);                  \
  }
WAVESIM_LACKING(LACKING)
#undef LACKING
