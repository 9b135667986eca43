"""Each setting is a row here, from which its options, its key, its help and its checks follow."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError, suggestion
from wavecc.targets import Platform
from wavecc.targets.processors import MAX_THREADS

Setting = int | str
Tuning = Mapping[str, Setting]  # by the knob's name; what is left out is left to LLVM
UNTUNED: Tuning = {}

INLINE = "inline"
MULTIPLIER = "inline-multiplier"
VECTOR_BONUS = "inline-vector-bonus"
ALLOCA_BONUS = "inline-alloca-bonus"
ALLOCA_CUTOFF = "inline-alloca-cutoff"
MAX_BLOCKS = "inline-max-blocks"
UNROLL = "unroll"
UNROLL_RUNTIME = "unroll-runtime-local"
PROFILE = "inline-profile"
BOUND = "max-threads-per-block"
WAVES = "waves-per-eu"
SCHEDULER = "scheduler"
LDS = "lds"

AUTO, LLVM = "auto", "llvm"
MODULE, POINTER, TABLE, CLONE = "module", "pointer", "table", "clone"
UNLIMITED = "unlimited"  # an inline threshold that only a profile can set
ON, OFF = ("1", "on", "yes", "true"), ("0", "off", "no", "false")  # our variables take them too
LARGEST = 2**31 - 1

POLICY = (MULTIPLIER, ALLOCA_BONUS, ALLOCA_CUTOFF, VECTOR_BONUS)
PROFILES: Mapping[str, Tuning] = {
    LLVM: {},
    "tuned-2019": dict(zip(POLICY, (7, 1500, 256, 0), strict=True)),
    "legacy": dict(zip(POLICY, (9, 2200, 256, 150), strict=True)),
    "all": {INLINE: UNLIMITED, MAX_BLOCKS: 0},
}
_SCHEDULERS = "max-occupancy max-ilp max-memory-clause iterative-ilp iterative-minreg"


class Knob(NamedTuple):
    name: str
    help: str
    llvm_option: str = ""  # the one that it sets, if any
    flags: str = ""  # its own options, the usual one first
    numbers: range = range(LARGEST + 1)
    words: tuple[str, ...] = ()
    is_threshold: bool = True  # a KIND of --gpu-threshold
    is_attribute: bool = False  # of the kernel alone, so kernels that differ in it can share a unit
    is_amd_only: bool = False  # LLVM has it for no other GPU

    @property
    def is_for_experts(self) -> bool:
        return not self.is_attribute and self.name != LDS

    @property
    def is_switch(self) -> bool:
        return self.numbers == range(2)

    @property
    def usage(self) -> str:
        return "|".join(("N", *self.words) if self.numbers else self.words)

    def parse(self, text: str) -> Setting:
        word = key(text)
        if word in self.words:
            return word
        if self.is_switch and word in ON + OFF:
            return int(word in ON)
        parts = [self._number(part) for part in word.split(",", 1 if self.name == WAVES else 0)]
        if None in parts:
            raise WaveccError(f"invalid value '{text}' for {self.name}: {self._expected(word)}")
        return int(word) if len(parts) == 1 else ",".join(map(str, parts))

    def _number(self, text: str) -> int | None:
        is_number = re.fullmatch(r"\s*\+?[0-9]{1,20}", text)
        return int(text) if is_number and int(text) in self.numbers else None

    def _expected(self, word: str) -> str:
        if not self.numbers:
            return suggestion(word, self.words)
        if self.is_switch:
            return "it must be 0 or 1"
        others = "".join(f", or '{other}'" for other in self.words)
        if self.name == WAVES:
            others += ", or two as MIN,MAX"
        return f"it must be a whole number from {self.numbers[0]} to {self.numbers[-1]}{others}"


KNOBS = (
    Knob(
        INLINE,
        "Inline a call that costs less than this times the multiplier (250 at -O3)",
        "inline-threshold",
        "--gpu-inline-threshold -fgpu-inline-threshold",
    ),
    Knob(MULTIPLIER, "The factor on every inline threshold and on the alloca bonus (11)"),
    Knob(VECTOR_BONUS, "Percent added to the threshold of a vector-dense callee (0; CUDA: 150)"),
    Knob(
        ALLOCA_BONUS,
        "Added to the threshold of a call that is passed a private array (4000)",
        "amdgpu-inline-arg-alloca-cost",
        is_amd_only=True,
    ),
    Knob(
        ALLOCA_CUTOFF,
        "The most bytes of private arrays that still earn that bonus",
        is_amd_only=True,
    ),
    Knob(
        MAX_BLOCKS,
        "Inline nothing that gives a function more blocks; 0 is no limit (1100)",
        "amdgpu-inline-max-bb",
        is_amd_only=True,
    ),
    Knob(UNROLL, "Unroll a loop up to this size (300)", flags="--gpu-unroll-threshold"),
    Knob(
        "unroll-private",
        "That size for a loop that indexes a private array (2700)",
        "amdgpu-unroll-threshold-private",
        is_amd_only=True,
    ),
    Knob(
        "unroll-local",
        "That size for a loop that indexes LDS (1000)",
        "amdgpu-unroll-threshold-local",
        is_amd_only=True,
    ),
    Knob(
        "unroll-if",
        "Added to that size for each branch on the loop's variable (200)",
        "amdgpu-unroll-threshold-if",
        is_amd_only=True,
    ),
    Knob(
        UNROLL_RUNTIME,
        "1 unrolls loops over LDS whose length is not known, and 0 does not (1)",
        "amdgpu-unroll-runtime-local",
        is_amd_only=True,
        numbers=range(2),
    ),
    Knob(
        PROFILE,
        "A set of inlining defaults, which any threshold outranks",
        flags="--gpu-inline-profile",
        numbers=range(0),
        words=tuple(PROFILES),
        is_threshold=False,
    ),
    Knob(
        BOUND,
        f"The launch bound of kernels that state none (default: {MAX_THREADS})",
        flags="--gpu-max-threads-per-block",
        numbers=range(1, MAX_THREADS + 1),
        words=(AUTO,),
        is_threshold=False,
        is_attribute=True,
    ),
    Knob(
        LDS,
        f"How device functions reach their __shared__ variables (default: {LLVM})",
        flags="--gpu-lds",
        numbers=range(0),
        words=(LLVM, AUTO, MODULE, POINTER, TABLE, CLONE),
        is_amd_only=True,
        is_threshold=False,
    ),
    Knob(
        WAVES,
        "The least waves for each SIMD, and optionally the most",
        numbers=range(1, 65),
        is_amd_only=True,
        is_threshold=False,
        is_attribute=True,
    ),
    Knob(
        SCHEDULER,
        "LLVM's scheduling strategy",
        numbers=range(0),
        words=(*_SCHEDULERS.split(), "iterative-maxocc"),
        is_amd_only=True,
        is_threshold=False,
    ),
)
BY_NAME = {knob.name: knob for knob in KNOBS}
_AMD_ONLY = [knob.name for knob in KNOBS if knob.is_amd_only]
THRESHOLDS = {knob.name: knob for knob in KNOBS if knob.is_threshold}


def key(text: str) -> str:
    return text.strip().lower().replace("_", "-")


def effective(tuning: Tuning) -> dict[str, Setting]:
    """Returns it with the profile's defaults in place, and without what asks for nothing."""
    explicit = {name: value for name, value in tuning.items() if name != PROFILE and value != LLVM}
    return {**PROFILES[str(tuning.get(PROFILE, LLVM))], **explicit}


