"""A request is what a command line asks for. `parsing.py` reads one."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wavecc import own_warnings
from wavecc.own_warnings import OwnWarning
from wavecc.request.options import Arg, Kind
from wavecc.settings import KernelEntry, TargetTuning
from wavecc.targets import CUDA, HIP, Platform, processors
from wavecc.targets.target_id import TargetId

_CUDA_LINK_FLAG = re.compile(r"-lcudart|--cuda-path=|--(?:offload|cuda-gpu)-arch=sm_")
_NO_CODE = ("-E", "-M", "-MM", "-fsyntax-only", "--analyze")
_IMPLY_HIP_LINK = (Kind.HIP_LINK, Kind.STANDARD_PARALLELISM, Kind.SIMULATE)


class DriverMode(NamedTuple):
    """A driver mode is the set of conventions that goes with the name of the executable."""

    program: str
    imitates: str
    default_optimisation: str | None
    target_variable: str | None

    @property
    def is_hipcc(self) -> bool:
        """This mode has hipcc's suffixes, flags and variables, and always links HIP's runtime."""
        return self.imitates == "hipcc"

    @property
    def flag(self) -> str:
        """Returns what tells clang's driver whether C is C++, and a link needs that library."""
        return f"--driver-mode={'gcc' if self.imitates == 'clang' else 'g++'}"


WAVECC = DriverMode("wavecc", "hipcc", "-O3", target_variable="HCC_AMDGPU_TARGET")
WAVECXX = DriverMode("wavec++", "clang++", default_optimisation=None, target_variable=None)
AS_CLANG = WAVECXX._replace(program="wavecc", imitates="clang")  # behind the shim of that name


def is_colour_terminal(environ: Mapping[str, str]) -> bool:
    return not environ.get("NO_COLOR") and environ.get("TERM", "dumb") != "dumb" and os.isatty(2)


class Input(NamedTuple):
    path: str
    language: str  # as -x names it; "none" leaves it to clang

    @property
    def is_hip(self) -> bool:
        if self.language == "none":
            return self.path.endswith((".hip", ".hipi"))
        return self.language in ("hip", "hip-cpp-output")

    @property
    def is_cuda(self) -> bool:
        return self.language == "cuda" or (self.language == "none" and self.path.endswith(".cu"))


class TuningChoice(NamedTuple):
    by_target: Mapping[str, TargetTuning] = {}  # of the targets that have any
    files: tuple[str, ...] = ()
    idle: tuple[KernelEntry, ...] = ()  # entries for none of the targets


