"""This module reads a command line and the environment into a request."""

import os
from collections.abc import Iterator, Mapping, Sequence

from wavecc.errors import WaveccError
from wavecc.request import DriverMode, Input, Request, hipcc, options, target_choice
from wavecc.request.options import Arg, Kind
from wavecc.settings.knobs import OFF, ON
from wavecc.targets.target_id import Learn
from wavecc.toolchain import discovery

_C_AND_CXX_SUFFIXES = (
    ".c",
    ".C",
    ".cc",
    ".CC",
    ".cp",
    ".cpp",
    ".CPP",
    ".c++",
    ".C++",
    ".cxx",
    ".CXX",
)
_FOR_PRECOMPILING = ("-Xclang-include", "-Xclang-include-pch")


def parse(mode: DriverMode, argv: Sequence[str], environ: Mapping[str, str]) -> Request:
    return completed(read(mode, argv, environ), environ, lambda _: None)


def read(
    mode: DriverMode,
    argv: Sequence[str],
    environ: Mapping[str, str],
    configuration_folders: Mapping[str, str] = {},
) -> Request:
    """Returns the request without its targets and its tuning, which depend on the toolchain.

    So do the folders of configuration files. An option that needs them is left in the request.
    """
    if any(word.startswith("@") for word in argv):
        from wavecc.request import response_files

        arguments = options.scan_words(response_files.expand(argv))
    else:
        arguments = options.scan(argv)
    request = (_as_hipcc if mode.is_hipcc else _request)(mode, arguments, environ)
    if request.has(Kind.CONFIGURATION):
        request = _with_configuration(request, environ, configuration_folders)
    if any(_may_be_about_precompiling(argument) for argument in request.arguments):
        request = _with_headers_adapted(request, environ)
    _check_output(request)
    passthrough = environ.get("WAVECC_PASSTHROUGH", "").strip().lower()
    if passthrough not in ("", *ON, *OFF, "sdk"):
        text = environ["WAVECC_PASSTHROUGH"]
        raise WaveccError(f"WAVECC_PASSTHROUGH must be 1 or 0, or sdk, not '{text}'")
    return request._replace(
        jobs=_jobs(request, environ),
        passthrough=passthrough in (*ON, "sdk"),
        wants_sdk_compiler=passthrough == "sdk",
    )


def completed(request: Request, environ: Mapping[str, str], learn: Learn) -> Request:
    """Returns the request with its targets and its tuning."""
    if request.compiles_for_gpu or (request.links_hip and request.is_relocatable):
        request = _with_targets(request, environ, learn)
    if request.simulates and not request.platform.uses_rocm:
        raise WaveccError("'--gpu-simulate' works for HIP, and not for CUDA")
    if request.simulates or request.has(*options.TUNING_KINDS):
        from wavecc.request import tuning_choice

        request = tuning_choice.with_tuning(request)
    return request


def _request(mode: DriverMode, arguments: Sequence[Arg], environ: Mapping[str, str]) -> Request:
    request = Request(mode, tuple(arguments), tuple(_inputs(mode, arguments, environ)))
    if request.has(Kind.STANDARD_PARALLELISM):
        return request._replace(inputs=tuple(map(_under_hipstdpar, request.inputs)))
    return request


def _under_hipstdpar(source: Input) -> Input:
    """clang then takes every source in C or C++ for HIP, whatever -x says."""
    by_suffix = source.language == "none" and source.path.endswith(_C_AND_CXX_SUFFIXES)
    return (
        source._replace(language="hip") if by_suffix or source.language in ("c", "c++") else source
    )


def _as_hipcc(mode: DriverMode, arguments: Sequence[Arg], environ: Mapping[str, str]) -> Request:
    typed = _request(mode, [*hipcc.translated(arguments)], environ)
    if any(source.language != "none" or source.is_hip for source in typed.inputs):
        arguments = (*arguments, *hipcc.appended(hipcc.COMPILE_FLAGS, environ))
    if typed.links:
        arguments = (*arguments, *hipcc.appended(hipcc.LINK_FLAGS, environ))
    request = _request(mode, [*hipcc.translated(arguments)], environ)
    request = request.with_warnings(hipcc.check(request, environ))
    return request._replace(verbosity=hipcc.verbosity(request, environ))


def _with_configuration(
    request: Request, environ: Mapping[str, str], folders: Mapping[str, str]
) -> Request:
    from wavecc.request import configuration_files

    if not (configured := configuration_files.read(request, folders)):
        return request
    typed = (argument for argument in request.arguments if argument.kind is not Kind.CONFIGURATION)
    arguments = [*configured.first, *typed]
    if configured.for_link and _request(request.mode, arguments, environ).links:
        arguments += configured.for_link
    changed = _request(request.mode, arguments, environ)
    return request._replace(arguments=changed.arguments, inputs=changed.inputs)


def _may_be_about_precompiling(argument: Arg) -> bool:
    return argument.name == "-include-pch" or argument.flag in _FOR_PRECOMPILING


def _with_headers_adapted(request: Request, environ: Mapping[str, str]) -> Request:
    from wavecc.request import build_system_headers

    adapted = _request(request.mode, build_system_headers.adapted(request, environ), environ)
    return request._replace(arguments=adapted.arguments, inputs=adapted.inputs)


def _with_targets(request: Request, environ: Mapping[str, str], learn: Learn) -> Request:
    lists = [target_choice.from_flag(flag) for flag in request.all(*options.TARGET_KINDS)]
    if not request.platform.uses_rocm:
        return request._replace(targets=target_choice.of_nvidia(lists))
    if not request.has(Kind.TARGET, Kind.PRODUCT):
        lists[:0] = target_choice.from_variable(request.mode.target_variable, environ)
    version_flag = request.last(Kind.CODE_OBJECT_VERSION)
    version = version_flag.value if version_flag else ""
    targets, warnings = target_choice.choose(lists, learn, version)
    request = request._replace(targets=targets)
    if not request.is_host_only and (lists or not request.simulates):
        request = request.with_warnings(warnings)

    is_portable = any(target.processor.is_portable for target in targets)
    needs_new_runtime = is_portable or version or request.turns_on(Kind.COMPRESSION)
    if not needs_new_runtime or not (sdk := discovery.sdk_of({**environ, **request.sdk_paths})):
        return request
    from wavecc.request import old_runtimes

    if request.generates_device_code and not request.simulates:
        request = request.with_warnings(old_runtimes.warnings(request, version, sdk.hip_runtime))
    return old_runtimes.with_stand_ins(request, version, sdk.hip_runtime)


def _inputs(
    mode: DriverMode, arguments: Sequence[Arg], environ: Mapping[str, str]
) -> Iterator[Input]:
    stated, has_openmp_targets = "none", False
    for argument in arguments:
        has_openmp_targets |= argument.words[0].startswith("-fopenmp-targets=")  # as hipcc
        if argument.kind is Kind.LANGUAGE:
            stated = argument.value
        elif argument.kind is Kind.INPUT and (stated != "none" or not mode.is_hipcc):
            yield Input(argument.value, stated)
        elif argument.kind is Kind.INPUT:
            suffix = os.path.splitext(argument.value)[1]
            yield Input(argument.value, hipcc.language_of(suffix, has_openmp_targets, environ))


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
        where = flag.spelling if flag else "WAVECC_JOBS"
        raise WaveccError(f"{where} must be a number of jobs, 1 or more, not '{text}'")
    return int(text)
