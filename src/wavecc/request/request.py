"""What a command line asks for."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc import own_warnings
from wavecc.errors import WaveccError
from wavecc.request import (
    hipcc,
    old_runtimes,
    options,
    response_files,
    target_choice,
    tuning_choice,
)
from wavecc.request.faces import Face
from wavecc.request.options import Argument, Kind
from wavecc.spelling import OFF, ON
from wavecc.targets import local_gpus, platforms, processors, target_id
from wavecc.targets.platforms import Platform
from wavecc.targets.target_id import Learn, TargetId
from wavecc.toolchain import discovery

_CLANG_HIP_SUFFIXES = (".hip", ".hipi")
_OF_CUDA = re.compile(r"-l=?cudart|--cuda-path=|--(?:offload|cuda-gpu)-arch=sm_")
_NO_CODE = "-E --preprocess -M --dependencies -MM --user-dependencies -fsyntax-only --analyze"


class Input(NamedTuple):
    path: str
    language: str  # as -x names it; "none" leaves it to clang

    @property
    def is_hip(self) -> bool:
        if self.language == "none":
            return self.path.endswith(_CLANG_HIP_SUFFIXES)
        return self.language in ("hip", "hip-cpp-output")

    @property
    def is_cuda(self) -> bool:
        return self.language == "cuda" or (self.language == "none" and self.path.endswith(".cu"))


class Request(NamedTuple):
    face: Face
    arguments: tuple[Argument, ...]
    inputs: tuple[Input, ...]  # one for each argument of the kind INPUT
    targets: tuple[TargetId, ...] = ()  # none unless code for a GPU is compiled, or HIP's is linked
    warnings: tuple[str, ...] = ()
    jobs: int | None = None  # unless that is left to us
    passthrough: bool = False
    wants_sdk_compiler: bool = False
    tuning: tuning_choice.Choice = tuning_choice.Choice()
    verbosity: int = 0  # hipcc's

    def has(self, *kinds: Kind) -> bool:
        return self.last(*kinds) is not None

    def last(self, *kinds: Kind) -> Argument | None:
        return next((each for each in reversed(self.arguments) if each.kind in kinds), None)

    def turns_on(self, kind: Kind) -> bool:
        flag = self.last(kind)
        return flag is not None and not flag.words[0].startswith(("-fno-", "--no-"))

    @property
    def flags(self) -> list[str]:
        """The first word of each argument."""
        return [each.words[0] for each in self.arguments]

    @property
    def compiles_hip(self) -> bool:
        return any(each.is_hip for each in self.inputs)

    @property
    def compiles_for_gpu(self) -> bool:
        return any(each.is_hip or each.is_cuda for each in self.inputs)

    @property
    def platform(self) -> Platform:
        """With no source to tell, a link is CUDA's only if its flags say so."""
        if self.compiles_for_gpu or self.face.is_hipcc or self.has(Kind.HIP_LINK, Kind.SIMULATE):
            is_cuda = not self.compiles_hip and any(each.is_cuda for each in self.inputs)
        else:
            is_cuda = self.links and any(_OF_CUDA.match("=".join(x.words)) for x in self.arguments)
        return platforms.CUDA if is_cuda else platforms.HIP

    @property
    def leaves_targets_to_clang(self) -> bool:
        return self.compiles_for_gpu and not self.targets

    @property
    def generates_device_code(self) -> bool:
        stops_early = not set(_NO_CODE.split()).isdisjoint(self.flags)
        return bool(self.targets) and not stops_early and not self.has(Kind.HOST_ONLY)

    @property
    def simulates(self) -> bool:
        return self.has(Kind.SIMULATE)

    @property
    def links(self) -> bool:
        return bool(self.inputs) and not self.has(Kind.COMPILE_ONLY, Kind.OTHER_PRODUCT)

    @property
    def links_hip(self) -> bool:
        asked = self.has(Kind.HIP_LINK, Kind.SIMULATE)
        wanted = self.face.is_hipcc or self.compiles_hip or asked
        return self.links and wanted and self.platform.uses_rocm

    @property
    def is_relocatable(self) -> bool:
        return self.turns_on(Kind.RELOCATABLE)

    @property
    def unlisted_processor(self) -> str | None:
        """One that only the LLVM in use knows."""
        names = (each.processor.name for each in self.targets)
        return next((each for each in names if each not in processors.BY_NAME), None)

    @property
    def output(self) -> str | None:
        named = self.last(Kind.OUTPUT)
        return named.value if named and named.value else "a.out" if self.links else None

    @property
    def sdk_paths(self) -> dict[str, str]:
        """By the option's first spelling."""
        named = (each for each in self.arguments if each.kind is Kind.SDK_PATH)
        return {each.option.spellings.partition("=")[0]: each.value for each in named}