class Request(NamedTuple):
    mode: DriverMode
    arguments: tuple[Arg, ...]
    inputs: tuple[Input, ...]  # one for each argument of the kind INPUT
    targets: tuple[TargetId, ...] = ()  # none unless code for a GPU is compiled, or HIP's is linked
    warnings: tuple[str, ...] = ()
    jobs: int | None = None  # unless that is left to us
    passthrough: bool = False
    wants_sdk_compiler: bool = False
    tuning: TuningChoice = TuningChoice()
    verbosity: int = 0  # hipcc's
    is_side_link: bool = False  # of a tool, which needs the same symbols under any flags

    def all(self, *kinds: Kind) -> list[Arg]:
        return [argument for argument in self.arguments if argument.kind in kinds]

    def has(self, *kinds: Kind) -> bool:
        return self.last(*kinds) is not None

    def last(self, *kinds: Kind) -> Arg | None:
        return next((arg for arg in reversed(self.arguments) if arg.kind in kinds), None)

    def turns_on(self, kind: Kind) -> bool:
        flag = self.last(kind)
        return flag is not None and not flag.name.startswith(("-fno-", "--no-"))

    def has_colour(self, environ: Mapping[str, str]) -> bool:
        """Returns whether clang would colour its diagnostics."""
        if not (flag := self.last(Kind.COLOUR)) or flag.value == "auto":
            return is_colour_terminal(environ)
        return flag.value != "never" and not flag.name.startswith("-fno-")

    def with_warnings(self, warnings: Iterable[OwnWarning]) -> "Request":
        """Returns it with those that its flags leave on. One that they make an error is raised."""
        return self._replace(warnings=(*self.warnings, *own_warnings.judge(warnings, self.flags)))

    @property
    def flags(self) -> list[str]:
        """Returns each argument as one word, in its usual spelling."""
        return [argument.flag for argument in self.arguments]

    @property
    def compiles_hip(self) -> bool:
        return any(source.is_hip for source in self.inputs)

    @property
    def compiles_for_gpu(self) -> bool:
        return any(source.is_hip or source.is_cuda for source in self.inputs)

    @property
    def platform(self) -> Platform:
        """With no source to tell, a link is CUDA's only if its flags say so."""
        if self.compiles_for_gpu or self.mode.is_hipcc or self.has(*_IMPLY_HIP_LINK):
            is_cuda = self.compiles_for_gpu and not self.compiles_hip
        else:
            is_cuda = self.links and any(map(_CUDA_LINK_FLAG.match, self.flags))
        return CUDA if is_cuda else HIP

    @property
    def leaves_targets_to_clang(self) -> bool:
        return self.compiles_for_gpu and not self.targets

    @property
    def generates_device_code(self) -> bool:
        stops_early = any(argument.name in _NO_CODE for argument in self.arguments)
        return bool(self.targets) and not stops_early and not self.is_host_only

    @property
    def is_host_only(self) -> bool:
        return self._sides == "--offload-host-only"

    @property
    def is_device_only(self) -> bool:
        return self._sides == "--offload-device-only"

    @property
    def _sides(self) -> str:
        flag = self.last(Kind.SIDES)
        return flag.name if flag else ""

    @property
    def is_partial(self) -> bool:
        """Returns whether a source is to give less than an object with the code of both sides."""
        return self.is_host_only or self.is_device_only or self.has(Kind.EARLY_PRODUCT)

    @property
    def simulates(self) -> bool:
        return self.has(Kind.SIMULATE)

    @property
    def is_relocatable(self) -> bool:
        return self.turns_on(Kind.RELOCATABLE)

    @property
    def links(self) -> bool:
        stops_early = self.has(Kind.COMPILE_ONLY, Kind.EARLY_PRODUCT, Kind.OTHER_PRODUCT)
        return bool(self.inputs) and not stops_early and not self.is_device_only

    @property
    def links_hip(self) -> bool:
        is_wanted = self.mode.is_hipcc or self.compiles_hip or self.has(*_IMPLY_HIP_LINK)
        return self.links and is_wanted and self.platform.uses_rocm

    @property
    def unlisted_processor(self) -> str | None:
        """Returns the first processor that only the LLVM in use knows."""
        names = (target.processor.name for target in self.targets)
        return next((name for name in names if name not in processors.BY_NAME), None)

    @property
    def irregular_input(self) -> str | None:
        """Returns the first input that is there and is no regular file, such as a pipe."""
        for path, _ in self.inputs:
            if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
                return path
        return None

    @property
    def output(self) -> str | None:
        if (named := self.last(Kind.OUTPUT)) and named.value:
            return named.value
        return "a.out" if self.links else None

    @property
    def sdk_paths(self) -> dict[str, str]:
        """Returns the folders that flags name, by the first spelling of each option."""
        named = self.all(Kind.SDK_PATH)
        return {flag.option.spellings.partition("=")[0]: flag.value for flag in named}

    def values_of(self, *names: str) -> list[str]:
        return [argument.value for argument in self.arguments if argument.name in names]

    @property
    def file_prefix_maps(self) -> list[tuple[str, str]]:
        """Returns the old and the new prefix of each `-ffile-prefix-map`, the longest first."""
        maps = (value.partition("=") for value in self.values_of("-ffile-prefix-map="))
        return sorted(((old, new) for old, _, new in maps if old), key=lambda pair: -len(pair[0]))
