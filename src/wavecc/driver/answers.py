"""What the compilers print when they are asked about themselves."""

import contextlib
import os
import shlex
import sys
from collections.abc import Mapping

from wavecc import __version__
from wavecc.clang_driver import clang_command
from wavecc.driver import toolchain_choice
from wavecc.errors import WaveccError
from wavecc.request import DriverMode, Request, hipcc, options
from wavecc.request.options import Kind
from wavecc.system import files, process
from wavecc.toolchain import discovery, sdk
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import Sdk


def print_versions(asked: Request, environ: Mapping[str, str]) -> None:
    """clang adds its own lines afterwards. Like hipcc, `wavecc` names HIP first."""
    found, _ = sdk.find({**environ, **asked.sdk_paths})
    if found and asked.mode.is_hipcc:
        print(f"HIP version: {sdk.dotted(found.version)}")
    print(f"wavecc version {__version__}", flush=True)


def print_help(asked: Request, environ: Mapping[str, str]) -> None:
    with_hidden = asked.has(Kind.HELP_HIDDEN)
    print(_help(asked.mode, with_hidden), flush=True)
    with contextlib.suppress(WaveccError):  # with no toolchain, there is only ours
        if with_hidden:
            process.run(
                (toolchain_choice.choose(environ).toolchain.llvm.clang, "--help-hidden"), {}
            )


def print_for_hipcc(asked: Request, environ: Mapping[str, str]) -> None:
    """For `--short-version`, `--cxxflags` and `--ldflags`."""
    found = discovery.require_headers(sdk.find({**environ, **asked.sdk_paths})[0])
    if "--short-version" in asked.flags:
        print(sdk.dotted(found.version))
    if "--cxxflags" in asked.flags:
        _print(shlex.join(host_flags(found)))
    if "--ldflags" in asked.flags:
        folder, name = os.path.split(discovery.require_runtime(found))
        _print(shlex.join((f"-L{folder}", f"-l:{name}", f"-Wl,-rpath,{folder}")))


def host_flags(found: Sdk) -> tuple[str, ...]:
    """With which any C++ compiler can use HIP's API."""
    return "-D__HIP_PLATFORM_AMD__=", f"-I{found.include}"


def print_verbosely(asked: Request, toolchain: Toolchain, scratch: str) -> None:
    """For HIPCC_VERBOSE. The command is the one that wavecc stands in for."""
    if asked.verbosity & hipcc.SHOWS_PATHS and (found := toolchain.sdk):
        paths = {
            "HIP_PATH": found.root,
            "HIP_PLATFORM": "amd",
            "HIP_COMPILER": "clang",
            "HIP_RUNTIME": "rocclr",
            "ROCM_PATH": found.root,
            "HIP_CLANG_PATH": os.path.dirname(toolchain.llvm.clang),
            "HIP_INCLUDE_PATH": found.include,
            "HIP_LIB_PATH": os.path.dirname(found.runtime or ""),
            "DEVICE_LIB_PATH": toolchain.device_libs or "",
        }
        _print("\n".join(f"{name}={value}" for name, value in paths.items()))
    if asked.verbosity & hipcc.SHOWS_ARGUMENTS:
        words = (word for each in asked.arguments for word in each.words)
        _print(f"hipcc-args: {shlex.join(words)}")
    if asked.verbosity & hipcc.SHOWS_COMMAND:
        command = clang_command.tuned(clang_command.build(asked, toolchain, scratch), asked)
        _print(f"hipcc-cmd: {shlex.join(command)}")


def _print(text: str) -> None:
    """A path need not be UTF-8."""
    sys.stdout.flush()
    files.publish("-", os.fsencode(f"{text}\n"))


def _help(mode: DriverMode, with_hidden: bool) -> str:
    return "\n".join(
        [
            f"usage: {mode.program} [options] file...",
            "",
            f"Compiles and links HIP and CUDA code with the conventions of {mode.imitates}.",
            "",
            *options.help_lines(with_hidden),
            "",
            "Every other option means what it means to clang.",
            "'wavetool setup' installs a toolchain, and 'wavetool doctor' checks it.",
        ]
    )
