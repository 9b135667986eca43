"""A settings file outranks some of the user's `-mllvm` options."""

import re
from collections.abc import Sequence

from wavecc.settings import knobs
from wavecc.settings.knobs import Tuning

_INLINING_ALL = "amdgpu-early-inline-all|amdgpu-(stress-)?function-calls|inline-all-viable-calls"
_UNROLLING = "unroll-(?!runtime$).*"  # LLVM puts these above all of the target's thresholds
_CUTOFF = "amdgpu-inline-arg-alloca-cutoff"

# These options would undo each setting, besides the one that it sets itself.
_RIVALS = {
    **dict.fromkeys((*knobs.POLICY, knobs.MAX_BLOCKS), _INLINING_ALL),
    knobs.INLINE: f"{_INLINING_ALL}|inline.*",
    knobs.ALLOCA_CUTOFF: f"{_INLINING_ALL}|{_CUTOFF}",
    **dict.fromkeys((knobs.UNROLL, "unroll-private", "unroll-local", "unroll-if"), _UNROLLING),
    knobs.UNROLL_RUNTIME: "unroll-runtime",
    knobs.SCHEDULER: "amdgpu-sched-strategy",
    knobs.LDS: "amdgpu-lower-module-lds-strategy",
}


def overruled(options: Sequence[str], from_file: Tuning) -> tuple[str, ...]:
    """Returns the options that a kernel must be compiled without, if it is to get its settings."""
    names = {*from_file, *knobs.set_by_profile(from_file)}
    patterns = [_RIVALS[name] for name in names if name in _RIVALS]
    patterns += filter(None, (knobs.BY_NAME[name].llvm_option for name in names))
    return tuple(
        option
        for option in options
        if any(re.fullmatch(pattern, option.lstrip("-").partition("=")[0]) for pattern in patterns)
    )