def parse(
    face: Face,
    argv: Sequence[str],
    environ: Mapping[str, str],
    gpus: Callable[[], list[str]] = local_gpus.processor_names,
) -> Request:
    return completed(read(face, argv, environ), environ, lambda _: None, gpus)


def read(face: Face, argv: Sequence[str], environ: Mapping[str, str]) -> Request:
    """All but the targets and the tuning, which depend on the toolchain."""
    arguments = tuple(options.scan(response_files.expand(argv)))
    request = (_as_hipcc if face.is_hipcc else _request)(face, arguments, environ)
    _check_output(request)
    mode = environ.get("WAVECC_PASSTHROUGH", "").strip().lower()
    if mode not in ("", *ON, *OFF, "sdk"):
        text = environ["WAVECC_PASSTHROUGH"]
        raise WaveccError(f"WAVECC_PASSTHROUGH must be 1 or 0, or sdk, not '{text}'")
    return request._replace(
        jobs=_jobs(request, environ),
        passthrough=mode in (*ON, "sdk"),
        wants_sdk_compiler=mode == "sdk",
    )


def completed(
    request: Request,
    environ: Mapping[str, str],
    learn: Learn,
    gpus: Callable[[], list[str]] = local_gpus.processor_names,
) -> Request:
    if request.compiles_for_gpu or (request.links_hip and request.is_relocatable):
        request = _with_targets(request, environ, learn, gpus)
    return _with_tuning(request)


def _request(face: Face, arguments: Sequence[Argument], environ: Mapping[str, str]) -> Request:
    return Request(face, tuple(arguments), tuple(_inputs(face, arguments, environ)))


def _as_hipcc(face: Face, arguments: Sequence[Argument], environ: Mapping[str, str]) -> Request:
    typed = _request(face, [*hipcc.translated(arguments)], environ)
    compiles = any(each.language != "none" or each.is_hip for each in typed.inputs)
    names = [hipcc.COMPILE_FLAGS] * compiles + [hipcc.LINK_FLAGS] * typed.links
    added = (each for name in names for each in hipcc.appended(name, environ))
    request = _request(face, [*hipcc.translated((*arguments, *added))], environ)
    return request._replace(
        warnings=tuple(own_warnings.judge(hipcc.check(request.arguments, environ), request.flags)),
        verbosity=hipcc.verbosity(request.arguments, environ),
    )


def _with_tuning(request: Request) -> Request:
    arguments = [each for each in request.arguments if each.kind in options.TUNING_KINDS]
    if request.simulates and not request.platform.uses_rocm:
        raise WaveccError("'--gpu-simulate' works for HIP, and not for CUDA")
    for each in arguments if request.leaves_targets_to_clang else ():
        if not tuning_choice.is_clangs_own(each):
            message = f"'{' '.join(each.words)}' needs the targets to be named"
            raise WaveccError(message, "name each, as in --offload-arch=sm_80,sm_90")
    chosen = (request.targets, request.platform, request.simulates)
    tuning, warnings = tuning_choice.choose(arguments, *chosen)
    shown = tuple(own_warnings.judge(warnings, request.flags))
    return request._replace(tuning=tuning, warnings=request.warnings + shown)


