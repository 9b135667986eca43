"""What a file's host code launches, for inferring bounds and for warning of launches over them.

The host's own compile leaves a copy of its IR, in which a pass pairs block sizes with kernels. Only
if one is over its bound does the front end run again, for the line.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from wavecc import own_warnings
from wavecc.build import Compiled, Failed
from wavecc.engine import Blob, Hint, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.errors import Declined, WaveccError
from wavecc.frontend.cc1_flags import BUNDLE, Role
from wavecc.own_warnings import OwnWarning
from wavecc.passes import Launch, Survey
from wavecc.plan import GpuCompile, Host
from wavecc.system import files
from wavecc.system.process import Exit
from wavecc.targets.processors import MAX_THREADS

if TYPE_CHECKING:
    from wavecc.build.front_end import FrontEnd

T = TypeVar("T")
Bounds = Mapping[str, Mapping[str, int]]  # by target, then by kernel

_NAME, _SUBJECT = "launches", "the check of launches"
_MAY_WRITE = (Role.UNKNOWN, Role.WHOLE_JOB)  # a file, which a second run would spoil


class FindLaunches(NamedTuple):
    ir: Blob
    is_optimised: bool
    working_folder: str  # places are relative to it

    async def run(self, work: Work) -> Result[Survey] | None:
        from wavecc.backend import worker
        from wavecc.build import heap
        from wavecc.passes import launches

        find = launches.in_optimised if self.is_optimised else launches.run
        text = files.read(self.ir.path)
        if not any(name.encode() in text for name in (*launches.REGISTERS, launches.ENTRY)):
            return Result(Survey((), {}))
        await heap.prepare_workers(work)
        libllvm = work.engine.llvm.libllvm
        return await _in_worker(partial(worker.on_module, libllvm, self.ir.path, find), work)


class ReadBounds(NamedTuple):
    """It asks the readers of binaries for the bounds of code that our back end did not make."""

    code: Mapping[str, Blob]  # by target

    async def run(self, work: Work) -> Result[Bounds] | None:
        def read() -> Bounds:
            return {target: _bounds_in(code.path, work) for target, code in self.code.items()}

        return await _in_worker(read, work)


@kept_on(Shelf.UNITS)  # or a hit in the remote cache would be followed by a front end
class PlaceOverruns(NamedTuple):
    """Where it finds nothing, the second run is spared until the host's IR or a bound changes."""

    host_ir: str
    bounds: Bounds
    host: Hint[Host]

    async def run(self, work: Work) -> Result[None] | Survey | None:
        second = await survey(self.host.value, work, *_MAY_WRITE)
        return (
            Result(None) if second and not _warnings(second.launches, self.bounds, "") else second
        )


def survey_step(host: Host, work: Work, *dropped: Role) -> "FrontEnd":
    """Returns the step that gives the host's IR as it is written, with the line of each launch."""
    from wavecc.build import front_end

    debugging = (Role.DEBUG_INFO, "-fdebug-prefix-map=", "-fdebug-compilation-dir=")
    job = host.job.without(*dropped, *debugging, BUNDLE)
    if not job.platform.registers_without_code:
        job = job.adding(BUNDLE, os.devnull)
    action = ("-emit-llvm-bc", "-disable-llvm-passes", "-debug-info-kind=line-tables-only")
    job = job.doing(*action, output=f"{job.output}.survey.bc")
    return front_end.again(job, _NAME, host.headers, work)


async def survey(host: Host, work: Work, *dropped: Role) -> Survey | None:
    """Returns None if the host's code does not compile, which its own compilation will say."""
    result = await work.get(step := survey_step(host, work, *dropped))
    if isinstance(result, Failed):
        if isinstance(result.cause, Exit) and result.cause.was_killed:
            raise result.cause.error(_SUBJECT)
        return None
    surveyed = await work.get(FindLaunches(Blob.of(step.output.path), False, os.getcwd()))
    return surveyed.value if surveyed else None