def without(tuning: Tuning, *names: str) -> dict[str, Setting]:
    return {name: value for name, value in tuning.items() if name not in names}


def applicable(tuning: Tuning, platform: Platform) -> dict[str, Setting]:
    return dict(tuning) if platform.has_amd_settings else without(tuning, *_AMD_ONLY)


def needs_policy(tuning: Tuning, platform: Platform) -> bool:
    """Returns whether it asks for inlining that none of LLVM's options can express."""
    values = applicable(effective(tuning), platform)
    has_bonus = values.get(VECTOR_BONUS, platform.vector_bonus) != platform.vector_bonus
    return (has_bonus or ALLOCA_CUTOFF in values) and values.get(INLINE) != UNLIMITED


def set_by_profile(tuning: Tuning) -> set[str]:
    """Returns the kinds that its profile speaks of, if it names one."""
    return {*POLICY, *PROFILES[str(tuning[PROFILE])]} if PROFILE in tuning else set()


def outranked(lower: Tuning, higher: Tuning) -> dict[str, Setting]:
    """A higher profile also takes the place of the lower thresholds that it speaks of."""
    return {**without(lower, *set_by_profile(higher)), **higher}


def describe(tuning: Tuning) -> str:
    return " ".join(f"{name}={tuning[name]}" for name in BY_NAME if name in tuning)
