"""The programs behind the shims that builds ask about the SDK and the GPUs."""

import argparse
import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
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
_Answer = Callable[[Sdk, Mapping[str, str]], str]
_OF_CLANG = ("--hipclangpath", "-l")
_QUESTIONS: dict[tuple[str, str], tuple[str, _Answer]] = {
    ("--version", "-v"): ("HIP version", lambda hip, _: sdk.dotted(hip.version)),
    ("--path", "-p"): ("HIP_PATH", lambda hip, _: hip.root),
    ("--rocmpath", "-R"): ("ROCM_PATH", lambda hip, _: hip.root),
    ("--compiler", "-c"): ("HIP_COMPILER", lambda *_: "clang"),
    ("--platform", "-P"): ("HIP_PLATFORM", lambda *_: "amd"),
    ("--runtime", "-r"): ("HIP_RUNTIME", lambda *_: "rocclr"),
    ("--cpp_config", "-C"): ("CPP_CONFIG", lambda hip, _: shlex.join(answers.host_flags(hip))),
    _OF_CLANG: ("HIP_CLANG_PATH", lambda _, environ: _clang_folder(environ)),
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
    for flags, (label, _) in _QUESTIONS.items():
        names = _spellings(*flags)
        parser.add_argument(*names, dest="asked", action="append_const", const=flags, help=label)
    everything = (*_spellings("--full", "-f"), "--check", "-check")
    parser.add_argument(*everything, action="store_true", help="all of these")
    newline = _spellings("--newline", "-n")
    parser.add_argument(*newline, action="store_true", help="end with a newline")
    parser.add_argument("--shims", help=argparse.SUPPRESS)  # the root that this program is in
    arguments = parser.parse_args(argv)
    hip = discovery.require_headers(sdk.find(environ)[0])
    questions = dict(_QUESTIONS)
    if arguments.shims:
        questions[_OF_CLANG] = (questions[_OF_CLANG][0], lambda *_: f"{arguments.shims}/llvm/bin")
    if arguments.full or not arguments.asked:
        return "".join(f"{label}: {ask(hip, environ)}\n" for label, ask in questions.values())
    # Builds use an answer as it comes, so there is no newline.
    text = " ".join(questions[flags][1](hip, environ) for flags in arguments.asked)
    return f"{text}\n" if arguments.newline else text
