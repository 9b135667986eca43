"""The program behind the shim `hipconfig`, which builds ask about the SDK."""

import argparse
import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from wavecc.driver import answers, toolchain_choice
from wavecc.errors import WaveccError, render
from wavecc.planner import sdk_compiler
from wavecc.system import process
from wavecc.toolchain import discovery, sdk
from wavecc.toolchain.sdk import Sdk

_PROGRAM = "hipconfig"
_Answer = Callable[[Sdk, Mapping[str, str]], str]
_QUESTIONS: dict[tuple[str, ...], tuple[str, _Answer]] = {
    ("--version", "-v"): ("HIP version", lambda hip, _: sdk.dotted(hip.version)),
    ("--path", "-p"): ("HIP_PATH", lambda hip, _: hip.root),
    ("--rocmpath", "-R"): ("ROCM_PATH", lambda hip, _: hip.root),
    ("--compiler", "-c"): ("HIP_COMPILER", lambda *_: "clang"),
    ("--platform", "-P"): ("HIP_PLATFORM", lambda *_: "amd"),
    ("--runtime", "-r"): ("HIP_RUNTIME", lambda *_: "rocclr"),
    ("--cpp_config", "-C"): ("CPP_CONFIG", lambda hip, _: shlex.join(answers.host_flags(hip))),
    ("--hipclangpath", "-l"): ("HIP_CLANG_PATH", lambda _, environ: _clang_folder(environ)),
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


def _answer(argv: Sequence[str], environ: Mapping[str, str]) -> str:
    parser = argparse.ArgumentParser(_PROGRAM, description="Describes the SDK that wavecc uses.")
    for flags, (label, _) in _QUESTIONS.items():
        parser.add_argument(*flags, dest="asked", action="append_const", const=flags, help=label)
    parser.add_argument("--full", "-f", "--check", action="store_true", help="all of these")
    parser.add_argument("--newline", "-n", action="store_true", help="end with a newline")
    arguments = parser.parse_args(argv)
    hip = discovery.require_headers(sdk.find(environ)[0])
    if arguments.full or not arguments.asked:
        return "".join(f"{label}: {ask(hip, environ)}\n" for label, ask in _QUESTIONS.values())
    # Builds use an answer as it comes, so there is no newline.
    text = " ".join(_QUESTIONS[flags][1](hip, environ) for flags in arguments.asked)
    return f"{text}\n" if arguments.newline else text
