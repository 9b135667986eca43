"""`wavetool doctor`"""

import argparse
from collections.abc import Mapping, Sequence

from wavecc.checkup import installation, remote_cache, workers
from wavecc.checkup.installation import Checkup, Problem
from wavecc.checkup.remote_cache import Access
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
    checkup = installation.examine({**environ, **flags})
    cluster, problems = workers.examine(environ, checkup.paths["libllvm"])
    access, of_store = remote_cache.examine(environ)
    checkup.problems.extend((*problems, *of_store))
    if arguments.json:
        output.print_json(_as_json(checkup, cluster, access))
    else:
        _print(checkup, cluster, access)
    return output.YES if checkup.compiles else output.NO


def print_problems(problems: Sequence[Problem]) -> None:
    for severity, message, cure in problems:
        print(f"{severity}: {message}\n  cure: {cure}")


def _as_json(checkup: Checkup, cluster: Roster | None, access: Access | None) -> dict[str, object]:
    return {
        "ok": checkup.compiles,
        **checkup.paths,
        "versions": checkup.versions,
        "gpus": checkup.gpus,
        "looked": [look._asdict() for look in checkup.looked],
        "problems": [problem._asdict() for problem in checkup.problems],
        "cluster": cluster.as_json() if cluster else None,
        "remote_cache": access._asdict() if access else None,
    }


def _print(checkup: Checkup, cluster: Roster | None, access: Access | None) -> None:
    rows = [
        (title, checkup.versions.get(key) or "", checkup.paths[key] or "not found")
        for key, title in _TITLES.items()
    ]
    output.print_table(None, [*rows, ("GPUs", "", ", ".join(checkup.gpus) or "none")])
    print()
    output.print_table(("Looked for", "in", "because of", "and found"), checkup.looked)
    print()
    if cluster and cluster.workers:
        rows = [(x.address, str(x.threads), x.mismatch or "yes") for x in cluster.workers]
        output.print_table((f"Worker of {cluster.address}", "Threads", "Takes our jobs"), rows)
        print()
    if access and access.seconds is not None:
        use = "read and written" if access.writable else "read"
        print(f"The remote cache at {access.url} can be {use}. ", end="")
        print(f"A request takes {access.seconds * 1000:.0f} ms.\n")
    print_problems(checkup.problems)
    print("Compiling works." if checkup.compiles else "Compiling does not work.")
