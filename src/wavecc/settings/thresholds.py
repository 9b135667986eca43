"""LLVM takes thresholds as its own options, and as a policy for what those cannot say."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc.settings import knobs
from wavecc.settings.knobs import Tuning
from wavecc.targets import HIP, Platform

UNROLL_ATTRIBUTE = "amdgpu-unroll-threshold"

# What LLVM 22 compiles in (InlineCost.cpp, AMDGPUTargetTransformInfo.cpp, LoopUnrollPass.cpp).
_MULTIPLIER = 11
_BASE, _HINT, _COLD = "inline-threshold", "inlinehint-threshold", "inlinecold-threshold"
_ALLOCA, _LLVMS_CUTOFF = "amdgpu-inline-arg-alloca-cost", "amdgpu-inline-arg-alloca-cutoff"
_LOCALLY_HOT = "locally-hot-callsite-threshold"
_BASE_BY_LEVEL = {"O3": 250, "Os": 50, "Oz": 5}
_DEFAULTS = {
    _BASE: 225,
    _HINT: 325,
    _COLD: 45,
    _ALLOCA: 4000,
    _LOCALLY_HOT: 525,
    "inline-cold-callsite-threshold": 45,
    "hot-callsite-threshold": 3000,
}
_PARTIAL_UNROLL = 150
_CEILING = 50_000_000  # on an option: LLVM adds two, and multiplies them by 16.5, in 32 bits

_INLINING_ALL = "amdgpu-early-inline-all|amdgpu-(stress-)?function-calls|inline-all-viable-calls"
_UNROLLING = "unroll-(?!runtime$).*"  # LLVM puts these above all of the target's thresholds
# These options would undo each setting, besides the one that it sets itself.
_RIVALS = {
    **dict.fromkeys((*knobs.POLICY, knobs.MAX_BLOCKS), _INLINING_ALL),
    knobs.INLINE: f"{_INLINING_ALL}|inline.*",
    knobs.ALLOCA_CUTOFF: f"{_INLINING_ALL}|{_LLVMS_CUTOFF}",
    **dict.fromkeys((knobs.UNROLL, "unroll-private", "unroll-local", "unroll-if"), _UNROLLING),
    knobs.UNROLL_RUNTIME: "unroll-runtime",
    knobs.SCHEDULER: "amdgpu-sched-strategy",
    knobs.LDS: "amdgpu-lower-module-lds-strategy",
}


class Policy(NamedTuple):
    """`passes/inlining.py` adds this to LLVM's options. The thresholds are multiplied already."""

    threshold: int
    hinted_threshold: int
    alloca_cutoff: int | None
    vector_bonus: int
    built_in_bonus: int  # which LLVM gives in its place
    # LLVM lets an attribute scale a cost, but only by a whole number. So that one callee's can be
    # scaled down, all costs and thresholds are first scaled up by this.
    scale: int


class Thresholds(NamedTuple):
    options: tuple[str, ...]
    policy: Policy | None
    unroll: int | None
    inlines_all: bool


