// cc1 ignores -ffp-contract=fast when it starts from IR. So the option that this flag sets in the
// target machine is written here, at the place that our own back end has checked.
#pragma once

#include "hooks.h"
#include "log.h"

enum { FUSION_FAST = 0, FUSION_STANDARD = 1 };

static Hook analysis_hook;

// clang asks for this analysis just before it sets up the code generator.
static Word on_analysis(PARAMETERS) {
  int *fusion = (int *)(b + atol(getenv("WAVECC_OBSERVER_FUSION")));
  if (*fusion == FUSION_STANDARD) {
    *fusion = FUSION_FAST;
    note("U");
  }
  return call_original(&analysis_hook, ARGUMENTS);
}

static void fuse_everywhere(void) {
  install(&analysis_hook, "_ZNK4llvm13TargetMachine19getTargetIRAnalysisEv", on_analysis);
}
