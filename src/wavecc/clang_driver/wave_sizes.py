"""The wave size of each pass of a HIP compile."""

from collections.abc import Sequence
from itertools import pairwise

from wavecc.clang_driver import clang_jobs
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.targets.target_id import TargetId

_FEATURE = "+wavefrontsize64"


def of(targets: Sequence[TargetId], command: Argv, scratch: str) -> dict[str, int]:
    """By the name that -Xarch_ takes. Wave64 has many spellings, so clang reads them."""
    may_differ = any("wavefrontsize" in word or word.startswith("--config") for word in command)
    jobs = clang_jobs.ask(command, scratch).jobs if may_differ else ()
    sizes = {"host": 64}
    for target in targets:
        if default := target.processor.wave_size:
            sizes[str(target)] = 64 if any(_is_wide(job, target) for job in jobs) else default
    return sizes


def _is_wide(job: Argv, target: TargetId) -> bool:
    pairs = list(pairwise(job))
    last = {value[1:]: value for flag, value in pairs if flag == "-target-feature"}
    wanted = {_FEATURE, *("-+"[on] + name for name, on in target.features)}
    return ("-target-cpu", target.processor.name) in pairs and wanted <= {*last.values()}
