"""Whether a libLLVM does what our back end relies on beyond its C API. This runs in a worker."""

from wavecc.backend import remarks
from wavecc.llvm import cxx_checks
from wavecc.llvm.ir import Context
from wavecc.llvm.library import LlvmError, api
from wavecc.llvm.target_machine import run_passes
from wavecc.passes import inlining
from wavecc.settings.thresholds import Policy

# The policy can give its reason for the call of `heavy` only if it has understood two remarks: that
# of the caller's turn, and the refusal with its figures.
_CALLS = b"""
declare void @unknown(ptr)
define void @heavy(ptr %array) {
  call void @unknown(ptr %array)
  call void @unknown(ptr %array)
  call void @unknown(ptr %array)
  ret void
}
define void @light() {
  ret void
}
define void @caller() {
  %array = alloca [64 x i8]
  call void @light()
  call void @heavy(ptr %array)
  ret void
}
"""
_POLICY = Policy(2, 2, alloca_cutoff=8, vector_bonus=0, built_in_bonus=0, scale=1)
_REASON = "is not under 3; 64 bytes of private arrays are over the cutoff"


def fault(libllvm: str) -> str:
    """Returns the first thing that it does otherwise, or nothing."""
    try:
        api.load(libllvm)
        return cxx_checks.fault() or _fault_of_inliner()
    except LlvmError as error:
        return str(error)


def _fault_of_inliner() -> str:
    api.set_options(tuple(remarks.options((), steers_inliner=True)))
    verdicts: list[bool] = []
    with Context() as context:
        module = context.parse(_CALLS)
        decisions = inlining.run(
            module,
            _POLICY,
            lambda: run_passes(module, "cgscc(inline)"),
            lambda _, is_inlined: verdicts.append(is_inlined),
        )
        context.check()
    if set(verdicts) == {True, False} and any(_REASON in each.reason for each in decisions):
        return ""
    return "its inliner's remarks are not worded as our inlining policy reads them"