def translate(
    tuning: Tuning, level: str, given: Sequence[str] = (), platform: Platform = HIP
) -> Thresholds:
    """`level` is as in `O3`. `given` are the user's own -mllvm options, which ours must follow."""
    values = knobs.applicable(knobs.effective(tuning), platform)
    is_steered, built_in = knobs.needs_policy(tuning, platform), platform.vector_bonus
    numbers = {name: value for name, value in values.items() if isinstance(value, int)}
    stated = {
        knob.llvm_option: numbers[knob.name]
        for knob in knobs.KNOBS
        if knob.llvm_option and knob.name in numbers
    }
    multiplier = numbers.get(knobs.MULTIPLIER, _MULTIPLIER)
    vector_bonus = numbers.get(knobs.VECTOR_BONUS, built_in) if is_steered else built_in
    scale = 1 if vector_bonus == built_in else 100
    bases = _bases(level, {**_numeric(given), **stated}, platform)
    if multiplier * scale != _MULTIPLIER:
        stated |= {name: round(n * multiplier * scale / _MULTIPLIER) for name, n in bases.items()}
    stated |= {name: min(n, _CEILING) for name, n in stated.items() if name in _DEFAULTS}
    unroll = numbers.get(knobs.UNROLL)
    if unroll is not None and not platform.has_amd_settings:  # NVPTX's own rule is a quarter
        stated |= {"unroll-threshold": unroll, "unroll-partial-threshold": unroll // 4}
        unroll = None
    if unroll is not None and unroll < _PARTIAL_UNROLL:
        stated["unroll-partial-threshold"] = unroll
    if numbers.get(knobs.UNROLL_RUNTIME) == 0:  # a newer LLVM's own switch misses most loops
        stated["unroll-runtime"] = 0
    options = [f"-{name}={value}" for name, value in stated.items()]

    inlines_all = values.get(knobs.INLINE) == knobs.UNLIMITED
    if inlines_all:
        options.append("-inline-all-viable-calls")
    policy = None
    if is_steered:
        # LLVM reads our attributes only if it has not stopped measuring early, and under remarks
        # it never stops. Without the first option, asking for them could change the code.
        options.append("-inline-cost-full")
        if platform.has_amd_settings:
            options.append(f"-{_LLVMS_CUTOFF}={knobs.LARGEST}")
        plain, hinted = (stated.get(name, bases[name]) * _MULTIPLIER for name in (_BASE, _HINT))
        cutoff = numbers.get(knobs.ALLOCA_CUTOFF)
        policy = Policy(plain, max(plain, hinted), cutoff, vector_bonus, built_in, scale)
    return Thresholds(tuple(options), policy, unroll, inlines_all)


def clang_flags(
    tuning: Tuning, level: str, given: Sequence[str], platform: Platform
) -> Iterator[tuple[str, ...]]:
    """Returns the flags with which cc1 alone comes closest."""
    # Our pass is not there to scale the costs, so the thresholds must not be scaled for it.
    values = knobs.without(knobs.effective(tuning), knobs.VECTOR_BONUS, knobs.ALLOCA_CUTOFF)
    thresholds = translate(values, level, given, platform)
    yield from (("-mllvm", option) for option in thresholds.options)
    if thresholds.unroll is not None:
        yield "-default-function-attr", f"{UNROLL_ATTRIBUTE}={thresholds.unroll}"
    if isinstance(bound := tuning.get(knobs.BOUND), int) and platform.clang_sets_bounds:
        yield (f"--gpu-max-threads-per-block={bound}",)


def overruled(options: Sequence[str], from_file: Tuning) -> tuple[str, ...]:
    """Returns the user's -mllvm options that would undo a settings file, which outranks them."""
    names = {*from_file, *knobs.set_by_profile(from_file)}
    patterns = [_RIVALS[name] for name in names if name in _RIVALS]
    patterns += filter(None, (knobs.BY_NAME[name].llvm_option for name in names))
    return tuple(
        option
        for option in options
        if any(re.fullmatch(pattern, option.lstrip("-").partition("=")[0]) for pattern in patterns)
    )


def _bases(level: str, stated: dict[str, int], platform: Platform) -> dict[str, int]:
    """Returns the options that the multiplier acts on. Some hold only while they are given."""
    bases = {**_DEFAULTS, _BASE: _BASE_BY_LEVEL.get(level, _DEFAULTS[_BASE])}
    if level != "O3":
        del bases[_LOCALLY_HOT]
    if not platform.has_amd_settings:
        del bases[_ALLOCA]
    if _BASE in stated:
        del bases[_COLD]
    return bases | {name: value for name, value in stated.items() if name in _DEFAULTS}


def _numeric(options: Sequence[str]) -> dict[str, int]:
    pairs = (option.lstrip("-").partition("=") for option in options)
    return {name: int(value) for name, _, value in pairs if value.isascii() and value.isdigit()}
