"""The programs behind the shims that builds ask about the SDK and the GPUs."""

import argparse
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from wavecc.driver import answers, toolchain_choice
from wavecc.errors import WaveccError, render
from wavecc.planner import sdk_compiler
from wavecc.request import target_choice
from wavecc.system import process
from wavecc.targets import local_gpus
from wavecc.toolchain import discovery, sdk
from wavecc.toolchain.sdk import Sdk

_PROGRAM = "hipconfig"
_LABEL_WIDTH = 19
_LABELS = {
    ("--version", "-v"): "HIP version",
    ("--path", "-p"): "HIP_PATH",
    ("--rocmpath", "-R"): "ROCM_PATH",
    ("--compiler", "-c"): "HIP_COMPILER",
    ("--platform", "-P"): "HIP_PLATFORM",
    ("--runtime", "-r"): "HIP_RUNTIME",
    ("--cpp_config", "-C"): "CPP_CONFIG",
    ("--hipclangpath", "-l"): "HIP_CLANG_PATH",
}


def main() -> NoReturn:
    try:
        sys.stdout.buffer.write(os.fsencode(_answer(sys.argv[1:], os.environ)))
    except (WaveccError, OSError) as error:
        process.show(render(_PROGRAM, error))
        sys.exit(1)
    sys.exit(0)


def _clang_folder(environ: Mapping[str, str]) -> str:
    chosen = toolchain_choice.choose(environ).chosen
    clang = sdk_compiler.clang_of(chosen) if isinstance(chosen, Sdk) else chosen.llvm.clang
    return os.path.dirname(clang or "")


def enumerate_agents() -> NoReturn:
    """This is `rocm_agent_enumerator`, whose list begins with the CPU."""
    try:
        named = target_choice.listed_in_file(os.environ)
    except OSError as error:
        process.show(render("rocm_agent_enumerator", error))
        sys.exit(1)
    print("\n".join((target_choice.CPU, *(named or local_gpus.processor_names()))))
    sys.exit(0)


def _spellings(long: str, short: str) -> tuple[str, ...]:
    """The real one takes each name with one dash or with two."""
    return long, short, long[1:], f"-{short}"


def _answer(argv: Sequence[str], environ: Mapping[str, str]) -> str:
    parser = argparse.ArgumentParser(_PROGRAM, description="Describes the SDK that wavecc uses.")
    for flags, label in _LABELS.items():
        names = _spellings(*flags)
        parser.add_argument(*names, dest="asked", action="append_const", const=label, help=label)
    everything = (*_spellings("--full", "-f"), "--check", "-check")
    parser.add_argument(*everything, action="store_true", help="all of these")
    newline = _spellings("--newline", "-n")
    parser.add_argument(*newline, action="store_true", help="end with a newline")
    parser.add_argument("--shims", help=argparse.SUPPRESS)  # the root that this program is in
    arguments = parser.parse_args(argv)
    hip = discovery.require_headers(sdk.find(environ)[0])

    def value(label: str) -> str:
        return _value(label, hip, arguments.shims, environ)

    if arguments.full or not arguments.asked:
        first, *others = _LABELS.values()
        rows = "".join(f"{label:{_LABEL_WIDTH}}:{value(label)}\n" for label in others)
        return f"{first}: {value(first)}\n\n==hipconfig\n{rows}"
    # Builds use an answer as it comes, so there is no newline.
    text = " ".join(map(value, arguments.asked))
    return f"{text}\n" if arguments.newline else text


def _value(label: str, hip: Sdk, shims: str | None, environ: Mapping[str, str]) -> str:
    """In a root of shims the paths lead there, as builds look for the compilers below them."""
    if label == "HIP_CLANG_PATH":
        return f"{shims}/llvm/bin" if shims else _clang_folder(environ)
    root = hip.root
    if shims and os.path.realpath(f"{shims}/{sdk.STANDS_FOR}") == os.path.realpath(root):
        root = shims
    return {
        "HIP version": hip.full_version,
        "HIP_PATH": root,
        "ROCM_PATH": root,
        "HIP_COMPILER": "clang",
        "HIP_PLATFORM": "amd",
        "HIP_RUNTIME": "rocclr",
        "CPP_CONFIG": f" -D__HIP_PLATFORM_HCC__= {shlex.join(answers.host_flags(hip))}",
    }[label]
