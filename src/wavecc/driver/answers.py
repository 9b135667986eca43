"""The compilers print these answers when they are asked about themselves."""

import contextlib
import os
import shlex
import sys
from collections.abc import Mapping

from wavecc import __version__
from wavecc.clang_driver import clang_command
from wavecc.driver import toolchain_choice
from wavecc.errors import WaveccError
from wavecc.request import Request, hipcc, options
from wavecc.request.options import Kind
from wavecc.system import files, process
from wavecc.toolchain import discovery
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import Sdk
from wavecc.toolchain.sdk import find as find_sdk

_HELP = """usage: {program} [options] file...

Compiles and links HIP and CUDA code with the conventions of {imitates}.

{options}

Every other option means what it means to clang.
'wavetool setup' installs a toolchain, and 'wavetool doctor' checks it."""


def answer(request: Request, environ: Mapping[str, str]) -> bool:
    """Prints what the command asks about, and returns whether that is all there is to do."""
    settings, is_hipcc = {**environ, **request.sdk_paths}, request.mode.is_hipcc
    if request.has(Kind.HELP, Kind.HELP_HIDDEN):
        _print_help(request, environ)
    elif is_hipcc and not request.arguments:
        print("No arguments were given; 'wavecc --help' lists the options.")
    elif is_hipcc and request.has(Kind.HIPCC_QUESTION):
        _print_for_hipcc(request, discovery.require_headers(find_sdk(settings)[0]))
    else:
        if request.has(Kind.VERSION) and is_hipcc and (sdk := find_sdk(settings)[0]):
            print(f"HIP version: {sdk.full_version}", flush=True)  # clang's lines follow
        return False
    return True


def print_own_version() -> None:
    """It comes last, as builds take the first number for that of HIP or of clang."""
    print(f"wavecc version {__version__}", flush=True)


def host_flags(sdk: Sdk) -> tuple[str, ...]:
    """Returns the flags with which any C++ compiler can use HIP's API."""
    return "-D__HIP_PLATFORM_AMD__=", f"-I{sdk.include}"


def print_verbosely(request: Request, toolchain: Toolchain, scratch: str) -> None:
    """This answers HIPCC_VERBOSE. The command shown is the one that wavecc stands in for."""
    if request.verbosity & hipcc.SHOWS_PATHS and (sdk := toolchain.sdk):
        paths = {
            "HIP_PATH": sdk.root,
            "HIP_PLATFORM": "amd",
            "HIP_COMPILER": "clang",
            "HIP_RUNTIME": "rocclr",
            "ROCM_PATH": sdk.root,
            "HIP_CLANG_PATH": os.path.dirname(toolchain.llvm.clang),
            "HIP_INCLUDE_PATH": sdk.include,
            "HIP_LIB_PATH": os.path.dirname(sdk.runtime or ""),
            "DEVICE_LIB_PATH": toolchain.device_libs or "",
        }
        _print("\n".join(f"{name}={value}" for name, value in paths.items()))
    if request.verbosity & hipcc.SHOWS_ARGUMENTS:
        words = (word for argument in request.arguments for word in argument.words)
        _print(f"hipcc-args: {shlex.join(words)}")
    if request.verbosity & hipcc.SHOWS_COMMAND:
        command = clang_command.tuned(clang_command.build(request, toolchain, scratch), request)
        _print(f"hipcc-cmd: {shlex.join(command)}")


def _print_help(request: Request, environ: Mapping[str, str]) -> None:
    with_hidden = request.has(Kind.HELP_HIDDEN)
    lines = "\n".join(options.help_lines(with_hidden))
    print(_HELP.format(options=lines, **request.mode._asdict()), flush=True)
    if with_hidden:
        with contextlib.suppress(WaveccError):  # with no toolchain, there is only our part
            clang = toolchain_choice.choose(environ).toolchain.llvm.clang
            process.run((clang, "--help-hidden"), {})


def _print_for_hipcc(request: Request, sdk: Sdk) -> None:
    if "--short-version" in request.flags:
        print(sdk.full_version)
    if "--cxxflags" in request.flags:
        _print(shlex.join(host_flags(sdk)))
    if "--ldflags" in request.flags:
        folder, name = os.path.split(discovery.require_runtime(sdk))
        _print(shlex.join((f"-L{folder}", f"-l:{name}", f"-Wl,-rpath,{folder}")))


def _print(text: str) -> None:
    """The text is written as bytes, as a path need not be UTF-8."""
    sys.stdout.flush()
    files.publish("-", os.fsencode(f"{text}\n"))
