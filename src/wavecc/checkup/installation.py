"""Examining the toolchain: what is there, whether its parts agree, and whether it compiles."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.cache import places
from wavecc.checkup import probe
from wavecc.driver import toolchain_choice
from wavecc.errors import Declined, WaveccError, Why
from wavecc.llvm.library import LlvmError, api
from wavecc.planner import sdk_compiler
from wavecc.request import WAVECXX, parsing, search_path
from wavecc.system import files
from wavecc.system.pool import Pool
from wavecc.targets import CUDA, local_gpus
from wavecc.toolchain import cuda_toolkit, discovery, folders, manifest, sdk
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.llvm_install import NAMED, OF_SETUP, Llvm
from wavecc.toolchain.sdk import Sdk

ERROR, WARNING, NOTE = "error", "warning", "note"  # only an error stops compiling
_SETUP = "run 'wavetool setup'"


class Problem(NamedTuple):
    severity: str
    message: str
    cure: str


class Look(NamedTuple):
    part: str
    path: str
    origin: str
    verdict: str


class Checkup(NamedTuple):
    paths: dict[str, str | None]
    versions: dict[str, str | None]  # by the same keys
    gpus: list[str]
    looked: list[Look]
    problems: list[Problem]

    @property
    def compiles(self) -> bool:
        return all(problem.severity != ERROR for problem in self.problems)


def examine(settings: Mapping[str, str]) -> Checkup:
    """`settings` holds the environment, and any path flags by name."""
    checkup = Checkup({}, {}, local_gpus.processor_names(), [], [])
    paths, versions, _, looked, problems = checkup
    hip = _find_sdk(settings, checkup)
    chosen = _choose(settings, checkup)
    llvm, device_libs = None, None
    if isinstance(chosen, Toolchain):
        llvm, device_libs = chosen.llvm, chosen.device_libs
    elif chosen:
        with contextlib.suppress(WaveccError):  # its compiler will say so
            device_libs = discovery.device_libs(settings, None, chosen)
    toolkit, places = cuda_toolkit.find(settings)
    looked += [Look("CUDA toolkit", *place) for place in places]
    paths |= {
        "clang": llvm.clang if llvm else None,
        "lld": llvm.lld if llvm else None,
        "libllvm": (llvm and llvm.libllvm) or None,
        "hip_include": hip.include if hip else None,
        "hip_runtime": hip.runtime if hip else None,
        "device_libs": device_libs,
        "library_include": hip.library_include if hip else None,
        "cuda": toolkit.root if toolkit else None,
        "home": folders.home(settings).root,
        "cache": folders.cache(settings),
    }
    versions |= _llvm_versions(llvm) | _hip_versions(hip)
    if chosen and checkup.compiles and (failure := probe.first_failure(chosen, settings)):
        severity = ERROR if failure.in_compile else WARNING
        problems.append(Problem(severity, failure.message, failure.cure))
    if llvm:
        problems += _llvm_problems(llvm, versions)
    if hip:
        problems += _hip_problems(hip, versions)
    if toolkit and llvm:
        versions["cuda"] = sdk.dotted(toolkit.version())
        problems += _cuda_problems(settings)
    problems += _variable_problems(hip, settings)
    problems += _folder_problems(settings)
    return checkup


def _find_sdk(settings: Mapping[str, str], checkup: Checkup) -> Sdk | None:
    try:
        checkup.looked.extend(Look("ROCm SDK", *place) for place in sdk.find(settings)[1])
        return discovery.require_headers(discovery.sdk_of(settings))
    except WaveccError as error:
        checkup.problems.append(_error(error))
        return None


def _choose(settings: Mapping[str, str], checkup: Checkup) -> Toolchain | Sdk | None:
    chosen = None
    try:
        chosen, looks, complaint = toolchain_choice.choose(settings, afresh=True)
        checkup.looked[:0] = [Look("LLVM", *look) for look in looks]
        if complaint:
            cure = f"{_SETUP}, or set WAVECC_LLVM to an LLVM that suits the SDK"
            checkup.problems.append(Problem(WARNING, complaint, cure))
        if isinstance(chosen, Toolchain):
            discovery.require_device_libs(chosen.device_libs)
    except WaveccError as error:
        if _error(error) not in checkup.problems:
            checkup.problems.insert(0, _error(error))
        if chosen is None:
            named = settings.get(NAMED)
            place = (named, NAMED) if named else (folders.home(settings).packages, OF_SETUP)
            checkup.looked.insert(0, Look("LLVM", *place, "nothing of use"))
    return chosen


def _error(error: WaveccError) -> Problem:
    return Problem(ERROR, error.message, "; ".join(error.notes))


def _llvm_versions(llvm: Llvm | None) -> dict[str, str | None]:
    if llvm is None:
        return dict.fromkeys(("clang", "lld", "libllvm"))
    library = None
    if llvm.libllvm:
        with Pool(1) as pool:
            _, library = pool.complete(pool.call(lambda: _library_version(llvm.libllvm)))
    return {
        "clang": _stated_version(llvm.clang, "--version"),
        "lld": _stated_version(llvm.lld, "-flavor", "gnu", "--version"),
        "libllvm": library,
    }


def _library_version(path: str) -> str | None:
    try:
        return sdk.dotted(api.load(path))
    except LlvmError:
        return None


def _stated_version(*argv: str) -> str | None:
    try:
        done = subprocess.run(argv, capture_output=True, text=True, errors="replace", check=False)
    except OSError:
        return None
    version = re.search(r"\d+\.\d+\.\d+", done.stdout)
    return version[0] if version else None


def _hip_versions(hip: Sdk | None) -> dict[str, str | None]:
    runtime = os.path.realpath(hip.runtime) if hip and hip.runtime else ""
    in_name = re.search(r"\.so\.(\d+\.\d+(?:\.\d+)?)", runtime)
    return {
        "hip_include": sdk.dotted(hip.version) if hip else None,
        "hip_runtime": in_name[1] if in_name else None,
    }


def _llvm_problems(llvm: Llvm, versions: Mapping[str, str | None]) -> Iterator[Problem]:
    own = ("clang", "libllvm") if llvm.libllvm else ("clang",)
    parts = {name: versions[name] for name in ("clang", "lld", *own)}
    summary = ", ".join(f"{name} {version or 'will not load'}" for name, version in parts.items())
    major = llvm.major
    if not all((parts[name] or "").startswith(f"{major}.") for name in own):
        message = f"not all parts are LLVM {major} ({summary}), so plain clang does all the work"
        yield Problem(WARNING, message, f"set WAVECC_LLVM to a whole LLVM, or {_SETUP}")
    elif lender := llvm.borrowed_lld_folder:
        message = f"{llvm.root} has no lld, so that of {lender} serves ({summary})"
        yield Problem(NOTE, message, f"none is needed, but -flto needs lld {major}")
    elif len(set(parts.values())) > 1:
        message = f"the parts of LLVM differ in patch level ({summary})"
        yield Problem(NOTE, message, "none is needed, as they keep one ABI")
    if not llvm.libllvm:
        message = f"{Declined(Why.NO_LIBLLVM, llvm.name)}, so its own back end does that work"
        yield Problem(NOTE, message, "none is needed, but some options then take another LLVM")
    elif not llvm.is_tested:
        message = f"wavecc was never tested with the LLVM in {llvm.root}"
        yield Problem(NOTE, message, "run 'wavetool selftest' and 'wavetool compare'")
    if not llvm.tool("clang-offload-bundler"):
        yield Problem(
            WARNING,
            f"{llvm.root} has no clang-offload-bundler, which -fgpu-rdc and plain clang need",
            f"install it (Debian and Ubuntu: clang-tools-{major}), or unset WAVECC_LLVM",
        )


def _hip_problems(hip: Sdk, versions: Mapping[str, str | None]) -> Iterator[Problem]:
    if not (runtime := versions["hip_runtime"]):
        return
    release = tuple(map(int, runtime.split(".")[:2]))
    message = f"the HIP headers are {sdk.dotted(hip.version[:2])} and the runtime is "
    cure = "install the headers and the runtime from one release of ROCm"
    if hip.origin == OF_SETUP:
        cure = "install ROCm, whose parts agree; wavecc prefers it to the SDK from 'wavetool setup'"
    if release[0] != hip.version[0]:
        yield Problem(WARNING, f"{message}{sdk.dotted(release)}, which has another ABI", cure)
    elif release < hip.version[:2]:
        yield Problem(NOTE, f"{message}{sdk.dotted(release)}, so newer calls will not link", cure)


def _cuda_problems(settings: Mapping[str, str]) -> Iterator[Problem]:
    """HIP works without it, so none is an error."""
    chosen = toolchain_choice.for_platform(CUDA, settings).toolchain
    if failure := probe.first_failure(chosen, settings, probe.CUDA):
        yield Problem(WARNING, f"for CUDA, {failure.message}", cuda_toolkit.CURE)


def _variable_problems(hip: Sdk | None, settings: Mapping[str, str]) -> Iterator[Problem]:
    try:
        asked = parsing.read(WAVECXX, (), settings)
    except WaveccError as error:
        yield _error(error)
        return
    if asked.passthrough:
        other = "the SDK's own compiler" if asked.wants_sdk_compiler else "plain clang"
        message = f"WAVECC_PASSTHROUGH leaves all work to {other}"
        if asked.wants_sdk_compiler and not (hip and sdk_compiler.exists(hip)):
            yield Problem(ERROR, f"{message}, and it has none", "unset it")
        else:
            yield Problem(WARNING, message, "unset it")
    if not hip:
        return
    for warning in search_path.foreign_headers(asked, hip, settings):
        yield Problem(WARNING, *warning.message.rsplit("; ", 1))


def _folder_problems(settings: Mapping[str, str]) -> Iterator[Problem]:
    home = folders.home(settings)
    installed = manifest.load(home)
    if damaged := installed and installed.damaged_file(home):
        yield Problem(WARNING, f"{damaged} is not as it was installed", f"{_SETUP} to repair it")
    if (named := settings.get("TMPDIR")) and (used := files.temporary_root(settings)) != named:
        message = f"{named} (from TMPDIR) cannot be written, so scratch files go to {used}"
        yield Problem(WARNING, message, "set TMPDIR to a folder that you may write to")
    nearest = cache = folders.cache(settings)
    while not os.path.lexists(nearest):
        nearest = os.path.dirname(nearest)
    is_writable = os.path.isdir(nearest) and os.access(nearest, os.W_OK)
    if not is_writable and not places.is_read_only(settings):
        message = f"the cache {cache} cannot be written, so compiling is slower"
        yield Problem(WARNING, message, "set WAVECC_CACHE_DIR to a folder that you may write to")