def _with_targets(
    request: Request, environ: Mapping[str, str], learn: Learn, gpus: Callable[[], list[str]]
) -> Request:
    lists = [_target_list(each) for each in request.arguments if each.kind in options.TARGET_KINDS]
    if not request.platform.uses_rocm:
        return request._replace(targets=target_choice.of_nvidia(lists))
    if not request.has(Kind.TARGET, Kind.PRODUCT):
        lists[:0] = target_choice.from_variable(request.face.target_variable, environ)
    version = request.last(Kind.CODE_OBJECT_VERSION)
    targets, warnings = target_choice.choose(lists, learn, gpus, version.value if version else "")
    if request.has(Kind.HOST_ONLY) or (request.simulates and not lists):
        warnings = ()
    shown = tuple(own_warnings.judge(warnings, request.flags))
    request = request._replace(targets=targets, warnings=request.warnings + shown)
    return _for_runtime(request, environ)


def _for_runtime(request: Request, environ: Mapping[str, str]) -> Request:
    version = request.last(Kind.CODE_OBJECT_VERSION)
    wish = old_runtimes.Wish(
        request.targets,
        code_object_version=version.value if version else "",
        compresses=request.turns_on(Kind.COMPRESSION),
        links=request.links_hip,
    )
    if wish.suits_every_runtime or not (sdk := discovery.sdk_of({**environ, **request.sdk_paths})):
        return request
    for generic, members in old_runtimes.stand_ins(wish, sdk.hip_runtime).items():
        request = _with_stand_ins(request, generic, members)
    if request.simulates or not request.generates_device_code:
        return request
    warnings = old_runtimes.warnings(wish, sdk.hip_runtime)
    shown = tuple(own_warnings.judge(warnings, request.flags))
    return request._replace(warnings=request.warnings + shown)


def _with_stand_ins(request: Request, generic: TargetId, members: Sequence[TargetId]) -> Request:
    arguments: list[Argument] = []
    for argument in request.arguments:
        if argument.words[0] == f"{options.NARROWING}{generic}":
            arguments += (argument.narrowed_to(str(member)) for member in members)
        else:
            arguments.append(argument)
    targets = target_id.in_bundle_order({*request.targets, *members} - {generic})
    return request._replace(arguments=tuple(arguments), targets=targets)


def _target_list(argument: Argument) -> target_choice.TargetList:
    origin = f"{argument.words[0].partition('=')[0]} {argument.origin}"
    adds, has_products = argument.kind is not Kind.NO_TARGET, argument.kind is Kind.PRODUCT
    return target_choice.TargetList(argument.value, origin, adds, has_products)


def _inputs(
    face: Face, arguments: Sequence[Argument], environ: Mapping[str, str]
) -> Iterator[Input]:
    stated, has_openmp_targets = "none", False
    for each in arguments:
        has_openmp_targets |= each.words[0].startswith("-fopenmp-targets=")
        if each.kind is Kind.LANGUAGE:
            stated = each.value
        elif each.kind is Kind.INPUT and (stated != "none" or not face.is_hipcc):
            yield Input(each.value, stated)
        elif each.kind is Kind.INPUT:
            suffix = os.path.splitext(each.value)[1]
            yield Input(each.value, hipcc.language_of(suffix, has_openmp_targets, environ))


def _check_output(request: Request) -> None:
    if request.output is None or not os.path.isfile(request.output):
        return
    for path, _ in request.inputs:
        if os.path.exists(path) and os.path.samefile(path, request.output):
            raise WaveccError(f"the input file '{path}' is also the output file")


def _jobs(request: Request, environ: Mapping[str, str]) -> int | None:
    flag = request.last(Kind.JOBS)
    text = (flag.value if flag else environ.get("WAVECC_JOBS", "")).strip()
    if (not flag and not text) or text.lower() == "jobserver":
        return None
    if not (text.isascii() and text.isdigit() and 0 < len(text.lstrip("0")) < 10):
        where = flag.words[0].partition("=")[0] if flag else "WAVECC_JOBS"
        raise WaveccError(f"{where} must be a number of jobs, 1 or more, not '{text}'")
    return int(text)
