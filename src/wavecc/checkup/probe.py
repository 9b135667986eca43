"""Building a small program, to learn whether the toolchain works and what it lacks."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from wavecc import planner
from wavecc.build import run
from wavecc.checkup import cures
from wavecc.engine import core
from wavecc.errors import WaveccError, render
from wavecc.plan import PlainClang
from wavecc.planner import sdk_compiler
from wavecc.request import WAVECC, WAVECXX, DriverMode, parsing
from wavecc.system import files, process
from wavecc.targets import processors
from wavecc.toolchain import folders, manifest
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.llvm_install import NAMED
from wavecc.toolchain.sdk import ROOT_SETTINGS, Sdk

PROGRAM = "wavetool"
_SOURCE = b"""#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
__global__ void probe(float *x) { x[threadIdx.x] = sinf(*x); }
int main() { probe<<<1, 1>>>(nullptr); }
"""
_COMPILER = "install a C++ compiler (Debian and Ubuntu: g++; Fedora and SUSE: gcc-c++)"
_LIBRARY = f"{_COMPILER}; clang uses the newest GCC in /usr/lib/gcc, so it must be that version"

# What the output must hold, the cause, and its cure
_CAUSES = (
    (r"standard C\+\+ header|'(?:c[a-z]+|limits|new)' file not found", "the C++ headers", _LIBRARY),
    (r"'(?:features|stdlib|math|bits/[\w-]+)\.h' file not found", "the C headers", _COMPILER),
    (r"(?:find|open) (?:-lstdc\+\+|-lgcc|S?crt\w+\.o)", "the C++ libraries", _LIBRARY),
    (r'Executable "ld" doesn|posix_spawn failed', "the binutils", _COMPILER),
)


class Failure(NamedTuple):
    in_compile: bool
    message: str
    cure: str


class Subject(NamedTuple):
    mode: DriverMode
    source: str
    target: str


HIP = Subject(WAVECC, "probe.hip", processors.DEFAULT.name)
CUDA = Subject(WAVECXX, "probe.cu", "sm_80")


def first_failure(
    chosen: Toolchain | Sdk, settings: Mapping[str, str], subject: Subject = HIP
) -> Failure | None:
    with files.scratch_folder(settings) as scratch:
        files.write(source := f"{scratch}/{subject.source}", _SOURCE)
        target = f"--offload-arch={subject.target}"
        compile_ = (target, "-c", source, "-o", f"{scratch}/probe.o")
        if said := _complaint(subject.mode, compile_, chosen, settings, scratch):
            return Failure(True, *_diagnose("compile", said, settings))
        link = (target, f"{scratch}/probe.o", "-o", f"{scratch}/probe")
        if said := _complaint(subject.mode, link, chosen, settings, scratch):
            return Failure(False, *_diagnose("link", said, settings))
    return None


def _complaint(
    mode: DriverMode,
    argv: tuple[str, ...],
    chosen: Toolchain | Sdk,
    settings: Mapping[str, str],
    scratch: str,
) -> str | None:
    """What the compiler said, if it failed."""
    environ = {**settings, "WAVECC_CACHE": "off", "WAVECC_CLUSTER": "off", "NO_COLOR": "1"}
    said: list[str] = []
    try:
        request = parsing.parse(mode, argv, environ)
        if isinstance(chosen, Sdk):
            return _complaint_of_clang(sdk_compiler.plan(request, chosen, environ), scratch)
        with core.opened(chosen.llvm, environ, request.jobs) as work:
            if isinstance(plan := planner.plan(request, chosen, work), PlainClang):
                return _complaint_of_clang(plan, scratch)
            ok = run.execute(plan, work, lambda message: said.append(render(PROGRAM, message)))
    except WaveccError as error:
        return render(PROGRAM, error)
    return None if ok else "".join(said) or "no reason was given"


def _complaint_of_clang(plan: PlainClang, scratch: str) -> str | None:
    done = process.run(plan.argv, {**plan.variables, "TMPDIR": scratch})
    return None if done.ok else done.stderr or done.describe()


def _diagnose(step: str, said: str, settings: Mapping[str, str]) -> tuple[str, str]:
    lines = said.strip().splitlines()
    first = next((line for line in lines if re.search(r"error|cannot|undefined", line)), lines[0])
    for pattern, missing, cure in _CAUSES:
        if re.search(pattern, said):
            return f"{missing} are missing, so a test program does not {step}: {first}", cure
    return f"a test program does not {step}: {first}", _general_cure(settings)


def _general_cure(settings: Mapping[str, str]) -> str:
    remedies = []
    if chosen := [name for name in (NAMED, *ROOT_SETTINGS) if settings.get(name)]:
        remedies.append(f"try without {' and '.join(chosen)}")
    if not manifest.load(folders.home(settings)):
        remedies.append("run 'wavetool setup'")
    return ", or ".join(remedies) or cures.LAST_RESORT
