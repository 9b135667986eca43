"""`wavetool selftest` has its own program, as the simulator's tests could hang a GPU."""

import argparse
import os
import platform
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc import __version__, own_programs
from wavecc.checkup import installation
from wavecc.driver import toolchain_choice
from wavecc.errors import WaveccError
from wavecc.settings import knobs
from wavecc.system import files, process
from wavecc.targets import local_gpus, target_id
from wavecc.tool import output
from wavecc.toolchain import llvm_install

_SOURCE = os.path.join(os.path.dirname(__file__), "selftest.hip")
_COMPILER = own_programs.command("wavecc")
_BOTH_WAVE_SIZES = "gfx90a,gfx1100"
_CLANG = "plain clang"
_PATIENCE = 120  # seconds for one run
_PASSED, _FAILED = "passed", "FAILED"


class _Run(NamedTuple):
    build: str
    target: str
    result: str
    detail: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--simulate", action="store_true", help="even if there is a GPU")
    parser.add_argument(
        "--offload-arch",
        metavar="IDS",
        help=f"the targets (default: the GPUs present, or {_BOTH_WAVE_SIZES} in the simulator)",
    )
    output.add_json_option(parser)


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    gpus = local_gpus.processor_names()
    simulates = arguments.simulate or not gpus
    default = _BOTH_WAVE_SIZES if simulates else ",".join(gpus)
    named = target_id.split_names(arguments.offload_arch or default)
    if not named:
        raise WaveccError("--offload-arch names no target")
    environ = {**environ, "WAVECC_PASSTHROUGH": "0", "NO_COLOR": "1"}
    checkup = installation.examine(environ)
    for problem in checkup.problems:
        if problem.severity == installation.ERROR:
            raise WaveccError(problem.message, problem.cure)
    if not (clang := checkup.paths["clang"]):
        message = "only the SDK's own compiler works here, so there is nothing of wavecc's to test"
        raise WaveccError(message, "'wavetool doctor' says why")
    if not checkup.paths["libllvm"]:  # all builds must be of the LLVM that the report names
        llvm = toolchain_choice.for_tool(environ, "'wavetool selftest'").llvm
        environ = {**environ, llvm_install.NAMED: llvm.root}
        checkup, clang = installation.examine(environ), llvm.clang
    if arguments.offload_arch is not None:
        learn = partial(llvm_install.learn_processor, clang)
        named = [str(target_id.parse_name(name, "--offload-arch", learn)) for name in named]
    with files.scratch_folder(environ) as scratch:
        # We run what we build, so none of it may have come from a remote store.
        own = {"WAVECC_REMOTE_CACHE": "off", "WAVECC_CACHE_DIR": f"{scratch}/cache"}
        trial = _Trial(named, simulates, {**environ, **own}, f"{scratch}/selftest")
        rows = [row for build in _builds(simulates) for row in trial.rows(build)]
    ok = all(row.result == _PASSED for row in rows)
    facts = {"wavecc": __version__, **checkup.versions, "python": platform.python_version()}
    facts |= {"linux": platform.release(), "gpus": ", ".join(gpus) or "none"}
    if arguments.json:
        results = [row._asdict() for row in rows]
        output.print_json({"ok": ok, "simulated": simulates, "versions": facts, "runs": results})
    else:
        _print(facts, rows, simulates)
    return output.YES if ok else output.NO


def _builds(simulates: bool) -> Iterator[str]:
    """On a GPU, plain clang's result tells a fault of ours from one of the machine."""
    if not simulates:
        yield _CLANG
    yield from (f"--gpu-inline-profile={profile}" for profile in knobs.PROFILES)
    strategies = (word for word in knobs.BY_NAME[knobs.LDS].words if word != knobs.LLVM)
    yield from (f"--gpu-lds={strategy}" for strategy in strategies)


class _Trial(NamedTuple):
    targets: Sequence[str]
    simulates: bool
    environ: Mapping[str, str]
    program: str

    def rows(self, build: str) -> Iterator[_Run]:
        if os.isatty(2):
            process.show(f"Trying {build}\n")
        listed = ",".join(self.targets)
        flags = ["--gpu-simulate"] if self.simulates else []
        if build != _CLANG:
            flags.append(build)
        argv = (*_COMPILER, f"--offload-arch={listed}", *flags, _SOURCE, "-o", self.program)
        if fault := self._fault(argv, {"WAVECC_PASSTHROUGH": str(int(build == _CLANG))}, None):
            yield _Run(build, listed, _FAILED, f"it does not build: {fault}")
            return
        for target in self.targets if self.simulates else [listed]:
            fault = self._fault([self.program], {"WAVECC_SIMULATE_TARGET": target}, _PATIENCE)
            yield _Run(build, target, _FAILED if fault else _PASSED, fault)

    def _fault(self, argv: Sequence[str], variables: Mapping[str, str], limit: int | None) -> str:
        environ = {**self.environ, **variables}
        try:
            done = subprocess.run(
                argv, env=environ, capture_output=True, errors="replace", timeout=limit, check=False
            )
        except subprocess.TimeoutExpired:
            return f"it did not end in {limit} s"
        if done.returncode == 0:
            return ""
        lines = [*done.stdout.splitlines(), *(x for x in done.stderr.splitlines() if "rror" in x)]
        text = "; ".join(lines[:3]) or f"exit status {done.returncode}"
        text, home = text.replace(_SOURCE, "selftest.hip"), os.path.expanduser("~/")
        return text if home == "/" else text.replace(home, "~/")


def _print(facts: Mapping[str, str | None], rows: Sequence[_Run], simulates: bool) -> None:
    print(", ".join(f"{name} {value or 'unknown'}" for name, value in facts.items()), end="\n\n")
    detail = "Detail" if any(row.detail for row in rows) else ""
    output.print_table(("Build", "Target", "Result", detail), rows)
    passed = sum(row.result == _PASSED for row in rows)
    where = "in the simulator, and none on a GPU" if simulates else "on the first GPU"
    print(f"\n{passed} of {len(rows)} runs passed {where}.")