async def in_host_ir(ir: Blob, is_optimised: bool, work: Work) -> tuple[Launch, ...] | None:
    """Returns them without their places, which would not hold in another working folder."""
    surveyed = await work.get(FindLaunches(ir, is_optimised, os.getcwd()))
    return tuple(x._replace(place=None) for x in surveyed.value.launches) if surveyed else None


async def check(
    file: GpuCompile,
    planned: Host,
    compiled: Mapping[str, Compiled],
    known: Survey | None,
    work: Work,
) -> list[OwnWarning]:
    """Call it when the host and the devices are done. `known` saves work, if there is one."""
    host = compiled["host"]
    if not known and host.launches is None:  # as plain clang leaves no copy of its IR
        known = await survey(planned, work, *_MAY_WRITE)
    launches = known.launches if known else host.launches or ()
    if not any(launch.threads for launch in launches):
        return []
    bounds = await _bounds(file, compiled, work)
    least = min(
        (x for of_target in bounds.values() for x in of_target.values()), default=MAX_THREADS
    )
    if not known and any(_is_over(launch, bounds, least) for launch in launches):
        second = await work.get(PlaceOverruns(host.host_ir, bounds, Hint(planned)))
        if isinstance(second, Result):
            return []
        launches = second.launches if second else launches
    return _warnings(launches, bounds, file.source)


async def _bounds(file: GpuCompile, compiled: Mapping[str, Compiled], work: Work) -> Bounds:
    bounds, by_clang = dict[str, Mapping[str, int]](), {}
    for device in file.devices:
        outcome = compiled[device.target].outcome
        bounds[device.target] = outcome.bounds if outcome else {}
        if not outcome:
            by_clang[device.target] = Blob.of(device.code_object)
    read = await work.get(ReadBounds(by_clang)) if by_clang else None
    return {**bounds, **read.value} if read else bounds


async def _in_worker(
    find: Callable[[], T | Declined | WaveccError], work: Work
) -> Result[T] | None:
    done, value = await work.call(_NAME, find)
    if done.was_killed:  # or bounds and warnings would be lost in silence
        raise done.error(_SUBJECT)
    return None if value is None or isinstance(value, Declined | WaveccError) else Result(value)


def _bounds_in(path: str, work: Work) -> dict[str, int]:
    """This runs in a worker, as the readers are slow to import."""
    from wavecc.backend import worker
    from wavecc.binary import Region, cubin, device_code, kernels
    from wavecc.passes import launch_bounds

    code = Region.of_path(path)
    if code.head(4) == b"\x7fELF":
        formats = {image.format for held in device_code.units(code) for image in held.images}
        read = cubin.read(code) if device_code.CUBIN in formats else kernels.read(code)
        return {kernel.symbol: kernel.max_threads for kernel in read}
    bounds = worker.on_module(work.engine.llvm.libllvm, path, launch_bounds.of_kernels)
    return bounds if isinstance(bounds, dict) else {}


def _is_over(launch: Launch, bounds: Bounds, least: int) -> bool:
    known = [
        of_target[launch.kernel] for of_target in bounds.values() if launch.kernel in of_target
    ]
    return (launch.threads or 0) > min(known, default=least)


def _warnings(launches: Iterable[Launch], bounds: Bounds, source: str) -> list[OwnWarning]:
    in_order = sorted(launches, key=lambda launch: launch.place or ())
    return list(dict.fromkeys(x for launch in in_order for x in _overruns(launch, bounds, source)))


def _overruns(launch: Launch, bounds: Bounds, source: str) -> Iterator[OwnWarning]:
    kernel, name, threads, at = launch
    targets: dict[int, list[str]] = {}
    for target, of_kernels in bounds.items():
        if threads and of_kernels.get(kernel, threads) < threads:
            targets.setdefault(of_kernels[kernel], []).append(target)
    for bound, names in targets.items():
        where = f" on {', '.join(names)}" if len(names) < len(bounds) else ""
        message = (
            f"kernel '{name}' is launched with {threads} threads per block, but its bound"
            f"{where} is {bound}, so the launch will fail"
        )
        place = f"{at.file}:{at.line}:{at.column}" if at else source
        yield OwnWarning(own_warnings.LAUNCH_BOUNDS, message, place)
