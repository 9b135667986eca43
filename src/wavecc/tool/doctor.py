"""`wavetool doctor`"""

import argparse
from collections.abc import Mapping, Sequence

from wavecc.checkup import installation, workers
from wavecc.checkup.installation import Checkup, Problem
from wavecc.checkup.workers import Roster
from wavecc.tool import output

_PATH_FLAGS = ("--rocm-path", "--hip-path", "--rocm-device-lib-path", "--cuda-path")
_TITLES = {
    "clang": "clang",
    "lld": "lld",
    "libllvm": "libLLVM",
    "hip_include": "HIP headers",
    "hip_runtime": "HIP runtime",
    "device_libs": "device libraries",
    "library_include": "rocPRIM headers",
    "cuda": "CUDA toolkit",
    "home": "WAVECC_HOME",
    "cache": "cache",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output.add_json_option(parser)
    for flag in _PATH_FLAGS:
        parser.add_argument(flag, metavar="DIR", dest=flag, help="as for the compiler")


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    flags = {flag: path for flag in _PATH_FLAGS if (path := getattr(arguments, flag))}
    found = installation.examine({**environ, **flags})
    cluster, problems = workers.examine(environ, found.paths["libllvm"])
    found.problems.extend(problems)
    if arguments.json:
        output.print_json({**_as_json(found), "cluster": cluster and cluster.as_json()})
    else:
        _print(found, cluster)
    return output.YES if found.compiles else output.NO


def print_problems(problems: Sequence[Problem]) -> None:
    for severity, message, cure in problems:
        print(f"{severity}: {message}\n  cure: {cure}")


def _as_json(found: Checkup) -> dict[str, object]:
    return {
        "ok": found.compiles,
        **found.paths,
        "versions": found.versions,
        "gpus": found.gpus,
        "looked": [each._asdict() for each in found.looked],
        "problems": [each._asdict() for each in found.problems],
    }


def _print(found: Checkup, cluster: Roster | None) -> None:
    rows = [
        (title, found.versions.get(key) or "", found.paths[key] or "not found")
        for key, title in _TITLES.items()
    ]
    output.print_table(None, [*rows, ("GPUs", "", ", ".join(found.gpus) or "none")])
    print()
    output.print_table(("Looked for", "in", "because of", "and found"), found.looked)
    print()
    if cluster and cluster.workers:
        rows = [(x.address, str(x.threads), x.mismatch or "yes") for x in cluster.workers]
        output.print_table((f"Worker of {cluster.address}", "Threads", "Takes our jobs"), rows)
        print()
    print_problems(found.problems)
    print("Compiling works." if found.compiles else "Compiling does not work.")
