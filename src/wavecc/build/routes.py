"""Other modules say why they decline or fail. What follows from that is decided here alone.

clang has the last word: what fails our way is tried again in a plainer one, so that the verdict and
its wording are clang's. The exception is tuning that clang lacks, under which we refuse.
"""

import os
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import TypeVar

from wavecc.backend import CodegenOptions
from wavecc.build import Crash, Failed, Route, Stage
from wavecc.clang_driver.clang_jobs import JobListing
from wavecc.clang_driver.job_graph import Graph
from wavecc.engine.core import Work
from wavecc.engine.journal import HEADER, PLAIN_CLANG, SHARED_FRONT_END, Verdict
from wavecc.errors import Declined, WaveccError, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import BEYOND_THE_IR, PACKAGE, Role
from wavecc.request import Request
from wavecc.request.options import Kind
from wavecc.settings import TargetTuning
from wavecc.system.process import Exit
from wavecc.toolchain.llvm_install import Llvm

T = TypeVar("T")


def why_whole_command(request: Request) -> Declined | None:
    """Returns why the whole command goes to plain clang, if it does."""
    if request.passthrough:
        return Declined(Why.PASSTHROUGH)
    if request.leaves_targets_to_clang:
        return Declined(Why.UNKNOWN_TARGETS)
    if not request.targets:
        return Declined(Why.NO_GPU_SOURCE)
    if flag := request.last(Kind.OTHER_PRODUCT, Kind.CLANG_ONLY):
        return Declined(Why.CLANG_ONLY_FLAG, flag.words[0])
    if request.simulates and request.is_partial:  # it needs both sides' objects
        return Declined(
            Why.CLANG_ONLY_FLAG, request.all(Kind.EARLY_PRODUCT, Kind.SIDES)[0].words[0]
        )
    if path := request.irregular_input:
        return Declined(Why.IRREGULAR_SOURCE, path)
    return None


def why_not_these_targets(request: Request, linked: Collection[str]) -> Declined | None:
    """The new driver links for its inputs' targets, but tuning is for those that are named."""
    unnamed = sorted(set(linked) - {str(target) for target in request.targets})
    if unnamed and (request.simulates or request.tuning.by_target):
        return Declined(Why.WRAPPED_LINK, f"code for {unnamed[0]}, which --offload-arch lacks")
    return None


def why_not_relocatable(request: Request) -> Declined | None:
    """Returns why the whole command goes to plain clang, if its device code is linked later."""
    name = request.unlisted_processor
    return Declined(Why.UNLISTED_PROCESSOR, name) if name else None


def why_not_these_jobs(request: Request, listing: JobListing, llvm: Llvm) -> Declined | None:
    """Returns the same, once clang's driver has been asked for its jobs."""
    if not listing.ok:
        return Declined(Why.COMMAND_REJECTED)
    if f"clang version {llvm.major}." not in listing.banner:
        return Declined(Why.OTHER_CLANG_VERSION, llvm.clang, str(llvm.major))
    # The driver's own diagnostics belong in that file too, and clang only warns if it cannot write.
    if flag := request.last(Kind.DIAGNOSTICS_FILE):
        is_writable = os.access(os.path.dirname(flag.value) or ".", os.W_OK)
        if listing.diagnostics or not is_writable:
            return Declined(Why.CLANG_ONLY_FLAG, flag.words[0])
    return None


def why_not_this_graph(graph: Graph) -> Declined | None:
    """Returns the same, once the jobs are recognised."""
    jobs = (job for file in graph.compiles for job in file.jobs)
    flags = (job.first_with(Role.WHOLE_COMMAND) or job.second_action for job in jobs)
    return next((Declined(Why.CLANG_ONLY_FLAG, flag.label) for flag in flags if flag), None)


def why_host_waits(job: Cc1) -> Declined | None:
    """Returns why the host cannot be compiled around a placeholder, if that is so."""
    actions = [flag for flag in job.flags if flag.role is Role.ACTION and flag.name != "-emit-obj"]
    if any(flag.words[0].startswith(PACKAGE) for flag in job.flags):
        return Declined(Why.NEEDS_BUNDLE, "-fgpu-rdc under the new offload driver")
    flag = job.first_with(*BEYOND_THE_IR) or next(iter(actions), None)
    return Declined(Why.NEEDS_BUNDLE, flag.label) if flag else None


def remaining_tuning(
    tuning: TargetTuning, target: str, options: CodegenOptions | Declined
) -> TargetTuning:
    """Returns what is left of the tuning if our back end declines, or refuses to go on."""
    if not isinstance(options, Declined):
        return tuning
    if option := tuning.beyond_clang:
        from wavecc.clang_driver import tuning_flags

        raise tuning_flags.refusal(f"{option} for {target}", options)
    return tuning.without_our_bounds()


def after(failed: Failed, needs_our_passes: bool = False) -> Route | None:
    """Returns the route to try next, or None if the failure is final."""
    route, stage, cause, _ = failed
    if isinstance(cause, WaveccError) or route is Route.PLAIN_CLANG:
        return None
    if route is Route.SIBLING:
        return Route.WITH_PCH
    # A header can hide an error in the source. Plain clang would show it, if that may take over.
    is_last_chance = needs_our_passes and isinstance(cause, Declined)
    if route is Route.WITH_PCH and (stage is not Stage.BACK_END or is_last_chance):
        return Route.WITHOUT_PCH
    # A front end that crashed may have done so only because of how we ran it.
    is_clangs_verdict = stage is Stage.AS_CLANG and isinstance(cause, Exit) and not cause.crashed
    return None if needs_our_passes or is_clangs_verdict else Route.PLAIN_CLANG


async def follow(
    result: T | Failed,
    offered: Mapping[Route, Callable[[], Awaitable[T | Failed]]],
    work: Work,
    needs_our_passes: bool = False,
    last_resort: str = PLAIN_CLANG,
) -> T | Failed:
    """Falls back from a first result, for as long as the next route is among those offered.

    Each caller offers the route that it can take itself: `siblings.py` WITH_PCH, `front_end.py` and
    `target.py` WITHOUT_PCH, and `file.py` PLAIN_CLANG. Any other failure goes on to its own caller.
    """
    while isinstance(result, Failed):
        if not (route := after(result, needs_our_passes)) or route not in offered:
            break
        why = _reason(result, route)
        if route is Route.PLAIN_CLANG:
            work.note(last_resort, Verdict.FELL_BACK, why=why)
        else:
            left = SHARED_FRONT_END if result.route is Route.SIBLING else HEADER
            work.note(left, Verdict.UNUSED, why=why)
        result = await offered[route]()
    return result


def _reason(failed: Failed, route: Route) -> Declined:
    if route is not Route.PLAIN_CLANG and failed.stage is not Stage.AS_CLANG:
        return Declined(Why.SUSPECT_HEADER)
    if isinstance(failed.cause, Declined):
        return failed.cause
    return Declined(Why.BACK_END_CRASHED if isinstance(failed.cause, Crash) else Why.JOB_FAILED)
